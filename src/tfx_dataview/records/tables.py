"""The ArrowDecoder of rows that are a table already: a Parquet file's, or a data frame's."""

from __future__ import annotations

import dataclasses
import functools
from collections.abc import Iterator, Sequence

import pyarrow as pa
import pyarrow.compute as pc

from tfx_dataview.errors import ArgumentError, FileError, did_you_mean
from tfx_dataview.records.arrow_decoder import ArrowDecoder
from tfx_dataview.records.batches import RawBatch
from tfx_dataview.records.columns import assemble, leads_to
from tfx_dataview.records.containers.container import Container, TableContainer
from tfx_dataview.records.table_columns import TableColumns

_LARGE = {pa.string(): pa.large_string(), pa.binary(): pa.large_binary()}


@dataclasses.dataclass(frozen=True)
class TableDecoder(ArrowDecoder):
    """Gives each column that any of the files has, null where a file lacks it.

    A name in `columns` may go on into structs, as `user.id` does.
    """

    paths: Sequence[str]
    container: TableContainer
    columns: Sequence[str] | None = None

    is_fixed = True
    no_tensors = (
        "A table has no serialized records to make tensors of. Give to_numpy() to "
        "tf.data.Dataset.from_tensor_slices, or name a record_column."
    )

    @functools.cached_property
    def schema(self) -> pa.Schema:
        """It takes a look at each file."""
        types: dict[str, tuple[pa.DataType, str]] = {}  # With the first file that has the column.
        known: set[str] = set()
        for path in self.paths:
            schema = self.container.schema(path) or pa.schema([])
            for name, column in self._wanted(_empty(schema), known):
                earlier, first = types.setdefault(name, (column.type, path))
                if (common := _common(earlier, column.type)) is None:
                    raise FileError(
                        f"The column {name!r} is {earlier} in {first}, and {column.type} in "
                        f"{path}. Write it with one type, or leave it out of the columns to read."
                    )
                types[name] = common, first
        for name in self.columns or ():
            if name not in types:
                raise ArgumentError(
                    f"There is no column {name!r}{did_you_mean(name, known) or '.'}"
                )
        return pa.schema([(name, types[name][0]) for name in self.columns or types])

    def project(self, names: Sequence[str]) -> TableDecoder:
        return dataclasses.replace(self, columns=list(names))

    def tuned(self, container: Container) -> Container:
        return container.of_columns(self.columns)

    def described(self) -> TableColumns:
        return TableColumns(self if self.columns else None)

    def __call__(self, batch: RawBatch) -> pa.RecordBatch:
        if not self.schema.names:
            return assemble(len(batch), {}, "", {})
        found = dict(self._wanted(batch.records, set()))
        arrays = [_as(found.get(field.name), field.type, len(batch)) for field in self.schema]
        return pa.RecordBatch.from_arrays(arrays, schema=self.schema)

    def _wanted(
        self, rows: pa.StructArray, known: set[str], prefix: str = ""
    ) -> Iterator[tuple[str, pa.Array]]:
        """Yield the columns to give, and add each name that was met to `known`."""
        for field, column in zip(rows.type, rows.flatten(), strict=True):
            known.add(name := prefix + field.name)
            if self.columns is None or name in self.columns:
                yield name, column
            if pa.types.is_struct(field.type) and leads_to(name, self.columns or ()):
                yield from self._wanted(column, known, f"{name}.")


def _empty(schema: pa.Schema) -> pa.StructArray:
    return pa.nulls(0, pa.struct(list(schema)))


def _common(one: pa.DataType, other: pa.DataType) -> pa.DataType | None:
    """Return a type for both, if they differ only in how a writer chose to lay values out."""
    if one == other or pa.types.is_null(other):
        return one
    if pa.types.is_null(one):
        return other
    plain = {kind.value_type if pa.types.is_dictionary(kind) else kind for kind in (one, other)}
    plain = {_LARGE.get(kind, kind) for kind in plain}
    return plain.pop() if len(plain) == 1 else None


def _as(column: pa.Array | None, kind: pa.DataType, rows: int) -> pa.Array:
    if column is None or pa.types.is_null(column.type):
        return pa.nulls(rows, kind)
    return column if column.type == kind else pc.cast(column, kind)
