"""Runs the kernel on a batch of Examples, and wraps what it wrote as Arrow arrays."""

from __future__ import annotations

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from tfx_dataview.errors import UndecodableError
from tfx_dataview.kernel import examples as kernel
from tfx_dataview.records.batches import RawBatch

# Each slot that lacks a feature takes eight bytes in Arrow, and none in the file.
MAX_GAPS = 1 << 24

_TYPES = {kernel.BYTES: pa.large_binary(), kernel.INTS: pa.int64(), kernel.FLOATS: pa.float32()}
_LIST_TYPES = {kind: pa.large_list(values) for kind, values in _TYPES.items()}
_KIND_NAMES = {kernel.BYTES: "bytes_list", kernel.INTS: "int64_list", kernel.FLOATS: "float_list"}


class Features(NamedTuple):
    """The wanted columns of a batch, and the names of all its features."""

    context: dict[str, pa.Array]
    nested: dict[str, pa.Array]
    names: list[str]


def decode_features(
    batch: RawBatch,
    is_ranking: bool,
    wanted: Iterable[tuple[bytes, bool]] = (),
    wants_others: tuple[bool, bool] = (True, True),
) -> Features:
    """Decode a batch. The arguments are those of the kernel.

    Raises:
        kernel.UnusualEncoding: The kernel does not take one of the records as it is written.
        UndecodableError: The records cannot be columns of one batch.
    """
    try:
        found, items = kernel.decode(*batch.buffers(), is_ranking, wanted, wants_others, MAX_GAPS)
    except kernel.TooManyGaps:
        message = f"its items lack each other's features more than {MAX_GAPS:,} times"
        raise UndecodableError(message) from None
    # Columns with one value in each slot share their offsets: 0, 1, 2 and so on.
    most = max((feature[4] for feature in found if feature[2]), default=0)
    counting = pa.py_buffer(np.arange(max(most, len(batch)) + 1))

    def in_lists(lists: kernel.Lists, inner: pa.Array, kind: pa.DataType) -> pa.Array:
        slots, nulls, validity, offsets = lists
        buffers = [validity, offsets or counting.slice(0, 8 * (slots + 1))]
        return pa.Array.from_buffers(kind, slots, buffers, nulls, 0, [inner])

    features = Features({}, {}, [])
    for encoded, is_nested, is_wanted, kinds, slots, steps, lists, values in found:
        features.names.append(name := _name(encoded))
        # Within one record that is damage, also in a feature that is left out.
        if kinds & (kinds - 1) and (is_wanted or is_nested):
            both = " and ".join(text for kind, text in _KIND_NAMES.items() if kind & kinds)
            raise UndecodableError(f"it has {both} values in the feature {name!r}")
        if not is_wanted:
            continue
        if lists and values:
            inner = pa.Array.from_buffers(_TYPES[kinds], values[0], [None, *values[1]], 0)
            column = in_lists(lists, inner, _LIST_TYPES[kinds])
        else:
            column = pa.nulls(slots)
        if is_nested and (outer := steps or items):
            features.nested[name] = in_lists(outer, column, pa.large_list(column.type))
        else:
            features.context[name] = column
    return features


def _name(encoded: bytes) -> str:
    if b"\0" in encoded:
        raise UndecodableError("the name of a feature has a NUL byte, which Arrow does not allow")
    try:
        return encoded.decode()
    except UnicodeDecodeError:
        raise UndecodableError(f"the name of a feature, {encoded[:60]!r}, is not UTF-8") from None
