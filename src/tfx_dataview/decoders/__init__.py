"""Decoders from records to tensors: build, check, save and load them."""
