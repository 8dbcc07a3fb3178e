"""Numbers in words, tables, charts and the page frame, for the terminal, the files and the console."""
