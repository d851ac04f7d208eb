"""The first pass over a batch: check its encoding, find its columns, and note each run of values.

It takes what protobuf's writers produce. At anything else, legal or not, it raises, and the batch
goes to the reference decoder. So it never has to judge a record.
"""

from __future__ import annotations

from typing import Any

import numpy as np

from tfx_dataview.records.kernel.primitives import (
    compiled,
    count_bits,
    crc_word,
    inlined,
    load_byte,
    load_short,
)
from tfx_dataview.records.kernel.tables import BYTES, FLOATS, INTS, ITEMS, NO_VALUE, ROWS, STEPS

_FIELD_1, _FIELD_2, _FIELD_3 = 0x0A, 0x12, 0x1A  # The tags of fields that have a length.
_BARE_INT, _BARE_FLOAT = 0x08, 0x0D  # The tags of values that are not packed.
_HIGH_BITS = 0x8080808080808080 - (1 << 64)
_MOST_PROBES = 256

# (index of names, columns, runs, counts of the columns and runs in use)
_Tables = tuple[np.ndarray, np.ndarray, np.ndarray, Any]


@inlined
def _require(condition: bool) -> None:
    if not condition:
        raise ValueError


@inlined
def _field(data: np.ndarray, position: int, end: int) -> tuple[int, int]:
    """Return where the bytes of the field whose tag is at `position` start and stop."""
    size = load_byte(data, position + 1)
    start = position + 2
    if size > 127:
        size &= 127
        shift = 7
        while True:
            byte = load_byte(data, start)
            start += 1
            size |= (byte & 127) << shift
            if byte < 128:
                break
            shift += 7
            _require(shift <= 28)
    _require(start + size <= end)
    return start, start + size


@inlined
def _tagged(data: np.ndarray, position: int, end: int, tag: int) -> tuple[int, int]:
    _require(load_byte(data, position) == tag)
    return _field(data, position, end)


@inlined
def _count_varints(data: np.ndarray, start: int, stop: int) -> int:
    _require(start == stop or load_byte(data, stop - 1) < 128)
    if stop - start <= 8:
        return stop - start - count_bits(load_short(data, start, stop - start) & _HIGH_BITS)
    count = unfinished = 0
    for position in range(start, stop):
        goes_on = load_byte(data, position) >> 7
        count += 1 - goes_on
        unfinished = (unfinished + 1) * goes_on
        _require(unfinished < 10)
    return count


@inlined
def _column(data: np.ndarray, start: int, stop: int, nested: int, tables: _Tables) -> int:
    """Return the number of the column that has this name, and add it if it is new."""
    index, columns, _, used = tables
    size = stop - start
    key, head = 2 * size + nested, load_short(data, start, size)
    code = crc_word(key, head)
    for at in range(8, size, 8):
        code = crc_word(code, load_short(data, start + at, size - at))
    # Names that differ in one digit would crowd together under a CRC alone, which is linear.
    code = code * 0x61C88647 >> 24
    for probe in range(_MOST_PROBES):
        place = (code + probe) & (len(index) - 1)
        number = np.int64(index[place])
        if not number:
            number = index[place] = used.columns
            column = columns[number]
            column.name_head, column.name_start, column.name_key = head, start, key
            column.parent = ROWS
            used.columns += 1
            return number
        column = columns[number]
        difference = (column.name_key ^ key) | (column.name_head ^ head)
        if not difference:
            for at in range(8, size, 8):
                known = load_short(data, column.name_start + at, size - at)
                difference |= known ^ load_short(data, start + at, size - at)
            if not difference:
                return number
    raise ValueError


@inlined
def _add_run(number: int, slot: int, start: int, size: int, tables: _Tables) -> None:
    _, _, runs, used = tables
    run = runs[used.runs]
    run.column, run.slot, run.start, run.size = number, slot, start, size
    used.runs += 1


@inlined
def _add_steps(number: int, row: int, steps: int, tables: _Tables) -> None:
    column = tables[1][number]
    column.kinds = STEPS
    column.present += 1
    column.irregular |= steps ^ 1
    column.values += steps
    _add_run(number, row, 0, steps, tables)


