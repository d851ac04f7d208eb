"""Get a decoder from a user's Python module."""
