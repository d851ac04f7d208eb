"""The columns that statistics of a table describe: numbers and strings, in lists and structs."""

from __future__ import annotations

import contextlib
import dataclasses
import math
from collections.abc import Iterable, Iterator, Mapping, Sequence

import pyarrow as pa
import pyarrow.compute as pc

from tfx_dataview.buffers import from_numpy, to_numpy, validity_of
from tfx_dataview.errors import ArgumentTypeError, FileError
from tfx_dataview.records.arrow_decoder import ArrowDecoder
from tfx_dataview.records.batches import RawBatch
from tfx_dataview.records.columns import Scattered, assemble, leads_to
from tfx_dataview.records.containers.container import Container
from tfx_dataview.records.declared import BOOL, UNDECLARED, Declared
from tfx_dataview.records.expansion import CODED_TEXT
from tfx_dataview.records.nesting import entries_of, flattened, lists_like, with_nulls_of
from tfx_dataview.records.table_types import as_type
from tfx_dataview.records.times import is_moment, is_time, seconds_of
from tfx_dataview.wording import argument

_LISTS = (pa.ListArray, pa.LargeListArray, pa.FixedSizeListArray)
_PLAIN = [pa.int64(), pa.uint64(), pa.float32(), pa.float64(), pa.string(), pa.large_string()]
_PLAIN_IDS = {kind.id for kind in _PLAIN}
_MEANINGS = (is_moment, pa.types.is_duration, pa.types.is_time, pa.types.is_boolean)


@dataclasses.dataclass(frozen=True)
class TableColumns(ArrowDecoder):
    """Times become seconds, and each key of a map column becomes a feature.

    Attributes:
        chosen: Picks columns first. Without it, each file gives the columns that it has.
        names: Only the columns that lead to these features are read.
        merged: The one type of each column that the files differ in.
        unlike: Features that cannot be described, each with a message.
    """

    chosen: ArrowDecoder | None = None
    names: Sequence[str] | None = None
    merged: Mapping[str, pa.DataType] = dataclasses.field(default_factory=dict)
    unlike: Mapping[str, str] = dataclasses.field(default_factory=dict)

    def project(self, names: Sequence[str]) -> TableColumns:
        return dataclasses.replace(self, names=list(names))

    def tuned(self, container: Container) -> Container:
        if self.chosen:
            return self.chosen.tuned(container)
        return container.of_columns(self.names, keeps_dictionaries=True)

    def __call__(self, batch: RawBatch) -> pa.RecordBatch:
        """One type stands for each kind of value, so that files may differ in widths."""
        fields, arrays = _fields(self._columns(batch, is_uniform=True))
        if not fields:
            return assemble(len(batch), {}, "", {})
        return pa.RecordBatch.from_arrays(arrays, schema=pa.schema(fields))

    def scattered(self, batch: RawBatch) -> tuple[list[Scattered], int]:
        return list(self._columns(batch, is_uniform=False)), len(batch)

    def _columns(self, batch: RawBatch, is_uniform: bool) -> Iterator[Scattered]:
        for name, message in self.unlike.items():
            if any(leads_to(name, [n]) or leads_to(n, [name]) for n in self.names or [name]):
                raise FileError(message)
        rows = self.chosen(batch) if self.chosen else batch.rows()
        for name, column in zip(rows.schema.names, rows.columns, strict=True):
            if self.names is not None and not leads_to(name, self.names):
                continue
            is_coded = column.type in CODED_TEXT and column.null_count < len(column)
            if name in self.merged and not is_coded:
                with contextlib.suppress(pa.ArrowInvalid):  # Seconds hold times of any unit.
                    column = as_type(column, self.merged[name])
            if not is_uniform and _is_plain(column):
                yield Scattered((name,), column)
                continue
            if pa.types.is_map(column.type):
                for part in {f"{name}.key", f"{name}.value"}.intersection(rows.schema.names):
                    raise FileError(
                        f"{batch.path} has a column {part!r}, and statistics give that name to a "
                        f"part of the map {name!r}. Rename one."
                    )
            try:
                yield from _features(name, column)
            except pa.ArrowNotImplementedError as error:
                raise ArgumentTypeError(
                    f"The column {name!r} of {batch.path} holds {column.type}, which statistics "
                    "cannot describe. Convert it, or name the features to describe."
                ) from error


