"""Transform's analysis, statistics and transformed Examples, a batch at a time."""
