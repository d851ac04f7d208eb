"""Examples, SequenceExamples and ranking lists to Arrow, with no schema."""
