"""Records as plain Python values, for `head` to print."""

from __future__ import annotations

import argparse
import functools
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any, NamedTuple

import pyarrow as pa
import pyarrow.compute as pc

from tfx_dataview.buffers import to_numpy, validity_of
from tfx_dataview.cli import decoding
from tfx_dataview.cli.messages import notify
from tfx_dataview.cli.record_text import as_float32
from tfx_dataview.cli.unknown_proto import by_field_number
from tfx_dataview.cli.where import Where
from tfx_dataview.readers.tables.python_times import times_as_text
from tfx_dataview.records.batches import RawBatch
from tfx_dataview.records.nesting import cut_like, entries_of, flattened, is_any_list
from tfx_dataview.records.source import Source
from tfx_dataview.records.times import is_time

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
            values = _plain(column)
        for row, value in zip(rows, values, strict=True):
            if value is not None:
                row[field.name] = value
    return rows


def _plain(array: pa.Array) -> list[Any]:
    """Return what JSON can hold. A table's times and decimals become their text."""
    kind = array.type
    values: Iterable[Any]
    if pa.types.is_dictionary(kind):
        return _plain(pc.take(array.dictionary, array.indices))
    if isinstance(array, pa.ExtensionArray) and array.storage.type.num_fields:
        return _plain(array.storage)
    if is_time(kind):
        return times_as_text(array)
    if pa.types.is_struct(kind):
        values = _rows(kind, array.flatten(), len(array))
    elif pa.types.is_map(kind):
        keys, items = map(_plain, flattened(lists := entries_of(array)).flatten())
        values = map(dict, cut_like([lists], list(zip(map(str, keys), items, strict=True))))
    elif is_any_list(kind):
        values = cut_like([array], _plain(flattened(array)))
    elif pa.types.is_floating(kind):
        values = map(as_float32 if pa.types.is_float32(kind) else float, to_numpy(array).tolist())
    elif pa.types.is_large_string(kind) or pa.types.is_large_binary(kind):
        # Equal values share one object, since each row of a record may repeat a long one.
        coded = pc.dictionary_encode(array, null_encoding="encode")
        values = map(coded.dictionary.to_pylist().__getitem__, to_numpy(coded.indices).tolist())
    else:
        values = (v if isinstance(v, int | str | bytes) else str(v) for v in array.to_pylist())
    return [v if is_there else None for v, is_there in zip(values, validity_of(array), strict=True)]