@inlined
def _feature(
    data: np.ndarray, position: int, end: int, number: int, slot: int, tables: _Tables
) -> int:
    """Scan a Feature, and return its kind, or 0 if it has none."""
    if position == end:
        return 0
    tag = load_byte(data, position)
    _require(tag in (_FIELD_1, _FIELD_2, _FIELD_3))
    kind = 1 << (tag >> 3) - 1
    position, stop = _field(data, position, end)
    _require(stop == end)
    column = tables[1][number]
    if position == end:
        _add_run(number, slot, position, NO_VALUE, tables)
    count = 0
    while position < end:
        tag = load_byte(data, position)
        if tag == _FIELD_1:
            start, position = _field(data, position, end)
        else:
            start = position + 1
            if tag == _BARE_FLOAT and kind == FLOATS:
                position = start + 4
            else:
                _require(tag == _BARE_INT and kind == INTS)
                position += 2
                while load_byte(data, position - 1) > 127:
                    position += 1
            _require(position <= end)
        if kind == BYTES:
            count += 1
            column.bytes += position - start
        elif kind == FLOATS:
            _require((position - start) & 3 == 0)
            count += (position - start) >> 2
        else:
            count += _count_varints(data, start, position)
        _add_run(number, slot, start, position - start, tables)
    column.kinds |= kind
    column.present += 1
    column.irregular |= count ^ 1
    column.values += count
    return kind


@inlined
def _entry(
    data: np.ndarray, position: int, end: int, nested: int, slot: int, tables: _Tables
) -> tuple[int, int, int]:
    """Scan the name of a map entry. Return its column, and where its value starts and stops."""
    position, end = _tagged(data, position, end, _FIELD_1)
    start, position = _tagged(data, position, end, _FIELD_1)
    number = _column(data, start, position, nested, tables)
    column = tables[1][number]
    _require(column.next_slot <= slot)  # Of two entries with one name, protobuf drops the first.
    column.next_slot = slot + 1
    if position < end:
        position, stop = _tagged(data, position, end, _FIELD_2)
        _require(stop == end)
    return number, position, end


@compiled
def _features(
    data: np.ndarray, position: int, end: int, nested: int, slot: int, tables: _Tables
) -> None:
    while position < end:
        number, start, position = _entry(data, position, end, nested, slot, tables)
        tables[1][number].parent = ITEMS if nested else ROWS
        _feature(data, start, position, number, slot, tables)


@compiled
def _feature_lists(data: np.ndarray, position: int, end: int, row: int, tables: _Tables) -> None:
    _, columns, _, used = tables
    while position < end:
        number, start, position = _entry(data, position, end, 1, row, tables)
        if number + 1 == used.columns:
            columns[number + 1].parent = number
            used.columns += 1
        first = slot = columns[number].values
        kinds = 0
        while start < position:
            step, start = _tagged(data, start, position, _FIELD_1)
            kinds |= _feature(data, step, start, number + 1, slot, tables)
            slot += 1
        _require(count_bits(kinds) <= 1)
        _add_steps(number, row, slot - first, tables)


@compiled
def scan(
    data: np.ndarray,
    offsets: np.ndarray,
    is_ranking: int,
    index: np.ndarray,
    columns: np.ndarray,
    runs: np.ndarray,
    used: np.ndarray,
) -> int:
    """Scan SequenceExamples, which Examples are too, or ranking lists.

    `index` has a power of two for its size. It, `columns` and `used` start as zeros. A table that
    is too small fails its bounds check, and `used` then shows that it is full.
    """
    tables = (index, columns, runs, used[0])
    columns[ITEMS].parent = ROWS
    used[0].columns = 1
    item = 0
    for row in range(len(offsets) - 1):
        position, end, first_item = offsets[row], offsets[row + 1], item
        while position < end:
            tag = load_byte(data, position)
            _require(tag in (_FIELD_1, _FIELD_2))
            start, position = _field(data, position, end)
            if is_ranking:
                is_item = np.int64(tag == _FIELD_1)
                while start < position:
                    features, start = _tagged(data, start, position, _FIELD_1)
                    _features(data, features, start, is_item, item if is_item else row, tables)
                item += is_item
            elif tag == _FIELD_1:
                _features(data, start, position, np.int64(0), row, tables)
            else:
                _feature_lists(data, start, position, row, tables)
        if is_ranking:
            _add_steps(ITEMS, row, item - first_item, tables)
    return 0
