"""Save, load, check and run a view."""
