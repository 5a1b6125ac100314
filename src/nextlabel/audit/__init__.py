"""The random reserve, and what it proves."""
