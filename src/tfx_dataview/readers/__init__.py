"""Open records outside a pipeline: Arrow, pandas, NumPy and tf.data."""
