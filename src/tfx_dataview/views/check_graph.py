"""The faults that a decoder's graph and output types show, before any record is read."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import tensorflow as tf

from tfx_dataview.errors import DecoderError, require_outputs

_PYTHON_OPS = ("EagerPyFunc", "PyFunc", "PyFuncStateless")
_DESCRIPTOR_OPS = ("DecodeProtoV2", "EncodeProto")
_FILE_OPS = ("ReadFile", "MatchingFiles", "InitializeTableFromTextFileV2")


def check_self_contained(graph_def: Any, has_assets: bool) -> None:
    """Raise if the graph, or a function it calls, needs something that is not saved with it."""
    bodies = [graph_def.node, *(function.node_def for function in graph_def.library.function)]
    for node in (node for body in bodies for node in body):
        if node.op in _PYTHON_OPS:
            raise DecoderError(
                "The decoder calls tf.py_function or tf.numpy_function, whose Python code "
                "cannot be saved. Use TensorFlow ops, or dv.ProtoDecoder for protos."
            )
        if node.op in _DESCRIPTOR_OPS:
            _check_descriptor_source(node)
        if node.op in _FILE_OPS and not has_assets:
            raise DecoderError(
                f"The decoder reads a file ({node.op}) that is not saved with it. Build the "
                "table, or a tf.saved_model.Asset, in __init__ and keep it as an attribute."
            )


def _check_descriptor_source(node: Any) -> None:
    given = "descriptor_source" in node.attr
    source = node.attr["descriptor_source"].s if given else b"local://"
    if not source.startswith(b"bytes://"):
        raise DecoderError(
            f"The decoder takes the descriptor of {node.attr['message_type'].s.decode()} from "
            f"{source.decode(errors='replace') or 'local://'!r}, which other processes may lack. "
            'Pass descriptor_source=b"bytes://" + a serialized FileDescriptorSet with all '
            "imports, or use dv.ProtoDecoder."
        )


def check_specs(specs: Mapping[str, tf.TypeSpec], index_name: str | None) -> None:
    """Raise unless every output has an Arrow form and the record index has the right type."""
    for name, spec in specs.items():
        if fault := _fault(spec):
            raise DecoderError(f"Output {name!r} {fault}")
    if index_name is None:
        return
    if not isinstance(index_name, str):
        raise DecoderError(
            f"record_index_tensor_name is a {type(index_name).__name__}. "
            "Make it a @property that returns the name of an output."
        )
    require_outputs([index_name], specs, "record_index_tensor_name")
    spec = specs[index_name]
    if isinstance(spec, tf.TensorSpec) or spec.shape.rank != 2 or not spec.dtype.is_integer:
        raise DecoderError(
            f"The record index {index_name!r} must be a 2-D ragged or sparse tensor of integers, "
            f"not {spec}. Build it with tf.RaggedTensor.from_row_lengths(index, "
            "tf.ones_like(index, tf.int64))."
        )


def check_sparse_shapes(specs: Mapping[str, tf.TypeSpec]) -> None:
    """Raise for a sparse output whose dense shape cannot be rebuilt from Arrow."""
    for name, spec in specs.items():
        if not isinstance(spec, tf.SparseTensorSpec) or (spec.shape.rank or 0) <= 2:
            continue
        if not spec.shape[1:].is_fully_defined():
            raise DecoderError(
                f"Output {name!r} is sparse with shape {spec.shape}. Arrow does not keep sizes "
                "that vary, so Transform would see a dense shape of -1. Return a RaggedTensor "
                "(tf.io.RaggedFeature parses one), or fix every size but the first."
            )


def _fault(spec: tf.TypeSpec) -> str | None:
    dtype, shape = spec.dtype, spec.shape
    if dtype == tf.bool:
        return "is bool, which TFX cannot carry in Arrow. Use tf.cast(x, tf.int64)."
    if not (dtype.is_integer or dtype in (tf.float32, tf.float64, tf.string)):
        return f"is {dtype.name}. Cast it to an integer type, float32, float64 or string."
    if isinstance(spec, tf.SparseTensorSpec):
        if shape.rank is not None and shape.rank < 2:
            return "is a 1-D sparse tensor. Give it two dimensions: rows, and values in a row."
        return None
    if shape.rank is None:
        return "has an unknown rank. State its shape with tf.ensure_shape(x, [None, ...])."
    sizes = shape.as_list()
    if isinstance(spec, tf.RaggedTensorSpec):
        depth = spec.ragged_rank + 1
        if any(sizes[1:depth]) or not all(sizes[depth:]):
            return (
                f"is ragged with shape {shape} and ragged rank {spec.ragged_rank}. Its partitions "
                "must be ragged (from_row_lengths, not from_uniform_row_length), and the sizes "
                "after them fixed (tf.ensure_shape on its flat values)."
            )
    elif not sizes or sizes[0] is not None:
        return f"has shape {shape}. Its first dimension must be the rows, and vary with the batch."
    elif None in sizes[1:]:
        return (
            f"is dense with shape {shape}, and Arrow cannot keep a padded size that varies. "
            "Return a RaggedTensor, or fix every size but the first with tf.ensure_shape."
        )
    return None
