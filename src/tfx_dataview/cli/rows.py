"""Records as plain Python values, for `head` to print."""

from __future__ import annotations

import argparse
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

import pyarrow as pa

from tfx_dataview.cli import decoding
from tfx_dataview.cli.messages import notify
from tfx_dataview.cli.record_text import as_float32
from tfx_dataview.cli.unknown_proto import by_field_number
from tfx_dataview.errors import DecoderError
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
    parse = _parser(args, files)
    if parse is None:
        return _decoded(decoding.source_of(args, files, decoding.decoder_of(args)), batch)
    return _parsed(Source(files, on_damage=args.on_damage), parse, batch)


def _parser(args: argparse.Namespace, files: Sequence[str]) -> Callable[[bytes], Row] | None:
    """Return a function that shows a record as it is nested, where no decoder has a say."""
    if decoding.is_unknown_type(args, files):
        notify(
            "hint",
            "These records are of an unknown type, so fields go by number and their types are "
            "guesses.\nAdd --descriptor-set FILE --message NAME to see them as they are.",
        )
        return by_field_number
    if args.descriptor_set is None or args.rows is not None:
        return None
    from tfx_dataview.cli.known_proto import KnownProto

    try:
        proto = KnownProto(args.descriptor_set, args.message)
    except DecoderError:
        # The decoder reads editions that protobuf 3 cannot, or else says what is wrong.
        return None
    for batch in Source(files).sample()[:1]:
        proto.check_records(batch.to_list())
    return proto


def _parsed(source: Source, parse: Callable[[bytes], Row], batch: int) -> Iterator[Record]:
    def parse_all(raw: RawBatch) -> list[Row]:
        return list(map(parse, raw.to_list()))

    for rows, raw in source.map(parse_all, max_records=batch, max_bytes=_BATCH_BYTES):
        for index, row in zip(raw.indices.tolist(), rows, strict=True):
            yield Record(raw.path, index, [row])


def _decoded(source: Source, batch: int) -> Iterator[Record]:
    index_name = source.decoder.record_index_column
    for columns, raw in source.batches(max_records=batch, max_bytes=_BATCH_BYTES):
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
            values = _values(column)
        for row, value in zip(rows, values, strict=True):
            if value is not None:
                row[field.name] = value
    return rows


def _values(column: pa.Array) -> list[Any]:
    kind = column.type
    while hasattr(kind, "value_type"):
        kind = kind.value_type
    values = column.to_pylist()
    return as_float32(values) if pa.types.is_float32(kind) else values
