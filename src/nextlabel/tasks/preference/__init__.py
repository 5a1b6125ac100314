"""The better of two items."""
