"""Rules that turn scores into a batch."""
