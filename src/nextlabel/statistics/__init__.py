"""Intervals, distances and keyed randomness: arrays in, arrays out."""
