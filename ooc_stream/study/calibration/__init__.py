"""Fits the rule of `policy/rule.py` on labelled rows, and measures it on rows that it did not fit."""
