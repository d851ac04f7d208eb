"""Where we meet TFX's own code: what it hands an executor, what it can open, and our hooks."""
