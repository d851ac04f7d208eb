"""What the kernel wrote for one batch, as NumPy and Arrow arrays.

A slot is a record, or an element of the nearest repeated field above. A field that no record has
reads as zeros, which all such fields share.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from tfx_dataview.buffers import from_bytes, from_numpy
from tfx_dataview.protos.message_types import Enum, Field
from tfx_dataview.protos.table import FieldTable, Node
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


class DecodedProtos:
    """A batch, decoded by `table`. `rows` leads to a repeated field whose elements are the rows."""

    def __init__(self, table: FieldTable, batch: RawBatch, rows: Sequence[Node] = ()) -> None:
        self.batch = batch
        self._columns: dict[int, tuple[Any, ...]] = table.decode(batch)
        self._zeros = np.zeros(0, np.uint8)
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
    ) -> pa.Array:
        """Return the column of a path, with an entry for each row.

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
        if shared < len(self._row_levels):
            return pc.take(array, from_numpy(self._ancestors[shared]))
        return array

    def record_of(self, node: Node, slot: int) -> int:
        """Return the position of the record that holds one of a field's values."""
        while node.parent:
            if node.steps[-1].repeated:
                offsets = np.frombuffer(self._columns[node.row][1], np.int32)
                slot = int(offsets.searchsorted(slot, "right")) - 1
            node = node.parent
        return slot

    def zeros(self, dtype: np.dtype, count: int) -> np.ndarray:
        if len(self._zeros) < count * dtype.itemsize:
            self._zeros = np.zeros(8 * count + 8, np.uint8)
        return self._zeros[: count * dtype.itemsize].view(dtype)

    def _array(self, node: Node, part: int, dtype: np.dtype, count: int) -> np.ndarray:
        if node.row not in self._columns:
            return self.zeros(dtype, count)
        return np.frombuffer(self._columns[node.row][part], dtype, count)


def named(enum: Enum, numbers: np.ndarray) -> pa.Array:
    """Return the name of each number, as large binary. One that has no name gives its digits."""
    names = enum.names
    listed = np.fromiter(names, np.int64)
    places = listed.searchsorted(numbers).clip(max=len(listed) - 1)
    texts = from_bytes([name.encode() for name in names.values()])
    if (unlisted := listed[places] != numbers).any():
        digits = pc.cast(from_numpy(numbers[unlisted]), pa.large_string())
        texts = pa.concat_arrays([texts, digits.view(pa.large_binary())])
        places[unlisted] = np.arange(len(listed), len(texts))
    return pc.take(texts, from_numpy(places))
