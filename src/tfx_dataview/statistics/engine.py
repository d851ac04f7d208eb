"""From files to statistics."""

from __future__ import annotations

import contextlib
from collections.abc import Iterable

from tensorflow_metadata.proto.v0.statistics_pb2 import DatasetFeatureStatisticsList

from tfx_dataview.errors import DataViewError, RecordError
from tfx_dataview.records.batches import Shard
from tfx_dataview.records.columns import leaves
from tfx_dataview.records.source import Source
from tfx_dataview.statistics.accumulator import Accumulator
from tfx_dataview.statistics.options import StatisticsOptions
from tfx_dataview.statistics.workers import Job, Progress


def compute_statistics(
    source: Source,
    options: StatisticsOptions | None = None,
    name: str = "",
    *,
    losses: list[RecordError] | None = None,
    progress: Progress | None = None,
) -> DatasetFeatureStatisticsList:
    """Return the statistics of `source` as the data set `name`, and then those of its slices.

    `options` may also be TFDV's. Skipped damage is appended to `losses`, or else warned about.
    `progress` is called with each batch that is read, on any thread.
    """
    job = Job(source, StatisticsOptions.of(options), progress)
    total = job.run()
    if losses is None:
        total.warn_of_losses()
    else:
        losses += job.losses()
    return describe(total, source, name)


def accumulate(source: Source, shards: Iterable[Shard], options: StatisticsOptions) -> Accumulator:
    """Return a new accumulator of `shards`. Nothing else changes, so it is safe to retry."""
    return Job(source, options).run_here(shards)


def describe(total: Accumulator, source: Source, name: str = "") -> DatasetFeatureStatisticsList:
    """Return the result for an accumulator of all of `source`. Warn of misspelt names."""
    note_features_left_out(total, source)
    total.warn_of_unknown_names()
    total.map_keys.warn_of_crowded_maps()
    return total.to_proto(name)


def note_features_left_out(total: Accumulator, source: Source) -> None:
    """If a name is unknown, note the features that were never decoded: it may mean one of them."""
    if total.options.feature_allowlist is not None and total.unknown_names():
        with contextlib.suppress(DataViewError, StopIteration):
            first = next(source.batches(losses=[], max_records=100))
            total.note_paths(path for path, _ in leaves(first.columns))
