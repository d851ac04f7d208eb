"""Times as Spark, Hive and Impala write them: in 96 bits, and in the Julian calendar."""

from __future__ import annotations

import contextlib
import warnings
from collections.abc import Iterator, Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from tfx_dataview.buffers import from_numpy, to_numpy
from tfx_dataview.errors import DataViewWarning
from tfx_dataview.records.containers.parquet.open_file import FAULTS, OpenFile
from tfx_dataview.records.nesting import with_nulls_of
from tfx_dataview.records.table_types import has_children, rebuilt
from tfx_dataview.records.times import PER_DAY, ticks_of, unit_of

_SPARK = b"org.apache.spark."
_FIRST_GREGORIAN_DAY = -141_427  # 15 October 1582.
_JULIAN_MARCH_OF_0 = -719_470
_ROWS = 4096


def int96_unit(file: OpenFile) -> str:
    """Return the unit that holds all of a file's INT96 times. No one unit holds every such time."""
    if _SPARK + b"version" in (file.metadata.metadata or {}):
        return "us"  # Spark has no finer times.
    is_far = is_fine = False
    with contextlib.suppress(*FAULTS):  # For the pass that reads the file to report.
        for leaf in file.int96_leaves:
            for micros, nanos in zip(
                _ticks(file, leaf, "us"), _ticks(file, leaf, "ns"), strict=False
            ):
                is_far |= bool((micros != nanos // 1000).any())
                is_fine |= bool((micros * 1000 != nanos).any())  # Both wrap alike.
    if is_far and is_fine:
        warnings.warn(
            f"{file.path} has times with nanoseconds, and times outside the years 1677 to 2262. "
            "No Arrow type holds both, so they are cut to microseconds.",
            DataViewWarning,
            stacklevel=2,
        )
    return "ns" if is_fine and not is_far else "us"


def julian_leaves(file: OpenFile) -> set[int]:
    """Return the leaves whose early dates are Julian: those of Spark 2, or of its LEGACY modes."""
    said = file.metadata.metadata or {}
    if (version := said.get(_SPARK + b"version")) is None:
        return set()
    leaves: set[int] = set()
    if version.startswith((b"2.", b"3.0.")) or _SPARK + b"legacyINT96" in said:
        leaves.update(file.int96_leaves)
    if version.startswith(b"2.") or _SPARK + b"legacyDateTime" in said:
        kinds = (str(leaf.logical_type) for leaf in file.leaves)
        moments = "Date", "Timestamp(isAdjustedToUTC=true"
        leaves.update(number for number, kind in enumerate(kinds) if kind.startswith(moments))
    return leaves


def as_gregorian(column: pa.Array, are_julian: Sequence[bool]) -> pa.Array:
    """Return the dates that Spark shows, given for each of the column's leaves if it is Julian."""
    flags = iter(are_julian)

    def convert(array: pa.Array, kind: pa.DataType) -> pa.Array:
        if has_children(kind):
            return rebuilt(array, kind, convert)
        if not next(flags):
            return array
        ticks, per_day = ticks_of(array), PER_DAY[unit_of(kind)]
        days = ticks.astype(np.int64) // per_day
        years = (4 * (days - _JULIAN_MARCH_OF_0) + 3) // 1461
        leaps = np.where(days < _FIRST_GREGORIAN_DAY, years // 100 - years // 400 - 2, 0)
        moved = (ticks - leaps * per_day).astype(ticks.dtype)
        return with_nulls_of(array, kind, from_numpy(moved).buffers()[1:])

    return convert(column, column.type) if any(are_julian) else column


def _ticks(file: OpenFile, leaf: int, unit: str) -> Iterator[np.ndarray]:
    for batch in file.leaf_batches(leaf, unit, _ROWS):
        values = batch.column(0)
        while values.type.num_fields:
            values = values.flatten()[0] if pa.types.is_struct(values.type) else values.flatten()
        yield to_numpy(pc.drop_null(values.view(pa.int64())))
