"""Runs a decoder's graph on Arrow bytes, and lays the tensors out as Arrow columns.

The layout is that of tfx-bsl's TensorsToRecordBatchConverter. Its conversion is not used: it
makes a Python object of every string, and left-packs a sparse tensor without a word.
"""

from __future__ import annotations

import contextlib
import math
import re
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import pyarrow as pa
import tensorflow as tf
from tfx_bsl.coders.tf_graph_record_decoder import TFGraphRecordDecoder
from tfx_bsl.tfxio.tensor_to_arrow import TensorsToRecordBatchConverter

from tfx_dataview.buffers import (
    binary_array,
    bytes_of,
    from_numpy,
    list_array,
    offsets_from,
    offsets_of,
)
from tfx_dataview.decoders.contract import FAULT, RECORDS_SPEC
from tfx_dataview.errors import DecoderError, UndecodableError, require_outputs
from tfx_dataview.views.check_graph import check_specs
from tfx_dataview.views.narrowing import narrowed
from tfx_dataview.views.tracing import eagerly, function_of

_Parts = Iterator[Any]
_PACKED_SPEC = [tf.TensorSpec([], tf.string), tf.TensorSpec([None], tf.int64)]
# What the DecodeProtoV2 op says of bytes that are no message, depending on where it stops.
_MALFORMED = r"Failed skipping unrequested field|\b(CountFields|ReadValue): Failed [a-z ]*[a-z]"


class ArrowGraph:
    """Some or all outputs of a traced or loaded decoder. The record index is always kept."""

    def __init__(self, decoder: TFGraphRecordDecoder, names: Sequence[str] | None = None) -> None:
        specs = decoder.output_type_specs()
        self.index_name = index_name = decoder.record_index_tensor_name
        if names is not None:
            require_outputs(names, specs, "The column")
            specs = {name: specs[name] for name in [*names, index_name] if name in specs}
        check_specs(specs, index_name)
        self.specs = specs if names is not None else dict(sorted(specs.items()))
        try:
            self.converter = TensorsToRecordBatchConverter(self.specs)
        except ValueError as error:
            raise DecoderError(f"The outputs have no Arrow form: {error}") from error
        self._decode = decoder.decode_record
        if names is not None:
            fewer = narrowed(function_of(decoder), decoder.output_type_specs(), specs)
            self._decode = fewer or self._decode
        # A graph even for eager callers, so that TensorFlow prunes what only other outputs need.
        self.tensors = tf.function(self._tensors, input_signature=[RECORDS_SPEC], autograph=False)
        function = tf.function(self._flat_outputs, input_signature=_PACKED_SPEC, autograph=False)
        self._function = function.get_concrete_function()

    def __call__(self, records: pa.Array) -> pa.RecordBatch:
        with decoding():
            flat = self._function(*_packed(records))
        parts = (tensor.numpy() for tensor in flat)
        columns: dict[str, pa.Array] = {}
        for name, spec in self.specs.items():
            if isinstance(spec, tf.SparseTensorSpec):
                columns |= _sparse(name, spec, parts)
            elif isinstance(spec, tf.RaggedTensorSpec):
                columns[name] = _ragged(name, spec, parts)
            else:
                columns[name] = _dense(name, spec, parts)
        self._check_rows(columns, len(records))
        if self.index_name is not None:
            index = columns[self.index_name]
            columns[self.index_name] = _record_index(self.index_name, index, len(records))
        return pa.RecordBatch.from_arrays(list(columns.values()), list(columns))

    def _tensors(self, records: tf.Tensor) -> dict[str, Any]:
        outputs = self._decode(records)
        return {name: outputs[name] for name in self.specs}

    def _flat_outputs(self, joined: tf.Tensor, offsets: tf.Tensor) -> list[tf.Tensor]:
        records = tf.strings.substr(joined, offsets[:-1], offsets[1:] - offsets[:-1])
        flat = []
        for tensor in self._tensors(tf.ensure_shape(records, [None])).values():
            if isinstance(tensor, tf.SparseTensor):
                flat += [tensor.indices, tensor.dense_shape]
                values = tensor.values
            elif isinstance(tensor, tf.RaggedTensor):
                flat += tensor.nested_row_splits
                values = tensor.flat_values
            else:
                flat.append(tf.shape(tensor, tf.int64))
                values = tensor
            if values.dtype == tf.string:
                # One joined string and the lengths, so that no string becomes a Python object.
                values = tf.reshape(values, [-1])
                flat += [tf.strings.length(values), tf.strings.reduce_join(values, axis=0)]
            else:
                flat.append(values)
        return flat

    def _check_rows(self, columns: dict[str, pa.Array], record_count: int) -> None:
        rows = {name: len(column) for name, column in columns.items()}
        fewest, most = min(rows, key=rows.__getitem__), max(rows, key=rows.__getitem__)
        if rows[fewest] != rows[most]:
            raise DecoderError(
                f"The outputs differ in their number of rows: {fewest!r} has {rows[fewest]} and "
                f"{most!r} has {rows[most]}. Return repeated values as a RaggedTensor, so that "
                "all outputs have the same first dimension."
            )
        if self.index_name is None and rows[most] != record_count:
            raise DecoderError(
                f"The decoder made {rows[most]} rows of {record_count} records. Return one row "
                "per record, or add a record index and name it in record_index_tensor_name."
            )


