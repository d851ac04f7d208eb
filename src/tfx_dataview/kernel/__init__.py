"""The compiled parsers: frames, checksums, and Examples and protos to Arrow's buffers."""
