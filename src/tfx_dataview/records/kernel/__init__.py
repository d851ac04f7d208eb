"""Framing, checksums and decoding as machine code, compiled by Numba with bounds checks."""
