"""The HTML map of the vectors."""
