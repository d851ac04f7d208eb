"""The columns that statistics of a table describe: numbers and strings, in lists and structs."""

from __future__ import annotations

import dataclasses
import math
from collections.abc import Iterator, Sequence
from typing import ClassVar

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from tfx_dataview.buffers import bitmap, from_numpy, offsets_from, to_numpy, validity_of
from tfx_dataview.errors import ArgumentTypeError
from tfx_dataview.records.batches import RawBatch
from tfx_dataview.records.columns import assemble, leads_to
from tfx_dataview.records.declared import UNDECLARED, Declared
from tfx_dataview.records.source import Source
from tfx_dataview.records.tables import TableDecoder
from tfx_dataview.statistics.summaries.features import kind_of

_PER_SECOND = {"s": 1, "ms": 1e3, "us": 1e6, "ns": 1e9}
_PER_SECOND_OF_DATES = {pa.date32(): 1 / 86_400, pa.date64(): 1e3}
_BOOL = Declared(names={0: "false", 1: "true"})
_LISTS = (pa.ListArray, pa.LargeListArray, pa.FixedSizeListArray)


def describable(source: Source) -> Source:
    """Return the same records, with a decoder that suits statistics if they are a table's rows."""
    if not isinstance(table := source.decoder, TableDecoder):
        return source
    return source.with_decoder(TableColumns(table if table.columns else None))


@dataclasses.dataclass(frozen=True)
class TableColumns:
    """An ArrowDecoder. Times become seconds, and each key of a map column becomes a feature.

    Attributes:
        chosen: Picks columns first. Without it, no file has to be looked at beforehand.
        names: Only the columns that lead to these features are converted.
    """

    chosen: TableDecoder | None = None
    names: Sequence[str] | None = None

    schema: ClassVar[None] = None
    record_index_column: ClassVar[None] = None
    empty_is_missing: ClassVar[bool] = False

    def project(self, names: Sequence[str]) -> TableColumns:
        return dataclasses.replace(self, names=list(names))

    def check(self, batch: RawBatch) -> None:
        """A table says its own types."""

    def __call__(self, batch: RawBatch) -> pa.RecordBatch:
        rows = self.chosen(batch) if self.chosen else batch.rows()
        fields, arrays = [], []
        for name, column in zip(rows.schema.names, rows.columns, strict=True):
            if self.names is not None and not leads_to(name, self.names):
                continue
            try:
                for field, array in _features(name, column):
                    fields.append(field)
                    arrays.append(array)
            except pa.ArrowNotImplementedError as error:
                raise ArgumentTypeError(
                    f"The column {name!r} of {batch.path} holds {column.type}, which statistics "
                    "cannot describe. Convert it, or name the features to describe."
                ) from error
        if not fields:
            return assemble(len(batch), {}, "", {})
        return pa.RecordBatch.from_arrays(arrays, schema=pa.schema(fields))


def _features(name: str, column: pa.Array) -> Iterator[tuple[pa.Field, pa.Array]]:
    """A map gives the two columns that a message's map gives. Any other column gives one."""
    if not pa.types.is_map(column.type) or pa.types.is_struct(column.type.item_type):
        yield _field(name, *_converted(column))
        return
    entries = _as_list(column)
    if (items := pc.list_flatten(entries).flatten()[1]).null_count:
        entries = _keeping(entries, pc.list_flatten(entries), validity_of(items))
    keys, values = pc.list_flatten(entries).flatten()
    (keys, of_keys), (values, declared) = _converted(keys), _converted(values)
    if pa.types.is_large_binary(keys.type):
        declared = dataclasses.replace(declared, in_map=(name, 1))
    yield _field(f"{name}.key", _lists_like(entries, keys), of_keys)
    yield _field(f"{name}.value", _lists_like(entries, values), declared)


def _field(name: str, array: pa.Array, declared: Declared) -> tuple[pa.Field, pa.Array]:
    return declared.on(pa.field(name, array.type)), array


