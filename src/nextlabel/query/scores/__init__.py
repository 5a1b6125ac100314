"""How much each row's label is worth. Arrays in, arrays out."""
