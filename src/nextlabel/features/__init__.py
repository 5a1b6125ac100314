"""Raw rows to arrays."""
