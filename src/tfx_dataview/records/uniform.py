"""One Arrow schema for all the batches of a source, whose own columns differ between batches."""

from __future__ import annotations

import functools
import warnings
from collections.abc import Iterable, Iterator, Sequence
from typing import TYPE_CHECKING

import numpy as np
import pyarrow as pa

from tfx_dataview.buffers import (
    bitmap,
    bytes_of,
    offsets_of,
    to_numpy,
    values_of,
)
from tfx_dataview.errors import DataViewWarning, FileError, did_you_mean
from tfx_dataview.records.columns import (
    CONTEXT,
    ITEMS,
    FeaturePath,
    assemble,
    leaves,
    require_few_features,
    spellings,
)
from tfx_dataview.records.declared import Declared
from tfx_dataview.records.shapes import ColumnShape
from tfx_dataview.wording import argument

if TYPE_CHECKING:
    from tfx_dataview.records.arrow_decoder import ArrowDecoder


class UniformSchema:
    """Observe every batch, then conform each to the schema.

    Innermost lists that never hold more than one value become that value, bytes that are always
    UTF-8 become text, and the children of a struct become columns. What is declared as a list or
    as bytes stays so.
    """

    def __init__(
        self,
        decoder: ArrowDecoder,
        order: Sequence[str] | None = None,
        bytes_features: Sequence[str] = (),
    ) -> None:
        self._empty_is_missing = decoder.empty_is_missing
        self._is_ordered = decoder.schema is not None
        self._order = order
        self._columns: dict[FeaturePath, ColumnShape] = {}
        self._binary: set[FeaturePath] = set()  # Columns that do not become text.
        self._bytes_features = set(bytes_features)
        self._lists: set[FeaturePath] = set()
        for field in decoder.schema or ():  # It has its columns even with no records.
            declared = Declared.of(field)
            self._columns[field.name,] = shape = ColumnShape()
            shape.add(pa.nulls(0, field.type))
            if declared.is_list:
                self._lists.add((field.name,))
            if declared.is_bytes:
                self._binary.add((field.name,))

    def observe(self, batch: pa.RecordBatch) -> None:
        """Widen the schema so that it holds `batch`."""
        for path, array in leaves(batch):
            if path == ITEMS:
                continue
            values = self._columns.setdefault(path, ColumnShape()).add(array)
            if (
                pa.types.is_large_binary(values.type)
                and path not in self._binary
                and not _is_text(values)
            ):
                self._binary.add(path)
        require_few_features(len(self._columns))

    def warn_of_unknown_names(self) -> None:
        known = {name for path in self._columns for name in spellings(path)}
        for name in sorted(self._bytes_features - known):
            hint = did_you_mean(name, known) or "."
            warnings.warn(
                argument("bytes_features") + f" names {name!r}, which is no column{hint}",
                DataViewWarning,
                4,
            )

    @property
    def schema(self) -> pa.Schema:
        """The schema that holds every batch observed."""
        named = self._names().items()
        return pa.schema([(name, self._type(path)) for name, path in named])

    def conform(self, batch: pa.RecordBatch) -> pa.RecordBatch:
        """Return an observed `batch` in the schema."""
        schema, found = self.schema, dict(leaves(batch))
        if not schema.names:
            return assemble(batch.num_rows, {}, "", {})

        @functools.cache  # All the absent columns of a type share their memory.
        def absent(kind: pa.DataType, is_ranked: bool) -> pa.Array:
            if is_ranked:  # The items are there all the same.
                return _conform(found[ITEMS], kind)
            return pa.nulls(len(batch), kind)

        arrays = [
            _conform(found[path], field.type)
            if path in found
            else absent(field.type, path[:-1] == ITEMS[:-1] and ITEMS in found)
            for path, field in zip(self._names().values(), schema, strict=True)
        ]
        return pa.RecordBatch.from_arrays(arrays, schema=schema)

    def conforming(
        self, batches: Iterable[pa.RecordBatch], changed: str
    ) -> Iterator[pa.RecordBatch]:
        """Conform batches that are read a second time. If one no longer fits, say `changed`."""
        schema = self.schema
        for batch in batches:
            self.observe(batch)
            if self.schema != schema:
                raise FileError(changed)
            yield self.conform(batch)

    def _names(self) -> dict[str, FeaturePath]:
        """Return the columns in order, by name."""
        paths = list(self._columns)
        if not self._is_ordered:  # The order of features within Examples is arbitrary.
            paths.sort(key=lambda path: (len(path), path))
        if self._order:
            rank = {name: position for position, name in enumerate(self._order)}
            paths.sort(key=lambda path: min(rank.get(name, len(rank)) for name in spellings(path)))
        taken = {path[-1] for path in paths}
        nested = {path[1] for path in paths if len(path) > 1}
        nested |= {name.removeprefix(CONTEXT) for name in self._order or () if name not in taken}
        names = {}
        for path in paths:
            name = path[-1]
            if len(path) == 1 and name in nested:  # Named as the Example decoders name it.
                name = CONTEXT + name
                while name in taken:
                    name += "_"
            names[name] = path
        return names

    def _type(self, path: FeaturePath) -> pa.DataType:
        column = self._columns[path]
        is_bytes = path in self._binary or self._bytes_features & spellings(path)
        is_text = not is_bytes and pa.types.is_large_binary(column.leaf)
        result = pa.large_string() if is_text else column.leaf
        # A tensor shows a missing value as an empty list. In an Example, they are two things.
        is_single = column.longest <= 1 and (self._empty_is_missing or column.shortest == 1)
        for _ in range(column.depth - (is_single and path not in self._lists)):
            result = pa.large_list(result)
        return result


