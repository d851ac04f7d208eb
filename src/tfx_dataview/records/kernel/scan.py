"""The first pass over a batch: check its encoding, find its columns, and note each run of values.

It takes what protobuf's writers produce. At anything else, legal or not, it raises, and the batch
goes to the reference decoder. So it never has to judge a record.
"""

from __future__ import annotations

from typing import Any

import numpy as np

from tfx_dataview.records.kernel.names import find_column
from tfx_dataview.records.kernel.primitives import (
    compiled,
    count_bits,
    count_high_zeros,
    count_low_zeros,
    inlined,
    load_byte,
    load_half,
    load_short,
    require,
)
from tfx_dataview.records.kernel.tables import (
    FLOATS,
    HIGH_BITS,
    INTS,
    ITEMS,
    NO_VALUE,
    ROWS,
    STEPS,
    Tables,
)

_FIELD_1, _FIELD_2, _FIELD_3 = 0x0A, 0x12, 0x1A  # The tags of fields that have a length.
_BARE_INT, _BARE_FLOAT = 0x08, 0x0D  # The tags of values that are not packed.


@inlined
def _long_size(data: np.ndarray, position: int) -> tuple[int, int]:
    size = shift = 0
    while True:
        byte = load_byte(data, position)
        position += 1
        size |= (byte & 127) << shift
        if byte < 128:
            return position, size
        shift += 7
        require(shift <= 28)


@inlined
def _field(data: np.ndarray, position: int, end: int) -> tuple[int, int]:
    """Return where the bytes of the field whose tag is at `position` start and stop."""
    size = load_byte(data, position + 1)
    start = position + 2
    if size > 127:
        start, size = _long_size(data, position + 1)
    require(start + size <= end)
    return start, start + size


@inlined
def _tagged(data: np.ndarray, position: int, end: int, tag: int) -> tuple[int, int]:
    require(load_byte(data, position) == tag)
    return _field(data, position, end)


@inlined
def _count_varints(data: np.ndarray, start: int, stop: int) -> int:
    require(start == stop or load_byte(data, stop - 1) < 128)
    if stop - start <= 8:
        return stop - start - count_bits(load_short(data, start, stop - start) & HIGH_BITS)
    count = unfinished = 0
    while start < stop:
        size = min(8, stop - start)
        last_bits = ~load_short(data, start, size) & HIGH_BITS
        # Zeros stand in for the bytes past the end, and each of them counts as a varint.
        count += count_bits(last_bits) - (8 - size)
        require(unfinished + (count_low_zeros(last_bits) >> 3) < 10)
        unfinished = count_high_zeros(last_bits) >> 3 if last_bits else unfinished + 8
        start += 8
    return count


@inlined
def _add_run(number: int, slot: int, start: int, size: int, tables: Tables) -> None:
    _, _, runs, used = tables
    run = runs[used.runs]
    run.column, run.slot, run.start, run.size = number, slot, start, size
    used.runs += 1


@inlined
def _add_steps(number: int, row: int, steps: int, tables: Tables) -> None:
    _add_list(tables[1][number], STEPS, steps)
    _add_run(number, row, 0, steps, tables)


@inlined
def _count(data: np.ndarray, start: int, stop: int, kind: int, column: Any) -> int:
    """Return how many values a run holds."""
    if kind == INTS:
        return _count_varints(data, start, stop)
    if kind == FLOATS:
        require((stop - start) & 3 == 0)
        return (stop - start) >> 2
    column.bytes += stop - start
    return 1


@inlined
def _add_list(column: Any, kind: int, count: int) -> None:
    column.kinds |= kind
    column.present += 1
    column.irregular |= count ^ 1
    column.values += count


@inlined
def _feature(
    data: np.ndarray, position: int, end: int, number: int, slot: int, tables: Tables
) -> int:
    """Scan a Feature, and return its kind, or 0 if it has none."""
    size = end - position - 4
    if 0 <= size < 126:
        # Nearly every Feature is one short run, which four bytes of tags and lengths show.
        tag = load_half(data, position) - ((size + 2) << 8 | _FIELD_1 << 16 | size << 24)
        if tag in (_FIELD_1, _FIELD_2, _FIELD_3):
            kind, column = 1 << (tag >> 3) - 1, tables[1][number]
            _add_list(column, kind, _count(data, position + 4, end, kind, column))
            _add_run(number, slot, position + 4, size, tables)
            return kind
    return _any_feature(data, position, end, number, slot, tables)


@compiled
def _any_feature(
    data: np.ndarray, position: int, end: int, number: int, slot: int, tables: Tables
) -> int:
    if position == end:
        return 0
    tag = load_byte(data, position)
    require(tag in (_FIELD_1, _FIELD_2, _FIELD_3))
    kind = 1 << (tag >> 3) - 1
    position, stop = _field(data, position, end)
    require(stop == end)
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
                require(tag == _BARE_INT and kind == INTS)
                position += 2
                while load_byte(data, position - 1) > 127:
                    position += 1
            require(position <= end)
        count += _count(data, start, position, kind, column)
        _add_run(number, slot, start, position - start, tables)
    _add_list(column, kind, count)
    return kind


@inlined
def _entry(
    data: np.ndarray, position: int, end: int, nested: int, slot: int, tables: Tables
) -> tuple[int, int, int]:
    """Scan the name of a map entry. Return its column, and where its value starts and stops."""
    position, end = _tagged(data, position, end, _FIELD_1)
    start, position = _tagged(data, position, end, _FIELD_1)
    number = find_column(data, start, position - start, nested, tables)
    column = tables[1][number]
    require(column.next_slot <= slot)  # Of two entries with one name, protobuf drops the first.
    column.next_slot = slot + 1
    if position < end:
        position, stop = _tagged(data, position, end, _FIELD_2)
        require(stop == end)
    return number, position, end


@compiled
def _features(
    data: np.ndarray, position: int, end: int, nested: int, slot: int, tables: Tables
) -> None:
    while position < end:
        number, start, position = _entry(data, position, end, nested, slot, tables)
        tables[1][number].parent = ITEMS if nested else ROWS
        _feature(data, start, position, number, slot, tables)


@compiled
def _feature_lists(data: np.ndarray, position: int, end: int, row: int, tables: Tables) -> None:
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
        require(count_bits(kinds) <= 1)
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
            require(tag in (_FIELD_1, _FIELD_2))
            start, position = _field(data, position, end)
            if is_ranking:
                is_item = int(tag == _FIELD_1)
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
