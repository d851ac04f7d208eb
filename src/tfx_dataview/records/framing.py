"""The TFRecord frame: a length of 8 bytes, its checksum, the record, and its checksum."""

from __future__ import annotations

import struct

import google_crc32c
import numpy as np

from tfx_dataview.records.kernel.library import RECORDS
from tfx_dataview.records.kernel.tables import CRC_MASK, FOOTER, HEADER, OVERHEAD

MAX_RECORD_BYTES = 512 << 20

_unpack_header = struct.Struct("<QI").unpack_from
_unpack_footer = struct.Struct("<I").unpack_from


def mask(crc: int) -> int:
    """Return a CRC-32C in the form in which it is stored."""
    return ((crc >> 15 | crc << 17) + CRC_MASK) & 0xFFFFFFFF


def checked_length(header: bytes) -> int | None:
    """Return the length that a header states, or None if it is short or fails its checksum."""
    if len(header) < HEADER:
        return None
    length, crc = _unpack_header(header)
    return length if mask(google_crc32c.value(header[:8])) == crc else None


def unframe(data: np.ndarray) -> np.ndarray:
    """Check the frames at the start of `data`, and pack their records there, end to end.

    Stops before the first frame that is incomplete or damaged, and leaves the bytes from there
    on as they were. Returns the offsets of the records, one more than there are records.
    """
    if kernel := RECORDS.for_work(len(data)):
        found = np.empty(len(data) // OVERHEAD + 1, np.int64)
        count = kernel.require("unframe", data, found, MAX_RECORD_BYTES)
        return found[: count + 1].copy()
    view, crc = data.data, google_crc32c.value
    lengths: dict[bytes, int | None] = {}
    offsets, position, packed = [0], 0, 0
    while True:
        header = bytes(view[position : position + HEADER])
        length = lengths.get(header)
        if length is None:
            length = lengths[header] = checked_length(header)
        if length is None or length > MAX_RECORD_BYTES:
            break
        end = position + HEADER + length
        if end + FOOTER > len(view):
            break
        record = bytes(view[position + HEADER : end])
        if mask(crc(record)) != _unpack_footer(view, end)[0]:
            break
        view[packed : packed + length] = record
        packed += length
        offsets.append(packed)
        position = end + FOOTER
    return np.array(offsets, np.int64)


def walk(data: np.ndarray, goal: int) -> tuple[int, int]:
    """Follow headers from the start of `data` until at or past `goal`, or at a bad header.

    Returns the position reached, which may lie beyond `data`, and the records passed.
    """
    if kernel := RECORDS.for_work(len(data)):
        reached = np.zeros(1, np.int64)
        count = kernel.require("walk", data, reached, goal, MAX_RECORD_BYTES)
        return int(reached[0]), count
    block = data.tobytes()
    steps: dict[bytes, int] = {}
    position = count = 0
    while position < goal:
        header = block[position : position + HEADER]
        step = steps.get(header)
        if step is None:
            length = checked_length(header)
            if length is None or length > MAX_RECORD_BYTES:
                break
            step = steps[header] = length + OVERHEAD
        position += step
        count += 1
    return position, count
