"""Intervals and tests. Arrays in, numbers out."""
