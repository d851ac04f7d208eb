"""Message types, and what to decode of them. Nothing here needs TensorFlow."""
