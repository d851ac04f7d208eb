"""Mergeable accumulators over Arrow batches. Imports no TensorFlow, Beam or TFX."""
