"""One Arrow type for a column that files lay out in different ways, and the way to it."""

from __future__ import annotations

import inspect
import re
from collections.abc import Callable

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from tfx_dataview.buffers import from_numpy, offsets_from, validity_of
from tfx_dataview.records.nesting import (
    entries_of,
    flattened,
    is_any_list,
    lengths_of,
    with_nulls_of,
)
from tfx_dataview.records.times import PER_DAY, unit_of

# Few of Arrow's functions take views, and older versions have no names for them.
_VIEWS = {"string_view": pa.large_string(), "binary_view": pa.large_binary()}
_TEXTS = [pa.string(), pa.binary(), pa.large_string(), pa.large_binary()]
_PROMOTES = "promote_options" in (inspect.getdoc(pa.unify_schemas) or "")


def plain_type(kind: pa.DataType, widens: bool) -> pa.DataType:
    """Return the type with no views or runs in it.

    `widens` is for a column in several parts, whose dictionaries may be too large together for the
    indices of each.
    """
    if pa.types.is_primitive(kind) or kind in _TEXTS:
        return kind
    if not re.search("_view|run_end_encoded" + r"|indices=u?int(8|16)" * widens, str(kind)):
        return kind

    def plain(inner: pa.DataType) -> pa.DataType:
        if str(inner).startswith("run_end_encoded"):
            return plain_type(inner.value_type, widens)
        if pa.types.is_dictionary(inner):
            index = pa.int32() if widens else inner.index_type
            return pa.dictionary(index, plain(inner.value_type), inner.ordered)
        return _VIEWS.get(str(inner), inner)

    return _changed(kind, plain)


def without_fixed_sizes(kind: pa.DataType) -> pa.DataType:
    """Return the type with ordinary lists in the place of those of a fixed size."""
    is_fixed = pa.types.is_fixed_size_list
    return _changed(kind, lambda inner: pa.list_(inner.value_type) if is_fixed(inner) else inner)


def concatenated(parts: list[pa.Array]) -> pa.Array:
    """As `pa.concat_arrays`, which in old versions takes no extension type, such as pandas' own."""
    kind = parts[0].type
    if "extension<" not in str(kind):
        return pa.concat_arrays(parts)
    stored = _changed(kind, lambda inner: getattr(inner, "storage_type", inner))
    return as_type(pa.concat_arrays([as_type(part, stored) for part in parts]), kind)


def common_type(one: pa.DataType, other: pa.DataType) -> pa.DataType | None:
    """Return a type that holds the values of both, if there is one.

    Arrow decides for single values. Lists, maps and structs are gone into here, since it merges
    them only from version 14, and never a dictionary with its own values.
    """
    if one == other or pa.types.is_null(other):
        return one
    if pa.types.is_null(one):
        return other
    if (bare := (_bare(one), _bare(other))) != (one, other):
        return common_type(*bare)
    if pa.types.is_struct(one) and pa.types.is_struct(other):
        fields = {field.name: field.type for field in one}
        for field in other:
            fields[field.name] = common_type(fields.get(field.name, field.type), field.type)
        return None if _lacks_any(*fields.values()) else pa.struct(fields)
    if pa.types.is_map(one) and pa.types.is_map(other):
        pair = (
            common_type(one.key_type, other.key_type),
            common_type(one.item_type, other.item_type),
        )
        return None if _lacks_any(*pair) else pa.map_(*pair)
    if is_any_list(one) and is_any_list(other):
        values = common_type(one.value_type, other.value_type)
        return None if values is None else _list_for(one, other, values)
    if not _PROMOTES:
        return promoted_without_arrow(one, other)
    try:
        schemas = [pa.schema([("", kind)]) for kind in (one, other)]
        return pa.unify_schemas(schemas, promote_options="permissive").types[0]
    except pa.ArrowException:
        return None


def promoted_without_arrow(one: pa.DataType, other: pa.DataType) -> pa.DataType | None:
    """Give the answer of later versions of Arrow, for the types that writers do differ in."""
    pair = one, other
    if one in _TEXTS and other in _TEXTS:
        return _TEXTS[_TEXTS.index(one) | _TEXTS.index(other)]
    if all(pa.types.is_integer(kind) or pa.types.is_floating(kind) for kind in pair):
        wide = pa.from_numpy_dtype(np.promote_types(*(kind.to_pandas_dtype() for kind in pair)))
        is_whole = all(map(pa.types.is_integer, pair))
        return pa.int64() if is_whole and pa.types.is_floating(wide) else wide
    if all(map(pa.types.is_decimal, pair)):
        scale = max(kind.scale for kind in pair)
        digits = scale + max(kind.precision - kind.scale for kind in pair)
        return pa.decimal128(digits, scale) if digits <= 38 else None
    is_alike = any(
        all(map(test, pair))
        for test in (pa.types.is_timestamp, pa.types.is_duration, pa.types.is_time)
    )
    if is_alike and getattr(one, "tz", None) == getattr(other, "tz", None):
        return max(pair, key=lambda kind: PER_DAY[unit_of(kind)])
    return None


