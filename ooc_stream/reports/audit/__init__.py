"""The audit's report, as tables, in a terminal and as a page."""
