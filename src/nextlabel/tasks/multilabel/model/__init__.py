"""The default model of several classes for a row."""
