"""How bare protobuf messages lie in a file, as far as its bytes prove it.

Such files have no magic number. What tells them apart is that every length leads to the next one,
and that what lies between two lengths parses as a message.
"""

from __future__ import annotations

import numpy as np

from tfx_dataview import wire
from tfx_dataview.errors import FileError
from tfx_dataview.kernel import framing
from tfx_dataview.records.containers.streams import Window

LOOK = 64 << 10

_RECORDS_TRIED = 32
_LONGEST_FIXED = 4 << 20  # Any bytes are some length, so this bounds what a wrong guess reads.
_FIELDS_TRIED = 10_000
_LONGEST_FIELD_START = 20
# Each framing: what it is called, the bytes before the length, those of the length, their order,
# and how many records prove it. Two bytes can be an empty varint-delimited record and another.
_FIXED = [
    ("an 8-byte big-endian length", b"", 8, "big", 1),
    ("an 8-byte little-endian length", b"", 8, "little", 1),
    ("gRPC's 5-byte prefix", b"\0", 4, "big", 1),
    ("a 4-byte big-endian length", b"", 4, "big", 1),
    ("a 4-byte little-endian length", b"", 4, "little", 1),
    ("a 2-byte big-endian length", b"", 2, "big", 8),
    ("a 2-byte little-endian length", b"", 2, "little", 8),
]


def starts_delimited(window: Window) -> bool:
    """Tell whether the first record parses, and most of those after it. Empty ones show nothing."""
    parse = [is_message(record) for record in _first_delimited(window)[0]]
    return bool(parse) and parse[0] and 2 * sum(parse) > len(parse)


def is_surely_delimited(window: Window) -> bool:
    """Tell whether the first records all parse, and a short file ends where its last one does."""
    records, _, is_cut = _first_delimited(window)
    return not is_cut and all(map(is_message, records))


def is_mostly_empty(window: Window) -> bool:
    """Tell whether most varints are zeros, or every other one, as in some other prefix."""
    records, empty, _ = _first_delimited(window)
    return empty > 0.5 or (empty == 0.5 and len(records) > 1)


def refuse_fixed_lengths(window: Window, path: str, least: int = 1) -> None:
    """Raise if `least` or more records each follow a length of a fixed size."""
    window.fill(LOOK)
    for name, start, size, order, enough in _FIXED:
        if _count_frames(window, start, size, order) >= max(least, enough):
            raise FileError(
                f"{path} holds messages that each follow {name}, and no container reads that "
                "framing. Write them as TFRecord, or each after its length as a varint."
            )


def is_one_message(window: Window) -> bool:
    """Tell whether all that is left is one message. It moves the window, and holds little."""
    count = 0
    while count < _FIELDS_TRIED:
        window.fill(LOOK if len(window.data) < _LONGEST_FIELD_START else 0)
        if not len(window.data):
            return count > 0 and not window.stream.fault
        size = _field_size(window.data[:_LONGEST_FIELD_START].tobytes())
        end = window.position + size
        if not 0 < size <= len(window.data) + window.stream.most_left:
            return False
        window.advance(size)
        if window.position < end:
            return False
        count += 1
    return True


def is_message(record: bytes) -> bool:
    """Tell whether these bytes are a message of some type. More fields would show nothing new."""
    return wire.is_message(record, _FIELDS_TRIED)


def _first_delimited(window: Window) -> tuple[list[bytes], float, bool]:
    """Return the first records that are not empty, the share of the others, and if one is cut."""
    window.fill(LOOK)
    zeros = int((window.data[:LOOK] != 0).argmax()) if len(window.data) else 0
    first = zeros + framing.walk(window.data[zeros:], 1, delimited=True)[0]
    if first > LOOK and _may_hold(window, first, wire.read_varint(_at(window, zeros))[1] + zeros):
        window.fill(first)
    data = window.data[: max(first, LOOK)].copy()
    offsets, used = framing.unframe(data, delimited=True)
    filled = np.flatnonzero(np.diff(offsets))[:_RECORDS_TRIED]
    records = [data[offsets[at] : offsets[at + 1]].tobytes() for at in filled]
    empty = 1 - len(filled) / (filled[-1] + 1) if len(filled) else 0
    return records, empty, window.ended and len(data) == len(window.data) > used


def _count_frames(window: Window, start: bytes, size: int, order: str) -> int:
    """Return how many of the first records are not empty, or 0 if this is not their framing."""
    position = count = 0
    while count < _RECORDS_TRIED and position < min(LOOK, len(window.data)):
        first = position + len(start) + size
        window.fill(first)
        prefix = window.data[position:first].tobytes()
        position = first + int.from_bytes(prefix[len(start) :], order)  # type: ignore[arg-type]
        if not prefix.startswith(start):
            return 0
        window.fill(position + 1 if position - first <= _LONGEST_FIXED else 0)
        if position > len(window.data):  # The file is cut, or this record is long.
            return count if count > 2 else 0
        if not is_message(window.data[first:position].tobytes()):
            return 0
        count += position > first
    return count


def _may_hold(window: Window, end: int, start: int) -> bool:
    """Tell whether it is worth reading as far as `end`, for a message that begins at `start`."""
    most = min(len(window.data) + window.stream.most_left, start + framing.MAX_RECORD_BYTES)
    head = _at(window, start)
    is_group = bool(head) and head[0] & 7 == wire.GROUP
    return end <= most and (is_group or 0 < _field_size(head) <= end - start)


def _at(window: Window, position: int) -> bytes:
    window.fill(position + _LONGEST_FIELD_START)
    return window.data[position : position + _LONGEST_FIELD_START].tobytes()


def _field_size(head: bytes) -> int:
    """Return the size of the field that starts so, or 0 if none does. A group counts as none."""
    try:
        key, start = wire.read_varint(head)
        if not 0 < key >> 3 < 2**29:
            return 0
        if key & 7 in (wire.FIXED32, wire.FIXED64):
            return start + (4 if key & 7 == wire.FIXED32 else 8)
        number, end = wire.read_varint(head, start)
    except wire.WireError:
        return 0
    return {wire.VARINT: end, wire.DELIMITED: end + number}.get(key & 7, 0)
