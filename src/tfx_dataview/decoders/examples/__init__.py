"""The decoders of Examples, SequenceExamples and ranking lists, and their graphs."""
