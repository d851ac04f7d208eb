"""Beam has a cost for each element, so ours are tasks of many files and parcels of many records."""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from tfx_dataview import buffers
from tfx_dataview.kernel import framing
from tfx_dataview.records.batches import Shard
from tfx_dataview.records.source import Source

_TASK_BYTES, _TASK_FILES = 4 << 20, 1000  # Files share a task up to these limits.


class Work(NamedTuple):
    """Some small files of one input, or a large one, or a part of that."""

    input: int
    place: tuple[int, ...]  # Unlike a path, it is the same for a copy of the data.
    shards: list[Shard]
    size: int


class Parcel(NamedTuple):
    """Records, or their keys, on their way to another worker."""

    lengths: bytes
    data: bytes

    @classmethod
    def of(cls, records: pa.Array) -> Parcel:
        offsets = buffers.offsets_of(records)
        data = buffers.bytes_of(records)[offsets[0] : offsets[-1]]
        return cls(np.diff(offsets).astype("<u4").tobytes(), pa.compress(data, "lz4", asbytes=True))

    @property
    def file_bytes(self) -> int:
        lengths = np.frombuffer(self.lengths, "<u4")
        return int(lengths.sum()) + framing.OVERHEAD * len(lengths)

    def records(self) -> pa.Array:
        offsets = buffers.offsets_from(np.frombuffer(self.lengths, "<u4"))
        return buffers.binary_array(offsets, pa.decompress(self.data, int(offsets[-1]), "lz4"))


def parcels_of(records: pa.Array, targets: np.ndarray) -> Iterator[tuple[int, Parcel]]:
    """Yield each target that gets records, with them in their order."""
    dealt = np.bincount(targets)
    records = pc.take(records, buffers.from_numpy(np.argsort(targets, kind="stable")))
    edges = buffers.offsets_from(dealt)
    for target in np.flatnonzero(dealt).tolist():
        yield target, Parcel.of(records[edges[target] : edges[target + 1]])


def tasks_of(number: int, source: Source) -> Iterator[Work]:
    """Small files share a task. With one message in each, Beam would else move single records."""
    shards: list[Shard] = []
    total = 0
    for file, path in enumerate(source.paths):
        size = source.container.size(path)
        if shards and (total + size > _TASK_BYTES or len(shards) == _TASK_FILES):
            yield Work(number, (file,), shards, total)
            shards, total = [], 0
        shards.append(Shard(path))
        total += size
    yield Work(number, (len(source.paths),), shards, total)


def growth_of(source: Source) -> float:
    """Return how far the files inflate, by their first records."""
    sample = source.sample(files=4, records=1 << 20, size=512 << 10)
    stored = sum(batch.file_bytes for batch in sample)
    return sum(batch.records.nbytes for batch in sample) / stored if stored else 1
