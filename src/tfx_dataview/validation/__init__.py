"""The gate: what changed since the earlier periods, whether that fails, and in which records."""
