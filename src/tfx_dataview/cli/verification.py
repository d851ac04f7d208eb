"""Reads every record of some files, and prints each problem as it is found."""

from __future__ import annotations

import argparse
import functools
from collections.abc import Callable, Iterator, Sequence

import pyarrow as pa

from tfx_dataview.cli import decoding
from tfx_dataview.cli.progress import progress_bar
from tfx_dataview.errors import FileError, RecordError
from tfx_dataview.escaping import printable
from tfx_dataview.records.batches import RawBatch, Shard
from tfx_dataview.records.containers.tfrecord import TFRecord
from tfx_dataview.records.kinds import Kinds
from tfx_dataview.records.source import Source
from tfx_dataview.report.figures import counted

Decode = Callable[[RawBatch], object]


class _StopError(Exception):
    """The first problem was found, and no more are wanted."""


class _Tally:
    """What has been found. It prints each problem, and keeps none."""

    def __init__(self, stops: bool) -> None:
        self._stops = stops
        self.records = self.problems = 0
        self.damaged: set[str] = set()

    def problem(self, path: str, error: Exception) -> None:
        print(printable(str(error)), flush=True)
        self.problems += 1
        self.damaged.add(path)
        if self._stops:
            raise _StopError


def verify(args: argparse.Namespace, files: Sequence[str]) -> bool:
    """Print a line for each problem, and then the totals. Tell whether all is well."""
    tally, kinds = _Tally(stops=args.on_damage == "fail"), Kinds()
    try:
        given = decoding.undecoded(args, files)
        readable = list(_record_files(given, tally))
        source = Source(readable, on_damage="skip", container=given.container)
        has_record = readable and source.sample(records=1, size=1)
        decode = decoding.check_of(args, source) if has_record else None
        with progress_bar("Verifying", readable) as advance:
            for path in readable:
                _check_file(source, decode or source.decoder, path, kinds, tally, advance)
    except _StopError:
        return False
    records, of_files = counted(tally.records, "record"), counted(len(files), "file")
    if tally.problems:
        problems = counted(tally.problems, "problem")
        print(f"FAILED: {problems} in {len(tally.damaged):,} of {of_files}; {records} read.")
    else:
        is_checked = isinstance(source.container, TFRecord)
        found = ("intact" if is_checked else "whole") + (" and decoded" if decode else "")
        limit = "" if is_checked else " Without checksums, a changed value goes unnoticed."
        print(f"OK: {records} in {of_files}, {found}.{limit}")
    return not tally.problems


def _record_files(source: Source, tally: _Tally) -> Iterator[str]:
    for path in source.paths:
        try:
            Source([path], container=source.container).sample(records=1, size=1)
        except FileError as error:
            tally.problem(path, error)
        else:
            yield path


def _check_file(
    source: Source,
    decode: Decode,
    path: str,
    kinds: Kinds,
    tally: _Tally,
    advance: Callable[[RawBatch], None],
) -> None:
    report = functools.partial(tally.problem, path)
    clash = None  # The first feature that changes its type. Reading goes on after it.
    try:
        for columns, raw in source.map(decode, Shard(path), report):
            advance(raw)
            tally.records += len(raw)
            try:
                if isinstance(columns, pa.RecordBatch):
                    kinds.check(columns, raw)
            except RecordError as error:
                clash = clash or error
    except FileError as error:
        report(error)
    if clash:
        report(clash)
