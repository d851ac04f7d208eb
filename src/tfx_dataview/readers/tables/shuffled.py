"""Arrow batches in a random order, in bounded memory."""

from __future__ import annotations

import itertools
from collections.abc import Iterable, Iterator

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from tfx_dataview.buffers import from_numpy
from tfx_dataview.records.columns import no_fields
from tfx_dataview.records.source import Decoded, Losses, Source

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
    """Yield the rows, `size` at a time. Whenever the pool is full, a random half of it leaves."""
    pool: list[pa.RecordBatch] = []
    rows = nbytes = 0
    for batch in batches:
        pool.append(batch)
        rows, nbytes = rows + len(batch), nbytes + batch.nbytes
        if rows >= 2 * size and (rows >= _POOL_ROWS or nbytes >= _POOL_BYTES):
            mixed, leaving = _mixed(pool, random), rows // 2 // size * size
            pool = [mixed.slice(leaving)]
            rows, nbytes = len(pool[0]), pool[0].nbytes
            yield from (mixed.slice(start, size) for start in range(0, leaving, size))
    if rows:
        mixed = _mixed(pool, random)
        yield from (mixed.slice(start, size) for start in range(0, rows, size))


def _mixed(pool: list[pa.RecordBatch], random: np.random.Generator) -> pa.RecordBatch:
    if not pool[0].num_columns:
        return pa.RecordBatch.from_struct_array(no_fields(sum(map(len, pool))))
    order = from_numpy(random.permutation(sum(map(len, pool))))
    columns = zip(*(batch.columns for batch in pool), strict=True)
    arrays = [pc.take(pa.concat_arrays(parts), order) for parts in columns]
    return pa.RecordBatch.from_arrays(arrays, schema=pool[0].schema)
