"""From records to the tensors that a `preprocessing_fn` takes, as TFX would make them."""

from __future__ import annotations

import contextlib
import math
from collections.abc import Callable, Iterator, Sequence
from typing import Any, TypeVar

import numpy as np
import pyarrow as pa
import tensorflow as tf
from tensorflow_metadata.proto.v0.schema_pb2 import Schema
from tfx_bsl.coders.example_coder import ExamplesToRecordBatchDecoder
from tfx_bsl.coders.sequence_example_coder import SequenceExamplesToRecordBatchDecoder
from tfx_bsl.public.tfxio import TensorAdapter, TensorAdapterConfig
from tfx_bsl.tfxio import tensor_representation_util as representations

from tfx_dataview.buffers import offsets_of, validity_of
from tfx_dataview.errors import ArgumentError, DataViewError, UndecodableError
from tfx_dataview.readers.artifacts import COMPONENT_CURE
from tfx_dataview.records.arrow_decoder import ArrowDecoder
from tfx_dataview.records.batches import RawBatch, Shard
from tfx_dataview.records.columns import SEQUENCE_COLUMN
from tfx_dataview.records.examples.feature_decoder import FeatureDecoder
from tfx_dataview.records.halving import first_failure
from tfx_dataview.records.source import Source
from tfx_dataview.views.view_decoder import ViewDecoder

T = TypeVar("T")
# Each input's parts, in the order of `tf.nest.flatten`.
Tensors = dict[str, list[np.ndarray]]

_REFUSALS = (ValueError, RuntimeError, tf.errors.OpError)


class Inputs:
    """All the inputs: how each is laid out in Arrow, and its type."""

    def __init__(self, schema: pa.Schema, layouts: dict[str, Any]) -> None:
        self._schema, self._layouts = schema, layouts
        self.specs = TensorAdapter(TensorAdapterConfig(schema, layouts)).TypeSpecs()

    def recipes(self) -> dict[str, str]:
        """Say how each is made. A view has a cache of its own, and so goes unsaid."""
        return {
            name: f"{type(self).__name__} {self.specs[name].dtype.name} "
            + layout.SerializeToString(deterministic=True).hex()
            for name, layout in self._layouts.items()
        }

    def reader(self, names: Sequence[str], also: Sequence[str] = ()) -> Reader:
        """Return a reader of these inputs. Its Arrow batches `also` have those of others."""
        decoder, schema = self._decoder(sorted({*names, *also}))
        layouts = {name: self._layouts[name] for name in names}
        return Reader(decoder, TensorAdapterConfig(schema, layouts))

    def _paths(self, names: Sequence[str]) -> set[tuple[str, ...]]:
        sources = representations.GetSourceColumnsFromTensorRepresentation
        return {tuple(path.steps()) for name in names for path in sources(self._layouts[name])}

    def _decoder(self, names: Sequence[str]) -> tuple[ArrowDecoder, pa.Schema]:
        raise NotImplementedError


class ViewInputs(Inputs):
    """The outputs of a view."""

    def __init__(self, folder: str) -> None:
        self._view = ViewDecoder(folder)
        converter = self._view.graph.converter
        super().__init__(converter.arrow_schema(), converter.tensor_representations())

    def _decoder(self, names: Sequence[str]) -> tuple[ArrowDecoder, pa.Schema]:
        columns = {path[0] for path in self._paths(names)}
        return self._view.project(names), pa.schema(f for f in self._schema if f.name in columns)


class ExampleInputs(Inputs):
    """The features of Examples, as a schema describes them."""

    def __init__(self, schema: Schema) -> None:
        self._declared = schema
        layouts = representations.InferTensorRepresentationsFromMixedSchema(schema)
        super().__init__(self._decoder_of(schema).schema, layouts)

    def _decoder_of(self, schema: Schema) -> ArrowDecoder:
        return _SchemaDecoder(schema.SerializeToString(), isinstance(self, SequenceInputs))

    def _decoder(self, names: Sequence[str]) -> tuple[ArrowDecoder, pa.Schema]:
        paths, fewer = self._paths(names), Schema()
        for feature in self._declared.feature:
            if any(path[0] == feature.name for path in paths):
                kept = fewer.feature.add(name=feature.name, type=feature.type)
                for child in feature.struct_domain.feature:
                    if (feature.name, child.name) in paths:
                        kept.struct_domain.feature.add(name=child.name, type=child.type)
        decoder = self._decoder_of(fewer)
        return decoder, decoder.schema


class SequenceInputs(ExampleInputs):
    """The same of SequenceExamples."""


