"""What is kept of a data set and of each feature. Summaries merge."""
