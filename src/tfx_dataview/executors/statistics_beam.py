"""Statistics as a Beam transform. Workers read their own shards and ship only accumulators."""

from __future__ import annotations

import dataclasses
import zlib
from collections.abc import Iterable, Iterator

import apache_beam as beam
from tensorflow_metadata.proto.v0.statistics_pb2 import DatasetFeatureStatisticsList

from tfx_dataview.files.filesystem import file_size
from tfx_dataview.records.batches import Shard
from tfx_dataview.records.source import Source
from tfx_dataview.statistics.accumulator import Accumulator
from tfx_dataview.statistics.engine import accumulate, describe
from tfx_dataview.statistics.options import StatisticsOptions

_SHARD_BYTES = 128 << 20
# Accumulators merge in this many groups first, so that no one worker has to merge them all.
_GROUPS = 32


class ComputeStatistics(beam.PTransform):
    """Gives one `DatasetFeatureStatisticsList`. Apply it to a pipeline.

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
            | "MergeGroups" >> beam.CombinePerKey(_Merge(job.options))
            | "DropGroups" >> beam.Values()
            | "Merge" >> beam.CombineGlobally(_Merge(job.options)).without_defaults()
            | "Describe" >> beam.Map(job.describe)
        )


@dataclasses.dataclass(frozen=True)
class _Job:
    """The steps. Each returns new objects and changes none, so a runner may repeat it."""

    source: Source
    options: StatisticsOptions
    shard_bytes: int

    def files(self) -> list[list[str]]:
        """A file for each worker, unless a record limit needs one reader to take them in order."""
        paths = list(self.source.paths)
        is_whole = self.options.max_records is not None or not paths
        return [paths] if is_whole else [[path] for path in paths]

    def split(self, paths: list[str]) -> Iterator[list[Shard]]:
        if len(paths) != 1 or self.options.max_records is not None:
            yield [Shard(path) for path in paths]
            return
        parts = round(file_size(paths[0]) / self.shard_bytes)
        for shard in dataclasses.replace(self.source, paths=paths).shards(parts):
            yield [shard]

    def accumulate(self, shards: list[Shard]) -> tuple[int, Accumulator]:
        group = zlib.crc32(repr(shards).encode()) % _GROUPS
        return group, accumulate(self.source, shards, self.options)

    def describe(self, total: Accumulator) -> DatasetFeatureStatisticsList:
        total.warn_of_losses()
        return describe(total, self.source)


class _Merge(beam.CombineFn):
    def __init__(self, options: StatisticsOptions) -> None:
        super().__init__()
        self._options = options

    def create_accumulator(self) -> Accumulator:
        return Accumulator(self._options)

    def add_input(self, total: Accumulator, part: Accumulator) -> Accumulator:
        return total.merge(part)

    def merge_accumulators(self, parts: Iterable[Accumulator]) -> Accumulator:
        total = self.create_accumulator()
        for part in parts:
            total.merge(part)
        return total

    def extract_output(self, total: Accumulator) -> Accumulator:
        return total
