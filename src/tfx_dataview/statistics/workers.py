"""Reads, decodes and counts on the cores of this machine.

Workers are threads. They cost nothing to start, and the heavy steps all let go of the GIL. Who
counts what is fixed beforehand, so that even the estimates are the same from run to run.
"""

from __future__ import annotations

import collections
import contextlib
import dataclasses
import functools
import os
import threading
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence, Sized
from concurrent.futures import Future, ThreadPoolExecutor, as_completed
from typing import Any

from tfx_dataview.errors import DataViewError, FeatureTypeError, RecordError
from tfx_dataview.records.batches import RawBatch, Shard, in_groups, joined
from tfx_dataview.records.columns import Scattered
from tfx_dataview.records.origins import WithOrigin
from tfx_dataview.records.sharding import even_runs
from tfx_dataview.records.source import Source
from tfx_dataview.statistics.accumulator import Accumulator
from tfx_dataview.statistics.options import StatisticsOptions
from tfx_dataview.statistics.sampling import limited, sampled
from tfx_dataview.statistics.summaries.features import TypeClash

Progress = Callable[[RawBatch], object]
_Columns = tuple[list[Scattered], int]  # With the number of rows.

_THREAD_NAME = "dataview-statistics"
# One reader cannot keep more than this many decoding.
_WORKERS_PER_READER = 4


class Job:
    """One pass over a source. Run it once.

    `checked_by` and `hidden` are as for `Accumulator`.
    """

    def __init__(
        self,
        source: Source,
        options: StatisticsOptions,
        progress: Progress | None = None,
        checked_by: Sequence[str] | None = None,
        hidden: Collection[str] = (),
    ) -> None:
        # A partition is a feature only where it is asked for: each day would have a new `day`.
        asked = {*(name for _, name in options.named_features()), *(checked_by or ())}
        source, keys = WithOrigin.of_partitions(source.described(), asked)
        hidden = [*hidden, *keys]
        self._source = _narrowed(source, options, checked_by or ())
        self._options = options
        self._new_accumulator = functools.partial(Accumulator, options, checked_by, hidden)
        self._workers = options.workers or _cores()
        self._progress = progress
        self._losses: list[RecordError] = []
        self._stopped = threading.Event()
        self._file_numbers = {path: number for number, path in enumerate(source.paths)}

    def run(self) -> Accumulator:
        """Return an accumulator of all of the source."""
        with naming_the_record(self._source):
            return self._run()

    def run_here(self, shards: Iterable[Shard]) -> Accumulator:
        """Return an accumulator of `shards`, with no other thread."""
        with naming_the_record(self._source):
            return self._total([self._count_shards(shards)])

    def _run(self) -> Accumulator:
        workers = self._workers
        if workers == 1:
            return self._total([self._count_shards(self._source.shards())])
        # Only a reader that starts at the start knows which records are the first.
        is_limited = self._options.max_records is not None
        shards = self._source.shards(1 if is_limited else workers)
        lanes = min(workers, _WORKERS_PER_READER)
        if is_limited or len(shards) < lanes:
            container = self._source.container.on_threads(lanes)
            self._source = dataclasses.replace(self._source, container=container)
            return self._total(self._by_batch(shards, lanes))
        return self._total(self._by_shard(shards, workers))

    def share(self, function: Callable[[list[Any]], object], items: list[Any]) -> None:
        """Have each worker call `function` on a part of `items`."""
        parts = [items[first :: self._workers] for first in range(self._workers)]
        with ThreadPoolExecutor(self._workers, _THREAD_NAME) as pool:
            others = [pool.submit(function, part) for part in parts[1:] if part]
            function(parts[0])
        for future in others:
            future.result()

    def losses(self) -> list[RecordError]:
        """Return the damage that was skipped, in order."""
        return sorted(self._losses, key=lambda loss: (loss.path, loss.index))

    def _total(self, parts: list[Accumulator]) -> Accumulator:
        total = functools.reduce(lambda one, other: one.merge(other, self.share), parts)
        total.add_losses(self.losses())
        return total

    def _by_shard(self, shards: Sequence[Shard], workers: int) -> list[Accumulator]:
        """Each worker reads files, or byte ranges, of its own."""
        runs = even_runs(shards, workers, self._source.container)
        with ThreadPoolExecutor(workers, _THREAD_NAME) as pool, self._stopping():
            futures = [pool.submit(self._count_shards, run) for run in runs]
            for future in as_completed(futures):
                future.result()
        return [future.result() for future in futures]

    def _by_batch(self, shards: Sequence[Shard], workers: int) -> list[Accumulator]:
        """This thread reads what cannot be split, such as a gzip file, and deals out batches."""
        parts = [self._new_accumulator() for _ in range(workers)]
        running: collections.deque[Future[None]] = collections.deque()
        with contextlib.ExitStack() as stack:
            lanes = [stack.enter_context(ThreadPoolExecutor(1, _THREAD_NAME)) for _ in parts]
            for number, group in enumerate(self._groups(shards)):
                if len(running) > workers:
                    running.popleft().result()
                lane = number % workers
                running.append(lanes[lane].submit(self._count, group, parts[lane]))
            running += [
                lane.submit(part.summary.settle) for lane, part in zip(lanes, parts, strict=True)
            ]
        for future in running:
            future.result()
        return parts

    @contextlib.contextmanager
    def _stopping(self) -> Iterator[None]:
        """After an error or Ctrl-C, the other workers end at their next batch."""
        try:
            yield
        finally:
            self._stopped.set()

    def _count_shards(self, shards: Iterable[Shard]) -> Accumulator:
        accumulator = self._new_accumulator()
        # A decoder with a schema has all its columns for every record, so batches must not grow.
        seen = accumulator.summary.whole.features if self._source.decoder.schema is None else ()
        for group in self._groups(shards, seen):
            self._count(group, accumulator)
        accumulator.summary.settle()
        return accumulator

    def _groups(self, shards: Iterable[Shard], columns: Sized = ()) -> Iterator[list[RawBatch]]:
        if self._source.decoder.names_files:
            return ([raw] for raw in self._read(shards) if len(raw))
        return in_groups(self._read(shards), columns)

    def _read(self, shards: Iterable[Shard]) -> Iterator[RawBatch]:
        batches = (raw for shard in shards for raw in self._source.raw_batches(shard, self._losses))
        for raw in limited(batches, self._options.max_records):
            if self._stopped.is_set():
                return
            if self._progress:
                self._progress(raw)
            yield sampled(raw, self._file_numbers[raw.path], self._options)

    def _count(self, group: Sequence[RawBatch], accumulator: Accumulator) -> None:
        decoder = self._source.decoder
        for (columns, num_rows), raw in self._decoded(group):
            accumulator.add_columns(
                columns,
                num_rows,
                raw.path,
                empty_is_missing=decoder.empty_is_missing,
                record_index_column=decoder.record_index_column,
                records=raw.records,
            )

    def _decoded(self, group: Sequence[RawBatch]) -> Iterable[tuple[_Columns, RawBatch]]:
        decode = self._source.decoder.scattered
        if len(group) > 1:
            # Only the batches themselves know the file and index of a record to blame.
            with contextlib.suppress(DataViewError):
                return [(decode(whole := joined(group)), whole)]
        apply = self._source.apply
        return (each for raw in group for each in apply(decode, raw, self._losses))


