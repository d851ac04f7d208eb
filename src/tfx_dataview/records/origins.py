"""Adds to each row the file, the record and the partition that it came from."""

from __future__ import annotations

import dataclasses
from collections.abc import Collection, Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from tfx_dataview.buffers import from_bytes, from_numpy, to_numpy, values_of
from tfx_dataview.errors import ArgumentError
from tfx_dataview.files.partitions import partition_keys, partition_of
from tfx_dataview.records.arrow_decoder import ArrowDecoder
from tfx_dataview.records.batches import RawBatch
from tfx_dataview.records.columns import Scattered, leaves
from tfx_dataview.records.containers.container import Container
from tfx_dataview.records.source import Source
from tfx_dataview.records.uniform import UniformSchema
from tfx_dataview.wording import argument


@dataclasses.dataclass(frozen=True)
class WithOrigin(ArrowDecoder):
    """Gives the columns of another decoder, and then `fields`. The last of those are the `keys`.

    Any before them are the file and the record.
    """

    decoder: ArrowDecoder
    keys: Sequence[str]
    fields: Sequence[pa.Field]

    names_files = True

    @classmethod
    def around(cls, source: Source) -> Source:
        """Return `source` with these columns. A name that the first records have gains a `_`."""
        keys, taken, fields = partition_keys(source.paths), _first_names(source), []
        types = [pa.string(), pa.int64(), *[pa.string()] * len(keys)]
        for name, kind in zip(["_file", "_record", *keys], types, strict=True):
            while name in taken:
                name += "_"
            taken.add(name)
            fields.append(pa.field(name, kind))
        return source.with_decoder(cls(source.decoder, keys, fields))

    @classmethod
    def of_partitions(cls, source: Source, names: Collection[str]) -> tuple[Source, list[str]]:
        """Add those of `names` that are keys of partitions, and no columns. Also return them."""
        keys = [key for key in partition_keys(source.paths) if key in names] if names else []
        keys = sorted(set(keys) - _first_names(source)) if keys else []
        fields = [pa.field(key, pa.string()) for key in keys]
        return source.with_decoder(cls(source.decoder, keys, fields)) if keys else source, keys

    @property
    def schema(self) -> pa.Schema | None:
        inner = self.decoder.schema
        return None if inner is None else pa.schema([*inner, *self.fields])

    @property
    def record_index_column(self) -> str | None:
        return self.decoder.record_index_column

    @property
    def empty_is_missing(self) -> bool:
        return self.decoder.empty_is_missing

    @property
    def is_fixed(self) -> bool:
        return self.decoder.is_fixed

    @property
    def no_tensors(self) -> str:  # type: ignore[override]
        own = "Tensors do not carry their origin. Read without with_origin."
        return self.decoder.no_tensors or own

    def owns(self, name: str) -> bool:
        return any(field.name == name for field in self.fields) or self.decoder.owns(name)

    def require(self, names: Sequence[str], source: Source) -> None:
        self.decoder.require(names, source.with_decoder(self.decoder))

    def tuned(self, container: Container) -> Container:
        return self.decoder.tuned(container)

    def for_tables(self) -> WithOrigin:
        return dataclasses.replace(self, decoder=self.decoder.for_tables())

    def described(self) -> WithOrigin:
        return dataclasses.replace(self, decoder=self.decoder.described())

    def extended(self, names: Sequence[str]) -> WithOrigin:
        return dataclasses.replace(self, decoder=self.decoder.extended(names))

    def fitting(
        self, order: Sequence[str] | None, bytes_features: Sequence[str], last: Sequence[str] = ()
    ) -> UniformSchema:
        if self.schema is not None:
            return super().fitting(order, bytes_features)
        return self.decoder.fitting(order, bytes_features, [field.name for field in self.fields])

    def project(self, names: Sequence[str]) -> WithOrigin:
        own = {field.name for field in self.fields}
        inner = self.decoder.project([name for name in names if name not in own])
        return dataclasses.replace(self, decoder=inner)

    def check(self, batch: RawBatch) -> None:
        self.decoder.check(batch)

    def __call__(self, batch: RawBatch) -> pa.RecordBatch:
        rows = self.decoder(batch)
        index = None if self.record_index_column is None else rows[self.record_index_column]
        columns = [*rows.columns, *self._added(batch, _names(rows), len(rows), index)]
        return pa.RecordBatch.from_arrays(columns, schema=pa.schema([*rows.schema, *self.fields]))

    def scattered(self, batch: RawBatch) -> tuple[list[Scattered], int]:
        columns, count = self.decoder.scattered(batch)
        index = next((c.array for c in columns if c.path == (self.record_index_column,)), None)
        added = self._added(batch, {column.path[-1] for column in columns}, count, index)
        named = zip(self.fields, added, strict=True)
        return [*columns, *(Scattered((field.name,), array) for field, array in named)], count

    def _added(
        self, batch: RawBatch, taken: set[str], count: int, index: pa.Array | None
    ) -> list[pa.Array]:
        """Return the columns of `fields`. `index` has the record of each row, if they differ."""
        if clash := taken.intersection(field.name for field in self.fields):
            raise ArgumentError(
                f"{batch.path} has a feature {min(clash)!r}, which the first records lack, so a "
                "column of that name was added for where each row is from. Name the other "
                "features with " + argument("columns") + "."
            )
        partition = partition_of(batch.path)
        values = [_repeated(partition.get(key), count) for key in self.keys]
        if len(self.fields) == len(self.keys):
            return values
        indices = batch.indices.astype(np.int64, copy=False)
        if index is not None:
            indices = indices[to_numpy(values_of(index) if index.type.num_fields else index)]
        return [_repeated(batch.path, count), from_numpy(indices), *values]


def _first_names(source: Source) -> set[str]:
    if source.decoder.schema is not None:
        return set(source.decoder.schema.names)
    lenient = dataclasses.replace(source, on_damage="skip")
    decoded = (part for raw in source.sample(files=4) for part in lenient.decode(raw, []))
    return set().union(*(_names(part.columns) for part in decoded))


def _names(rows: pa.RecordBatch) -> set[str]:
    """The features under the likes of ##SEQUENCE## become columns too."""
    nested = {path[-1] for path, _ in leaves(rows) if path[0].startswith("##")}
    return nested.union(rows.schema.names)


def _repeated(text: str | None, count: int) -> pa.Array:
    if text is None:
        return pa.nulls(count, pa.string())
    one = pc.cast(from_bytes([text.encode(errors="backslashreplace")]), pa.string())
    return pc.take(one, from_numpy(np.zeros(count, np.int8)))
