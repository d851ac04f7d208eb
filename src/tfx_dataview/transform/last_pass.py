"""The pass after the analysis, which writes the transformed Examples and takes both statistics."""

from __future__ import annotations

import collections
import dataclasses
import functools
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import NamedTuple

import apache_beam as beam
import pyarrow as pa
from tensorflow_metadata.proto.v0.schema_pb2 import Schema

from tfx_dataview.records.batches import Shard
from tfx_dataview.records.writing import write_tfrecord
from tfx_dataview.statistics.accumulator import Accumulator
from tfx_dataview.transform.cluster import Cluster
from tfx_dataview.transform.inputs import Inputs, Reader
from tfx_dataview.transform.outputs import Outputs
from tfx_dataview.transform.programs import Program, program_of
from tfx_dataview.transform.reports import Report
from tfx_dataview.transform.spans import Span
from tfx_dataview.transform.traces import Trace

BEFORE, AFTER = "before", "after"


@dataclasses.dataclass(frozen=True)
class Wanted:
    """What the pass is to give."""

    analyzed: Sequence[Span]  # The statistics BEFORE are of these.
    transformed: Sequence[Span]
    prefixes: Sequence[str]  # Of the files of each transformed span, if it is to be written.
    reports: Mapping[str, Report]
    columns: Sequence[str]  # The inputs that the statistics BEFORE describe.

    def spans(self) -> list[Span]:
        """Return those that have to be read."""
        return [span for span, *_ in self.uses()]

    def uses(self) -> Iterator[tuple[Span, bool, bool, str | None]]:
        """Yield each span to read: whether it is described, is transformed, and is written."""
        described = list(self.analyzed) if BEFORE in self.reports else []
        for number, span in enumerate(self.transformed if self.reports or self.prefixes else ()):
            if is_described := span in described:
                described.remove(span)
            yield span, is_described, True, self.prefixes[number] if self.prefixes else None
        yield from ((span, True, False, None) for span in described)


class _Task(NamedTuple):
    shards: Sequence[Shard]
    is_described: bool
    is_transformed: bool
    file: str | None


def run_last_pass(
    trace: Trace, schema: Schema, inputs: Inputs, wanted: Wanted, cluster: Cluster
) -> None:
    """Run the finished graph of `trace`, whose outputs have `schema`."""
    tasks = []
    for span, is_described, is_transformed, prefix in wanted.uses():
        runs = span.tasks(cluster)
        for number, shards in enumerate(runs):
            file = prefix and f"{prefix}-{number:05}-of-{len(runs):05}.gz"
            tasks.append(_Task(shards, is_described, is_transformed, file))
    if not tasks:
        return
    fetches, effects = trace.flat_outputs(), trace.graph.effects
    with program_of(trace, fetches, effects, save=not cluster.is_this_process) as program:
        described = wanted.columns if BEFORE in wanted.reports else ()
        reader = inputs.reader(program.inputs, described)
        job = _Job(program, reader, Outputs(trace.outputs, schema), wanted.reports)
        with cluster.pipeline() as pipeline:
            parts = pipeline | "Tasks" >> beam.Create(tasks) | "Transform" >> beam.FlatMap(job.run)
            if wanted.reports:
                parts | "Gather" >> beam.GroupByKey() | "Describe" >> beam.MapTuple(job.describe)


@dataclasses.dataclass(frozen=True)
class _Job:
    """The steps. Each gives the same result whenever it runs, so a runner may repeat it."""

    program: Program
    reader: Reader
    outputs: Outputs
    reports: Mapping[str, Report]

    def run(self, task: _Task) -> Iterable[tuple[str, Accumulator]]:
        totals = {name: report.accumulator() for name, report in self.reports.items()}
        batches = self._transformed(task, totals)
        if task.file:
            write_tfrecord(task.file, map(self.outputs.examples, batches), gzip=True)
        else:
            collections.deque(batches, maxlen=0)
        return list(totals.items())

    def describe(self, name: str, parts: Iterable[Accumulator]) -> None:
        self.reports[name].write(parts)

    def _transformed(
        self, task: _Task, totals: Mapping[str, Accumulator]
    ) -> Iterator[pa.RecordBatch]:
        both = functools.partial(self._both, task.is_transformed)
        for before, after in self.reader.map(both, task.shards, self.program.batch_records):
            if task.is_described:
                totals[BEFORE].add(before)
            if after is not None:
                if AFTER in totals:
                    totals[AFTER].add(after)
                yield after

    def _both(
        self, is_transformed: bool, batch: pa.RecordBatch
    ) -> tuple[pa.RecordBatch, pa.RecordBatch | None]:
        if not is_transformed:
            return batch, None
        tensors = self.reader.tensors(batch, self.program.inputs)
        return batch, self.outputs.columns(self.program(tensors))
