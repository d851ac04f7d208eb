"""`gen_tensorflow_dataset`, from Mars."""
