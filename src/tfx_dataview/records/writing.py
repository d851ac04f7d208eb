"""Writes records as TFRecord and rows as Parquet, in bounded memory, each file whole or absent."""

from __future__ import annotations

from collections.abc import Iterable, Iterator

import pyarrow as pa
from isal import isal_zlib

from tfx_dataview.buffers import bytes_of, offsets_of
from tfx_dataview.errors import FileError
from tfx_dataview.files.contents import WINDOW_BITS
from tfx_dataview.files.filesystem import writing_atomically
from tfx_dataview.kernel import framing
from tfx_dataview.records.table_types import as_type
from tfx_dataview.wording import argument

_GZIP_LEVEL = 2
_GROUP_BYTES = 32 << 20
_GROUP_BATCHES = 1024  # Each takes memory for every column, however few rows it has.


class UnwritableError(FileError):
    """This version of Arrow cannot write one of the columns."""


def write_tfrecord(path: str, batches: Iterable[pa.Array], *, gzip: bool = False) -> None:
    """Write the serialized records in some large binary arrays."""
    packer = isal_zlib.compressobj(_GZIP_LEVEL, wbits=WINDOW_BITS["gzip"]) if gzip else None
    with writing_atomically(path) as file:
        for records in batches:
            framed = framing.frame(bytes_of(records), offsets_of(records))
            file.write(packer.compress(framed) if packer else framed)
        if packer:
            file.write(packer.flush())


def write_parquet(
    path: str, schema: pa.Schema, batches: Iterable[pa.RecordBatch], compression: str = "snappy"
) -> None:
    """Write rows as `schema`, which may differ from theirs in its layout."""
    from pyarrow.parquet import ParquetWriter

    try:
        with (
            writing_atomically(path) as file,
            # Earlier versions of the format, which old pyarrow would choose, have no nanoseconds.
            ParquetWriter(file, schema, version="2.6", compression=compression) as writer,
        ):
            for group in _row_groups(_as_schema(batch, schema) for batch in batches):
                writer.write_table(pa.Table.from_batches(group, schema))
    except pa.ArrowNotImplementedError as error:
        raise UnwritableError(
            f"Cannot write {path}: pyarrow {pa.__version__} has no Parquet for one of the columns "
            f"({error}). Upgrade it, or name the others with " + argument("columns") + "."
        ) from error


def _as_schema(batch: pa.RecordBatch, schema: pa.Schema) -> pa.RecordBatch:
    if batch.schema.equals(schema):
        return batch
    return pa.RecordBatch.from_arrays(
        list(map(as_type, batch.columns, schema.types)), schema=schema
    )


def _row_groups(batches: Iterable[pa.RecordBatch]) -> Iterator[list[pa.RecordBatch]]:
    group: list[pa.RecordBatch] = []
    size = 0
    for batch in filter(len, batches):
        group.append(batch)
        size += batch.get_total_buffer_size()
        if size >= _GROUP_BYTES or len(group) >= _GROUP_BATCHES:
            yield group
            group, size = [], 0
    if group:
        yield group
