"""The decoders that users build: TensorFlow graphs from records to tensors."""
