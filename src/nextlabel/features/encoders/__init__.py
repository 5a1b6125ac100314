"""Pretrained encoders: choosing one, fetching it and running it."""
