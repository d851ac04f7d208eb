"""Cuts the rows of a table by what they take once every dictionary in them is spelt out."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

import numpy as np
import pyarrow as pa

from tfx_dataview.buffers import offsets_from, offsets_of, to_numpy, validity_of
from tfx_dataview.records.nesting import entries_of, flattened, is_any_list, lengths_of

# The dictionaries that statistics take as they are.
CODED_TEXT = [pa.dictionary(pa.int32(), values) for values in (pa.string(), pa.binary())]

_TEXT = {kind.id for kind in (pa.string(), pa.large_string(), pa.binary(), pa.large_binary())}
_OFFSET = 4


def row_bytes(columns: Sequence[pa.Array], rows: int) -> np.ndarray:
    """Return about how many bytes each row takes."""
    sizes = [_bytes_of_each(column) for column in columns]
    total = np.full(rows, sum(size for size in sizes if isinstance(size, int)), np.int64)
    for size in sizes:
        if not isinstance(size, int):
            total += size
    return total


def cuts(columns: Sequence[pa.Array], rows: int, max_bytes: int) -> Iterator[tuple[int, int]]:
    """Yield the start and stop of runs of rows that take about `max_bytes`, or of single rows."""
    # Twice as much passes, so that batches which were aimed at the limit leave no crumbs.
    if sum(map(_most_bytes, columns)) <= 2 * max_bytes:
        yield from [(0, rows)] * bool(rows)
        return
    ends, start = offsets_from(row_bytes(columns, rows)), 0
    while start < rows:
        stop = max(start + 1, int(ends.searchsorted(ends[start] + max_bytes, "right")) - 1)
        stop = rows if ends[rows] - ends[start] <= 2 * max_bytes else stop
        yield start, stop
        start = stop


def _width(kind: pa.DataType) -> int:
    """Return the bytes of each value, or 0 if they vary."""
    try:
        return -(-kind.bit_width // 8)
    except ValueError:
        return 0


def _most_bytes(array: pa.Array) -> int:
    """Return a bound that is quick to find for the commonest columns."""
    if pa.types.is_dictionary(array.type):
        return len(array) * int(np.max(_bytes_of_each(array.dictionary), initial=0))
    if array.type.id in _TEXT:
        offsets = offsets_of(array)
        return int(offsets[-1] - offsets[0]) + _OFFSET * len(array)
    sizes = _bytes_of_each(array)
    return sizes * len(array) if isinstance(sizes, int) else int(sizes.sum())


def _bytes_of_each(array: pa.Array) -> np.ndarray | int:
    kind = array.type
    if isinstance(array, pa.ExtensionArray):
        return _bytes_of_each(array.storage)
    if kind.id in _TEXT:
        return np.diff(offsets_of(array)).astype(np.int64) + _OFFSET
    if pa.types.is_dictionary(kind):
        sizes = _bytes_of_each(array.dictionary)
        if isinstance(sizes, int) or not len(sizes):
            return sizes if isinstance(sizes, int) else _OFFSET
        return sizes.take(to_numpy(array.indices).astype(np.intp), mode="clip") * validity_of(array)
    if pa.types.is_struct(kind):
        return row_bytes([array.field(number) for number in range(kind.num_fields)], len(array))
    if pa.types.is_map(kind) or is_any_list(kind):
        lists = entries_of(array)
        lengths, sizes = lengths_of(lists).astype(np.int64), _bytes_of_each(flattened(lists))
        if isinstance(sizes, int):
            return lengths * sizes + _OFFSET
        return np.diff(offsets_from(sizes)[offsets_from(lengths)]) + _OFFSET
    return _width(kind)
