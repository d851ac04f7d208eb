"""The demo: New York's flights of 2013, from raw protos to a served model."""
