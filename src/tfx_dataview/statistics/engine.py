"""From files to statistics: one shard at a time, or on all cores of this machine."""

from __future__ import annotations

import contextlib
import functools
import os
import threading
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor, as_completed

from tensorflow_metadata.proto.v0.statistics_pb2 import DatasetFeatureStatisticsList

from tfx_dataview.errors import RecordError
from tfx_dataview.records.reader import RawBatch, Shard
from tfx_dataview.records.source import Source
from tfx_dataview.statistics.accumulator import Accumulator
from tfx_dataview.statistics.options import StatisticsOptions
from tfx_dataview.statistics.sampling import Sampler

Progress = Callable[[RawBatch], object]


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
    options = StatisticsOptions.of(options)
    workers = options.workers or len(os.sched_getaffinity(0))
    tasks = plan_tasks(source, options, workers)
    lost: list[list[RecordError]] = [[] for _ in tasks]
    parts = _in_threads(source, options, tasks, lost, progress)
    total = functools.reduce(Accumulator.merge, parts)
    if losses is None:
        total.warn_of_losses()
    else:
        losses += (loss for part in lost for loss in part)
    return total.to_proto(name)


def plan_tasks(source: Source, options: StatisticsOptions, count: int) -> list[list[Shard]]:
    """Divide the files into at least one and at most `count` lists of shards."""
    if options.max_records is not None:
        count = 1  # Only a reader that starts at the start knows which records are the first.
    shards = source.shards(count)
    return [shards[start::count] for start in range(min(count, len(shards)))] or [[]]


def accumulate(
    source: Source,
    shards: Iterable[Shard],
    options: StatisticsOptions,
    *,
    losses: list[RecordError] | None = None,
    progress: Progress | None = None,
) -> Accumulator:
    """Return a new accumulator of `shards`. Nothing else changes, so it is safe to retry."""
    accumulator = Accumulator(options)
    sampler = Sampler(source.paths, options)
    lost = [] if losses is None else losses

    def keep(raw: RawBatch) -> object:
        if progress:
            progress(raw)
        return sampler.mask(raw)

    decoder = source.decoder
    with contextlib.suppress(Sampler.Enough):
        for shard in shards:
            for columns, raw in source.batches(shard, lost, keep=keep):
                accumulator.add(
                    columns,
                    raw.path,
                    from_tensors=decoder.from_tensors,
                    record_index_column=decoder.record_index_column,
                    num_records=len(raw),
                )
    accumulator.add_losses(lost)
    accumulator.flush()
    return accumulator


def _in_threads(
    source: Source,
    options: StatisticsOptions,
    tasks: Sequence[Sequence[Shard]],
    lost: Sequence[list[RecordError]],
    progress: Progress | None,
) -> list[Accumulator]:
    """Run each task on a thread. Reading, decoding and counting all let go of the GIL."""
    if len(tasks) == 1:
        return [accumulate(source, tasks[0], options, losses=lost[0], progress=progress)]
    stopped = threading.Event()

    def proceed(raw: RawBatch) -> None:
        if stopped.is_set():
            raise Sampler.Enough
        if progress:
            progress(raw)

    with ThreadPoolExecutor(len(tasks), "dataview-statistics") as pool:
        try:
            futures = [
                pool.submit(accumulate, source, task, options, losses=losses, progress=proceed)
                for task, losses in zip(tasks, lost, strict=True)
            ]
            for future in as_completed(futures):
                future.result()
        finally:
            stopped.set()  # After an error or Ctrl-C, the other workers end at their next batch.
    return [future.result() for future in futures]
