"""Judges statistics: what needs attention, what changed, and which records are to blame."""
