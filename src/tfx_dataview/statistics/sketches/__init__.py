"""Counts, moments and quantiles of numbers, in bounded memory."""
