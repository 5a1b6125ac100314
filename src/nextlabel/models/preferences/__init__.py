"""A Bradley-Terry model: each item has a score, and the higher one tends to win."""
