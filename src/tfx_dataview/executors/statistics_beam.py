"""Statistics as a Beam transform. Workers read their own shards and ship only accumulators."""

from __future__ import annotations

from collections.abc import Iterable

import apache_beam as beam
from tensorflow_metadata.proto.v0.statistics_pb2 import DatasetFeatureStatisticsList

from tfx_dataview.records.reader import Shard
from tfx_dataview.records.source import Source
from tfx_dataview.statistics.accumulator import Accumulator
from tfx_dataview.statistics.engine import accumulate, plan_tasks
from tfx_dataview.statistics.options import StatisticsOptions


class ComputeStatistics(beam.PTransform):
    """Gives one `DatasetFeatureStatisticsList`. Apply it to a pipeline."""

    def __init__(self, source: Source, options: StatisticsOptions) -> None:
        super().__init__()
        self._source = source
        self._options = options

    def expand(self, begin: beam.pvalue.PBegin) -> beam.PCollection:
        return (
            begin
            | "Plan" >> beam.Create(plan_tasks(self._source, self._options, 4))
            | "Accumulate" >> beam.Map(_accumulate, self._source, self._options)
            | "Merge" >> beam.CombineGlobally(_merge, self._options)
            | "Describe" >> beam.Map(_describe)
        )


def _accumulate(shards: list[Shard], source: Source, options: StatisticsOptions) -> Accumulator:
    return accumulate(source, shards, options)


def _merge(parts: Iterable[Accumulator], options: StatisticsOptions) -> Accumulator:
    total = Accumulator(options)
    for part in parts:
        total.merge(part)
    return total


def _describe(total: Accumulator) -> DatasetFeatureStatisticsList:
    total.warn_of_losses()
    return total.to_proto()
