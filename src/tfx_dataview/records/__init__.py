"""From files to batches of records, and from those to Arrow."""
