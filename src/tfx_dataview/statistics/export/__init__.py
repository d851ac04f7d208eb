"""Write summaries as statistics protos."""
