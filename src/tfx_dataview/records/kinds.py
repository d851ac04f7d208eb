"""Check that each feature keeps one type of value, from batch to batch and file to file."""

from __future__ import annotations

import pyarrow as pa

from tfx_dataview.errors import FeatureTypeError
from tfx_dataview.records.batches import RawBatch
from tfx_dataview.records.columns import leaves

_NAMES = {pa.large_binary(): "bytes", pa.float32(): "float"}


class Kinds:
    """The type of each feature so far, and the file in which it first had that type."""

    def __init__(self) -> None:
        self._seen: dict[tuple[str, ...], tuple[pa.DataType, str]] = {}
        self._last_schema: pa.Schema | None = None

    def check(self, columns: pa.RecordBatch, raw: RawBatch) -> None:
        """Note the types in a batch. Raise a RecordError at a feature that had another."""
        if self._last_schema is not None and columns.schema.equals(self._last_schema):
            return
        for feature, column in leaves(columns):
            kind = column.type
            while pa.types.is_large_list(kind) or pa.types.is_list(kind):
                kind = kind.value_type
            if pa.types.is_null(kind):
                continue
            earlier, path = self._seen.setdefault(feature, (kind, raw.path))
            if kind != earlier:
                where = "earlier in this file" if path == raw.path else f"in {path}"
                position = _first_row_with_a_kind(column) if len(column) == len(raw) else 0
                raise FeatureTypeError(
                    raw.path,
                    int(raw.indices[position]),
                    f"the feature {'.'.join(feature)!r} is {_NAMES.get(kind, kind)} here, and "
                    f"{_NAMES.get(earlier, earlier)} {where}. Write it with one type, or leave "
                    "it out of the columns to read.",
                )
        self._last_schema = columns.schema


def _first_row_with_a_kind(column: pa.Array) -> int:
    is_nested = pa.types.is_large_list(getattr(column.type, "value_type", pa.null()))
    for position, row in enumerate(column):
        if row.is_valid and (not is_nested or row.values.null_count < len(row.values)):
            return position
    return 0
