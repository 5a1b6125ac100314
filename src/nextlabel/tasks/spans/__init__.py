"""Stretches of a text, each of some class, such as the names of people and places."""
