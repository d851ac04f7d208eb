"""Reads every record of some files, and tells of each problem as it is found."""

from __future__ import annotations

import functools
from collections.abc import Callable, Iterator

import pyarrow as pa

from tfx_dataview.errors import FileError, RecordError
from tfx_dataview.protos.survey import Survey
from tfx_dataview.records.batches import RawBatch, Shard
from tfx_dataview.records.kinds import Kinds
from tfx_dataview.records.source import Source

Decode = Callable[[RawBatch], object]
Problem = Callable[[str, Exception], object]  # It is given the file, and may raise to stop.


def readable(files: Source, problem: Problem) -> Source:
    """Return those of the files that are of their container's format."""

    def paths() -> Iterator[str]:
        for path in files.paths:
            try:
                Source([path], container=files.container).sample(records=1, size=1)
            except FileError as error:
                problem(path, error)
            else:
                yield path

    return Source(list(paths()), on_damage="skip", container=files.container)


def verified(
    source: Source, decode: Decode, problem: Problem, survey: Survey
) -> Iterator[RawBatch]:
    """Yield the records that are intact and decode. If `decode` surveys them, add to `survey`."""
    kinds = Kinds()
    for path in source.paths:
        report = functools.partial(problem, path)
        clash = None  # The first feature that changes its type. Reading goes on after it.
        try:
            for columns, raw in source.map(decode, Shard(path), report):
                yield raw
                if isinstance(columns, Survey):
                    survey.add(columns)
                try:
                    if isinstance(columns, pa.RecordBatch):
                        kinds.check(columns, raw)
                except RecordError as error:
                    clash = clash or error
        except FileError as error:
            report(error)
        if clash:
            report(clash)
