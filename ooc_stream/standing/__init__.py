"""A comment's history gives its standing, its outcomes and its letters."""
