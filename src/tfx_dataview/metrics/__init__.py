"""TFMA's predictions and metrics through a view, a batch at a time."""
