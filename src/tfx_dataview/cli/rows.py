"""Records as plain Python values, for `head` to print."""

from __future__ import annotations

import argparse
import datetime
import functools
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from tfx_dataview.cli import decoding
from tfx_dataview.cli.messages import notify
from tfx_dataview.cli.record_text import as_float32
from tfx_dataview.cli.unknown_proto import by_field_number
from tfx_dataview.cli.where import Where
from tfx_dataview.records.batches import RawBatch
from tfx_dataview.records.source import Source

Row = dict[str, Any]

_BATCH_BYTES = 1 << 20


class Record(NamedTuple):
    path: str
    index: int  # type: ignore[assignment]
    rows: list[Row]  # One, unless the decoder makes many rows of a record.


def read_records(args: argparse.Namespace, files: Sequence[str], batch: int) -> Iterator[Record]:
    """Return the records in order. They are decoded on demand, `batch` at a time."""
    source = decoding.undecoded(args, files)
    whole, decoded = decoding.inspection(args, source)
    where = Where(args, source) if args.where else None
    if decoded:
        return _decoded(decoded, batch, where)
    if not whole:
        notify(
            "hint",
            "These records are of an unknown type, so fields go by number and their types are "
            "guesses.\nAdd --descriptor-set FILE --message NAME to see them as they are.",
        )
        return _nested(source, lambda raw: list(map(by_field_number, raw.to_list())), batch, where)
    return _nested(source, functools.partial(whole.values, dates=not args.json), batch, where)


def _nested(
    source: Source, parse: Callable[[RawBatch], list[Row]], batch: int, where: Where | None
) -> Iterator[Record]:
    parts = source.map(parse, max_records=batch, max_bytes=_BATCH_BYTES)
    if where:
        parts = (part for raw in where.batches(source, batch) for part in source.apply(parse, raw))
    for rows, raw in parts:
        for index, row in zip(raw.indices.tolist(), rows, strict=True):
            yield Record(raw.path, index, [row])


def _decoded(source: Source, batch: int, where: Where | None) -> Iterator[Record]:
    index_name = source.decoder.record_index_column
    parts = source.batches(max_records=batch, max_bytes=_BATCH_BYTES)
    if where:
        parts = (part for raw in where.batches(source, batch) for part in source.decode(raw))
    for columns, raw in parts:
        records = [Record(raw.path, index, []) for index in raw.indices.tolist()]
        for position, row in enumerate(_rows(columns.schema, columns.columns, columns.num_rows)):
            owner = position if index_name is None else row.pop(index_name)[0]
            records[owner].rows.append(row)
        yield from records


def _rows(fields: Sequence[pa.Field], columns: Sequence[pa.Array], count: int) -> list[Row]:
    """A row has only what its own record has, whatever else is in the batch."""
    rows: list[Row] = [{} for _ in range(count)]
    for field, column in zip(fields, columns, strict=True):
        if pa.types.is_struct(field.type):
            values = [row or None for row in _rows(field.type, column.flatten(), count)]
        else:
            values = [_plain(value, field.type) for value in column.to_pylist()]
        for row, value in zip(rows, values, strict=True):
            if value is not None:
                row[field.name] = value
    return rows


def _plain(value: Any, kind: pa.DataType) -> Any:
    """Return what JSON can hold. A table's times and decimals become their text."""
    if value is None or isinstance(value, int | str | bytes):
        return value
    if pa.types.is_map(kind):
        return {str(key): _plain(item, kind.item_type) for key, item in value}
    if pa.types.is_struct(kind):
        present = (field for field in kind if value[field.name] is not None)
        return {field.name: _plain(value[field.name], field.type) for field in present}
    if isinstance(value, list) and hasattr(kind, "value_type"):
        return [_plain(item, kind.value_type) for item in value]
    if isinstance(value, float | np.floating):
        return as_float32(value) if pa.types.is_float32(kind) else float(value)
    return value.isoformat() if isinstance(value, datetime.date | datetime.time) else str(value)
