"""Live labelling, a row at a time, in which nobody waits for the model."""
