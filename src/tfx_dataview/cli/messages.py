"""Errors, warnings and hints, which go to stderr."""

from __future__ import annotations

import sys

from tfx_dataview.report.escaping import printable


def notify(label: str, message: str) -> None:
    """Print `label: message`. Further lines are indented, so data cannot pose as a message."""
    lines = map(printable, message.rstrip("\n").split("\n"))
    print(f"{label}: " + "\n  ".join(lines), file=sys.stderr)
