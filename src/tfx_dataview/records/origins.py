"""Adds to each row the file, the record and the partition that it came from."""

from __future__ import annotations

import dataclasses
from collections.abc import Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from tfx_dataview.buffers import from_bytes, from_numpy, to_numpy, values_of
from tfx_dataview.errors import ArgumentError
from tfx_dataview.files.partitions import partition_of
from tfx_dataview.records.arrow_decoder import ArrowDecoder
from tfx_dataview.records.batches import RawBatch
from tfx_dataview.records.columns import leaves
from tfx_dataview.records.containers.container import Container
from tfx_dataview.records.source import Source
from tfx_dataview.records.uniform import UniformSchema


@dataclasses.dataclass(frozen=True)
class WithOrigin(ArrowDecoder):
    """Gives the columns of another decoder, and then of `fields`: file, record and `keys`."""

    decoder: ArrowDecoder
    keys: Sequence[str]
    fields: Sequence[pa.Field]

    names_files = True

    @classmethod
    def around(cls, source: Source) -> Source:
        """Return `source` with these columns. A name that the first records have gains a `_`."""
        keys = list(dict.fromkeys(key for path in source.paths for key in partition_of(path)))
        taken, fields = _first_names(source), []
        types = [pa.string(), pa.int64(), *[pa.string()] * len(keys)]
        for name, kind in zip(["_file", "_record", *keys], types, strict=True):
            while name in taken:
                name += "_"
            taken.add(name)
            fields.append(pa.field(name, kind))
        return source.with_decoder(cls(source.decoder, keys, fields))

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
        if clash := _names(rows).intersection(field.name for field in self.fields):
            raise ArgumentError(
                f"{batch.path} has a feature {min(clash)!r}, and with_origin adds a column of "
                "that name. Leave the feature out of the columns to read."
            )
        indices = batch.indices.astype(np.int64, copy=False)
        if self.record_index_column is not None:
            index = rows[self.record_index_column]
            indices = indices[to_numpy(values_of(index) if index.type.num_fields else index)]
        partition = partition_of(batch.path)
        texts = [
            _repeated(text, len(rows)) for text in (batch.path, *map(partition.get, self.keys))
        ]
        columns = [*rows.columns, texts[0], from_numpy(indices), *texts[1:]]
        return pa.RecordBatch.from_arrays(columns, schema=pa.schema([*rows.schema, *self.fields]))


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
