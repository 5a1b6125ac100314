"""The labelling page and its HTTP API: parse, call, show."""
