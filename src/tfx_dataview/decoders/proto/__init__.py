"""ProtoDecoder and its graph."""
