"""A model's signatures that take raw records."""
