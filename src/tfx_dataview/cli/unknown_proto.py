"""Reads a record of an unknown type by field number, guessing what each field holds."""

from __future__ import annotations

import math
import struct
from typing import Any

from tfx_dataview import wire
from tfx_dataview.cli.record_text import as_float32

_MAX_DEPTH = 32


def by_field_number(record: bytes) -> dict[str, Any]:
    """Return each field's values by its number. What is no protobuf message is `bytes`."""
    try:
        return _message(record, 0)
    except wire.WireError:
        return {"bytes": [record]}


def _message(data: bytes, depth: int) -> dict[str, Any]:
    if depth > _MAX_DEPTH:
        raise wire.WireError
    fields: dict[str, list[Any]] = {}
    # All are found first, so that no time goes into the parts of what is no message.
    for field in list(wire.fields(data)):
        fields.setdefault(str(field.number), []).append(_value(field, depth))
    return fields


def _value(field: wire.WireField, depth: int) -> Any:
    payload = field.payload
    if field.wire_type == wire.VARINT:
        number = wire.read_varint(payload)[0]
        return number - 2**64 if number >= 2**63 else number
    if field.wire_type in (wire.FIXED32, wire.FIXED64):
        return _fixed(payload)
    if field.wire_type == wire.DELIMITED and _is_plain_text(payload):
        return payload
    try:
        return _message(payload, depth + 1)
    except wire.WireError:
        return payload


def _fixed(payload: bytes) -> float | int:
    """An integer read as a float is absurdly small or large."""
    (number,) = struct.unpack("<f" if len(payload) == 4 else "<d", payload)
    if number == 0 or 1e-20 < abs(number) < 1e20 or math.isinf(number):
        return as_float32(number) if len(payload) == 4 else number
    return int.from_bytes(payload, "little", signed=True)


def _is_plain_text(payload: bytes) -> bool:
    """Much text also parses as a message, but few messages are free of control characters."""
    try:
        return payload.decode().isprintable()
    except UnicodeDecodeError:
        return False
