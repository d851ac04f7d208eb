"""Run the kernel's two passes over a batch, and wrap what they wrote as Arrow arrays."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import numpy as np
import pyarrow as pa

from tfx_dataview.records.kernel.tables import (
    ABSENT,
    BYTES,
    COLUMN,
    FLOATS,
    INTS,
    ITEMS,
    ROWS,
    RUN,
    STEPS,
    USED,
)
from tfx_dataview.records.layout import Columns, has_odd_name, require_room

if TYPE_CHECKING:
    from tfx_dataview.records.kernel.machine_code import Kernel

_TYPES = {BYTES: pa.large_binary(), FLOATS: pa.float32(), INTS: pa.int64()}
_LIST_TYPES = {kind: pa.large_list(values) for kind, values in _TYPES.items()}
_BUFFERS = ("validity_at", "offsets_at", "values_at", "bytes_at")
_ALIGNMENT = 64


def decode(
    kernel: Kernel,
    data: np.ndarray,
    offsets: np.ndarray,
    is_ranking: bool,
    wants: Callable[[str, bool], bool],
) -> tuple[Columns, Columns] | None:
    """Return the context and the nested columns, or None to leave the batch to the reference.

    `wants` takes a feature's name and whether it is nested. The others are checked, not built.
    """
    data, offsets = data[offsets[0] : offsets[-1]], offsets - offsets[0]
    scanned = _scan(kernel, data, offsets, is_ranking) if len(data) < 2**31 else None
    names = scanned and _names(data, scanned[0])
    if scanned is None or names is None:
        return None
    table, runs = scanned
    names = {number: name for number, name in names.items() if wants(*name)}
    is_wanted = np.zeros(len(table), bool)
    is_wanted[[ITEMS, *names]] = True
    parents = table["parent"]
    is_wanted |= (parents > ITEMS) & is_wanted[parents]
    has_two_types = table["kinds"] & (table["kinds"] - 1) != 0
    # Among the items of one list that is an error even in a feature that is left out.
    if (has_two_types & (is_wanted | (parents == ITEMS))).any():
        return None
    table["kinds"] *= is_wanted
    table["slots"] = np.where(parents == ROWS, len(offsets) - 1, table["values"][parents])
    require_room(int((table["slots"] - table["present"])[table["kinds"] > 0].sum()))
    arena = _Arena(table)
    if kernel.call("fill", data, table, runs, arena.memory) is None:
        return None
    context, nested = {}, {}
    for number, (name, is_nested) in names.items():
        if not is_nested:
            context[name] = arena.feature(number)
        elif is_ranking:
            nested[name] = arena.lists(ITEMS, arena.feature(number))
        else:
            nested[name] = arena.lists(number, arena.feature(number + 1))
    return context, nested


def _scan(
    kernel: Kernel, data: np.ndarray, offsets: np.ndarray, is_ranking: bool
) -> tuple[np.ndarray, np.ndarray] | None:
    most_columns, most_runs = 2048, len(data) // 12 + len(offsets)
    while True:
        index, used = np.zeros(4 * most_columns, np.int32), np.zeros(1, USED)
        table, runs = np.zeros(most_columns, COLUMN), np.empty(most_runs, RUN)
        status = kernel.call("scan", data, offsets, is_ranking, index, table, runs, used)
        num_columns, num_runs = used[0].item()
        if status is not None:
            return table[:num_columns], runs[:num_runs]
        if num_columns == most_columns:
            most_columns *= 8
        elif num_runs == most_runs:
            most_runs = len(data) // 2 + len(offsets) + 1  # A run takes two bytes, or is a row.
        else:
            return None


def _names(data: np.ndarray, table: np.ndarray) -> dict[int, tuple[str, bool]] | None:
    """Return the name of each column that has one, and whether it is nested."""
    view = data.data
    starts, keys = table["name_start"].tolist(), table["name_key"].tolist()
    try:
        names = {
            number: (str(view[start : start + key // 2], "utf-8"), bool(key % 2))
            for number, (start, key) in enumerate(zip(starts, keys, strict=True))
            if start
        }
    except UnicodeDecodeError:
        return None
    plain = [name for name, _ in names.values()]
    return None if has_odd_name(plain) or "\0" in "".join(plain) else names


class _Arena:
    """One block of memory for the buffers of all columns. It writes their places in the table."""

    def __init__(self, table: np.ndarray) -> None:
        kinds, slots, values = table["kinds"], table["slots"], table["values"]
        has_nulls = (kinds > 0) & (table["present"] < slots)
        # Columns with one value in each slot share their offsets: 0, 1, 2 and so on.
        is_scalar = (kinds > 0) & ~has_nulls & (table["irregular"] == 0)
        has_offsets, is_bytes = (kinds > 0) & ~is_scalar, kinds == BYTES
        value_sizes = np.where(kinds == FLOATS, 4, 8) * (values + is_bytes)
        exists = np.stack([has_nulls, has_offsets, (kinds > 0) & (kinds < STEPS), is_bytes], 1)
        sizes = np.stack([(slots + 7) // 8, 8 * (slots + 1), value_sizes, table["bytes"]], 1)
        # The kernel writes whole words, so each buffer has some bytes to spare.
        padded = (sizes + 8 + _ALIGNMENT - 1) // _ALIGNMENT * _ALIGNMENT * exists
        starts = np.where(exists, padded.cumsum().reshape(padded.shape) - padded, ABSENT)
        for field, column in zip(_BUFFERS, starts.T, strict=True):
            table[field] = column
        # NumPy asks for huge pages. With Arrow's allocator, page faults take half of the time.
        self.memory = np.empty(padded.sum(), np.uint8)
        self._buffer = pa.py_buffer(self.memory)
        self._counting = pa.py_buffer(np.arange(slots[is_scalar].max(initial=0) + 1))
        self._starts, self._sizes = starts.tolist(), sizes.tolist()
        self._counts = np.stack([kinds, slots, slots - table["present"], values], 1).tolist()

    def feature(self, number: int) -> pa.Array:
        """Return a column of lists of values. One that never has a kind is of type null."""
        kind, slots, _, count = self._counts[number]
        if not kind:
            return pa.nulls(slots)
        buffers = [None, self._slice(number, 2)]
        if kind == BYTES:
            buffers.append(self._slice(number, 3))
        values = pa.Array.from_buffers(_TYPES[kind], count, buffers, 0)
        return self.lists(number, values, _LIST_TYPES[kind])

    def lists(self, number: int, inner: pa.Array, kind: pa.DataType | None = None) -> pa.Array:
        """Return `inner`, divided up as the column `number` says."""
        _, slots, nulls, _ = self._counts[number]
        offsets = self._slice(number, 1) or self._counting.slice(0, 8 * (slots + 1))
        buffers = [self._slice(number, 0), offsets]
        kind = kind or pa.large_list(inner.type)
        return pa.Array.from_buffers(kind, slots, buffers, nulls, 0, [inner])

    def _slice(self, number: int, part: int) -> Any:
        start = self._starts[number][part]
        return None if start == ABSENT else self._buffer.slice(start, self._sizes[number][part])
