"""One record as readable lines, or as a line of JSON.

A record is made of dicts, lists, numbers, bools, None, str and bytes.
"""

from __future__ import annotations

import base64
import json
from collections.abc import Iterator
from typing import Any

import numpy as np
from rich.cells import cell_len

from tfx_dataview.escaping import printable
from tfx_dataview.report.json_summary import spell_non_finite

_INDENT = "  "
_MOST_MESSAGES = 10
_MOST_CHARACTERS = 200
_MOST_BYTES = 8


def json_line(value: Any) -> str:
    """Nothing is cut. Bytes that are not UTF-8 become {"base64": ...}."""
    text = json.dumps(spell_non_finite(value), ensure_ascii=False, default=_json_bytes)
    if text.isprintable():
        return text
    # JSON lets direction overrides and the upper control characters pass, and terminals obey them.
    return "".join(c if printable(c) == c else json.dumps(c)[1:-1] for c in text)


def _json_bytes(value: bytes) -> Any:
    try:
        return value.decode()
    except UnicodeDecodeError:
        return {"base64": base64.b64encode(value).decode()}


def readable_lines(record: dict[str, Any], width: int) -> Iterator[str]:
    """A list of one value stands as that value. Long values are cut, and then say their size."""
    for name, value in record.items():
        label = f"{printable(name)}:"
        if isinstance(value, list) and len(value) == 1 and _may_be_single(name, value[0]):
            value = value[0]
        room = width - cell_len(label) - 1
        if isinstance(value, dict):
            yield from _message_lines(label, value, width)
        elif isinstance(value, list) and any(isinstance(item, dict) for item in value):
            yield label
            for item in value[:_MOST_MESSAGES]:
                yield from (_INDENT + line for line in _item_lines(item, width - len(_INDENT)))
            if len(value) > _MOST_MESSAGES:
                yield f"{_INDENT}... {len(value):,} in all"
        else:
            yield f"{label} {_inline(value, room)}"


def _may_be_single(name: str, item: Any) -> bool:
    """A message is in a list because its field is repeated, unless that goes by number."""
    return name.isdecimal() if isinstance(item, dict) else not isinstance(item, list)


def _message_lines(label: str, message: dict[str, Any], width: int) -> Iterator[str]:
    lines = list(readable_lines(message, width - len(_INDENT)))
    line = f"{label} {{{', '.join(lines)}}}"
    if cell_len(line) <= width and not any(part.startswith(_INDENT) for part in lines):
        yield line
    else:
        yield label
        yield from (_INDENT + line for line in lines)


def _item_lines(item: Any, width: int) -> Iterator[str]:
    if not isinstance(item, dict):
        yield f"- {_inline(item, width - 2)}"
        return
    first, *rest = _message_lines("-", item, width)
    if rest:
        first = f"- {rest.pop(0).removeprefix(_INDENT)}"
    yield from (first, *rest)


def _inline(value: Any, room: int) -> str:
    if isinstance(value, list):
        return _list(value, room)
    if isinstance(value, bytes):
        try:
            return _text(value.decode())
        except UnicodeDecodeError:
            more = "..." if len(value) > _MOST_BYTES else ""
            size = "1 byte" if len(value) == 1 else f"{len(value):,} bytes"
            return f"<{size}: {value[:_MOST_BYTES].hex()}{more}>"
    if isinstance(value, str):
        return _text(value)
    return json.dumps(value)


def _list(values: list[Any], room: int) -> str:
    ending = f", ... {len(values):,} in all]"
    parts: list[str] = []
    used, reserved = 0, len(ending) if len(values) > 1 else 0
    for value in values:
        parts.append(_inline(value, room - 2 - reserved))
        used += cell_len(parts[-1]) + 2
        if used > room:
            break
    if used <= room or len(values) == 1:
        return f"[{', '.join(parts)}]"
    while len(parts) > 1 and used - 1 + len(ending) > room:
        used -= cell_len(parts.pop()) + 2
    return f"[{', '.join(parts)}{ending}"


def _text(text: str) -> str:
    quoted = printable(text[:_MOST_CHARACTERS].replace("\\", "\\\\").replace('"', '\\"'))
    more = f"... {len(text):,} characters in all" if len(text) > _MOST_CHARACTERS else ""
    return f'"{quoted}"{more}'


def as_float32(value: Any) -> float:
    """Give 0.1 for the float32 that was written as 0.1, and not 0.10000000149011612."""
    return value and float(str(np.float32(value)))
