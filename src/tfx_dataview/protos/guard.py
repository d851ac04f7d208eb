"""Checks the fields on some paths in the kernel, and makes no column of them."""

from __future__ import annotations

from collections.abc import Sequence

import pyarrow as pa

from tfx_dataview.protos.message_types import MessageTypes, Steps
from tfx_dataview.protos.paths import path_of
from tfx_dataview.protos.table import FieldTable, Node
from tfx_dataview.records.arrow_decoder import ArrowDecoder
from tfx_dataview.records.batches import RawBatch


class Guard(ArrowDecoder):
    """Refuses a field of another wire type, which a graph reads as unset. Any text passes."""

    def __init__(self, types: MessageTypes, paths: Sequence[Steps]) -> None:
        self.root = Node()
        for steps in paths:
            self.root.along(steps)
        self.table = FieldTable(types, self.root, as_bytes=set(map(path_of, paths)))

    def __call__(self, batch: RawBatch) -> pa.RecordBatch:
        self.table.decode(batch)
        return pa.RecordBatch.from_arrays([], [])
