"""Statistics as a Beam transform. Workers read their own shards and ship only accumulators."""

from __future__ import annotations

import dataclasses
import functools
import zlib
from collections.abc import Iterable, Iterator

import apache_beam as beam

from tfx_dataview.files.filesystem import file_size
from tfx_dataview.records.batches import Shard
from tfx_dataview.records.source import Source
from tfx_dataview.statistics.accumulator import Accumulator
from tfx_dataview.statistics.engine import accumulate, describe
from tfx_dataview.statistics.options import StatisticsOptions
from tfx_dataview.statistics.profile import Profile
from tfx_dataview.statistics.workers import naming_the_record

_SHARD_BYTES = 128 << 20
_FILES_AT_ONCE = 128
# Accumulators merge in this many groups first, so that no one worker has to merge them all.
_GROUPS = 32


class ComputeProfile(beam.PTransform):
    """Gives one `Profile`. Apply it to a pipeline.

    Uncompressed files are split into ranges of about `shard_bytes`. There are no side inputs,
    tagged outputs or metrics, which Beam's Dask runner lacks or gets wrong.
    """

    def __init__(
        self, source: Source, options: StatisticsOptions, *, shard_bytes: int = _SHARD_BYTES
    ) -> None:
        super().__init__()
        self._job = _Job(source, options, shard_bytes)

    def expand(self, begin: beam.pvalue.PBegin) -> beam.PCollection:
        job = self._job
        return (
            begin
            | "Files" >> beam.Create(job.files())
            | "Split" >> beam.FlatMap(job.split)
            | "Spread" >> beam.Reshuffle()
            | "Accumulate" >> beam.Map(job.accumulate)
            | "MergeGroups" >> beam.CombinePerKey(_Merge(job))
            | "DropGroups" >> beam.Values()
            | "Merge" >> beam.CombineGlobally(_Merge(job)).without_defaults()
            | "Describe" >> beam.Map(job.describe)
        )


@dataclasses.dataclass(frozen=True)
class _Job:
    """The steps. Each returns new objects and changes none, so a runner may repeat it."""

    source: Source
    options: StatisticsOptions
    shard_bytes: int

    def files(self) -> list[list[str]]:
        """Files for each worker, unless a record limit needs one reader to take them in order."""
        paths = list(self.source.paths)
        if self.options.max_records is not None or not paths:
            return [paths]
        return [paths[at : at + _FILES_AT_ONCE] for at in range(0, len(paths), _FILES_AT_ONCE)]

    def split(self, paths: list[str]) -> Iterator[list[Shard]]:
        """Cut up the large files. The small ones stay together, as each task has a fixed cost."""
        together = []
        for path in paths:
            size = 0 if self.options.max_records is not None else file_size(path)
            if size * _FILES_AT_ONCE <= self.shard_bytes:
                together.append(Shard(path))
                continue
            file = dataclasses.replace(self.source, paths=[path])
            yield from ([shard] for shard in file.shards(round(size / self.shard_bytes)))
        if together or not paths:
            yield together

    def accumulate(self, shards: list[Shard]) -> tuple[int, Accumulator]:
        group = zlib.crc32(repr(shards).encode()) % _GROUPS
        return group, accumulate(self.source, shards, self.options)

    def describe(self, total: Accumulator) -> Profile:
        total.warn_of_losses()
        return describe(total, self.source)


class _Merge(beam.CombineFn):
    def __init__(self, job: _Job) -> None:
        super().__init__()
        self._job = job

    def create_accumulator(self) -> Accumulator:
        return Accumulator(self._job.options, checked_by=())

    def add_input(self, total: Accumulator, part: Accumulator) -> Accumulator:
        with naming_the_record(self._job.source):
            return total.merge(part)

    def merge_accumulators(self, parts: Iterable[Accumulator]) -> Accumulator:
        return functools.reduce(self.add_input, parts, self.create_accumulator())

    def extract_output(self, total: Accumulator) -> Accumulator:
        return total
