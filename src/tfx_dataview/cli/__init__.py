"""The `tfx-dataview` command."""