@contextlib.contextmanager
def naming_the_record(source: Source) -> Iterator[None]:
    """If a feature turns out to have two types, read it once more to say where it changes."""
    try:
        yield
    except TypeClash as clash:
        source = dataclasses.replace(source.described(), on_damage="skip")
        with contextlib.suppress(DataViewError):
            source = source.with_decoder(source.decoder.project([".".join(clash.path)]))
        try:
            collections.deque(source.batches(losses=[]), 0)
        except FeatureTypeError as error:
            raise error from None
        raise


def _narrowed(source: Source, options: StatisticsOptions, also: Sequence[str]) -> Source:
    """Decode only the features that the options need, and any key of a map that they name."""
    names = list(dict.fromkeys([*(name for _, name in options.named_features()), *also]))
    if options.feature_allowlist is None:
        return source.with_decoder(source.decoder.extended(names))
    # A view refuses a name that it lacks, which here is only worth a warning.
    with contextlib.suppress(DataViewError):
        return source.with_decoder(source.decoder.project(names))
    return source


def _cores() -> int:
    """Return the cores that this process may use, within its container's quota."""
    cores = len(os.sched_getaffinity(0))
    with contextlib.suppress(OSError, ValueError), open("/sys/fs/cgroup/cpu.max") as file:
        quota, period = map(int, file.read().split())
        cores = min(cores, -(-quota // period))
    return cores
