"""The second pass over a batch: write the runs that `scan` found into Arrow's buffers."""

from __future__ import annotations

from typing import Any

import numpy as np

from tfx_dataview.records.kernel.primitives import (
    compiled,
    count_low_zeros,
    inlined,
    load_byte,
    load_half,
    load_short,
    load_word,
    move,
    store_byte,
    store_half,
    store_word,
)
from tfx_dataview.records.kernel.tables import (
    ABSENT,
    BYTES,
    FLOATS,
    HIGH_BITS,
    INTS,
    NO_VALUE,
    STEPS,
)


@inlined
def _start_lists(column: Any, last: int, arena: np.ndarray) -> None:
    """Write the offsets of the slots up to `last`. Those that were passed over stay empty."""
    for slot in range(column.slots_done, last + 1):
        store_word(arena, column.offsets_at + 8 * slot, column.values_done)
    column.slots_done = last + 1


@inlined
def _without_high_bits(word: int) -> int:
    word = (word & 0x007F007F007F007F) | (word & 0x7F007F007F007F00) >> 1
    word = (word & 0x00003FFF00003FFF) | (word & 0x3FFF00003FFF0000) >> 2
    return (word & 0x000000000FFFFFFF) | (word & 0x0FFFFFFF00000000) >> 4


@inlined
def _ints(data: np.ndarray, start: int, stop: int, column: Any, arena: np.ndarray) -> None:
    done = column.values_done
    # Lengths vary at random, so a whole varint is taken from one word, with no branch on them.
    while start < stop:
        word = (
            load_word(data, start)
            if start + 8 <= len(data)
            else load_short(data, start, stop - start)
        )
        last_bits = ~word & HIGH_BITS
        if last_bits:
            width = count_low_zeros(last_bits)
            value = _without_high_bits(word & ~(-1 << width))
            start += (width + 1) >> 3
        else:
            ninth = load_byte(data, start + 8)
            value = _without_high_bits(word) | (ninth & 127) << 56
            start += 9
            if ninth > 127:
                value |= load_byte(data, start) << 63
                start += 1
        store_word(arena, column.values_at + 8 * done, value)
        done += 1
    column.values_done = done


@inlined
def _floats(data: np.ndarray, start: int, size: int, column: Any, arena: np.ndarray) -> None:
    to = column.values_at + 4 * column.values_done
    if size == 4:
        store_half(arena, to, load_half(data, start))
    else:
        move(arena, to, data, start, size)
    column.values_done += size >> 2


@inlined
def _string(data: np.ndarray, start: int, size: int, column: Any, arena: np.ndarray) -> None:
    to = column.bytes_at + column.bytes_done
    if size <= 8:
        store_word(arena, to, load_short(data, start, size))
    else:
        move(arena, to, data, start, size)
    column.bytes_done += size
    column.values_done += 1
    store_word(arena, column.values_at + 8 * column.values_done, column.bytes_done)


@compiled
def fill(data: np.ndarray, columns: np.ndarray, runs: np.ndarray, arena: np.ndarray) -> int:
    """Fill the buffers of each column that has one kind. Strings need eight bytes to spare."""
    for number in range(len(columns)):
        column = columns[number]
        if column.validity_at != ABSENT:
            for byte in range(0, (column.slots + 7) >> 3, 8):
                store_word(arena, column.validity_at + byte, 0)
        if column.kinds == BYTES:
            store_word(arena, column.values_at, 0)
    for number in range(len(runs)):
        run = runs[number]
        column = columns[run.column]
        slot, start, size = np.int64(run.slot), np.int64(run.start), np.int64(run.size)
        if column.offsets_at != ABSENT:
            _start_lists(column, slot, arena)
            if column.validity_at != ABSENT:
                at = column.validity_at + (slot >> 3)
                store_byte(arena, at, load_byte(arena, at) | 1 << (slot & 7))
        if size == NO_VALUE:
            continue
        if column.kinds == INTS:
            _ints(data, start, start + size, column, arena)
        elif column.kinds == FLOATS:
            _floats(data, start, size, column, arena)
        elif column.kinds == BYTES:
            _string(data, start, size, column, arena)
        elif column.kinds == STEPS:
            column.values_done += size
    for number in range(len(columns)):
        column = columns[number]
        if column.offsets_at != ABSENT:
            _start_lists(column, column.slots, arena)
    return 0
