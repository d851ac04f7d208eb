"""From the outputs of a `preprocessing_fn` to Arrow and to Examples, as TFT lays them out."""

from __future__ import annotations

import functools
import math
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pyarrow as pa
import tensorflow as tf
from tensorflow_metadata.proto.v0.schema_pb2 import Schema
from tensorflow_transform import impl_helper
from tfx_bsl.tfxio.tensor_representation_util import GetTensorRepresentationsFromSchema

from tfx_dataview import buffers
from tfx_dataview.transform.encoding import serialized_examples


class Outputs:
    """Made from the traced outputs and their schema. It pickles."""

    def __init__(self, traced: Mapping[str, Any], schema: Schema) -> None:
        self._specs = {name: tf.type_spec_from_value(traced[name]) for name in sorted(traced)}
        self._schema = schema.SerializeToString()

    def columns(self, flat: Sequence[np.ndarray]) -> pa.RecordBatch:
        """Take the parts of the outputs, in the order of their names."""
        parts, tensors = iter(flat), {}
        for name, spec in self._specs.items():
            tensors[name] = next(parts)
            if isinstance(spec, tf.SparseTensorSpec):
                rest = next(parts), next(parts)
                tensors[name] = tf.compat.v1.SparseTensorValue(tensors[name], *rest)
            elif isinstance(spec, tf.RaggedTensorSpec):
                for splits in reversed([next(parts) for _ in range(spec.ragged_rank)]):
                    tensors[name] = tf.compat.v1.ragged.RaggedTensorValue(tensors[name], splits)
        batch = self._converter.convert(tensors)
        batch.validate(full=True)  # A graph need not check its row splits.
        return batch

    def examples(self, batch: pa.RecordBatch) -> pa.Array:
        """Return a serialized Example for each row of what `columns` gave."""
        features = {}
        for name, column in zip(batch.schema.names, batch.columns, strict=True):
            starts, values = buffers.offsets_of(column), column.values
            if ragged := self._ragged.get(name):
                # Each further ragged dimension is a feature of lengths. In Arrow, the last one
                # counts single values, even where they come in blocks of a fixed shape.
                name, lengths = (
                    ragged.feature_path.step[0],
                    [p.row_length for p in ragged.partition],
                )
                block = math.prod(
                    p.uniform_row_length for p in ragged.partition if not p.row_length
                )
                for key in filter(None, lengths):
                    offsets, values = buffers.offsets_of(values), values.values
                    counts = np.diff(offsets) // (1 if pa.types.is_nested(values.type) else block)
                    features[key], starts = (starts, buffers.from_numpy(counts)), offsets[starts]
            features[name] = starts, values
        return serialized_examples(features)

    @functools.cached_property
    def _ragged(self) -> dict[str, Any]:
        layouts = GetTensorRepresentationsFromSchema(Schema.FromString(self._schema)) or {}
        return {name: layout.ragged_tensor for name, layout in layouts.items()}

    @functools.cached_property
    def _converter(self) -> Any:
        return impl_helper.make_tensor_to_arrow_converter(Schema.FromString(self._schema))
