"""Sheets that go out, and files of answers that come back."""