def unlike_features(column: str, kinds: Iterable[tuple[pa.DataType, str]]) -> dict[str, str]:
    """Given a column's type in some files, return the features that mean another thing in one.

    Summaries could not tell, since times and bools reach them as plain numbers.
    """
    first: dict[str, tuple[pa.DataType, str]] = {}
    unlike: dict[str, str] = {}
    for kind, path in kinds:
        for name, leaf in _leaf_types(column, kind):
            earlier, origin = first.setdefault(name, (leaf, path))
            if any(test(earlier) != test(leaf) for test in _MEANINGS):
                unlike[name] = (
                    f"The column {name!r} is {earlier} in {origin}, and {leaf} in {path}. Write it "
                    "with one type, or leave it out with " + argument("feature_allowlist") + "."
                )
    return unlike


def _leaf_types(name: str, kind: pa.DataType) -> Iterator[tuple[str, pa.DataType]]:
    kind = getattr(kind, "storage_type", kind)
    if pa.types.is_struct(kind):
        for field in kind:
            yield from _leaf_types(f"{name}.{field.name}", field.type)
    elif pa.types.is_map(kind):
        yield from _leaf_types(name, kind.item_type)
    elif hasattr(kind, "value_type"):  # A list or a dictionary.
        yield from _leaf_types(name, kind.value_type)
    elif not pa.types.is_null(kind):
        yield name, kind


def _is_plain(column: pa.Array) -> bool:
    """Tell whether summaries take the column as it is."""
    kind = column.type
    return kind.id in _PLAIN_IDS or (kind in CODED_TEXT and not column.dictionary.null_count)


def _features(name: str, column: pa.Array) -> Iterator[Scattered]:
    """A map gives the two columns that a message's map gives. Any other column gives one."""
    if not pa.types.is_map(column.type):
        array, declared = _converted(column)
        yield Scattered((name,), array, None, declared)
        return
    entries = entries_of(column)
    if (items := flattened(entries).flatten()[1]).null_count:
        entries = lists_like(entries, flattened(entries), validity_of(items))
    keys, values = flattened(entries).flatten()
    (keys, of_keys), (values, declared) = _converted(keys), _converted(values)
    if pa.types.is_large_binary(keys.type):
        declared = dataclasses.replace(declared, in_map=(name, 1))
    yield Scattered((f"{name}.key",), lists_like(entries, keys), None, of_keys)
    yield Scattered((f"{name}.value",), lists_like(entries, values), None, declared)


def _fields(columns: Iterable[Scattered]) -> tuple[list[pa.Field], list[pa.Array]]:
    found = list(columns)
    fields = [each.declared.on(pa.field(each.path[0], each.array.type)) for each in found]
    return fields, [each.array for each in found]


def _converted(array: pa.Array) -> tuple[pa.Array, Declared]:
    kind = array.type
    if isinstance(array, pa.ExtensionArray):
        return _converted(array.storage)
    if pa.types.is_dictionary(kind):
        return _converted(pc.take(array.dictionary, array.indices))
    if isinstance(array, _LISTS):
        lists = entries_of(array)
        values, declared = _converted(flattened(lists))
        if values.null_count and pa.types.is_floating(values.type):
            values = pc.fill_null(values, math.nan)  # Pandas writes a NaN as a null.
        is_value = not pa.types.is_nested(values.type)
        kept = validity_of(values) if is_value and values.null_count else None
        return lists_like(lists, values, kept), declared
    if pa.types.is_struct(kind):
        children = zip(kind, array.flatten(), strict=True)
        fields, arrays = _fields(part for f, child in children for part in _features(f.name, child))
        return with_nulls_of(array, pa.struct(fields), [], arrays), UNDECLARED
    if is_time(kind):
        seconds = with_nulls_of(array, pa.float64(), from_numpy(seconds_of(array)).buffers()[1:])
        return seconds, Declared(is_timestamp=is_moment(kind))
    return widened(array), BOOL if pa.types.is_boolean(kind) else UNDECLARED


def widened(values: pa.Array) -> pa.Array:
    """Return numbers with 64 bits, and anything else as large binary."""
    kind = values.type
    if pa.types.is_null(kind) or kind == pa.uint64():
        return values
    if pa.types.is_boolean(kind) or pa.types.is_integer(kind):
        return pc.cast(values, pa.int64())
    if kind == pa.float16():  # Arrow casts it only from version 16 on.
        return with_nulls_of(values, pa.float64(), [pa.py_buffer(to_numpy(values).astype(float))])
    is_number = pa.types.is_floating(kind) or pa.types.is_decimal(kind)
    return pc.cast(values, pa.float64() if is_number else pa.large_binary())
