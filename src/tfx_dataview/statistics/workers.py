"""Reads, decodes and counts on the cores of this machine.

Workers are threads. They cost nothing to start, and the heavy steps all let go of the GIL. Who
counts what is fixed beforehand, so that even the estimates are the same from run to run.
"""

from __future__ import annotations

import collections
import contextlib
import functools
import itertools
import os
import threading
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor, as_completed

from tfx_dataview.errors import DataViewError, RecordError
from tfx_dataview.protos.described import DescribedDecoder
from tfx_dataview.records.batches import RawBatch, Shard
from tfx_dataview.records.source import Source
from tfx_dataview.statistics.accumulator import Accumulator
from tfx_dataview.statistics.options import StatisticsOptions
from tfx_dataview.statistics.sampling import limited, sampled

Progress = Callable[[RawBatch], object]

_THREAD_NAME = "dataview-statistics"
# More tasks than workers, so that one with small files does not sit idle.
_TASKS_PER_WORKER = 4
# One reader cannot keep more than this many decoding.
_WORKERS_PER_READER = 4


class Job:
    """One pass over a source. Run it once."""

    def __init__(
        self, source: Source, options: StatisticsOptions, progress: Progress | None = None
    ) -> None:
        self._source = _narrowed(source, options)
        self._options = options
        self._progress = progress
        self._losses: list[RecordError] = []
        self._stopped = threading.Event()

    def run(self) -> Accumulator:
        """Return an accumulator of all of the source."""
        workers = self._options.workers or _cores()
        if workers == 1:
            return self.run_here(self._source.shards())
        # Only a reader that starts at the start knows which records are the first.
        is_limited = self._options.max_records is not None
        shards = self._source.shards(1 if is_limited else workers)
        lanes = min(workers, _WORKERS_PER_READER)
        if is_limited or len(shards) < lanes:
            return self._total(self._by_batch(shards, lanes))
        return self._total(self._by_shard(shards, workers))

    def run_here(self, shards: Iterable[Shard]) -> Accumulator:
        """Return an accumulator of `shards`, with no other thread."""
        return self._total([self._count_shards(shards)])

    def losses(self) -> list[RecordError]:
        """Return the damage that was skipped, in order."""
        return sorted(self._losses, key=lambda loss: (loss.path, loss.index))

    def _total(self, parts: list[Accumulator]) -> Accumulator:
        total = functools.reduce(Accumulator.merge, parts)
        total.add_losses(self.losses())
        return total

    def _by_shard(self, shards: Sequence[Shard], workers: int) -> list[Accumulator]:
        """Each worker reads files, or byte ranges, of its own."""
        count = min(len(shards), workers * _TASKS_PER_WORKER)
        edges = [len(shards) * task // count for task in range(count + 1)]
        with ThreadPoolExecutor(workers, _THREAD_NAME) as pool, self._stopping():
            futures = [
                pool.submit(self._count_shards, shards[start:stop])
                for start, stop in itertools.pairwise(edges)
            ]
            for future in as_completed(futures):
                future.result()
        return [future.result() for future in futures]

    def _by_batch(self, shards: Sequence[Shard], workers: int) -> list[Accumulator]:
        """This thread reads what cannot be split, such as a gzip file, and deals out batches."""
        parts = [Accumulator(self._options) for _ in range(workers)]
        running: collections.deque[Future[None]] = collections.deque()
        with contextlib.ExitStack() as stack:
            lanes = [stack.enter_context(ThreadPoolExecutor(1, _THREAD_NAME)) for _ in parts]
            for number, raw in enumerate(self._read(shards)):
                if len(running) > workers:
                    running.popleft().result()
                lane = number % workers
                running.append(lanes[lane].submit(self._count, raw, parts[lane]))
            running += [lane.submit(part.flush) for lane, part in zip(lanes, parts, strict=True)]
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
        accumulator = Accumulator(self._options)
        for raw in self._read(shards):
            self._count(raw, accumulator)
        accumulator.flush()
        return accumulator

    def _read(self, shards: Iterable[Shard]) -> Iterator[RawBatch]:
        batches = (raw for shard in shards for raw in self._source.raw_batches(shard, self._losses))
        for raw in limited(batches, self._options.max_records):
            if self._stopped.is_set():
                return
            if self._progress:
                self._progress(raw)
            yield raw

    def _count(self, batch: RawBatch, accumulator: Accumulator) -> None:
        source = self._source
        for columns, raw in source.decode(
            sampled(batch, source.paths, self._options), self._losses
        ):
            accumulator.add(
                columns,
                raw.path,
                empty_is_missing=source.decoder.empty_is_missing,
                record_index_column=source.decoder.record_index_column,
                num_records=len(raw),
            )


def _narrowed(source: Source, options: StatisticsOptions) -> Source:
    """Decode only the features that the options need, and any key of a map that they name."""
    names = list(dict.fromkeys(name for _, name in options.named_features()))
    if options.feature_allowlist is None and isinstance(source.decoder, DescribedDecoder):
        return source.with_decoder(source.decoder.extended(names))
    if options.feature_allowlist is not None:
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
