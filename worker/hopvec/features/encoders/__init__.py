"""One `PropertyEncoder` for each property type."""
