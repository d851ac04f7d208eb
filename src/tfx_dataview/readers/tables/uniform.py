"""One Arrow schema for all the batches of a source, whose own columns differ between batches."""

from __future__ import annotations

import dataclasses
from collections.abc import Sequence

import numpy as np
import pyarrow as pa

from tfx_dataview.records.arrow_decoder import ArrowDecoder
from tfx_dataview.records.columns import assemble, leaves

Path = tuple[str, ...]  # The struct that holds a column, if any, and the column's own name.


@dataclasses.dataclass
class _Column:
    """What is known of a column from the batches so far."""

    depth: int = 0  # Lists around each value.
    leaf: pa.DataType = dataclasses.field(default_factory=pa.null)
    shortest: int | None = None  # Of the innermost lists that are not null.
    longest: int = 0
    is_text: bool = True  # All bytes are UTF-8.


class Layout:
    """Observe every batch, then conform each to the schema.

    Innermost lists that never hold more than one value become that value, bytes that are always
    UTF-8 become text, and the children of a struct become columns.
    """

    def __init__(self, decoder: ArrowDecoder, order: Sequence[str] | None = None) -> None:
        self._empty_is_missing = decoder.empty_is_missing
        self._is_ordered = decoder.schema is not None
        self._order = order
        self._columns: dict[Path, _Column] = {}
        if decoder.schema is not None:  # It has its columns even with no records.
            self.observe(pa.RecordBatch.from_pylist([], decoder.schema))

    def observe(self, batch: pa.RecordBatch) -> None:
        """Widen the schema so that it holds `batch`."""
        for path, array in leaves(batch):
            column = self._columns.setdefault(path, _Column())
            depth, innermost = 0, array
            while pa.types.is_large_list(array.type):
                depth, innermost, array = depth + 1, array, _values(array)
            column.depth = max(column.depth, depth)
            if pa.types.is_null(array.type):
                continue
            column.leaf = array.type
            column.is_text = column.is_text and _is_text(array)
            lengths = np.diff(offsets_of(innermost))
            if innermost.null_count:
                lengths = lengths[is_valid(innermost)]
            if len(lengths):
                least, earlier = int(lengths.min()), column.shortest
                column.shortest = least if earlier is None else min(least, earlier)
                column.longest = max(column.longest, int(lengths.max()))

    @property
    def schema(self) -> pa.Schema:
        """The schema that holds every batch observed."""
        named = self._names().items()
        return pa.schema([(name, self._type(self._columns[path])) for name, path in named])

    def conform(self, batch: pa.RecordBatch) -> pa.RecordBatch:
        """Return an observed `batch` in the schema."""
        schema, found = self.schema, dict(leaves(batch))
        if not schema.names:
            return assemble(batch.num_rows, {}, "", {})
        arrays = [
            _conform(found[path], field.type) if path in found else pa.nulls(len(batch), field.type)
            for path, field in zip(self._names().values(), schema, strict=True)
        ]
        return pa.RecordBatch.from_arrays(arrays, schema=schema)

    def _names(self) -> dict[str, Path]:
        """Return the columns in order, by name."""
        paths = list(self._columns)
        if not self._is_ordered:  # The order of features within Examples is arbitrary.
            paths.sort(key=lambda path: (len(path), path))
        if self._order:
            rank = {name: position for position, name in enumerate(self._order)}
            paths.sort(key=lambda path: rank.get(".".join(path), rank.get(path[-1], len(rank))))
        taken = {path[-1] for path in paths}
        nested = {path[1] for path in paths if len(path) > 1}
        names = {}
        for path in paths:
            name = path[-1]
            if len(path) == 1 and name in nested:  # Named as the Example decoders name it.
                name = f"context.{name}"
                while name in taken:
                    name += "_"
            names[name] = path
        return names

    def _type(self, column: _Column) -> pa.DataType:
        is_text = column.is_text and pa.types.is_large_binary(column.leaf)
        result = pa.large_string() if is_text else column.leaf
        # A tensor shows a missing value as an empty list. In an Example, they are two things.
        is_single = column.longest <= 1 and (self._empty_is_missing or column.shortest == 1)
        for _ in range(column.depth - is_single):
            result = pa.large_list(result)
        return result


# These go by the buffers, because pyarrow imports pandas to convert an array to or from NumPy.


def offsets_of(array: pa.Array) -> np.ndarray:
    """Return where each list or string starts, and where the last one ends."""
    if not len(array):
        return np.zeros(1, np.int64)
    return np.frombuffer(array.buffers()[1], np.int64, len(array) + 1, 8 * array.offset)


def numbers_of(array: pa.Array) -> np.ndarray:
    """Return a read-only view of the numbers. A null is any number."""
    is_unsigned = pa.types.is_unsigned_integer(array.type)
    kind = "f" if pa.types.is_floating(array.type) else "u" if is_unsigned else "i"
    dtype = np.dtype(f"{kind}{array.type.bit_width // 8}")
    if not len(array):
        return np.empty(0, dtype)
    return np.frombuffer(array.buffers()[1], dtype, len(array), dtype.itemsize * array.offset)


def is_valid(array: pa.Array) -> np.ndarray:
    """Return which elements are not null."""
    if array.null_count in (0, len(array)):
        return np.full(len(array), not array.null_count)
    bits = np.unpackbits(np.frombuffer(array.buffers()[0], np.uint8), bitorder="little")
    return bits[array.offset : array.offset + len(array)].view(bool)


def _values(lists: pa.Array) -> pa.Array:
    offsets = offsets_of(lists)
    return lists.values[offsets[0] : offsets[-1]]


def _is_text(values: pa.Array) -> bool:
    if not pa.types.is_large_binary(values.type):
        return False
    offsets = offsets_of(values)
    data = np.frombuffer(values.buffers()[2] or b"", np.uint8)[offsets[0] : offsets[-1]]
    if data.max(initial=0) < 128:
        return True
    try:
        values.view(pa.large_string()).validate(full=True)
    except pa.ArrowInvalid:
        return False
    return True


def _conform(array: pa.Array, target: pa.DataType) -> pa.Array:
    if pa.types.is_null(array.type):
        return pa.nulls(len(array), target)
    if not pa.types.is_large_list(array.type):
        return array.view(target)
    if not pa.types.is_large_list(target):
        return _conform(_only_values(array), target)
    values = _conform(array.values, target.value_type)
    return pa.Array.from_buffers(
        target, len(array), array.buffers()[:2], -1, array.offset, [values]
    )


def _only_values(lists: pa.Array) -> pa.Array:
    """Return the value of each list of one, and null for the others."""
    values, offsets = _values(lists), offsets_of(lists)
    if len(values) == len(lists):
        return values
    if not len(values):
        return pa.nulls(len(lists))
    present = np.diff(offsets) > 0
    buffers = [pa.py_buffer(np.packbits(present, bitorder="little"))]
    if pa.types.is_large_binary(values.type):
        buffers += [pa.py_buffer(offsets_of(values)[offsets - offsets[0]]), values.buffers()[2]]
    else:
        spread = np.zeros(len(lists), numbers_of(values).dtype)
        spread[present] = numbers_of(values)
        buffers.append(pa.py_buffer(spread))
    return pa.Array.from_buffers(values.type, len(lists), buffers)
