"""Checks and conversions on arrays of strings, before they are counted."""

from __future__ import annotations

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from isal import isal_zlib

from tfx_dataview.buffers import from_bytes, from_numpy, offsets_of, to_numpy
from tfx_dataview.kernel.framing import crc32c
from tfx_dataview.records.utf8 import invalid_utf8

LONGEST_KEPT = 1024
_PREFIX = 64


def as_binary(array: pa.Array) -> pa.Array:
    """Return strings as large binary, and numbers as the text that Python prints for them."""
    if isinstance(array, pa.LargeBinaryArray):
        return array
    if pa.types.is_floating(array.type):
        distinct, places = np.unique(to_numpy(array).astype(float) + 0.0, return_inverse=True)
        return pc.take(from_bytes(distinct.astype(bytes).tolist()), from_numpy(places))
    if pa.types.is_boolean(array.type):
        array = pc.cast(array, pa.int8())
    if pa.types.is_integer(array.type):
        array = pc.cast(array, pa.large_string())
    return pc.cast(array, pa.large_binary())


def shorten(array: pa.Array) -> pa.Array:
    """Put its start, length and checksum in place of each long value, so that it stays distinct.

    That label is UTF-8 only if the value is.
    """
    offsets = offsets_of(array)
    long = np.diff(offsets) > LONGEST_KEPT
    places = np.flatnonzero(long)
    if not len(places):
        return array
    invalid = invalid_utf8(array)
    data = memoryview(array.buffers()[2])
    broken = np.zeros(len(places), bool) if invalid is None else invalid[places]
    spans = zip(
        offsets[places].tolist(), offsets[places + 1].tolist(), broken.tolist(), strict=True
    )
    labels = from_bytes([_label(bytes(data[start:stop]), bad) for start, stop, bad in spans])
    if len(places) == len(array):
        return labels
    short = pc.take(array, from_numpy(np.flatnonzero(~long)))
    order = np.where(long, len(short) + np.cumsum(long), np.cumsum(~long)) - 1
    return pc.take(pa.concat_arrays([short, labels]), from_numpy(order))


def _label(value: bytes, invalid: bool) -> bytes:
    start = b"\xff" if invalid else value[:_PREFIX].decode(errors="ignore").encode()
    # Two CRCs with different polynomials give 64 bits, far faster than any digest in hashlib.
    checksums = crc32c(value), isal_zlib.crc32(value)
    return b"%b... (%d bytes, checksum %08x%08x)" % (start, len(value), *checksums)
