"""Reads each file that `convert` is given, and writes its counterpart."""

from __future__ import annotations

import argparse
import dataclasses
from collections.abc import Iterable, Iterator, Sequence
from typing import TypeVar

from tfx_dataview.cli import decoding, outputs
from tfx_dataview.cli.progress import progress_bar
from tfx_dataview.cli.targets import targets_of
from tfx_dataview.errors import ArgumentError
from tfx_dataview.escaping import printable
from tfx_dataview.readers.tables.schemas import is_fixed, schema_for
from tfx_dataview.records.batches import RawBatch
from tfx_dataview.records.containers.container import TableContainer
from tfx_dataview.records.containers.unchecked import OneMessage
from tfx_dataview.records.examples.feature_decoder import counting_items
from tfx_dataview.records.source import Source
from tfx_dataview.records.writing import write_parquet, write_tfrecord
from tfx_dataview.report.figures import counted

Batch = TypeVar("Batch", bound=tuple[object, RawBatch])
Targets = dict[str, list[str]]  # Each file to write, and the files that go into it.


def convert(args: argparse.Namespace, files: Sequence[str]) -> None:
    """Write the files, and say how many."""
    source = decoding.undecoded(args, files)
    is_table = isinstance(source.container, TableContainer)
    if is_table and args.to == "tfrecord":
        raise ArgumentError(
            f"{files[0]} is a table, and has no serialized records to copy. If a column holds "
            "them, name it with --record-column."
        )
    if is_table and args.bytes_feature:
        raise ArgumentError("A table's columns keep their own types. Leave out --bytes-feature.")
    gzip = args.to == "tfrecord" and args.compression != "none"
    suffix = f".{args.to}.gz" if gzip else f".{args.to}"
    by_folder = isinstance(source.container, OneMessage)
    targets = targets_of(args.paths, files, args.out, suffix, by_folder=by_folder)
    outputs.check_folder(args, targets, [*files, *outputs.definitions_read(args)])
    if args.to == "parquet":
        count = _to_parquet(args, source, targets)
    else:
        count = _to_tfrecord(args, source, targets, gzip)
    written = f"{counted(count, 'record')} to {counted(len(targets), 'file')}"
    print(printable(f"Wrote {written} in {args.out}."))


def _to_tfrecord(args: argparse.Namespace, source: Source, targets: Targets, gzip: bool) -> int:
    source.require_a_record()
    check = decoding.check_of(args, source) or source.decoder
    with _Pass("Converting", source) as writing:
        for target, paths in targets.items():
            checked = writing.over(dataclasses.replace(source, paths=paths).map(check))
            write_tfrecord(target, (raw.records for _, raw in checked), gzip=gzip)
    return writing.records


def _to_parquet(args: argparse.Namespace, files: Source, targets: Targets) -> int:
    decoder = decoding.table_decoder_of(args, args.bytes_feature)
    source = counting_items(decoding.source_of(args, files.paths, decoder))
    fitted = schema_for(source.decoder, decoding.columns_of(args), args.bytes_feature)
    if not is_fixed(source.decoder):
        with _Pass("Finding the schema", source) as scanning:
            for batch, _ in scanning.over(source.batches(losses=[])):  # The next pass reports them.
                fitted.observe(batch)
        fitted.warn_of_unknown_names()
    schema = fitted.schema
    if not schema.names:
        raise ArgumentError("The records have no features, so there is no table to write.")
    with _Pass("Converting", source) as writing:
        for target, paths in targets.items():
            read = writing.over(dataclasses.replace(source, paths=paths).batches())
            batches = source.numbered(read, writing.records)
            rows = fitted.conforming(batches, f"{paths[0]} has changed. Convert it again.")
            write_parquet(target, schema, rows, args.compression or "zstd")
    return writing.records


class _Pass:
    """One reading of all the files. It shows progress, and counts the records."""

    def __init__(self, verb: str, source: Source) -> None:
        self._bar = progress_bar(verb, source.paths)
        self.records = 0

    def __enter__(self) -> _Pass:
        self._advance = self._bar.__enter__()
        return self

    def __exit__(self, *_: object) -> None:
        self._bar.__exit__(None, None, None)

    def over(self, batches: Iterable[Batch]) -> Iterator[Batch]:
        for batch in batches:
            self._advance(batch[1])
            self.records += len(batch[1])
            yield batch
