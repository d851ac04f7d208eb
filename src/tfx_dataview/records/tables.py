"""The ArrowDecoder of rows that are a table already: a Parquet file's, or a data frame's."""

from __future__ import annotations

import dataclasses
import functools
import itertools
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple, cast

import pyarrow as pa

from tfx_dataview.errors import ArgumentError, FileError, did_you_mean
from tfx_dataview.files.partitions import partition_keys
from tfx_dataview.records.arrow_decoder import ArrowDecoder
from tfx_dataview.records.batches import BATCH_BYTES, RawBatch, Shard
from tfx_dataview.records.columns import assemble, leads_to
from tfx_dataview.records.containers.container import Container, TableContainer
from tfx_dataview.records.source import Source
from tfx_dataview.records.table_columns import TableColumns, unlike_features
from tfx_dataview.records.table_types import as_type, common_type
from tfx_dataview.wording import argument

_LEAVE_OUT = "Write it with one type, or name the other columns with " + argument("columns") + "."


class _Survey(NamedTuple):
    """What the files' own schemas say."""

    types: dict[str, pa.DataType]  # Of the wanted columns.
    differing: set[str]  # Those that some file has as another type.
    clashes: dict[str, str]  # Those that no one type holds, each with a message.
    known: set[str]  # Every name that was met.
    unlike: dict[str, str]  # The features in `clashes` that statistics must not pool either.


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
        "tf.data.Dataset.from_tensor_slices, or name a " + argument("record_column") + "."
    )

    def __getstate__(self) -> dict[str, Any]:
        """The files are looked at here, once, and not by each worker."""
        return {**vars(self), "_survey": self._survey}

    @functools.cached_property
    def schema(self) -> pa.Schema:
        """It takes a look at each file."""
        types, _, clashes, known, _ = self._survey
        for message in clashes.values():
            raise FileError(message)
        for name in self.columns or ():
            if name not in types:
                hint = did_you_mean(name, known) or "."
                if name in partition_keys(self.paths):
                    hint = ", only partitions, which dv.read's with_origin=True adds as one."
                raise ArgumentError(f"There is no column {name!r}{hint}")
        return pa.schema([(name, types[name]) for name in self.columns or types])

    def project(self, names: Sequence[str]) -> TableDecoder:
        return dataclasses.replace(self, columns=list(names))

    def require(self, names: Sequence[str], source: Source) -> None:
        if names:
            self.schema  # noqa: B018 (It refuses a name that no file has.)

    def tuned(self, container: Container) -> Container:
        return container.of_columns(self.columns)

    def described(self) -> TableColumns:
        if self.columns or len(self.paths) == 1:
            return TableColumns(self if self.columns else None)
        types, differing, clashes, _, unlike = self._survey
        merged = {name: types[name] for name in differing - clashes.keys()}
        return TableColumns(merged=merged, unlike=unlike)

    def __call__(self, batch: RawBatch) -> pa.RecordBatch:
        if not self.schema.names:
            return assemble(len(batch), {}, "", {})
        found, absent = dict(self._wanted(batch.records)), pa.nulls(len(batch))
        arrays = [
            _fitted(found.get(field.name, absent), field, batch.path) for field in self.schema
        ]
        return pa.RecordBatch.from_arrays(arrays, schema=self.schema)

    @functools.cached_property
    def _survey(self) -> _Survey:
        survey = types, differing, clashes, known, unlike = _Survey({}, set(), {}, set(), {})
        container = cast(TableContainer, self.tuned(self.container))
        found: dict[str, list[tuple[pa.DataType, list[str]]]] = {}  # With the files that have each.
        schemas = ((container.schema(path), path) for path in self.paths)
        readable = (each for each in schemas if each[0] is not None)
        for schema, alike in itertools.groupby(readable, lambda each: each[0]):
            paths = [path for _, path in alike]
            for name, kind in self._wanted_types(schema, known):
                found.setdefault(name, []).append((kind, paths))
        for name, each in found.items():
            types[name], clash = _merged([(kind, paths[0]) for kind, paths in each])
            rounds = pa.types.is_floating(types[name]) and any(
                pa.types.is_integer(k) for k, _ in each
            )
            if clash or rounds:  # A writer makes up a type for a column that has no values.
                firsts = ((kind, self._first_with_values(name, paths)) for kind, paths in each)
                filled = [(kind, path) for kind, path in firsts if path]
                types[name], clash = _merged(filled) if filled else (types[name], "")
            if clash:
                clashes[name] = f"The column {name!r} is {clash}. " + _LEAVE_OUT
                unlike.update(unlike_features(name, filled))
            if any(kind != types[name] for kind, _ in each):
                differing.add(name)
        return survey

    def _first_with_values(self, name: str, paths: Sequence[str]) -> str | None:
        container = self.container.of_columns([name])
        for path in paths:
            # Damage is for the pass that reads the file to report.
            for batch in container.read(Shard(path), lambda _: None, BATCH_BYTES):
                if dict(self._wanted(batch.records))[name].null_count < len(batch):
                    return path
        return None

    def _wanted_types(
        self, fields: pa.Schema | pa.StructType, known: set[str], prefix: str = ""
    ) -> Iterator[tuple[str, pa.DataType]]:
        """Yield the columns to give, and add each name that was met to `known`."""
        for field in fields:
            known.add(name := prefix + field.name)
            if self.columns is None or name in self.columns:
                yield name, field.type
            if self._goes_into(name, field.type):
                yield from self._wanted_types(field.type, known, f"{name}.")

    def _wanted(self, rows: pa.StructArray, prefix: str = "") -> Iterator[tuple[str, pa.Array]]:
        for field, column in zip(rows.type, rows.flatten(), strict=True):
            yield (name := prefix + field.name), column
            if self._goes_into(name, field.type):
                yield from self._wanted(column, f"{name}.")

    def _goes_into(self, name: str, kind: pa.DataType) -> bool:
        return pa.types.is_struct(kind) and leads_to(name, self.columns or ())


def _merged(kinds: Sequence[tuple[pa.DataType, str]]) -> tuple[pa.DataType, str]:
    """Return one type for those of some files. If there is none, also name two that clash."""
    merged, origin = pa.null(), ""
    for kind, path in kinds:
        if (common := common_type(merged, kind)) is None:
            return merged, f"{merged} in {origin}, and {kind} in {path}"
        merged, origin = common, path if pa.types.is_null(merged) else origin
    return merged, ""


def _fitted(column: pa.Array, field: pa.Field, path: str) -> pa.Array:
    try:
        return as_type(column, field.type)
    except (pa.ArrowInvalid, pa.ArrowNotImplementedError) as error:
        raise FileError(
            f"The column {field.name!r} is {column.type} in {path}. With the other files it has "
            f"to be {field.type}, which cannot hold its values ({error}). " + _LEAVE_OUT
        ) from error
