"""Rows on their way out, with their labels."""
