"""From scores to a batch. Arrays in, arrays out."""
