"""Checks, splits, shuffles and rewrites records, as a Beam transform over files.

A worker reads a shard and deals its records at random to the output files. Beam moves one parcel
for each batch and output file, and never a single record. Each file is then shuffled in memory,
which makes the order of a whole split random.
"""

from __future__ import annotations

import copy
import dataclasses
import math
import os
import warnings
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any, NamedTuple

import apache_beam as beam
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from tfx_dataview import buffers
from tfx_dataview.beam.damage_list import Damage, refusal, write_damage
from tfx_dataview.beam.hash_splits import HashSplits
from tfx_dataview.errors import DataViewWarning, FileError, RecordError
from tfx_dataview.kernel import framing
from tfx_dataview.records.batches import BATCH_BYTES, RawBatch, Shard
from tfx_dataview.records.source import Source
from tfx_dataview.records.writing import write_tfrecord

_SHARD_BYTES = 128 << 20
_TASK_BYTES, _TASK_FILES = 4 << 20, 1000  # Files share a task up to these limits.
_FILE_BYTES = 64 << 20  # Of an output file, before compression. A worker holds a few times that.
_TOTALS = -1  # The key of what each shard filled and lost. The other keys number the output files.

RecordCheck = Callable[[RawBatch], object]


class InputSplit(NamedTuple):
    """Files, a check that refuses each record to be dropped, and the splits that they go to."""

    source: Source
    check: RecordCheck
    splits: HashSplits


class ImportRecords(beam.PTransform):
    """Writes the Split-NAME folders and the list of damage in `folder`. Apply it to a pipeline.

    Files that can be split are read in parts of about `shard_bytes`. There are no side inputs,
    tagged outputs or second sinks, which Beam's Dask runner gets wrong.
    """

    def __init__(
        self,
        inputs: Sequence[InputSplit],
        folder: str,
        max_damaged: int,
        *,
        shard_bytes: int = _SHARD_BYTES,
    ) -> None:
        super().__init__()
        self._job = _Import(inputs, folder, max_damaged, shard_bytes)

    def expand(self, begin: beam.pvalue.PBegin) -> beam.PCollection:
        job = self._job
        return (
            begin
            | "Files" >> beam.Create(job.tasks)
            | "Split" >> beam.FlatMap(job.split)
            | "Spread" >> beam.Reshuffle()
            | "Deal" >> beam.FlatMap(job.deal)
            | "Gather" >> beam.GroupByKey()
            | "Write" >> beam.MapTuple(job.write)
        )


class _Work(NamedTuple):
    """Some small files of one input, or a large one, or a part of that."""

    input: int
    place: tuple[int, ...]  # Unlike a path, it is the same for a copy of the data.
    shards: list[Shard]
    size: int


