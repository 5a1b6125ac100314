"""A classifier's probabilities blended with fallible labels, as far as people's answers bear them out."""
