"""The formats in which numbers, dates and lists are stored as text: inference and parsing."""
