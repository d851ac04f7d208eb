"""The second pass over a batch: write the runs that `scan` found into Arrow's buffers."""

from __future__ import annotations

from typing import Any

import numpy as np

from tfx_dataview.records.kernel.primitives import (
    compiled,
    inlined,
    load_byte,
    load_half,
    load_short,
    move,
    store_byte,
    store_half,
    store_word,
)
from tfx_dataview.records.kernel.tables import ABSENT, BYTES, FLOATS, INTS, NO_VALUE, STEPS


@inlined
def _start_lists(column: Any, last: int, arena: np.ndarray) -> None:
    """Write the offsets of the slots up to `last`. Those that were passed over stay empty."""
    for slot in range(column.slots_done, last + 1):
        store_word(arena, column.offsets_at + 8 * slot, column.values_done)
    column.slots_done = last + 1


@inlined
def _ints(data: np.ndarray, start: int, stop: int, column: Any, arena: np.ndarray) -> None:
    done = column.values_done
    while start < stop:
        value = shift = 0
        while True:
            byte = load_byte(data, start)
            start += 1
            value |= (byte & 127) << shift
            if byte < 128:
                break
            shift += 7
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