def as_type(array: pa.Array, kind: pa.DataType) -> pa.Array:
    """Return the same values as `kind`, which `common_type` or `plain_type` gave for their type.

    An array with no values takes any type.

    Raises:
        pa.ArrowInvalid: A value would change.
    """
    if array.type == kind:
        return array
    is_blank = array.null_count == len(array) and common_type(array.type, kind) is None
    if is_blank or pa.types.is_null(array.type):
        return pa.nulls(len(array), kind)
    if isinstance(array, pa.ExtensionArray):
        return as_type(array.storage, kind)
    if isinstance(kind, pa.BaseExtensionType):
        return pa.ExtensionArray.from_storage(kind, as_type(array, kind.storage_type))
    if str(array.type).startswith("run_end_encoded"):
        return as_type(pc.run_end_decode(array), kind)
    if pa.types.is_dictionary(array.type):
        if not pa.types.is_dictionary(kind):
            return pc.take(as_type(array.dictionary, kind), array.indices)
        indices = pc.cast(array.indices, kind.index_type)
        values = as_type(array.dictionary, kind.value_type)
        return pa.DictionaryArray.from_arrays(indices, values, ordered=kind.ordered)
    if pa.types.is_dictionary(kind):
        return as_type(pc.dictionary_encode(array), kind)
    return rebuilt(array, kind, as_type) if has_children(kind) else pc.cast(array, kind)


def has_children(kind: pa.DataType) -> bool:
    """Tell whether this is a struct, a map or any list."""
    return pa.types.is_struct(kind) or pa.types.is_map(kind) or is_any_list(kind)


def rebuilt(
    array: pa.Array, kind: pa.DataType, convert: Callable[[pa.Array, pa.DataType], pa.Array]
) -> pa.Array:
    """Return structs, maps or lists as `kind`. `convert` is given each child and its new type."""
    if pa.types.is_struct(kind):
        found = {field.name: array.field(number) for number, field in enumerate(array.type)}
        children = [convert(found.get(f.name, pa.nulls(len(array))), f.type) for f in kind]
        return with_nulls_of(array, kind, [], children)
    if pa.types.is_fixed_size_list(kind):
        return with_nulls_of(array, kind, [], [convert(_slots(array, kind), kind.value_type)])
    lists = entries_of(array)
    values, offsets = flattened(lists), offsets_from(lengths_of(lists))
    if pa.types.is_map(kind):
        pair = convert(values.field(0), kind.key_type), convert(values.field(1), kind.item_type)
        values = pa.StructArray.from_arrays(pair, fields=[kind.key_field, kind.item_field])
    else:
        values = convert(values, kind.value_type)
    offsets = offsets if pa.types.is_large_list(kind) else offsets.astype(np.int32)
    return with_nulls_of(array, kind, [pa.py_buffer(offsets)], [values])


def _changed(kind: pa.DataType, change: Callable[[pa.DataType], pa.DataType]) -> pa.DataType:
    """Apply `change` to each type in `kind`, from the inside out. Views of lists become lists."""
    if pa.types.is_struct(kind):
        kind = pa.struct([field.with_type(_changed(field.type, change)) for field in kind])
    elif pa.types.is_map(kind):
        kind = pa.map_(_changed(kind.key_type, change), _changed(kind.item_type, change))
    elif is_any_list(kind):
        kind = _list_for(kind, kind, _changed(kind.value_type, change))
    return change(kind)


def _slots(lists: pa.Array, kind: pa.DataType) -> pa.Array:
    """Return the values for lists of a fixed size, where a null list takes as many as any other."""
    size, is_there = kind.list_size, validity_of(lists)
    if (lengths_of(lists)[is_there] != size).any():
        raise pa.ArrowInvalid(f"a list does not have its {size} values")
    values = flattened(lists)
    if is_there.all():
        return values
    if not len(values):
        return pa.nulls(len(lists) * size)
    return pc.take(values, from_numpy(np.maximum(is_there.repeat(size).cumsum() - 1, 0)))


def _bare(kind: pa.DataType) -> pa.DataType:
    if isinstance(kind, pa.BaseExtensionType):
        return kind.storage_type
    return kind.value_type if pa.types.is_dictionary(kind) else kind


def _lacks_any(*kinds: pa.DataType | None) -> bool:
    return any(kind is None for kind in kinds)


def _list_for(one: pa.DataType, other: pa.DataType, values: pa.DataType) -> pa.DataType:
    if any(str(kind).startswith("large_") for kind in (one, other)):
        return pa.large_list(values)
    sizes = {getattr(kind, "list_size", -1) for kind in (one, other)}
    return pa.list_(values, sizes.pop() if len(sizes) == 1 else -1)
