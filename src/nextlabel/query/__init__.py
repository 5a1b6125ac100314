"""The registry of scores and batch rules, and one round of selection."""
