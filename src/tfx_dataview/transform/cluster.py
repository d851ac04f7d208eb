"""Where Beam runs, and how the work is cut up for that."""

from __future__ import annotations

import math
import os
from collections.abc import Callable, Sequence

import apache_beam as beam
from apache_beam.options.pipeline_options import DirectOptions, PortableOptions

from tfx_dataview.records.batches import Shard
from tfx_dataview.records.sharding import even_runs
from tfx_dataview.records.source import Source

_ON_ONE_MACHINE = ("FnApiRunner", "SwitchingDirectRunner", "BundleBasedDirectRunner")
_TASK_BYTES = 32 << 20
_HELD_BYTES = 256 << 20
_MOST_PARTS = 256


class Cluster:
    """The workers that the component's Beam arguments give, be they only this thread."""

    def __init__(self, make_pipeline: Callable[[], beam.Pipeline]) -> None:
        self._make_pipeline = make_pipeline
        self._unused = [pipeline := make_pipeline()]
        direct = pipeline.options.view_as(DirectOptions)
        self.runner = type(pipeline.runner).__name__
        environment = pipeline.options.view_as(PortableOptions).environment_type
        is_local = self.runner in _ON_ONE_MACHINE and environment in (None, "LOOPBACK")
        self.is_this_process = is_local and direct.direct_running_mode != "multi_processing"
        # These runners keep in memory all that steps hand on, so they get few and long tasks.
        self._workers = (direct.direct_num_workers or os.cpu_count() or 1) if is_local else None
        # How much a task's analyzers may hold, before it hands that on and starts afresh.
        self.held_bytes = math.inf if is_local else _HELD_BYTES

    def pipeline(self) -> beam.Pipeline:
        """Return a new pipeline."""
        return self._unused.pop() if self._unused else self._make_pipeline()

    def tasks(self, files: Sequence[str]) -> list[list[Shard]]:
        """Share out the files, and parts of the large ones that are not compressed."""
        source = Source(files)
        count = self._workers or math.ceil(sum(map(source.container.size, files)) / _TASK_BYTES)
        return even_runs(source.shards(count), max(count, 1), source.container)

    def parts(self, size: int) -> int:
        """Return into how many parts to split the vocabularies of so many bytes of input.

        A part then holds about what one task can find, even if all tokens differ.
        """
        return max(1, min(math.ceil(size / _TASK_BYTES), self._workers or _MOST_PARTS))