class _Import:
    """The steps. Each gives the same result whenever it runs, so a runner may repeat it."""

    def __init__(
        self, inputs: Sequence[InputSplit], folder: str, max_damaged: int, shard_bytes: int
    ) -> None:
        self._inputs = inputs
        self._shard_bytes = shard_bytes
        self._folder = folder
        self._max_damaged = max_damaged
        self._outputs: list[str] = []
        self._of_split: dict[str, range] = {}  # The numbers of its output files.
        self._largest: list[float] = []  # Of each input: see `_measure`.
        self.tasks: list[_Work] = []
        for number, (source, _, splits) in enumerate(inputs):
            tasks = list(_tasks(number, source))
            self.tasks += tasks
            growth, largest = _measure(source)
            self._largest.append(largest)
            bucket_bytes = growth * sum(task.size for task in tasks) / sum(splits.buckets.values())
            for name, buckets in splits.buckets.items():
                count = max(1, math.ceil(buckets * bucket_bytes / _FILE_BYTES))
                self._of_split[name] = range(len(self._outputs), len(self._outputs) + count)
                self._outputs += (
                    os.path.join(folder, f"Split-{name}", f"data_tfrecord-{n:05}-of-{count:05}.gz")
                    for n in range(count)
                )

    def split(self, task: _Work) -> Iterator[_Work]:
        parts = round(task.size / self._shard_bytes)
        if parts < 2 or len(task.shards) > 1:
            yield task
            return
        source = dataclasses.replace(self._inputs[task.input].source, paths=[task.shards[0].path])
        for shard in source.shards(parts):
            yield task._replace(place=(*task.place, shard.start), shards=[shard])

    def deal(self, task: _Work) -> Iterator[tuple[int, Any]]:
        files = [self._of_split[name] for name in self._inputs[task.input].splits.buckets]
        starts, stops = np.array([(each.start, each.stop) for each in files]).T
        random = np.random.default_rng(task.place)
        filled: set[int] = set()
        found: list[Damage] = []
        for number, (splits, records) in enumerate(_joined(self._checked(task, found))):
            outputs = random.integers(starts[splits], stops[splits])
            dealt = np.bincount(outputs)
            records = pc.take(records, buffers.from_numpy(np.argsort(outputs, kind="stable")))
            edges = buffers.offsets_from(dealt)
            for output in np.flatnonzero(dealt).tolist():
                filled.add(output)
                parcel = _packed(records[edges[output] : edges[output + 1]])
                yield output, ((*task.place, number), *parcel)
        yield _TOTALS, (sorted(filled), found)

    def _checked(self, task: _Work, found: list[Damage]) -> Iterator[tuple[np.ndarray, pa.Array]]:
        """Yield the sound records with their splits, and add the others to `found`."""
        source, check, splits = self._inputs[task.input]
        check = copy.deepcopy(check)  # It may learn from records, and threads may share this job.
        allowed = self._max_damaged

        def lose(loss: RecordError) -> None:
            nonlocal allowed
            found.append(Damage.of(loss, self._largest[task.input]))
            if (allowed := allowed - found[-1].records) < 0:
                raise refusal(found, self._max_damaged)

        def checked_splits(batch: RawBatch) -> np.ndarray:
            check(batch)
            return splits(batch)

        for shard in task.shards:
            for numbers, batch in source.map(checked_splits, shard, lose):
                yield numbers, batch.records

    def write(self, key: int, values: Iterable[Any]) -> None:
        if key == _TOTALS:
            self._finish(list(values))
            return
        # Sorted first, since a runner hands them over in any order.
        records = pa.concat_arrays([_unpacked(*parcel) for _, *parcel in sorted(values)])
        order = np.random.default_rng(key).permutation(len(records))
        write_tfrecord(self._outputs[key], [pc.take(records, buffers.from_numpy(order))], gzip=True)

    def _finish(self, totals: list[tuple[list[int], list[Damage]]]) -> None:
        filled = {output for outputs, _ in totals for output in outputs}
        found = sorted(damage for _, listed in totals for damage in listed)
        if sum(damage.records for damage in found) > self._max_damaged:
            raise refusal(found, self._max_damaged)
        if not filled:
            first = self._inputs[0].source.paths[0]
            cause = f" In {found[0].file}, {found[0].reason}" if found else ""
            raise FileError(f"{first} and the files with it give no record at all.{cause}")
        for output in set(range(len(self._outputs))) - filled:
            write_tfrecord(self._outputs[output], [], gzip=True)
        for name, outputs in self._of_split.items():
            if filled.isdisjoint(outputs):
                warnings.warn(f"The split {name!r} has no records.", DataViewWarning, stacklevel=2)
        write_damage(self._folder, found)


def _tasks(number: int, source: Source) -> Iterator[_Work]:
    """Small files share a task. With one message in each, Beam would else move single records."""
    shards: list[Shard] = []
    total = 0
    for file, path in enumerate(source.paths):
        size = source.container.size(path)
        if shards and (total + size > _TASK_BYTES or len(shards) == _TASK_FILES):
            yield _Work(number, (file,), shards, total)
            shards, total = [], 0
        shards.append(Shard(path))
        total += size
    yield _Work(number, (len(source.paths),), shards, total)


def _measure(source: Source) -> tuple[float, float]:
    """By the first records: how far a file inflates, and how much of it the largest one takes."""
    sample = source.sample(files=4, records=1 << 20, size=512 << 10)
    stored = sum(batch.file_bytes for batch in sample)
    growth = sum(batch.records.nbytes for batch in sample) / stored if stored else 1
    largest = max((np.diff(batch.buffers()[1]).max() for batch in sample), default=_FILE_BYTES)
    return growth, (largest + framing.OVERHEAD) / growth


def _joined(parts: Iterable[tuple[np.ndarray, pa.Array]]) -> Iterator[tuple[np.ndarray, pa.Array]]:
    """Join small batches, so that parcels are worth their cost."""
    splits, records, size = [], [], 0
    for numbers, part in parts:
        splits.append(numbers)
        records.append(part)
        if (size := size + part.nbytes) >= BATCH_BYTES // 2:
            yield np.concatenate(splits), pa.concat_arrays(records)
            splits, records, size = [], [], 0
    if records:
        yield np.concatenate(splits), pa.concat_arrays(records)


def _packed(records: pa.Array) -> tuple[bytes, bytes]:
    offsets = buffers.offsets_of(records)
    data = buffers.bytes_of(records)[offsets[0] : offsets[-1]]
    return np.diff(offsets).astype("<u4").tobytes(), pa.compress(data, "lz4", asbytes=True)


def _unpacked(lengths: bytes, data: bytes) -> pa.Array:
    offsets = buffers.offsets_from(np.frombuffer(lengths, "<u4"))
    return buffers.binary_array(offsets, pa.decompress(data, int(offsets[-1]), "lz4"))
