"""Kinds of answer: a package for each, and beside them the base classes that they extend."""
