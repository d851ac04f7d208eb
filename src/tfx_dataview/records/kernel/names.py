"""Find a feature's column by its name, in a hash table."""

from __future__ import annotations

import numpy as np

from tfx_dataview.records.kernel.primitives import (
    compiled,
    crc_word,
    inlined,
    load_short,
    load_word,
)
from tfx_dataview.records.kernel.tables import ROWS, Tables

_MOST_PROBES = 256


@inlined
def find_column(data: np.ndarray, start: int, size: int, nested: int, tables: Tables) -> int:
    """Return the number of the column that has this name, and add it if it is new."""
    index, columns, _, _ = tables
    key, head = 2 * size + nested, load_short(data, start, size)
    tail = load_word(data, start + size - 8) if size > 8 else 0
    code = crc_word(crc_word(key, head), tail)
    at = 8
    while at < size - 8:
        code = crc_word(code, load_word(data, start + at))
        at += 8
    # Names that differ in one digit would crowd together under a CRC alone, which is linear.
    code = code * 0x61C88647 >> 24
    last = code + _MOST_PROBES
    while code < last:
        place = code & (len(index) - 1)
        number = int(index[place])
        if not number:
            return _add_column(place, head, tail, start, key, tables)
        column = columns[number]
        difference = (column.name_key ^ key) | (column.name_head ^ head) | (column.name_tail ^ tail)
        at = 8
        while at < size - 8 and not difference:
            difference = load_word(data, column.name_start + at) ^ load_word(data, start + at)
            at += 8
        if not difference:
            return number
        code += 1
    raise ValueError


@compiled
def _add_column(place: int, head: int, tail: int, start: int, key: int, tables: Tables) -> int:
    index, columns, _, used = tables
    column = columns[used.columns]
    column.name_head, column.name_tail, column.name_start, column.name_key = head, tail, start, key
    column.parent = ROWS
    index[place] = used.columns
    used.columns += 1
    return used.columns - 1
