"""A table that is already in memory, as the one "file" of a Source."""

from __future__ import annotations

import dataclasses
import sys
from collections.abc import Sequence
from typing import Any

import numpy as np
import pyarrow as pa

from tfx_dataview.errors import ArgumentTypeError
from tfx_dataview.records.batches import BATCH_RECORDS, RawBatch, Shard
from tfx_dataview.records.columns import leads_to
from tfx_dataview.records.containers.container import Batches, Report, TableContainer
from tfx_dataview.records.containers.table_schemas import given_schema
from tfx_dataview.records.expansion import cuts
from tfx_dataview.records.table_types import as_type

TABLE_PATH = "<table>"


@dataclasses.dataclass(frozen=True, eq=False)
class InMemory(TableContainer):
    """The Container of an Arrow table. Its shards count rows."""

    table: pa.Table
    columns: Sequence[str] | None = None

    def recognises(self, path: str) -> bool:
        return path == TABLE_PATH

    def of_columns(self, names: Sequence[str] | None, keeps_dictionaries: bool = False) -> InMemory:
        return dataclasses.replace(self, columns=names)

    def schema(self, path: str) -> pa.Schema:
        has_parts = any(column.num_chunks > 1 for column in self.table.columns)
        return given_schema(self.table.schema, TABLE_PATH, self.columns, has_parts)

    def size(self, path: str) -> int:
        return self.table.get_total_buffer_size()

    def split(self, path: str, size: int, pieces: int) -> list[Shard]:
        rows = {len(self.table) * piece // pieces for piece in range(1, pieces)} - {0}
        return Shard.between(path, [(row, row) for row in sorted(rows)])

    def read(self, shard: Shard, report: Report | None, max_bytes: int) -> Batches:
        schema, index = self.schema(shard.path), shard.start
        if self.columns is not None:
            schema = pa.schema(field for field in schema if leads_to(field.name, self.columns))
        part = self.table[shard.start : shard.stop].select(schema.names)
        for stored in part.to_batches(BATCH_RECORDS):
            columns = list(map(as_type, stored.columns, schema.types))
            batch = pa.RecordBatch.from_arrays(columns, schema.names) if columns else stored
            for start, stop in cuts(columns, len(batch), max_bytes):
                indices = np.arange(index + start, index + stop)
                yield RawBatch.of_rows(batch[start:stop], shard.path, indices)
            index += len(batch)


def is_table(value: object) -> bool:
    """Tell whether this is an Arrow table or batch, or a data frame of pandas or Polars."""
    frames = [sys.modules[name].DataFrame for name in ("pandas", "polars") if name in sys.modules]
    return isinstance(value, (pa.Table, pa.RecordBatch, *frames))


def as_table(value: Any) -> pa.Table:
    """Convert what `is_table`. In pandas, NaN is missing, and an index with a name is a column."""
    if isinstance(value, pa.RecordBatch):
        return pa.Table.from_batches([value])
    if isinstance(value, pa.Table):
        return value
    try:
        if not hasattr(type(value), "index"):
            return value.to_arrow()
        if any(name is not None for name in value.index.names):
            value = value.droplevel([n for n, name in enumerate(value.index.names) if name is None])
        has_name = None not in value.index.names
        return pa.Table.from_pandas(value.rename(columns=str), preserve_index=has_name)
    except (pa.ArrowException, ValueError, TypeError, OverflowError) as error:
        raise ArgumentTypeError(
            f"The data frame is not a table ({'; '.join(map(str, error.args))}). Give each column "
            "one type that Arrow has, and a name of its own, or drop it."
        ) from error