def _converted(array: pa.Array) -> tuple[pa.Array, Declared]:
    """One type stands for each kind of value, so that files may differ in widths."""
    kind = array.type
    if isinstance(array, pa.ExtensionArray):
        return _converted(array.storage)
    if pa.types.is_dictionary(kind):
        return _converted(pc.take(array.dictionary, array.indices))
    if isinstance(array, _LISTS):
        lists = _as_list(array)
        values, declared = _converted(pc.list_flatten(lists))
        if values.null_count and pa.types.is_floating(values.type):
            values = pc.fill_null(values, math.nan)  # Pandas writes a NaN as a null.
        elif values.null_count and kind_of(values.type) in ("int", "bytes"):
            return _keeping(lists, values, validity_of(values)), declared
        return _lists_like(lists, values), declared
    if pa.types.is_struct(kind):
        parts = [_field(f.name, *_converted(c)) for f, c in zip(kind, array.flatten(), strict=True)]
        struct, children = pa.struct([f for f, _ in parts]), [child for _, child in parts]
        return _with_nulls_of(array, struct, [], children), UNDECLARED
    if pa.types.is_temporal(kind) and not pa.types.is_interval(kind):
        is_moment = pa.types.is_timestamp(kind) or pa.types.is_date(kind)
        return _seconds(array), Declared(is_timestamp=is_moment)
    if pa.types.is_null(kind) or kind == pa.uint64():
        return array, UNDECLARED
    if pa.types.is_boolean(kind) or pa.types.is_integer(kind):
        return pc.cast(array, pa.int64()), _BOOL if pa.types.is_boolean(kind) else UNDECLARED
    if kind == pa.float16():  # Arrow casts it only from version 16 on.
        return _floats(array, to_numpy(array).astype(float)), UNDECLARED
    is_number = pa.types.is_floating(kind) or pa.types.is_decimal(kind)
    return pc.cast(array, pa.float64() if is_number else pa.large_binary()), UNDECLARED


def _as_list(array: pa.Array) -> pa.Array:
    if not pa.types.is_map(array.type):
        return array
    kind, buffers = pa.list_(array.values.type), array.buffers()[:2]
    return pa.Array.from_buffers(kind, len(array), buffers, -1, array.offset, [array.values])


def _lists_like(lists: pa.Array, values: pa.Array) -> pa.Array:
    """Return lists of the same lengths and nulls, which hold `values`."""
    return _lists_at(lists, _flat_offsets(lists), values)


def _keeping(lists: pa.Array, values: pa.Array, kept: np.ndarray) -> pa.Array:
    """As `_lists_like`, with only some of the values."""
    offsets = offsets_from(kept.astype(np.int64))[_flat_offsets(lists)]
    return _lists_at(lists, offsets, pc.take(values, from_numpy(np.flatnonzero(kept))))


def _flat_offsets(lists: pa.Array) -> np.ndarray:
    return offsets_from(to_numpy(pc.list_value_length(lists)) * validity_of(lists))


def _lists_at(like: pa.Array, offsets: np.ndarray, values: pa.Array) -> pa.Array:
    return _with_nulls_of(like, pa.large_list(values.type), [pa.py_buffer(offsets)], [values])


def _seconds(times: pa.Array) -> pa.Array:
    ticks = to_numpy(times.view(pa.int64() if times.type.bit_width == 64 else pa.int32()))
    per_second = _PER_SECOND_OF_DATES.get(times.type) or _PER_SECOND[times.type.unit]
    return _floats(times, ticks / per_second)


def _floats(like: pa.Array, values: np.ndarray) -> pa.Array:
    return _with_nulls_of(like, pa.float64(), from_numpy(values).buffers()[1:], None)


def _with_nulls_of(
    like: pa.Array, kind: pa.DataType, data: list[pa.Buffer], children: list[pa.Array] | None
) -> pa.Array:
    validity = bitmap(validity_of(like)) if like.null_count else None
    return pa.Array.from_buffers(kind, len(like), [validity, *data], like.null_count, 0, children)
