"""The loop, driven through files."""
