"""From files to statistics: some shards at a time, or all on the cores of this machine."""

from __future__ import annotations

import contextlib
import dataclasses
import functools
import itertools
import os
import threading
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor, as_completed

from tensorflow_metadata.proto.v0.statistics_pb2 import DatasetFeatureStatisticsList

from tfx_dataview.errors import DataViewError, RecordError
from tfx_dataview.records.layout import leaves
from tfx_dataview.records.reader import RawBatch, Shard
from tfx_dataview.records.source import Source
from tfx_dataview.statistics.accumulator import Accumulator
from tfx_dataview.statistics.options import StatisticsOptions
from tfx_dataview.statistics.sampling import Sampler

Progress = Callable[[RawBatch], object]

# More tasks than workers, so that one with small files does not sit idle.
_TASKS_PER_WORKER = 4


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
    total = accumulate_locally(source, StatisticsOptions.of(options), losses, progress)
    if losses is None:
        total.warn_of_losses()
    return describe(total, source, name)


def describe(total: Accumulator, source: Source, name: str = "") -> DatasetFeatureStatisticsList:
    """Return the result for an accumulator of all of `source`. Warn of misspelt names."""
    note_features_left_out(total, source)
    total.warn_of_unknown_names()
    return total.to_proto(name)


def note_features_left_out(total: Accumulator, source: Source) -> None:
    """If a name is unknown, note the features that were never decoded: it may mean one of them."""
    if total.options.feature_allowlist is not None and total.unknown_names():
        with contextlib.suppress(DataViewError, StopIteration):
            first = next(source.batches(losses=[], max_records=100))
            total.note_paths(path for path, _ in leaves(first.columns))


def accumulate_locally(
    source: Source,
    options: StatisticsOptions,
    losses: list[RecordError] | None = None,
    progress: Progress | None = None,
) -> Accumulator:
    """Return an accumulator of all of `source`, made by `options.workers` threads."""
    source = _narrowed(source, options)
    # Only a reader that starts at the start knows which records are the first.
    workers = 1 if options.max_records is not None else options.workers or _cores()
    shards = source.shards(workers)
    if workers == 1 or len(shards) < 2:
        return _accumulate(source, shards, options, losses, progress)
    count = min(len(shards), workers * _TASKS_PER_WORKER)
    edges = [len(shards) * task // count for task in range(count + 1)]
    tasks = [shards[start:stop] for start, stop in itertools.pairwise(edges)]
    return _in_threads(source, tasks, options, workers, losses, progress)


def accumulate(source: Source, shards: Iterable[Shard], options: StatisticsOptions) -> Accumulator:
    """Return a new accumulator of `shards`. Nothing else changes, so it is safe to retry."""
    return _accumulate(_narrowed(source, options), shards, options, None, None)


def _accumulate(
    source: Source,
    shards: Iterable[Shard],
    options: StatisticsOptions,
    losses: list[RecordError] | None,
    progress: Progress | None,
) -> Accumulator:
    accumulator = Accumulator(options)
    sampler = Sampler(source.paths, options)
    lost: list[RecordError] = []

    def keep(raw: RawBatch) -> object:
        if progress:
            progress(raw)
        return sampler.mask(raw)

    try:
        for shard in shards:
            sampler.stop_at_limit()
            for columns, raw in source.batches(shard, lost, keep=keep):
                accumulator.add(
                    columns,
                    raw.path,
                    from_tensors=source.decoder.from_tensors,
                    record_index_column=source.decoder.record_index_column,
                    num_records=len(raw),
                )
    except Sampler.Enough:
        pass
    except RecordError as error:
        if not sampler.is_past_limit(error):
            raise
    lost = [loss for loss in lost if not sampler.is_past_limit(loss)]
    accumulator.add_losses(lost)
    if losses is not None:
        losses += lost
    accumulator.flush()
    return accumulator


def _in_threads(
    source: Source,
    tasks: Sequence[Sequence[Shard]],
    options: StatisticsOptions,
    workers: int,
    losses: list[RecordError] | None,
    progress: Progress | None,
) -> Accumulator:
    """Threads cost nothing to start, and reading, decoding and counting let go of the GIL."""
    lost: list[list[RecordError]] = [[] for _ in tasks]
    stopped = threading.Event()

    def proceed(raw: RawBatch) -> None:
        if stopped.is_set():
            raise Sampler.Enough
        if progress:
            progress(raw)

    with ThreadPoolExecutor(workers, "dataview-statistics") as pool:
        try:
            futures = [
                pool.submit(_accumulate, source, task, options, own, proceed)
                for task, own in zip(tasks, lost, strict=True)
            ]
            for future in as_completed(futures):
                future.result()
        finally:
            stopped.set()  # After an error or Ctrl-C, the other workers end at their next batch.
    if losses is not None:
        losses += itertools.chain.from_iterable(lost)
    # In the files' order, so that even the estimates are the same from run to run.
    return functools.reduce(Accumulator.merge, (future.result() for future in futures))


def _narrowed(source: Source, options: StatisticsOptions) -> Source:
    """Decode only the features that the options need."""
    if options.feature_allowlist is not None and hasattr(source.decoder, "project"):
        names = list(dict.fromkeys(name for _, name in options.named_features()))
        # A view refuses a name that it lacks, which here is only worth a warning.
        with contextlib.suppress(DataViewError):
            return dataclasses.replace(source, decoder=source.decoder.project(names))
    return source


def _cores() -> int:
    """Return the cores that this process may use, within its container's quota."""
    cores = len(os.sched_getaffinity(0))
    with contextlib.suppress(OSError, ValueError), open("/sys/fs/cgroup/cpu.max") as file:
        quota, period = map(int, file.read().split())
        cores = min(cores, -(-quota // period))
    return cores
