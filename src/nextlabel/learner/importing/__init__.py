"""Rows on their way into a project."""
