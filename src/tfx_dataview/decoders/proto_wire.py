"""Protobuf's wire format in plain Python, for samples and constants. Data goes to TensorFlow."""

from __future__ import annotations

from typing import NamedTuple

VARINT, FIXED64, DELIMITED, GROUP, END_GROUP, FIXED32 = range(6)
_MAX_NESTING = 100  # Protobuf's own limit.


class MalformedError(ValueError):
    """The bytes are no message of any type."""


class WireField(NamedTuple):
    """One field as it was written. `payload` has no tag, length or end of group."""

    number: int
    wire_type: int
    payload: bytes


def varint(number: int) -> bytes:
    """Encode a number that is not negative."""
    encoded = bytearray()
    while number > 127:
        encoded.append(number & 127 | 128)
        number >>= 7
    return bytes([*encoded, number])


def tag(number: int, wire_type: int) -> bytes:
    """Encode the start of a field."""
    return varint(number << 3 | wire_type)


def read_varint(data: bytes, start: int = 0) -> tuple[int, int]:
    """Return the number at `start`, and the position after it."""
    number = 0
    for index, byte in enumerate(data[start : start + 10]):
        number |= (byte & 127) << 7 * index
        if byte < 128:
            return number, start + index + 1
    raise MalformedError


def split_fields(message: bytes) -> list[WireField]:
    """Return the fields of a serialized message, in the order they were written."""
    return _split(message, 0, ())[0]


def _split(data: bytes, at: int, groups: tuple[int, ...]) -> tuple[list[WireField], int, int]:
    """Return the fields up to the end of the open group, and where its end tag starts and stops."""
    fields: list[WireField] = []
    while at < len(data):
        key, start = read_varint(data, at)
        number, wire_type = key >> 3, key & 7
        if wire_type == END_GROUP and groups[-1:] == (number,):
            return fields, at, start
        if wire_type == VARINT:
            stop = at = read_varint(data, start)[1]
        elif wire_type in (FIXED32, FIXED64):
            stop = at = start + (4 if wire_type == FIXED32 else 8)
        elif wire_type == DELIMITED:
            length, start = read_varint(data, start)
            stop = at = start + length
        elif wire_type == GROUP and len(groups) < _MAX_NESTING:
            _, stop, at = _split(data, start, (*groups, number))
        else:
            raise MalformedError
        if at > len(data) or not 0 < number < 2**29:
            raise MalformedError
        fields.append(WireField(number, wire_type, data[start:stop]))
    if groups:
        raise MalformedError
    return fields, at, at
