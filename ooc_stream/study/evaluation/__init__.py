"""Compares strategies on labelled data."""
