"""A part of a file to read, and a batch of the serialized records in it."""

from __future__ import annotations

import dataclasses
from collections.abc import Iterable, Iterator, Sequence, Sized

import numpy as np
import pyarrow as pa

from tfx_dataview.buffers import (
    bytes_of,
    from_bytes,
    from_numpy,
    offsets_of,
    to_bytes,
)
from tfx_dataview.errors import RecordError

BATCH_RECORDS = 65_536
BATCH_BYTES = 16 << 20
_SMALL_BYTES = 512 << 10
_MANY_COLUMNS = 2000


@dataclasses.dataclass(frozen=True)
class Shard:
    """A file, or a part of one. Its container says what `start` and `stop` count, such as bytes.

    `first_index` is the index in the file of the record at `start`.
    """

    path: str
    start: int = 0
    stop: int | None = None
    first_index: int = 0

    @classmethod
    def between(cls, path: str, cuts: list[tuple[int, int]]) -> list[Shard]:
        """Cut a file at each of these places, given with the index of the record there."""
        stops = [*(place for place, _ in cuts), None]
        starts = zip([(0, 0), *cuts], stops, strict=True)
        return [cls(path, start, stop, index) for (start, index), stop in starts]


@dataclasses.dataclass(frozen=True, eq=False)
class RawBatch:
    """Serialized records of one file. `indices` holds the index of each in that file.

    The records of a table are not serialized: they are a StructArray of its rows.
    `file_bytes` is how much more of the file on disk was read for it, to show progress with.
    """

    records: pa.LargeBinaryArray
    path: str
    indices: np.ndarray
    file_bytes: int = 0

    @classmethod
    def of(cls, records: list[bytes], path: str = "<memory>") -> RawBatch:
        """Make a batch of records that are already in memory."""
        return cls(from_bytes(records), path, np.arange(len(records)))

    @classmethod
    def of_rows(
        cls, rows: pa.RecordBatch, path: str, indices: np.ndarray, file_bytes: int = 0
    ) -> RawBatch:
        """Make a batch of the rows of a table."""
        if hasattr(rows, "to_struct_array"):  # Several times as fast, from pyarrow 12.
            return cls(rows.to_struct_array(), path, indices, file_bytes)
        fields = pa.struct(list(rows.schema))
        records = pa.Array.from_buffers(fields, len(rows), [None], children=rows.columns)
        return cls(records, path, indices, file_bytes)

    def rows(self) -> pa.RecordBatch:
        """Return the rows of a table, as `of_rows` took them."""
        rows = pa.RecordBatch.from_struct_array(self.records)
        if not rows.num_columns or len(rows.column(0)) == len(self):
            return rows
        # Older versions of Arrow give the whole columns of a slice.
        return pa.RecordBatch.from_arrays(self.records.flatten(), schema=rows.schema)

    def __len__(self) -> int:
        return len(self.records)

    def error(self, position: int, reason: str) -> RecordError:
        """Return the error for the record at `position` in this batch."""
        return RecordError(self.path, int(self.indices[position]), reason)

    def slice(self, start: int, stop: int) -> RawBatch:
        """Return the records from `start` to `stop`, without a copy."""
        file_bytes = 0 if start else self.file_bytes
        return RawBatch(self.records[start:stop], self.path, self.indices[start:stop], file_bytes)

    def filter(self, mask: np.ndarray | pa.BooleanArray) -> RawBatch:
        """Return the records for which `mask` is true."""
        # On pyarrow 10 the method of that name imports pandas.
        from pyarrow.compute import filter as filter_

        mask = np.asarray(mask, bool)
        kept = filter_(self.records, from_numpy(mask))
        return RawBatch(kept, self.path, self.indices[mask], self.file_bytes)

    def buffers(self) -> tuple[np.ndarray, np.ndarray]:
        """Return bytes and offsets, with no copy: record i is data[offsets[i]:offsets[i + 1]]."""
        return bytes_of(self.records), offsets_of(self.records)

    def to_list(self) -> list[bytes]:
        """Return the records as bytes. Unlike `records.to_numpy`, this does not import pandas."""
        return to_bytes(self.records)


def in_groups(batches: Iterable[RawBatch], columns: Sized = ()) -> Iterator[list[RawBatch]]:
    """Gather small batches of serialized records, since each has a cost for every column.

    The more `columns` there come to be, the larger a batch may be and still count as small.
    """
    group: list[RawBatch] = []
    size = count = 0
    for batch in filter(len, batches):
        small = 2 * BATCH_BYTES if len(columns) > _MANY_COLUMNS else _SMALL_BYTES
        is_small = batch.records.type == pa.large_binary() and batch.records.nbytes <= small
        if group and (not is_small or count + len(batch) > BATCH_RECORDS):
            yield group
            group, size, count = [], 0, 0
        group.append(batch)
        size, count = size + batch.records.nbytes, count + len(batch)
        if not is_small or size > min(16 * small, 3 * BATCH_BYTES):
            yield group
            group, size, count = [], 0, 0
    if group:
        yield group


def joined(group: Sequence[RawBatch]) -> RawBatch:
    """Return the records as one batch, which cannot say in which of the files each is."""
    first, last = group[0].path, group[-1].path
    path = first if first == last else f"one of the files from {first} to {last}"
    records = pa.concat_arrays([batch.records for batch in group])
    return RawBatch(records, path, np.concatenate([batch.indices for batch in group]))
