"""Parquet files: serialized records in one column, or else the rows of a table."""

from __future__ import annotations

import dataclasses
from collections.abc import Sequence

import numpy as np
import pyarrow as pa

from tfx_dataview.buffers import validity_of
from tfx_dataview.errors import FileError, did_you_mean
from tfx_dataview.files.contents import PARQUET_MAGIC
from tfx_dataview.files.filesystem import explained, open_file
from tfx_dataview.records.batches import Shard
from tfx_dataview.records.columns import leads_to
from tfx_dataview.records.containers.container import (
    Batches,
    Container,
    Report,
    TableContainer,
    lose,
)
from tfx_dataview.records.containers.parquet.old_times import int96_unit
from tfx_dataview.records.containers.parquet.open_file import OpenFile, opened
from tfx_dataview.records.containers.parquet.row_groups import RowGroups
from tfx_dataview.records.containers.table_schemas import given_schema


class _Parquet(Container):
    """Its shards count row groups."""

    keeps_dictionaries = False  # Whether text is given as it is usually stored, with no expanding.
    threads = 1

    def recognises(self, path: str) -> bool:
        with open_file(path) as file, explained("read", path):
            return file.read(len(PARQUET_MAGIC)) == PARQUET_MAGIC

    def split(self, path: str, size: int, pieces: int) -> list[Shard]:
        with opened(path) as file:
            starts = file.first_rows if file else [0]
        goals = np.arange(1, pieces) * starts[-1] // pieces
        groups = sorted(set(np.searchsorted(starts, goals).tolist()) - {0, len(starts) - 1})
        return Shard.between(path, [(group, starts[group]) for group in groups])

    def read(self, shard: Shard, report: Report | None, max_bytes: int) -> Batches:
        path, size = shard.path, self.size(shard.path)
        with opened(path) as file:
            if file is None:
                fault = "the file is cut short: a Parquet file ends with its footer"
                lose(report, path, 0, fault, "All of it is lost", file_bytes=size)
                return
            if not shard.start:
                if file.is_joined():
                    raise FileError(
                        f"{path} is several Parquet files joined end to end, which cannot be read "
                        "as one. Put those files in a folder, and read that."
                    )
                _check_count(file, report)
            wanted = self._wanted(file)
            reader = RowGroups(file, wanted, size, self.keeps_dictionaries, self.threads)
            for group in range(len(file.first_rows) - 1)[shard.start : shard.stop]:
                yield from reader.batches(group, report, max_bytes)

    def _wanted(self, file: OpenFile) -> pa.Schema:
        """Return the columns to read."""
        raise NotImplementedError


@dataclasses.dataclass(frozen=True)
class ParquetRows(TableContainer, _Parquet):
    """The Container of a table. Given `columns`, it reads only what leads to those."""

    columns: Sequence[str] | None = None
    keeps_dictionaries: bool = False
    threads: int = 1
    # By file, since finding one takes a pass over its columns of times.
    _int96_units: dict[str, str] = dataclasses.field(default_factory=dict, compare=False)

    def of_columns(
        self, names: Sequence[str] | None, keeps_dictionaries: bool = False
    ) -> ParquetRows:
        return dataclasses.replace(self, columns=names, keeps_dictionaries=keeps_dictionaries)

    def on_threads(self, count: int) -> ParquetRows:
        return dataclasses.replace(self, threads=count)

    def schema(self, path: str) -> pa.Schema | None:
        with opened(path) as file:
            return self._schema_of(file) if file else None

    def _schema_of(self, file: OpenFile) -> pa.Schema:
        if file.int96_leaves and not self.keeps_dictionaries:  # Statistics show no nanoseconds.
            if file.path not in self._int96_units:
                self._int96_units[file.path] = int96_unit(file)
            file.read_int96_as(self._int96_units[file.path])
        return given_schema(file.schema, file.path, self.columns)

    def _wanted(self, file: OpenFile) -> pa.Schema:
        schema, names = self._schema_of(file), self.columns
        return schema if names is None else pa.schema(f for f in schema if leads_to(f.name, names))


@dataclasses.dataclass(frozen=True)
class ParquetRecords(_Parquet):
    """The Container of serialized records in one binary column."""

    record_column: str

    def read(self, shard: Shard, report: Report | None, max_bytes: int) -> Batches:
        for rows in super().read(shard, report, max_bytes):
            (column,) = rows.records.flatten()
            batch = dataclasses.replace(rows, records=column)
            start = 0
            for null in [*np.flatnonzero(~validity_of(column)).tolist(), len(batch)]:
                if null > start:
                    yield batch.slice(start, null)
                if null < len(batch):
                    index, fault = int(batch.indices[null]), f"{self.record_column!r} is null"
                    lose(report, shard.path, index, fault, "This record is lost")
                start = null + 1

    def _wanted(self, file: OpenFile) -> pa.Schema:
        name, binary = self.record_column, _binary_columns(file.schema)
        if name not in binary:
            has = f"Its binary columns are {binary}" if binary else "It has no binary column"
            hint = did_you_mean(name, binary) or "."
            raise FileError(f"{file.path} has no column {name!r} of bytes. {has}{hint}")
        return pa.schema([(name, pa.large_binary())])


def _binary_columns(schema: pa.Schema) -> list[str]:
    """Return the columns that could hold serialized records."""
    kinds = (kind.value_type if pa.types.is_dictionary(kind) else kind for kind in schema.types)
    named = zip(schema.names, kinds, strict=True)
    return [name for name, kind in named if "binary" in str(kind).partition("<")[0]]


def _check_count(file: OpenFile, report: Report | None) -> None:
    """Arrow reads as many rows as each group claims. Some old writers leave the total at 0."""
    total, found = file.metadata.num_rows, file.first_rows[-1]
    if total and total != found:
        fault = f"the footer is damaged: it counts {total:,} rows, and {found:,} in its row groups"
        lose(report, file.path, 0, fault, "Rows may be lost", records=total - found)
