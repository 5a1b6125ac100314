"""How much each row's label is worth. Every score is 0 or more; higher means ask sooner."""
