"""Chunked access to rows, whatever holds them."""
