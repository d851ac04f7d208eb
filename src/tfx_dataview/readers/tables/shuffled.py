"""Arrow batches in a random order, in bounded memory."""

from __future__ import annotations

import itertools
from collections.abc import Iterable, Iterator

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from tfx_dataview.buffers import from_numpy, offsets_from
from tfx_dataview.records.columns import no_fields
from tfx_dataview.records.expansion import row_bytes
from tfx_dataview.records.source import Decoded, Losses, Source
from tfx_dataview.records.table_types import concatenated

# Logs are sorted by time, so rows that lie together in the pool must come from far apart.
_STRETCHES = 64
_STRETCHES_AT_ONCE = 16
_BYTES_AT_ONCE = 1 << 20
_POOL_ROWS = 1 << 17
_POOL_BYTES = 128 << 20


def from_all_over(source: Source, losses: Losses, random: np.random.Generator) -> Iterator[Decoded]:
    """Yield all the records, a little from each of several stretches of the files in turn."""
    shards = source.shards(_STRETCHES)
    waiting = (
        source.batches(shards[number], losses, max_bytes=_BYTES_AT_ONCE)
        for number in random.permutation(len(shards))
    )
    readers = list(itertools.islice(waiting, _STRETCHES_AT_ONCE))
    while readers:
        reader = readers.pop(0)
        if (decoded := next(reader, None)) is None:
            readers += itertools.islice(waiting, 1)
        else:
            readers.append(reader)
            yield decoded


def shuffled(
    batches: Iterable[pa.RecordBatch], size: int, random: np.random.Generator
) -> Iterator[pa.RecordBatch]:
    """Yield the rows, `size` at a time, or fewer where so many would be larger than the pool.

    Whenever the pool is full and holds two batches, a random half of it leaves.
    """
    pool: list[pa.RecordBatch] = []
    rows = nbytes = 0
    for batch in batches:
        pool.append(batch)
        rows, nbytes = rows + len(batch), nbytes + _size(batch)
        is_full = rows >= _POOL_ROWS or nbytes >= _POOL_BYTES
        if is_full and (rows >= 2 * size or nbytes >= 2 * _POOL_BYTES):
            mixed, leaving = _mixed(pool, random), rows // 2 // size * size or min(size, rows)
            for part in _parts(mixed, size):
                yield part
                mixed, leaving = mixed.slice(len(part)), leaving - len(part)
                if leaving <= 0 or len(part) < size:
                    break
            pool.append(mixed)
            rows, nbytes = len(mixed), _size(mixed)
    if rows:
        yield from _parts(_mixed(pool, random), size)


def _size(batch: pa.RecordBatch) -> int:
    return int(row_bytes(batch.columns, len(batch)).sum())


def _parts(rows: pa.RecordBatch, size: int) -> Iterator[pa.RecordBatch]:
    ends, start = offsets_from(row_bytes(rows.columns, len(rows))), 0
    while start < len(rows):
        fitting = int(ends.searchsorted(ends[start] + _POOL_BYTES, "right")) - 1 - start
        yield (part := rows.slice(start, min(size, max(fitting, 1))))
        start += len(part)


def _mixed(pool: list[pa.RecordBatch], random: np.random.Generator) -> pa.RecordBatch:
    """Empty the pool, so that its rows are held twice at most."""
    schema, count = pool[0].schema, sum(map(len, pool))
    columns = [list(parts) for parts in zip(*(batch.columns for batch in pool), strict=True)]
    pool.clear()
    if not columns:
        return pa.RecordBatch.from_struct_array(no_fields(count))
    order = from_numpy(random.permutation(count))
    arrays = [pc.take(concatenated(columns.pop(0)), order) for _ in schema]
    return pa.RecordBatch.from_arrays(arrays, schema=schema)
