"""A serving folder that knows its history. Nothing here needs TensorFlow."""
