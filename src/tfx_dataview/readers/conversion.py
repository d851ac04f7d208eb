"""Writes records again: as TFRecord files, or decoded as Parquet tables."""

from __future__ import annotations

import dataclasses
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import AbstractContextManager
from typing import TypeVar

import pyarrow as pa

from tfx_dataview.errors import ArgumentError
from tfx_dataview.readers.targets import Targets
from tfx_dataview.records.batches import RawBatch
from tfx_dataview.records.source import Source
from tfx_dataview.records.table_types import without_fixed_sizes
from tfx_dataview.records.writing import UnwritableError, write_parquet, write_tfrecord

Batch = TypeVar("Batch", bound=tuple[object, RawBatch])
# Starts a pass over some files, named by a verb, and gives a function to call with each batch.
Progress = Callable[[str, Sequence[str]], AbstractContextManager[Callable[[RawBatch], object]]]


def to_tfrecord(
    source: Source,
    check: Callable[[RawBatch], object],
    targets: Targets,
    gzip: bool,
    progress: Progress,
) -> int:
    """Copy the records that pass `check`, and return how many there are."""
    with progress("Converting", source.paths) as advance:
        writing = _Pass(advance)
        for target, paths in targets.items():
            checked = writing.over(dataclasses.replace(source, paths=paths).map(check))
            write_tfrecord(target, (raw.records for _, raw in checked), gzip=gzip)
    return writing.records


def to_parquet(
    source: Source,
    columns: Sequence[str] | None,
    bytes_features: Sequence[str],
    targets: Targets,
    compression: str,
    progress: Progress,
) -> int:
    """Write the decoded rows with one schema, and return how many records they are from."""
    source = source.with_decoder(source.decoder.for_tables())
    fitted = source.decoder.fitting(columns, bytes_features)
    if not source.decoder.is_fixed:
        with progress("Finding the schema", source.paths) as advance:
            for batch, _ in _Pass(advance).over(
                source.batches(losses=[])
            ):  # The next reports them.
                fitted.observe(batch)
        fitted.warn_of_unknown_names()
    schema = fitted.schema
    if not schema.names:
        raise ArgumentError("The records have no features, so there is no table to write.")

    def write(schema: pa.Schema) -> int:
        with progress("Converting", source.paths) as advance:
            writing = _Pass(advance)
            for target, paths in targets.items():
                read = writing.over(dataclasses.replace(source, paths=paths).batches())
                batches = source.numbered(read, writing.records)
                rows = fitted.conforming(batches, f"{paths[0]} has changed. Convert it again.")
                write_parquet(target, schema, rows, compression)
        return writing.records

    try:
        return write(schema)
    except UnwritableError:  # Most versions of Arrow cannot write a null list of a fixed size.
        return write(pa.schema(f.with_type(without_fixed_sizes(f.type)) for f in schema))


@dataclasses.dataclass
class _Pass:
    """One reading of all the files. It shows progress, and counts the records."""

    advance: Callable[[RawBatch], object]
    records: int = 0

    def over(self, batches: Iterable[Batch]) -> Iterator[Batch]:
        for batch in batches:
            self.advance(batch[1])
            self.records += len(batch[1])
            yield batch
