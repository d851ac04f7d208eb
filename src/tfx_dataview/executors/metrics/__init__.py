"""TFMA's metrics, computed a batch at a time."""
