"""Finds the strings of an Arrow array that are not UTF-8."""

from __future__ import annotations

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from tfx_dataview.buffers import to_numpy

# On binary input Arrow matches bytes, not characters.
_UTF8 = (
    r"\A(?:[\x00-\x7f]|[\xc2-\xdf][\x80-\xbf]"
    r"|(?:\xe0[\xa0-\xbf]|[\xe1-\xec\xee\xef][\x80-\xbf]|\xed[\x80-\x9f])[\x80-\xbf]"
    r"|(?:\xf0[\x90-\xbf]|[\xf1-\xf3][\x80-\xbf]|\xf4[\x80-\x8f])[\x80-\xbf]{2})*\z"
)


def invalid_utf8(array: pa.Array) -> np.ndarray | None:
    """Return a mask of the values that are not UTF-8, or None if all are."""
    try:
        pc.cast(array, pa.large_string())
    except pa.ArrowInvalid:
        return ~to_numpy(pc.match_substring_regex(array, _UTF8))
    return None
