"""What the compiled functions and their Python callers agree on."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

HEADER, FOOTER = 12, 4  # Of a TFRecord frame.
OVERHEAD = HEADER + FOOTER
CRC_MASK = 0xA282EAD8

# Kinds are bits, so that a column can gather all that it was given.
BYTES, FLOATS, INTS, STEPS = 1, 2, 4, 8

# A column's `parent`: ROWS, or the column whose steps it has a slot for.
ROWS = -1
ITEMS = 0  # The first column counts the items of ranking lists.

HIGH_BITS = 0x8080808080808080 - (1 << 64)  # Set in each byte of a varint but its last.

ABSENT = -1  # In place of a buffer that a column does without.
NO_VALUE = -1  # The size of the one run of an empty list.

# One level of lists. A feature list is two: a column of STEPS, and right after it the values.
COLUMN = np.dtype(
    [
        (name, np.int64)
        for name in (
            # Set by `scan`.
            "name_head",  # The first eight bytes.
            "name_tail",  # The last eight.
            "name_start",
            "name_key",  # Twice the size, plus 1 if the column is nested.
            "parent",
            "kinds",
            "next_slot",  # After the last slot that named the column, with a kind or without.
            "present",
            "irregular",  # 0 if each list that is present has one value.
            "values",
            "bytes",
            # Set by the caller: where in the arena `fill` is to write, in bytes.
            "slots",
            "validity_at",
            "offsets_at",
            "values_at",
            "bytes_at",
            # How far `fill` has come.
            "slots_done",
            "values_done",
            "bytes_done",
        )
    ],
    align=True,
)

# Values that lie side by side in a record: one string, or numbers. Or else a count of steps.
RUN = np.dtype([(name, np.int32) for name in ("column", "slot", "start", "size")], align=True)

USED = np.dtype([("columns", np.int64), ("runs", np.int64)], align=True)

# The hash table of names, the columns, the runs, and how many of the last two are USED.
Tables = tuple[np.ndarray, np.ndarray, np.ndarray, Any]

_U8, _I32, _I64 = np.dtype(np.uint8), np.dtype(np.int32), np.dtype(np.int64)

Signatures = Mapping[str, Sequence[np.dtype | type[int]]]

SIGNATURES: Signatures = {
    f"{__package__}.frames.unframe": (_U8, _I64, int),
    f"{__package__}.frames.walk": (_U8, _I64, int, int),
    f"{__package__}.scan.scan": (_U8, _I64, int, _I32, COLUMN, RUN, USED),
    f"{__package__}.fill.fill": (_U8, COLUMN, RUN, _U8),
}