@contextlib.contextmanager
def decoding() -> Iterator[None]:
    """Run a decoder eagerly, and tell a record that it rejects from a fault of its own."""
    with eagerly():
        try:
            yield
        except (tf.errors.ResourceExhaustedError, tf.errors.FailedPreconditionError) as error:
            raise DecoderError(f"The decoder cannot run: {_reason(error)}") from error
        except tf.errors.OpError as error:
            raise UndecodableError(_reason(error)) from error
        except UnicodeDecodeError as error:  # An op's message quotes a record that is not text.
            raise UndecodableError(error.object.decode(errors="backslashreplace")) from error


def as_tensor(records: pa.Array) -> tf.Tensor:
    """Return an Arrow array of bytes as a 1-D string tensor."""
    return tf.constant(records.to_numpy(zero_copy_only=False), tf.string)


def _packed(records: pa.LargeBinaryArray) -> tuple[tf.Tensor, tf.Tensor]:
    """Return records as one string and offsets, so that none becomes a Python object."""
    edges = offsets_of(records)
    joined = bytes_of(records)[edges[0] : edges[-1]].tobytes()
    return tf.constant(joined), tf.constant(edges - edges[0])


def _reason(error: tf.errors.OpError) -> str:
    """Return what the op said, without the Python stack and node names that TensorFlow adds."""
    text = error.message.split("\n\t [[")[0]
    if text.startswith("Graph execution error"):
        text = text.rpartition("\n\n")[2].rpartition("<stack traces unavailable>")[2]
    text = " ".join(re.sub(r"\{\{.*?\}\}", "", text).split())
    text = re.sub(_MALFORMED, "it is cut short, or not a message", text)
    text = text.replace(f"StringToNumberOp could not correctly convert string: {FAULT}", "")
    printable = "".join(char if char.isprintable() else "?" for char in text[:300])
    return f"{printable}..." if len(text) > 300 else printable


def _values(dtype: tf.DType, parts: _Parts) -> pa.Array:
    if dtype != tf.string:
        return from_numpy(next(parts))
    lengths, joined = next(parts), next(parts)
    return binary_array(offsets_from(lengths), joined)


def _dense(name: str, spec: tf.TensorSpec, parts: _Parts) -> pa.Array:
    shape = next(parts).tolist()
    if not spec.shape.is_compatible_with(shape):
        raise DecoderError(
            f"Output {name!r} claims the shape {spec.shape} but has {shape}. "
            "Use tf.ensure_shape, not set_shape."
        )
    offsets = np.arange(shape[0] + 1, dtype=np.int64) * math.prod(shape[1:])
    return list_array(offsets, _values(spec.dtype, parts))


def _ragged(name: str, spec: tf.RaggedTensorSpec, parts: _Parts) -> pa.Array:
    nested = [next(parts).astype(np.int64, copy=False) for _ in range(spec.ragged_rank)]
    nested[-1] = nested[-1] * math.prod(spec.shape[spec.ragged_rank + 1 :])
    column = _values(spec.dtype, parts)
    for splits in reversed(nested):
        spans_values = len(splits) and splits[0] == 0 and splits[-1] == len(column)
        if not spans_values or (splits[1:] < splits[:-1]).any():
            raise DecoderError(
                f"Output {name!r} has row splits that do not fit its values. "
                "Build it with validate=True to find the step that is wrong."
            )
        column = list_array(splits, column)
    return column


def _sparse(name: str, spec: tf.SparseTensorSpec, parts: _Parts) -> dict[str, pa.Array]:
    indices, shape, values = next(parts), next(parts), _values(spec.dtype, parts)
    rank = spec.shape.rank or 2
    if len(shape) != rank:
        raise DecoderError(
            f"Output {name!r} is sparse with {len(shape)} dimensions, which its graph does not "
            "show. Build its dense_shape with tf.stack."
        )
    rows = indices[:, 0]
    if len(rows) != len(values) or (indices < 0).any() or (indices >= shape).any():
        raise DecoderError(f"Output {name!r} has indices that do not fit its values or its shape.")
    if (rows[1:] < rows[:-1]).any():
        raise DecoderError(f"Output {name!r} has unsorted indices. Apply tf.sparse.reorder to it.")
    offsets = offsets_from(np.bincount(rows, minlength=shape[0]))
    if rank > 2:
        return {f"{name}$values": list_array(offsets, values)} | {
            f"{name}$index{axis}": list_array(offsets, from_numpy(indices[:, axis + 1]))
            for axis in range(rank - 1)
        }
    packed = np.arange(len(rows)) - offsets[rows]
    if (moved := np.flatnonzero(packed != indices[:, 1])).size:
        raise DecoderError(
            f"Output {name!r} is sparse and not left-packed: Arrow would move the value in "
            f"column {indices[moved[0], 1]} to column {packed[moved[0]]}, so Transform and Trainer "
            "would disagree. Return its values and their columns as two RaggedTensors, "
            "or make it dense."
        )
    return {name: list_array(offsets, values)}


def _record_index(name: str, column: pa.Array, record_count: int) -> pa.Array:
    offsets, index = column.offsets.to_numpy(), column.values.to_numpy().astype(np.int64)
    if (np.diff(offsets) != 1).any():
        raise DecoderError(f"The record index {name!r} must hold exactly one value in every row.")
    if (outside := index[(index < 0) | (index >= record_count)]).size:
        raise DecoderError(
            f"The record index {name!r} holds {outside[0]} in a batch of {record_count} records. "
            "It must be the position, from 0, of each row's record in the batch."
        )
    return list_array(offsets, pa.array(index))
