"""What the batches so far show of a column, for whoever must pick one type for all of it."""

from __future__ import annotations

import dataclasses

import numpy as np
import pyarrow as pa

from tfx_dataview.buffers import offsets_of, validity_of, values_of


@dataclasses.dataclass
class ColumnShape:
    """A column of large lists, perhaps nested. The counts are of the innermost lists."""

    depth: int = 0  # Lists around each value.
    leaf: pa.DataType = dataclasses.field(default_factory=pa.null)
    present: int = 0  # Lists that are not null.
    shortest: int = 0
    longest: int = 0

    def add(self, array: pa.Array) -> pa.Array:
        """Take in one batch of the column, and return its values."""
        depth, innermost = 0, array
        while pa.types.is_large_list(array.type):
            depth, innermost, array = depth + 1, array, values_of(array)
        self.depth = max(self.depth, depth)
        if pa.types.is_null(array.type):
            return array
        self.leaf = array.type
        if not depth:
            return array
        lengths = np.diff(offsets_of(innermost))
        if innermost.null_count:
            lengths = lengths[validity_of(innermost)]
        if len(lengths):
            least = int(lengths.min())
            self.shortest = min(least, self.shortest) if self.present else least
            self.longest = max(self.longest, int(lengths.max()))
            self.present += len(lengths)
        return array
