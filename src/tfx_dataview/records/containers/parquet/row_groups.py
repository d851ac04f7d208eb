"""Reads row groups in batches of a bounded size, however far their encodings shrank the values."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import numpy as np
import pyarrow as pa

from tfx_dataview.records.batches import BATCH_RECORDS, RawBatch
from tfx_dataview.records.columns import no_fields
from tfx_dataview.records.containers.container import Batches, Report, lose
from tfx_dataview.records.containers.parquet.old_times import as_gregorian, julian_leaves
from tfx_dataview.records.containers.parquet.open_file import FAULTS, OpenFile, damage_in
from tfx_dataview.records.expansion import CODED_TEXT, cuts, row_bytes
from tfx_dataview.records.nesting import entries_of, flattened
from tfx_dataview.records.table_types import as_type, has_children

_ROWS_MEASURED = 16
_CODE = 4  # The bytes of a place in a dictionary.
_SMALL_DICTIONARY, _LARGE_DICTIONARY = 2 << 20, 256 << 20
_WIDTHS = {"BOOLEAN": 1, "INT32": 4, "FLOAT": 4, "INT64": 8, "DOUBLE": 8, "INT96": 8}


class RowGroups:
    """Gives the `wanted` columns of a file that has `size` bytes."""

    def __init__(
        self, file: OpenFile, wanted: pa.Schema, size: int, keeps_dictionaries: bool, threads: int
    ) -> None:
        self._file = file
        self._names, self._types = wanted.names, wanted.types
        self._keeps_dictionaries = keeps_dictionaries
        self._threads = threads
        self._stored_row_bytes = size / max(file.first_rows[-1], 1)
        self._julian = julian_leaves(file)
        self._fixed_bytes = 0
        self._varying: dict[int, str] = {}  # Leaves of text or in lists, with their columns.
        for name in self._names:
            for number in file.leaves_of[name]:
                leaf = file.leaves[number]
                if leaf.max_repetition_level or leaf.physical_type == "BYTE_ARRAY":
                    self._varying[number] = name
                else:
                    self._fixed_bytes += _width(leaf)
        self._measured: dict[str, float] = {}
        self._last: tuple[pa.Schema, list[int], list[int]] | None = None

    def batches(self, group: int, report: Report | None, max_bytes: int) -> Batches:
        path, (index, stop) = self._file.path, self._file.first_rows[group : group + 2]
        if index == stop:
            return
        try:
            for rows in self._rows(group, stop - index, max_bytes):
                indices = np.arange(index, index + len(rows))
                index += len(rows)
                yield RawBatch.of_rows(rows, path, indices, int(self._stored_row_bytes * len(rows)))
            reason = "" if index == stop else "it has other rows than the footer says"
        except FAULTS as error:
            reason = damage_in(error, path, self._file.metadata.created_by or "")
        if reason:
            fault, lost = f"row group {group} is damaged ({reason})", max(stop - index, 0)
            lose(report, path, index, fault, f"Its last {lost:,} rows are lost", records=lost)

    def _rows(self, group: int, count: int, max_bytes: int) -> Iterator[pa.RecordBatch]:
        if not self._names:
            for start in range(0, count, BATCH_RECORDS):
                yield pa.RecordBatch.from_struct_array(no_fields(min(count - start, BATCH_RECORDS)))
            return
        coded, size = self._plan(group, count, max_bytes)
        rows = int(np.clip(max_bytes / max(size, 1), 1, BATCH_RECORDS))
        threads = self._threads
        with ThreadPoolExecutor(threads) if threads > 1 else contextlib.nullcontext() as pool:
            for batch in self._file.batches(group, self._names, rows, coded, pool, threads):
                yield from self._finished(batch, max_bytes)

    def _plan(self, group: int, count: int, max_bytes: int) -> tuple[list[int], float]:
        """Return the leaves to read as dictionaries, and the bytes of a row that is read so."""
        leaves = list(self._varying)
        coded, sizes, unknown = [], dict.fromkeys(self._varying.values(), 0.0), set()
        for number, chunk in zip(
            leaves, self._file.chunks(group, leaves) if leaves else (), strict=True
        ):
            name, leaf = self._varying[number], self._file.leaves[number]
            if leaf.physical_type != "BYTE_ARRAY":
                size = chunk.num_values * _width(leaf)
            elif _is_coded(chunk, encodings := " ".join(chunk.encodings)):
                coded.append(number)
                size = chunk.num_values * _CODE
            else:
                size = chunk.total_uncompressed_size
                if "DICTIONARY" in encodings or "DELTA_BYTE_ARRAY" in encodings:
                    unknown.add(name)
            sizes[name] += max(size, 0) / count
        if names := [name for name in sizes if name in unknown and name not in self._measured]:
            rows = int(np.clip(max_bytes / max(sum(sizes.values()), 1), 1, _ROWS_MEASURED))
            first = next(self._file.batches(group, names, rows, coded), None)
            for name, column in zip(names, first.columns, strict=True) if first else ():
                _validate(column)
                self._measured[name] = float(row_bytes([column], len(column)).mean())
        for name in unknown:
            sizes[name] = max(sizes[name], self._measured.get(name, 0))
        return coded, self._fixed_bytes + sum(sizes.values())

    def _finished(self, rows: pa.RecordBatch, max_bytes: int) -> Iterator[pa.RecordBatch]:
        """Check the columns, and spell out their dictionaries a part at a time."""
        try:
            rows.validate(full=True)  # Arrow trusts a file's offsets, and its UTF-8.
        except pa.ArrowInvalid:
            for column in rows.columns:
                _validate(column)
        changing, expanding = self._to_do(rows.schema)
        if not changing and not expanding and not self._julian:
            yield rows
            return
        columns = rows.columns
        for start, stop in cuts([columns[place] for place in expanding], len(rows), max_bytes):
            parts = columns[:] if stop - start == len(rows) else rows[start:stop].columns
            for place in changing:
                parts[place] = _as_wanted(parts[place], self._types[place])
            yield pa.RecordBatch.from_arrays(self._in_our_calendar(parts), self._names)

    def _to_do(self, found: pa.Schema) -> tuple[list[int], list[int]]:
        """Return the places of the columns to give another type, and of those with dictionaries."""
        if self._last is None or not found.equals(self._last[0]):
            kinds = dict(enumerate(found.types))
            if self._keeps_dictionaries:
                kinds = {n: kind for n, kind in kinds.items() if kind not in CODED_TEXT}
            changing = [n for n, kind in kinds.items() if kind != self._types[n]]
            self._last = found, changing, [n for n, kind in kinds.items() if _expands(kind)]
        return self._last[1:]

    def _in_our_calendar(self, columns: Sequence[pa.Array]) -> Sequence[pa.Array]:
        if not self._julian:
            return columns
        return [
            as_gregorian(column, [leaf in self._julian for leaf in self._file.leaves_of[name]])
            for name, column in zip(self._names, columns, strict=True)
        ]


def _width(leaf: Any) -> int:
    return _WIDTHS.get(leaf.physical_type) or leaf.length


def _is_coded(chunk: Any, encodings: str) -> bool:
    """Tell whether text is stored as places in a dictionary. Then its size says nothing of it.

    A writer whose dictionary grows too large goes on without one. To read that as a dictionary
    would gather the whole chunk in memory, and Arrow cannot if it goes on with deltas.
    """
    if "DICTIONARY" not in encodings or "DELTA" in encodings:
        return False
    codes, size = _CODE * chunk.num_values, chunk.total_uncompressed_size
    if size <= codes + _SMALL_DICTIONARY:
        return True
    if not chunk.has_dictionary_page or size > _LARGE_DICTIONARY:
        return False
    dictionary = chunk.data_page_offset - chunk.dictionary_page_offset
    return chunk.total_compressed_size - dictionary <= codes


def _expands(kind: pa.DataType) -> bool:
    return not pa.types.is_primitive(kind) and "dictionary" in str(kind)


def _as_wanted(array: pa.Array, kind: pa.DataType) -> pa.Array:
    return array.view(kind) if pa.types.is_time64(array.type) else as_type(array, kind)


def _validate(array: pa.Array) -> None:
    """As Arrow's full check, which also refuses sound times such as DuckDB's 24:00:00."""
    kind = array.type
    try:
        array.validate(full=True)
    except pa.ArrowInvalid as error:
        if "is not within the acceptable range" not in str(error):
            raise
        if pa.types.is_struct(kind):
            for child in array.flatten():
                _validate(child)
        elif has_children(kind):
            _validate(flattened(entries_of(array)))
