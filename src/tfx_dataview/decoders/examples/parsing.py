"""TensorFlow's parsers of tf.train.Feature, made to give tensors that are never padded.

Padding hides where a list ends, has no Arrow form, and multiplies one long record by the batch.
"""

from __future__ import annotations

import contextlib
import functools
from collections.abc import Iterator
from typing import Any

import tensorflow as tf
from google.protobuf.descriptor_pb2 import FieldDescriptorProto, FileDescriptorSet

from tfx_dataview.decoders.contract import zero_if
from tfx_dataview.decoders.examples.feature_specs import Specs
from tfx_dataview.decoders.proto import op
from tfx_dataview.decoders.proto.proto_decoder import ProtoDecoder
from tfx_dataview.protos.message_types import Field

Tensors = dict[str, Any]

_NONE = [Field("unused", 2**29 - 1, "int64")]  # Asked for this, decode_proto only walks.


def parse_examples(records: tf.Tensor, specs: Specs, *, sparse: bool = True) -> Tensors:
    """Parse Examples. Unless `sparse`, a VarLenFeature is ragged too."""
    if not specs:
        return {}
    parsed = tf.io.parse_example(records, _unpadded(specs, sparse))
    return {name: _in_groups(name, spec, parsed[name]) for name, spec in specs.items()}


def parse_sequences(
    records: tf.Tensor, context: Specs, lists: Specs, *, sparse: bool = True
) -> tuple[Tensors, Tensors]:
    """Parse SequenceExamples into their context and their feature lists."""
    outer, inner, _ = tf.io.parse_sequence_example(
        records, _unpadded(context, sparse), _unpadded(lists, sparse=False)
    )
    return (
        {name: _in_groups(name, spec, outer[name]) for name, spec in context.items()},
        {name: _in_steps(name, spec, inner[name]) for name, spec in lists.items()},
    )


def as_steps(lists: Tensors, specs: Specs) -> tuple[tf.Tensor, Tensors]:
    """Return the record of each step, and the feature lists with a row for each step."""
    lengths = {name: tensor.row_lengths() for name, tensor in lists.items()}
    steps = functools.reduce(tf.maximum, lengths.values())
    for name, length in lengths.items():
        is_ragged = not isinstance(specs[name], tf.io.FixedLenSequenceFeature)
        fault = (
            f"The feature list {name} has fewer steps than another, so they cannot share rows. "
            "Leave one of them out, or use rows='sequences'."
        )
        fits = (length == steps) | ((length == 0) & is_ragged)
        steps += tf.cast(zero_if(fits, fault), tf.int64)
    index = tf.repeat(tf.range(tf.size(steps, tf.int64)), steps)
    rows = {}
    for name, tensor in lists.items():
        rows[name] = inner = tensor.values
        if isinstance(inner, tf.RaggedTensor):  # The steps of a record without the list are empty.
            has_list = tf.gather(tf.minimum(lengths[name], 1), index)
            splits = tf.gather(inner.row_splits, tf.pad(tf.cumsum(has_list), [[1, 0]]))
            rows[name] = tf.RaggedTensor.from_row_splits(inner.values, splits, validate=False)
    return index, rows


@contextlib.contextmanager
def whole(records: tf.Tensor) -> Iterator[None]:
    """Fail on a record that is cut short, which TensorFlow's parsers take for a smaller one."""
    never_empty = tf.pad(records, [[0, tf.maximum(1 - tf.size(records), 0)]])
    counts, _ = op.decode(never_empty, _NONE)
    least = tf.reduce_min(counts)  # Without a use for its result, the op would be optimised away.
    with tf.control_dependencies([tf.raw_ops.Assert(condition=least >= 0, data=[least])]):
        yield


def not_plainly_whole(records: tf.Tensor) -> tf.Tensor:
    """Leave out the records that are one short field from end to end, as most Examples are."""
    head = tf.cast(tf.io.decode_raw(records, tf.uint8, fixed_length=3), tf.int32)
    _, low, high = tf.unstack(head, 3, axis=1)  # A tag, and the start of a varint.
    claimed = tf.where(low < 128, low + 2, tf.where(high < 128, (high - 1) * 128 + low + 3, -1))
    return tf.gather_nd(records, tf.where(claimed != tf.strings.length(records)))


def split_lists(records: tf.Tensor) -> tuple[tf.Tensor, tf.RaggedTensor]:
    """Return the serialized context, and the serialized items, of each ExampleListWithContext."""
    parts = _list_decoder().decode_record(records)
    contexts = parts["context"]
    # Protobuf merges a message that occurs twice, and Examples laid end to end parse as merged.
    merged = tf.strings.unsorted_segment_join(
        contexts.values, contexts.value_rowids(), tf.size(records)
    )
    return tf.ensure_shape(merged, [None]), parts["examples"]


@functools.cache
def _list_decoder() -> ProtoDecoder:
    files = FileDescriptorSet()
    message = files.file.add(name="list.proto").message_type.add(name="List")
    for number, name in enumerate(["examples", "context"], 1):
        field = message.field.add(name=name, number=number)
        field.type, field.label = FieldDescriptorProto.TYPE_BYTES, field.LABEL_REPEATED
    return ProtoDecoder.from_descriptor_set(files, "List")


def _unpadded(specs: Specs, sparse: bool) -> Specs:
    result = {}
    for name, spec in specs.items():
        unsparse = isinstance(spec, tf.io.VarLenFeature) and not sparse
        if unsparse or isinstance(spec, tf.io.FixedLenSequenceFeature):
            spec = tf.io.RaggedFeature(spec.dtype)
        if isinstance(spec, tf.io.RaggedFeature):
            # Transform refuses int32 splits in its outputs. Unchecked partitions that do not
            # fit one record's values would take those of the next.
            spec = spec._replace(row_splits_dtype=tf.int64, validate=bool(spec.partitions))
        result[name] = spec
    return result


def _in_groups(name: str, spec: Any, parsed: Any) -> Any:
    """Cut the values of a FixedLenSequenceFeature in an Example into elements of its shape."""
    if not isinstance(spec, tf.io.FixedLenSequenceFeature):
        return parsed
    size = tf.TensorShape(spec.shape).num_elements()
    fault = f"The number of values of {name} is not a multiple of {size}."
    values = _reshaped(parsed.values, spec.shape, parsed.row_splits % size == 0, fault)
    return tf.RaggedTensor.from_row_splits(values, parsed.row_splits // size, validate=False)


def _in_steps(name: str, spec: Any, parsed: tf.RaggedTensor) -> tf.RaggedTensor:
    """Give each step of a FixedLenSequenceFeature its shape."""
    if not isinstance(spec, tf.io.FixedLenSequenceFeature):
        return parsed
    size = tf.TensorShape(spec.shape).num_elements()
    fault = f"A step of {name} does not have {size} value(s). Parse it as a RaggedFeature."
    fits = parsed.values.row_lengths() == size
    return parsed.with_values(_reshaped(parsed.flat_values, spec.shape, fits, fault))


def _reshaped(values: tf.Tensor, shape: Any, fits: tf.Tensor, fault: str) -> tf.Tensor:
    return tf.reshape(values[zero_if(fits, fault) :], [-1, *tf.TensorShape(shape)])
