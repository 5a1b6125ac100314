"""What is learnt from the labels."""
