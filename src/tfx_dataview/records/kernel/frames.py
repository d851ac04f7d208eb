"""The compiled forms of `framing.unframe` and `framing.walk`."""

from __future__ import annotations

import numpy as np

from tfx_dataview.records.kernel.primitives import (
    compiled,
    crc_byte,
    crc_word,
    inlined,
    load_byte,
    load_half,
    load_word,
    move,
)
from tfx_dataview.records.kernel.tables import CRC_MASK, HEADER, OVERHEAD

_ONES = 0xFFFFFFFF


@inlined
def _masked_crc(data: np.ndarray, start: int, stop: int) -> int:
    crc = _ONES
    while start + 8 <= stop:
        crc = crc_word(crc, load_word(data, start))
        start += 8
    while start < stop:
        crc = crc_byte(crc, load_byte(data, start))
        start += 1
    crc ^= _ONES
    return ((crc >> 15 | crc << 17) + CRC_MASK) & _ONES


@inlined
def _length(data: np.ndarray, position: int, limit: int) -> int:
    """Return the length that a header states, or a negative number if it cannot be used."""
    if position + HEADER > len(data):
        return -1
    length = load_word(data, position)
    is_sound = _masked_crc(data, position, position + 8) == load_half(data, position + 8)
    return length if is_sound and length <= limit else -1


@compiled
def unframe(data: np.ndarray, offsets: np.ndarray, limit: int) -> int:
    """Pack the records of sound frames at the start of `data`, and return how many there are."""
    position = packed = count = offsets[0] = 0
    while True:
        length = _length(data, position, limit)
        if length < 0 or position + length + OVERHEAD > len(data):
            return count
        start = position + HEADER
        if _masked_crc(data, start, start + length) != load_half(data, start + length):
            return count
        move(data, packed, data, start, length)
        position += length + OVERHEAD
        packed += length
        count += 1
        offsets[count] = packed


@compiled
def walk(data: np.ndarray, reached: np.ndarray, goal: int, limit: int) -> int:
    """Follow headers up to `goal`. Put the position in `reached`, and return the count."""
    position = count = 0
    while position < goal:
        length = _length(data, position, limit)
        if length < 0:
            break
        position += length + OVERHEAD
        count += 1
    reached[0] = position
    return count
