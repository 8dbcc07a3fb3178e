"""From counted rows to a report."""
