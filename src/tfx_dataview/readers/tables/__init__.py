"""Batches as one Arrow table, a data frame or NumPy arrays."""