class Reader:
    """Reads some inputs from files. It pickles."""

    def __init__(self, decoder: ArrowDecoder, config: TensorAdapterConfig) -> None:
        self._decoder, self._config = decoder, config
        self._adapters: dict[tuple[str, ...], TensorAdapter] = {}

    def map(
        self, function: Callable[[pa.RecordBatch], T], shards: Sequence[Shard], records: int
    ) -> Iterator[T]:
        """Yield what `function` makes of each batch. If it fails, name the record to blame."""
        source = Source([], self._decoder, cure=COMPONENT_CURE)
        for shard in shards:
            for columns, raw in source.map(self._decoded, shard, max_records=records):
                try:
                    result = function(columns)
                except _REFUSALS as error:
                    raise self._blamed(function, raw, error) from error
                yield result

    def tensors(self, batch: pa.RecordBatch, names: Sequence[str]) -> Tensors:
        """Return some inputs of a batch that `map` gave."""
        if (key := tuple(names)) not in self._adapters:
            layouts = {name: self._layouts[name] for name in names}
            self._adapters[key] = TensorAdapter(TensorAdapterConfig(batch.schema, layouts))
        for name in names:
            self._is_whole(batch, name)
        values = self._adapters[key].ToBatchTensors(batch, produce_eager_tensors=False)
        return {name: _parts(value) for name, value in values.items()}

    def strings(self, batch: pa.RecordBatch, name: str) -> pa.Array:
        """Return the values of an input. Where the batch has just those, they are not copied."""
        layout = self._layouts[name]
        ragged = layout.ragged_tensor
        if layout.HasField("varlen_sparse_tensor"):
            return batch.column(layout.varlen_sparse_tensor.column_name).flatten()
        if len(ragged.feature_path.step) == 1 and not ragged.partition:
            values = batch.column(ragged.feature_path.step[0])
            while pa.types.is_large_list(values.type):
                values = values.flatten()
            return values
        if self._is_whole(batch, name):
            return batch.column(layout.dense_tensor.column_name).flatten()
        (values,) = (part for part in self.tensors(batch, [name])[name] if part.dtype == object)
        return pa.array(values.ravel(), pa.large_binary())

    def _is_whole(self, batch: pa.RecordBatch, name: str) -> bool:
        """Tell whether an input is dense and needs no default. Raise if a row has a wrong size.

        tfx-bsl checks only the batch's total, so a long row would make up for a short one.
        """
        if not self._layouts[name].HasField("dense_tensor"):
            return False
        dense = self._layouts[name].dense_tensor
        column = batch.column(dense.column_name)
        sizes, size = np.diff(offsets_of(column)), math.prod(d.size for d in dense.shape.dim)
        if (is_odd := sizes != size).any():
            if dense.HasField("default_value"):
                is_odd &= validity_of(column)
            for found in sizes[is_odd]:
                raise ValueError(f"{name} has {found} values, and the schema says {size}.")
            return False
        return True

    @property
    def _layouts(self) -> dict[str, Any]:
        return self._config.tensor_representations

    def _decoded(self, raw: RawBatch) -> pa.RecordBatch:
        batch, schema = self._decoder(raw), self._config.arrow_schema
        if batch.schema.equals(schema):
            return batch
        # A view's record index is always there, and always of int64.
        columns = [batch.column(field.name).cast(field.type) for field in schema]
        return pa.RecordBatch.from_arrays(columns, schema=schema)

    def _blamed(
        self, function: Callable[[pa.RecordBatch], object], raw: RawBatch, error: Exception
    ) -> ArgumentError:
        where = f"records {raw.indices[0]} to {raw.indices[-1]}"
        if failure := first_failure(lambda part: function(self._decoded(part)), raw, _REFUSALS):
            where, error = f"record {failure.record.indices[0]}", failure.error
        cause = error.__cause__ if isinstance(error, ValueError) else None
        reason = f"{error}: {cause}" if cause else getattr(error, "message", error)
        return ArgumentError(f"{raw.path}, {where}: the preprocessing_fn cannot run. {reason}")


class _SchemaDecoder(ArrowDecoder):
    """Gives the batches of tfx-bsl's decoder, by the kernel. On anything odd, tfx-bsl's decides."""

    def __init__(self, schema: bytes, is_sequence: bool) -> None:
        self._serialized, self._is_sequence = schema, is_sequence
        self.schema = self._reference().ArrowSchema()
        nested = [c for f in self.schema if pa.types.is_struct(f.type) for c in f.type]
        names = [field.name for field in self.schema if not pa.types.is_struct(field.type)]
        names += [f"{SEQUENCE_COLUMN}.{field.name}" for field in nested]
        kernel = FeatureDecoder(drops_lists=not is_sequence, expects_lists=True, is_strict=False)
        self._kernel = kernel.project(names)

    def __call__(self, batch: RawBatch) -> pa.RecordBatch:
        with contextlib.suppress(DataViewError, _OtherType):
            found = self._kernel(batch)
            columns = dict(zip(found.schema.names, found.columns, strict=True))
            arrays = [_conformed(columns.get(f.name), f.type, len(batch)) for f in self.schema]
            return pa.RecordBatch.from_arrays(arrays, schema=self.schema)
        try:
            return self._reference().DecodeBatch(batch.to_list())
        except RuntimeError as error:
            raise UndecodableError(str(error)) from error

    def _reference(self) -> Any:
        if self._is_sequence:
            return SequenceExamplesToRecordBatchDecoder(SEQUENCE_COLUMN, self._serialized)
        return ExamplesToRecordBatchDecoder(self._serialized)


class _OtherType(Exception):
    pass


def _conformed(column: pa.Array | None, kind: pa.DataType, rows: int) -> pa.Array:
    if pa.types.is_struct(kind):
        found = {} if column is None else {f.name: column.field(f.name) for f in column.type}
        children = [_conformed(found.get(field.name), field.type, rows) for field in kind]
        return pa.StructArray.from_arrays(children, fields=list(kind))
    if column is None or pa.types.is_null(column.type):
        return pa.nulls(rows, kind)
    if column.type != kind:
        raise _OtherType
    return column


def _parts(value: Any) -> list[np.ndarray]:
    if isinstance(value, tf.compat.v1.SparseTensorValue):
        return [value.indices, value.values, np.asarray(value.dense_shape, np.int64)]
    if isinstance(value, tf.compat.v1.ragged.RaggedTensorValue):
        return [value.flat_values, *value.nested_row_splits]
    return [value]