class FixedSchema(UniformSchema):
    """For a decoder whose batches are already as users should see them."""

    def __init__(self, schema: pa.Schema) -> None:
        self._schema = schema

    def warn_of_unknown_names(self) -> None:
        """Its decoder has refused them."""

    def observe(self, batch: pa.RecordBatch) -> None:
        """There is nothing to learn."""

    @property
    def schema(self) -> pa.Schema:
        return self._schema

    def conform(self, batch: pa.RecordBatch) -> pa.RecordBatch:
        return batch


def _is_text(values: pa.Array) -> bool:
    offsets = offsets_of(values)
    data = bytes_of(values)[offsets[0] : offsets[-1]]
    if data.max(initial=0) < 128:
        return True
    try:
        values.view(pa.large_string()).validate(full=True)
    except pa.ArrowInvalid:
        return False
    return True


def _conform(array: pa.Array, target: pa.DataType) -> pa.Array:
    if pa.types.is_null(array.type):
        return pa.nulls(len(array), target)
    if not pa.types.is_large_list(array.type):
        return array.view(target)
    if not pa.types.is_large_list(target):
        return _conform(_only_values(array), target)
    values = _conform(array.values, target.value_type)
    return pa.Array.from_buffers(
        target, len(array), array.buffers()[:2], -1, array.offset, [values]
    )


def _only_values(lists: pa.Array) -> pa.Array:
    """Return the value of each list of one, and null for the others."""
    values, offsets = values_of(lists), offsets_of(lists)
    if len(values) == len(lists):
        return values
    if not len(values):
        return pa.nulls(len(lists))
    present = np.diff(offsets) > 0
    buffers = [bitmap(present)]
    if pa.types.is_large_binary(values.type):
        buffers += [pa.py_buffer(offsets_of(values)[offsets - offsets[0]]), values.buffers()[2]]
    else:
        spread = np.zeros(len(lists), to_numpy(values).dtype)
        spread[present] = to_numpy(values)
        buffers.append(pa.py_buffer(spread))
    return pa.Array.from_buffers(values.type, len(lists), buffers)
