"""What the kernel wrote for one batch, as NumPy and Arrow arrays.

A slot is a record, or an element of the nearest repeated field above. A field that no record has
reads as zeros, which all such fields share. What takes more room than the kernel gave it, such as
the name of an enum or a value that is repeated for each row, is charged to a budget beforehand.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from tfx_dataview.buffers import from_bytes, from_numpy, offsets_of
from tfx_dataview.protos.message_types import Enum, Field
from tfx_dataview.protos.table import FieldTable, Node, budget_of, refuse_as_too_large
from tfx_dataview.records.batches import RawBatch

_DTYPES = {
    **dict.fromkeys(("int32", "sint32", "sfixed32", "enum", "oneof"), "i4"),
    **dict.fromkeys(("int64", "sint64", "sfixed64"), "i8"),
    **dict.fromkeys(("uint32", "fixed32"), "u4"),
    **dict.fromkeys(("uint64", "fixed64"), "u8"),
    "float": "f4",
    "double": "f8",
    "bool": "?",
}
_NO_BYTES = pa.py_buffer(b"")


def dtype_of(field: Field) -> np.dtype:
    """Return the type in which the kernel writes a number."""
    return np.dtype(_DTYPES[field.kind])


class Leveled(NamedTuple):
    """An array with an entry for each slot of one level on the way to the rows. 0 is records."""

    array: pa.Array
    level: int


class DecodedProtos:
    """A batch, decoded by `table`. `rows` leads to a repeated field whose elements are the rows."""

    def __init__(self, table: FieldTable, batch: RawBatch, rows: Sequence[Node] = ()) -> None:
        self.batch = batch
        self._columns: dict[int, tuple[Any, ...]] = table.decode(batch)
        self._zeros = np.zeros(0, np.uint8)
        self._nulls: dict[tuple[pa.DataType, int], pa.Array] = {}
        self._spent, self._budget = 0, budget_of(batch)
        self._row_levels = [node for node in rows if node.steps[-1].repeated]
        # For each level above the rows, the slot there of each row's ancestor.
        self._ancestors: list[np.ndarray] = []
        self.num_rows = len(batch)
        for level in self._row_levels:
            lengths = np.diff(self.offsets(level, self.num_rows))
            owners = np.repeat(np.arange(self.num_rows), lengths)
            self._ancestors = [*(above[owners] for above in self._ancestors), owners]
            self.num_rows = len(owners)

    @property
    def record_index(self) -> np.ndarray:
        """The position in the batch of each row's record."""
        return self._ancestors[0]

    def has(self, node: Node) -> bool:
        return node.row in self._columns

    def count(self, node: Node, slots: int) -> int:
        """Return how many values a field has in `slots` slots. A singular one has one in each."""
        if node.row in self._columns:
            return self._columns[node.row][0]
        return 0 if node.steps[-1].repeated else slots

    def offsets(self, node: Node, slots: int) -> np.ndarray:
        """Return the int32 offsets of a repeated field."""
        return self._array(node, 1, np.dtype("i4"), slots + 1)

    def presence(self, node: Node, slots: int) -> np.ndarray:
        return self._array(node, 1, np.dtype("?"), slots)

    def numbers(self, node: Node, count: int) -> np.ndarray:
        return self._array(node, 2, dtype_of(node.steps[-1]), count)

    def strings(self, node: Node, count: int) -> tuple[np.ndarray, pa.Buffer]:
        """Return int32 offsets, and the bytes. An absent string is empty."""
        text = self._columns[node.row][3] if node.row in self._columns else _NO_BYTES
        return self._array(node, 2, np.dtype("i4"), count + 1), text

    def column(
        self,
        nodes: Sequence[Node],
        values: Callable[[int], pa.Array],
        in_lists: Callable[[Node, int, pa.Array], pa.Array],
    ) -> Leveled:
        """Return the column of a path, for `in_rows`.

        `values` takes the number of values at the path's end. `in_lists` takes a repeated field,
        the slots around it and its elements.
        """
        slots, levels = len(self.batch), []
        for node in nodes:
            if node.steps[-1].repeated:
                levels.append((node, slots))
                slots = self.count(node, slots)
        shared = sum(node in self._row_levels for node, _ in levels)
        array = values(slots)
        for node, slots in reversed(levels[shared:]):
            array = in_lists(node, slots, array)
        return Leveled(array, shared)

    def in_rows(self, columns: Sequence[Leveled]) -> list[pa.Array]:
        """Return the columns with an entry for each row."""
        repeats = [np.bincount(ancestors) for ancestors in self._ancestors]
        self.spend(sum(repeated_bytes(a, repeats[at]) for a, at in columns if at < len(repeats)))
        return [
            pc.take(array, from_numpy(self._ancestors[level])) if level < len(repeats) else array
            for array, level in columns
        ]

    def named(self, enum: Enum, numbers: np.ndarray) -> pa.Array:
        """Return the name of each number, as large binary. One with no name gives its digits."""
        names = enum.names
        listed = np.fromiter(names, np.int64)
        places = listed.searchsorted(numbers).clip(max=len(listed) - 1)
        texts = from_bytes([name.encode() for name in names.values()])
        if (unlisted := listed[places] != numbers).any():
            digits = pc.cast(from_numpy(numbers[unlisted]), pa.large_string())
            texts = pa.concat_arrays([texts, digits.view(pa.large_binary())])
            places[unlisted] = np.arange(len(listed), len(texts))
        return self.take(texts, places)

    def take(self, array: pa.Array, places: np.ndarray) -> pa.Array:
        """Return the entries at these places, if the budget allows."""
        self.spend(repeated_bytes(array, np.bincount(places)))
        return pc.take(array, from_numpy(places))

    def spend(self, size: int) -> None:
        """Charge bytes that are about to be filled. Raises as `FieldTable.decode` does."""
        self._spent += size
        if self._spent > self._budget:
            refuse_as_too_large(self.batch, self._spent / len(self.batch))

    def nulls(self, kind: pa.DataType, count: int) -> pa.Array:
        if (kind, count) not in self._nulls:
            self.spend(8 * count)  # The buffers of a nested type are all one.
            self._nulls[kind, count] = pa.nulls(count, kind)
        return self._nulls[kind, count]

    def records_with(self, node: Node) -> np.ndarray:
        """Return the positions of the records in which a field is set, or is not zero."""
        if not self.has(node):
            return np.empty(0, np.int64)
        field, count = node.steps[-1], self.count(node, 0)
        if field.repeated:
            is_set = np.ones(count, bool)
        elif field.has_presence or field.message:
            is_set = self.presence(node, count)
        else:
            is_number = field.is_number
            is_set = (
                self.numbers(node, count) if is_number else np.diff(self.strings(node, count)[0])
            )
        return np.unique(self.records_of(node, np.flatnonzero(is_set)))

    def records_of(self, node: Node, slots: np.ndarray) -> np.ndarray:
        """Return the position of the record that holds each of some of a field's values."""
        while node.parent:
            if node.steps[-1].repeated:
                offsets = np.frombuffer(self._columns[node.row][1], np.int32)
                slots = offsets.searchsorted(slots, "right") - 1
            node = node.parent
        return slots

    def zeros(self, dtype: np.dtype, count: int) -> np.ndarray:
        if len(self._zeros) < count * dtype.itemsize:
            self._zeros = np.zeros(8 * count + 8, np.uint8)
        return self._zeros[: count * dtype.itemsize].view(dtype)

    def _array(self, node: Node, part: int, dtype: np.dtype, count: int) -> np.ndarray:
        if node.row not in self._columns:
            return self.zeros(dtype, count)
        return np.frombuffer(self._columns[node.row][part], dtype, count)


def repeated_bytes(array: pa.Array, repeats: np.ndarray) -> int:
    """Return about how much room, at most, the first entries take if each is repeated so often."""
    return int(np.diff(_bytes_before(array, np.arange(len(repeats) + 1))) @ repeats)


def _bytes_before(array: pa.Array, places: np.ndarray) -> np.ndarray:
    if pa.types.is_primitive(array.type):
        return places * max(array.type.bit_width // 8, 1)
    if pa.types.is_struct(array.type):
        parts = (array.field(index) for index in range(array.type.num_fields))
        return sum((_bytes_before(part, places) for part in parts), places)
    starts = offsets_of(array)[places].astype(np.int64)
    return 8 * places + (_bytes_before(array.values, starts) if array.type.num_fields else starts)
