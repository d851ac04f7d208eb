"""Parquet files: serialized records in one column, or else the rows of a table."""

from __future__ import annotations

import contextlib
import dataclasses
import inspect
import io
import itertools
import os
from collections.abc import Iterator, Sequence
from typing import IO, TYPE_CHECKING

import numpy as np
import pyarrow as pa

from tfx_dataview.buffers import validity_of
from tfx_dataview.errors import FileError, did_you_mean
from tfx_dataview.files.contents import PARQUET_MAGIC
from tfx_dataview.files.filesystem import explained, open_file
from tfx_dataview.records.batches import BATCH_RECORDS, RawBatch, Shard
from tfx_dataview.records.columns import leads_to
from tfx_dataview.records.containers.container import (
    Batches,
    Container,
    Report,
    TableContainer,
    distinct,
    lose,
)

if TYPE_CHECKING:
    from pyarrow.parquet import ParquetFile

_BUFFER = 1 << 20  # Without one, a row group's whole column is read at once.
_ROWS_MEASURED = 16
_TEXT = {kind.id for kind in (pa.string(), pa.large_string(), pa.binary(), pa.large_binary())}
_FAULTS = (pa.ArrowInvalid, OSError)  # The file system's own errors are FileErrors by then.


class _Parquet(Container):
    """Its shards count row groups."""

    keeps_dictionaries = False  # Whether text is read as it is usually stored, with no expanding.

    def recognises(self, path: str) -> bool:
        with open_file(path) as file, explained("read", path):
            return file.read(len(PARQUET_MAGIC)) == PARQUET_MAGIC

    def split(self, path: str, size: int, pieces: int) -> list[Shard]:
        with _opened(path) as parquet:
            starts = _first_rows(parquet) if parquet else [0]
        goals = np.arange(1, pieces) * starts[-1] // pieces
        groups = sorted(set(np.searchsorted(starts, goals).tolist()) - {0, len(starts) - 1})
        return Shard.between(path, [(group, starts[group]) for group in groups])

    def read(self, shard: Shard, report: Report | None, max_bytes: int) -> Batches:
        with _opened(shard.path, self.keeps_dictionaries) as parquet:
            if parquet is None:
                fault = "the file is cut short: a Parquet file ends with its footer"
                size = self.size(shard.path)
                lose(report, shard.path, 0, fault, "All of it is lost", file_bytes=size)
                return
            names = self._names(parquet.schema_arrow, shard.path)
            reader = _RowGroups(parquet, shard.path, names, self.size(shard.path))
            for group in range(parquet.num_row_groups)[shard.start : shard.stop]:
                yield from reader.batches(group, report, max_bytes)

    def _names(self, schema: pa.Schema, path: str) -> list[str]:
        """Return the columns to read."""
        raise NotImplementedError


@dataclasses.dataclass(frozen=True)
class ParquetRows(TableContainer, _Parquet):
    """The Container of a table. Given `columns`, it reads only what leads to those."""

    columns: Sequence[str] | None = None
    keeps_dictionaries: bool = False

    def of_columns(
        self, names: Sequence[str] | None, keeps_dictionaries: bool = False
    ) -> Container:
        return ParquetRows(names, keeps_dictionaries)

    def schema(self, path: str) -> pa.Schema | None:
        with _opened(path) as parquet:
            return distinct(parquet.schema_arrow, path) if parquet else None

    def _names(self, schema: pa.Schema, path: str) -> list[str]:
        names = distinct(schema, path).names
        return [name for name in names if self.columns is None or leads_to(name, self.columns)]


@dataclasses.dataclass(frozen=True)
class ParquetRecords(_Parquet):
    """The Container of serialized records in one binary column."""

    record_column: str

    def read(self, shard: Shard, report: Report | None, max_bytes: int) -> Batches:
        from pyarrow.compute import cast

        for rows in super().read(shard, report, max_bytes):
            (column,) = rows.records.flatten()
            batch = dataclasses.replace(rows, records=cast(column, pa.large_binary()))
            start = 0
            for null in [*np.flatnonzero(~validity_of(column)).tolist(), len(batch)]:
                if null > start:
                    yield batch.slice(start, null)
                if null < len(batch):
                    index, fault = int(batch.indices[null]), f"{self.record_column!r} is null"
                    lose(report, shard.path, index, fault, "This record is lost")
                start = null + 1

    def _names(self, schema: pa.Schema, path: str) -> list[str]:
        name, binary = self.record_column, _binary_columns(schema)
        if name not in binary:
            has = f"Its binary columns are {binary}" if binary else "It has no binary column"
            raise FileError(
                f"{path} has no column {name!r} of bytes. {has}{did_you_mean(name, binary) or '.'}"
            )
        return [name]


def _binary_columns(schema: pa.Schema) -> list[str]:
    """Return the columns that could hold serialized records."""
    kinds = (kind.value_type if pa.types.is_dictionary(kind) else kind for kind in schema.types)
    named = zip(schema.names, kinds, strict=True)
    return [name for name, kind in named if "binary" in str(kind).partition("<")[0]]


def _text_columns(schema: pa.Schema) -> list[str]:
    return [field.name for field in schema if field.type.id in _TEXT]


