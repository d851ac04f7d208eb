"""From files to statistics."""

from __future__ import annotations

import contextlib
from collections.abc import Collection, Iterable, Sequence
from typing import Any

from tensorflow_metadata.proto.v0.statistics_pb2 import DatasetFeatureStatisticsList

from tfx_dataview.errors import DataViewError, RecordError
from tfx_dataview.records.batches import Shard
from tfx_dataview.records.columns import leaves
from tfx_dataview.records.source import Source
from tfx_dataview.statistics.accumulator import Accumulator
from tfx_dataview.statistics.map_keys import warn_of_crowded
from tfx_dataview.statistics.options import StatisticsOptions
from tfx_dataview.statistics.profile import Profile
from tfx_dataview.statistics.summaries.splits import Sharing, alone
from tfx_dataview.statistics.workers import Job, Progress


def compute_profile(
    source: Source,
    options: StatisticsOptions | None = None,
    name: str = "",
    *,
    losses: list[RecordError] | None = None,
    progress: Progress | None = None,
    checked_by: Sequence[str] | None = (),
    hidden: Collection[str] = (),
) -> Profile:
    """Return the profile of `source`, as the data set `name`.

    Args:
        options: Ours, or TFDV's.
        losses: Skipped damage is appended to it. With none, it is warned about.
        progress: It is called with each batch that is read, on any thread.
        checked_by: The features whose slices the gate checks, or none to have some chosen. With
            None, the profile lacks what only the gate needs, and is quicker to make.
        hidden: Features that are decoded only to slice or to weigh by.
    """
    options = StatisticsOptions.of(options)
    job = Job(source, options, progress, _slicers(options, checked_by), hidden)
    total = job.run()
    if losses is None:
        total.warn_of_losses()
    else:
        losses += job.losses()
    return describe(total, source, name, job.share)


def compute_statistics(
    source: Source, options: StatisticsOptions | None = None, name: str = "", **how: Any
) -> DatasetFeatureStatisticsList:
    """As `compute_profile`, for a caller that needs only TFDV's statistics."""
    return compute_profile(source, options, name, checked_by=None, **how).statistics()


def accumulate(source: Source, shards: Iterable[Shard], options: StatisticsOptions) -> Accumulator:
    """Return a new accumulator of `shards`. Nothing else changes, so it is safe to retry."""
    return Job(source, options, checked_by=_slicers(options, ())).run_here(shards)


def describe(total: Accumulator, source: Source, name: str = "", share: Sharing = alone) -> Profile:
    """Return the result for an accumulator of all of `source`. Warn of misspelt names."""
    note_features_left_out(total, source)
    total.warn_of_unknown_names()
    warn_of_crowded(total.summary.crowded_maps)
    return total.profile(name, share)


def _slicers(options: StatisticsOptions, checked_by: Sequence[str] | None) -> list[str] | None:
    sliced = (name for option, name in options.named_features() if option == "slice_by")
    return None if checked_by is None else sorted({*checked_by, *sliced})


def note_features_left_out(total: Accumulator, source: Source) -> None:
    """If a name is unknown, note the features that were never decoded: it may mean one of them."""
    if total.options.feature_allowlist is not None and total.unknown_names():
        with contextlib.suppress(DataViewError, StopIteration):
            first = next(source.described().batches(losses=[], max_records=100))
            total.note_paths(path for path, _ in leaves(first.columns))
