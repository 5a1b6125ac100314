"""What was asked and answered: the only truth of a project."""
