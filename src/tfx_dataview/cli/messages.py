"""Errors, warnings and hints, which go to stderr."""

from __future__ import annotations

import shlex
import sys

from tfx_dataview.escaping import printable
from tfx_dataview.wording import Argument, Wording

# The other flags are named as the library's arguments are. These take one value at a time.
_FLAGS = {
    "bytes_features": "--bytes-feature",
    "categorical_features": "--categorical-feature",
    "columns": "--field",
    "feature_allowlist": "--feature",
    "message_type": "--message",
}


def flag(name: str) -> str:
    """Return the flag for one of the library's arguments."""
    return _FLAGS.get(name, "--" + name.replace("_", "-"))


def notify(label: str, message: str) -> None:
    """Print `label: message`. Further lines are indented, so data cannot pose as a message."""
    lines = map(printable, Wording.of(message).spelt(_as_flag).rstrip("\n").split("\n"))
    print(f"{label}: " + "\n  ".join(lines), file=sys.stderr)


def _as_flag(named: Argument) -> str:
    given = " ".join(f"{flag(named.name)} {shlex.quote(value)}" for value in named.values)
    return named.verb + (given or flag(named.name))
