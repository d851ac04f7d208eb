"""One phase of the analysis, as a Beam pipeline that runs the graph once for each batch.

Beam moves a few states for each task, and never a value. There are no side inputs, tagged outputs
or second sinks, which its Dask runner gets wrong.
"""

from __future__ import annotations

import copy
import dataclasses
import functools
import os
import uuid
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import apache_beam as beam
import pyarrow as pa
import tensorflow as tf
from absl import logging

from tfx_dataview.files.filesystem import file_size
from tfx_dataview.records.batches import Shard
from tfx_dataview.transform.accepted import Accepted, accept
from tfx_dataview.transform.analyzer import Analyzer, State, load_states, save_states
from tfx_dataview.transform.cache import Cache
from tfx_dataview.transform.cluster import Cluster
from tfx_dataview.transform.digests import Digests
from tfx_dataview.transform.inputs import Inputs, Reader
from tfx_dataview.transform.programs import Program, program_of
from tfx_dataview.transform.spans import Span
from tfx_dataview.transform.traces import Trace

_States = dict[int, State]  # By the number of the analyzer.


class _Task(NamedTuple):
    span: str  # Its pattern, or "" if the spans need not be kept apart.
    shards: Sequence[Shard] = ()
    cached: Sequence[str] = ()


def run_phase(
    trace: Trace, inputs: Inputs, spans: Sequence[Span], cluster: Cluster, cache: Cache
) -> dict[str, tf.Tensor]:
    """Run the analyzers that are ready in `trace`. Return their results, by stand-in."""
    calls = accept(trace.ready_calls())
    digests = _digests(trace, inputs, calls) if cache.old or cache.new else []
    cache = cache if digests else Cache()
    tasks, names, size = [], {}, 0
    for span in spans:
        # A span that is listed twice counts twice, but is cached once.
        key = span.pattern if cache.new and span.pattern not in names else ""
        entry = cache.find(span.pattern, digests)
        if entry and span.has_no_file_but(entry.files):
            tasks += [_Task(key, cached=[part]) for part in entry.parts]
            names[span.pattern], size = entry.files, size + sum(map(file_size, entry.parts))
        else:
            tasks += [_Task(key, shards) for shards in span.tasks(cluster)]
            names[span.pattern], size = span.names(), size + span.size()

    # TensorFlow takes and gives strings as Python objects, so an input's own go around it.
    bypasses = [[trace.graph.flattened_input(each) for each in call.tensors] for call in calls]
    tensors = (tensor for call in calls for tensor in call.tensors)
    bypassed = [name for names in bypasses for name in names]
    fetches = [tensor for tensor, name in zip(tensors, bypassed, strict=True) if name is None]
    effects = [name for name in trace.graph.effects if trace.is_ready(name)]
    with program_of(trace, fetches, effects, save=not cluster.is_this_process) as program:
        job = _Job(
            [call.analyzer for call in calls],
            bypasses,
            digests,
            program,
            inputs.reader([*program.inputs, *(name for name in bypassed if name is not None)]),
            cache,
            cluster.parts(size),
            cluster.held_bytes,
            # Its name is new, as TensorFlow remembers the table that it made of a path.
            os.path.join(trace.folder, f"phase-{uuid.uuid4().hex}"),
        )
        with cluster.pipeline() as pipeline:
            states = pipeline | "Tasks" >> beam.Create(tasks) | "Analyze" >> beam.FlatMap(job.run)
            if cache.new:
                states |= "GatherSpans" >> beam.GroupByKey()
                states |= "Cache" >> beam.MapTuple(job.cache_part)
            states | "Gather" >> beam.GroupByKey() | "Merge" >> beam.MapTuple(job.finish_part)
    for pattern, files in names.items() if cache.new else ():
        cache.seal(pattern, digests, files, job.parts)
    return {
        name: tf.constant(results[place], dtype)
        for call, results in zip(calls, job.results(), strict=True)
        for name, (place, dtype) in call.outputs.items()
    }


def _digests(trace: Trace, inputs: Inputs, calls: Sequence[Accepted]) -> list[str]:
    digests = Digests(trace, inputs.recipes())
    found = [digests.of(call.tensors, call.analyzer.recipe) for call in calls]
    if digests.unseen:
        logging.warning("Transform caches nothing, as an analyzer depends on %s.", digests.unseen)
    return [] if digests.unseen else found


@dataclasses.dataclass(frozen=True)
class _Job:
    """The steps. Each returns new objects and changes none, so a runner may repeat it."""

    analyzers: Sequence[Analyzer]
    # For each value that each of them takes: an input's name, or None for the program's next.
    bypasses: Sequence[Sequence[str | None]]
    digests: Sequence[str]
    program: Program
    reader: Reader
    cache: Cache
    parts: int
    held_bytes: float
    folder: str

    def run(self, task: _Task) -> Iterator[tuple[tuple[str, int], _States]]:
        totals = self._merged(self._cached(path) for path in task.cached)
        batches = functools.partial(self.reader.map, records=self.program.batch_records)
        for _ in batches(functools.partial(self._add, totals), task.shards):
            if sum(total.nbytes for total in totals) > self.held_bytes:
                yield from self._split(totals, task.span)
                totals[:] = self._merged([])
        yield from self._split(totals, task.span)

    def cache_part(
        self, key: tuple[str, int], parts: Iterable[_States]
    ) -> tuple[tuple[str, int], _States]:
        states = {number: total.state() for number, total in enumerate(self._merged(parts))}
        if key[0]:
            save_states(self.cache.part(*key), {self.digests[n]: states[n] for n in states})
        return ("", key[1]), states

    def finish_part(self, key: tuple[str, int], parts: Iterable[_States]) -> None:
        states = {}
        for number, total in enumerate(self._merged(parts)):
            total.prune()
            states[str(number)] = total.state()
        save_states(self._part(key[1]), states)

    def results(self) -> list[list[Any]]:
        parts = (load_states(self._part(number)) for number in range(self.parts))
        totals = self._merged({int(name): part[name] for name in part} for part in parts)
        return [total.results(os.path.join(self.folder, "assets")) for total in totals]

    def _add(self, totals: Sequence[Analyzer], batch: pa.RecordBatch) -> None:
        values = iter(self.program(self.reader.tensors(batch, self.program.inputs)))
        for total, names in zip(totals, self.bypasses, strict=True):
            total.add(
                *(next(values) if n is None else self.reader.strings(batch, n) for n in names)
            )

    def _split(
        self, totals: Sequence[Analyzer], span: str
    ) -> Iterator[tuple[tuple[str, int], _States]]:
        # Even an empty part goes on, so that a file which is missing at the end was lost.
        parts: list[_States] = [{} for _ in range(self.parts)]
        for number, total in enumerate(totals):
            for part, state in total.split(self.parts):
                parts[part][number] = state
        return (((span, number), part) for number, part in enumerate(parts))

    def _merged(self, parts: Iterable[Mapping[int, State]]) -> list[Analyzer]:
        totals = copy.deepcopy(list(self.analyzers))
        for part in parts:
            for number, state in part.items():
                totals[number].merge(state)
        return totals

    def _cached(self, path: str) -> _States:
        states = load_states(path)
        return {n: states[digest] for n, digest in enumerate(self.digests) if digest in states}

    def _part(self, number: int) -> str:
        return os.path.join(self.folder, f"part-{number}.npz")