class _RowGroups:
    def __init__(self, parquet: ParquetFile, path: str, names: Sequence[str], size: int) -> None:
        self._parquet = parquet
        self._path = path
        self._names = names
        self._starts = _first_rows(parquet)
        self._row_bytes = 0.0
        # The footer has each column's size, but asking for a damaged one aborts the process.
        self._stored_row_bytes = size / max(self._starts[-1], 1)

    def batches(self, group: int, report: Report | None, max_bytes: int) -> Batches:
        index, stop = self._starts[group : group + 2]
        if index == stop:
            return
        about = self._parquet.metadata.row_group(group)
        try:
            self._row_bytes = self._row_bytes or self._measured(group)
            row_bytes = max(self._row_bytes, about.total_byte_size / about.num_rows, 1)
            rows = int(np.clip(max_bytes / row_bytes, 1, BATCH_RECORDS))
            for batch in self._read(group, rows, self._names):
                batch.validate(full=True)  # Arrow trusts a file's offsets, and its UTF-8.
                indices = np.arange(index, index + len(batch))
                index += len(batch)
                file_bytes = int(self._stored_row_bytes * len(batch))
                yield RawBatch.of_rows(batch, self._path, indices, file_bytes)
            reason = "" if index == stop else "it has other rows than the footer says"
        except _FAULTS as error:
            reason = _reason(error)
        if reason:
            fault, rows = f"row group {group} is damaged ({reason})", max(stop - index, 0)
            lose(report, self._path, index, fault, f"Its last {rows:,} rows are lost", records=rows)

    def _measured(self, group: int) -> float:
        """Return the size of a row. The footer's is of encoded values, which may be far less."""
        schema = self._parquet.schema_arrow
        widths = {name: _width(schema.field(name).type) for name in self._names}
        others = [name for name, width in widths.items() if not width]
        first = next(self._read(group, _ROWS_MEASURED, others), None) if others else None
        return sum(widths.values()) + (first.nbytes / len(first) if first else 0)

    def _read(self, group: int, rows: int, names: Sequence[str]) -> Iterator[pa.RecordBatch]:
        batches = self._parquet.iter_batches(rows, [group], names, use_threads=False)
        # Arrow takes the name "a.b" for the field b of the column a too.
        return (
            pa.RecordBatch.from_arrays([b[name] for name in names], names)
            if b.schema.names != names
            else b
            for b in batches
        )


def _width(kind: pa.DataType) -> float:
    """Return the bytes of each value, or 0 if they vary."""
    return (
        kind.bit_width / 8
        if (pa.types.is_primitive(kind) and kind != pa.null()) or pa.types.is_dictionary(kind)
        else 0
    )


class _ExplainedFile(io.RawIOBase):
    """Arrow raises OSError for a damaged page, so a failure of the store must be something else."""

    def __init__(self, file: IO[bytes], path: str) -> None:
        self._file = file
        self._path = path

    def readable(self) -> bool:
        return True

    def read(self, size: int = -1) -> bytes:
        with explained("read", self._path):
            return self._file.read(size)

    def seek(self, offset: int, whence: int = os.SEEK_SET) -> int:
        return self._file.seek(offset, whence)

    def tell(self) -> int:
        return self._file.tell()


@contextlib.contextmanager
def _opened(path: str, keeps_dictionaries: bool = False) -> Iterator[ParquetFile | None]:
    """Yield the file, or None if it has lost its end."""
    from pyarrow.parquet import ParquetFile

    with open_file(path) as opened:
        file = _ExplainedFile(opened, path)
        if not PARQUET_MAGIC.startswith(file.read(len(PARQUET_MAGIC))):
            raise FileError(
                f"{path} is not a Parquet file. Name another container, or leave the file out "
                "with a narrower pattern."
            )
        file.seek(max(file.seek(0, os.SEEK_END) - len(PARQUET_MAGIC), 1))
        if file.read() != PARQUET_MAGIC:
            yield None
            return
        checks = {"page_checksum_verification": True}
        if not checks.keys() <= inspect.signature(ParquetFile).parameters.keys():
            checks = {}  # Before pyarrow 13.
        try:
            parquet = ParquetFile(file, buffer_size=_BUFFER, **checks)
            if keeps_dictionaries and (text := _text_columns(parquet.schema_arrow)):
                coded = {"metadata": parquet.metadata, "read_dictionary": text}
                parquet = ParquetFile(file, buffer_size=_BUFFER, **coded, **checks)
        except (*_FAULTS, pa.ArrowNotImplementedError, UnicodeDecodeError) as error:
            raise FileError(
                f"{path} is a Parquet file whose footer cannot be read ({_reason(error)}). "
                "Restore it, or leave it out with a narrower pattern."
            ) from error
        yield parquet


def _first_rows(parquet: ParquetFile) -> list[int]:
    """Return the index of each row group's first row, and then the number of rows."""
    groups = map(parquet.metadata.row_group, range(parquet.num_row_groups))
    return [0, *itertools.accumulate(group.num_rows for group in groups)]


def _reason(error: Exception) -> str:
    return " ".join(str(error).split()).rstrip(".")[:200]
