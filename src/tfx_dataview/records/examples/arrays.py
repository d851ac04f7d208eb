"""Runs the kernel on a batch of Examples, and wraps what it wrote as Arrow arrays."""

from __future__ import annotations

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from tfx_dataview.buffers import list_array
from tfx_dataview.errors import UndecodableError
from tfx_dataview.kernel import examples as kernel
from tfx_dataview.records.batches import RawBatch
from tfx_dataview.records.columns import MAX_FEATURES, too_many_features
from tfx_dataview.records.limits import UnskippableError
from tfx_dataview.wording import argument

# Each slot that lacks a feature takes eight bytes in Arrow, and none in the file.
MAX_GAPS = 1 << 24
_GAPS_IN_A_BATCH = 1 << 22

_TYPES = {kernel.BYTES: pa.large_binary(), kernel.INTS: pa.int64(), kernel.FLOATS: pa.float32()}
_LIST_TYPES = {kind: pa.large_list(values) for kind, values in _TYPES.items()}
_KIND_NAMES = {kernel.BYTES: "bytes_list", kernel.INTS: "int64_list", kernel.FLOATS: "float_list"}


class Features(NamedTuple):
    """The wanted columns of a batch, and the names of all its features."""

    context: dict[str, pa.Array]
    nested: dict[str, pa.Array]
    names: list[str]
    items: pa.Array | None  # Of ranking lists: a list of nulls for each, one for each item.
    # Of scattered features, by name and whether it is nested: the rows of those that lack some.
    rows: dict[tuple[str, bool], np.ndarray]


def decode_features(
    batch: RawBatch,
    is_ranking: bool,
    wanted: Iterable[tuple[bytes, bool]] = (),
    wants_others: tuple[bool, bool] = (True, True),
    scatters: bool = False,
) -> Features:
    """Decode a batch. The arguments are those of the kernel.

    A scattered feature leaves out the rows and items that lack it, and has bare values in the place
    of lists that all hold one.

    Raises:
        kernel.UnusualEncoding: The kernel does not take one of the records as it is written.
        UndecodableError: The records cannot be columns of one batch.
    """
    gaps = MAX_GAPS if scatters or len(batch) == 1 else min(MAX_GAPS, _GAPS_IN_A_BATCH)
    try:
        found, items = kernel.decode(
            *batch.buffers(), is_ranking, wanted, wants_others, gaps, scatters, MAX_FEATURES
        )
    except kernel.TooManyGaps:
        message = f"its items lack each other's features more than {MAX_GAPS:,} times"
        if len(batch) > 1:
            raise UndecodableError(message) from None
        cure = ", which is the limit. Name the features that you need, with " + argument("columns")
        raise UnskippableError(batch.path, int(batch.indices[0]), message + cure + ".") from None
    except kernel.TooManyFeatures:
        raise too_many_features() from None
    most = [slots for _, _, is_wanted, _, _, slots, *_ in found if is_wanted]
    # Columns with one value in each slot share their offsets: 0, 1, 2 and so on.
    counting = np.arange(max(most, default=0) + len(batch) + 1)
    shared = pa.py_buffer(counting)

    def in_lists(lists: kernel.Lists, inner: pa.Array, kind: pa.DataType | None = None) -> pa.Array:
        slots, nulls, validity, offsets = lists
        buffers = [validity, offsets or shared.slice(0, 8 * (slots + 1))]
        kind = kind or pa.large_list(inner.type)
        return pa.Array.from_buffers(kind, slots, buffers, nulls, 0, [inner])

    item_offsets = _offsets(items, counting) if items else counting[:0]
    blank_items = list_array(item_offsets, pa.nulls(item_offsets[-1])) if items else None
    features = Features({}, {}, [], blank_items, {})
    for encoded, is_nested, is_wanted, skips, kinds, slots, steps, lists, values in found:
        features.names.append(name := _name(encoded))
        # Within one record that is damage, also in a feature that is left out.
        if kinds & (kinds - 1) and (is_wanted or is_nested):
            both = " and ".join(text for kind, text in _KIND_NAMES.items() if kind & kinds)
            raise UndecodableError(f"it has {both} values in the feature {name!r}")
        if not is_wanted:
            continue
        if lists and values:
            column = pa.Array.from_buffers(_TYPES[kinds], values[0], [None, *values[1]], 0)
            if lists[3] or is_nested or not scatters:
                column = in_lists(lists, column, _LIST_TYPES[kinds])
        else:
            column = pa.nulls(slots)
        rows = counting[: steps[0] if steps else slots]
        rows = rows + np.frombuffer(skips, np.uint32) if skips else rows
        if steps:
            column = in_lists(steps, column)
        elif is_nested and scatters:
            edges = rows.searchsorted(item_offsets)
            rows = np.flatnonzero(np.diff(edges))
            column = list_array(np.append(edges[rows], slots), column)
        elif is_nested and items:
            column = in_lists(items, column)
        (features.nested if is_nested else features.context)[name] = column
        if scatters and len(rows) < len(batch):
            features.rows[name, is_nested] = rows
    return features


def _offsets(lists: kernel.Lists, counting: np.ndarray) -> np.ndarray:
    slots, _, _, offsets = lists
    return np.frombuffer(offsets, np.int64) if offsets else counting[: slots + 1]


def _name(encoded: bytes) -> str:
    if b"\0" in encoded:
        raise UndecodableError("the name of a feature has a NUL byte, which Arrow does not allow")
    try:
        return encoded.decode()
    except UnicodeDecodeError:
        raise UndecodableError(f"the name of a feature, {encoded[:60]!r}, is not UTF-8") from None
