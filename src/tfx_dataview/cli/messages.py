"""Errors, warnings and hints, which go to stderr."""

from __future__ import annotations

import re
import sys

from tfx_dataview.cli.decoding import flag
from tfx_dataview.cli.stats_options import FLAGS
from tfx_dataview.escaping import printable

_OPTION = re.compile(rf"^({'|'.join(FLAGS)})(?= must | names |=\()")


def notify(label: str, message: str) -> None:
    """Print `label: message`. Further lines are indented, so data cannot pose as a message."""
    lines = map(printable, _with_flags(message).rstrip("\n").split("\n"))
    print(f"{label}: " + "\n  ".join(lines), file=sys.stderr)


def _with_flags(message: str) -> str:
    """The library's advice names Python arguments, which are flags here."""
    message = message.replace("set on_damage to 'skip'", "pass --on-damage skip")
    message = message.replace("set container to 'delimited'", "pass --container delimited")
    message = message.replace("descriptor_set and message_type", "--descriptor-set and --message")
    message = re.sub(
        r"Put '(.+?)' and '(.+?)' in columns, or .*?ProtoDecoder",
        r"Pass --field \1 --field \2, and a --field for each other field that you want",
        message,
    )
    message = re.sub(r"Pass bytes_features=\[(.+?)\]", r"Pass --bytes-feature \1", message)
    message = re.sub(
        r"\b(?:max_depth|proto_path|record_column)\b(?=[ .,])", lambda name: flag(name[0]), message
    )
    return _OPTION.sub(lambda name: FLAGS[name[0]], message)
