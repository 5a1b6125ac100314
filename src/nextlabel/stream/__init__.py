"""Rows that arrive one at a time, each asked about or passed over on the spot."""
