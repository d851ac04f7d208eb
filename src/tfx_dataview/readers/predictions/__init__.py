"""BulkInferrer's output, as a row for each prediction beside the fields of its record."""
