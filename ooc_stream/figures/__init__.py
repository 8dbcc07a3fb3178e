"""Rates, gaps, intervals, and the one rule for what is acceptable. No I/O."""
