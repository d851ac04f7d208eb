"""Calls TensorFlow's `decode_proto` with a descriptor made for that one call.

The op sees a proto2 message that has only the wanted fields, by number. So the graph is small,
needs no file, and holds nothing that the op gets wrong: editions, imports or defaults.
"""

from __future__ import annotations

from collections.abc import Sequence

import tensorflow as tf
from google.protobuf.descriptor_pb2 import FieldDescriptorProto as Proto
from google.protobuf.descriptor_pb2 import FileDescriptorSet

from tfx_dataview.decoders import proto_wire as wire
from tfx_dataview.decoders.proto_schema import Field

# Every other kind comes as int64. Asked for as int64, a packed negative int32 loses its sign,
# and the unsigned kinds are refused.
_DTYPES = {
    **dict.fromkeys(("string", "bytes", "message", "group"), tf.string),
    **dict.fromkeys(("uint64", "fixed64"), tf.uint64),
    **dict.fromkeys(("uint32", "fixed32"), tf.uint32),
    "float": tf.float32,
    "double": tf.float64,
}


def decode(
    messages: tf.Tensor, fields: Sequence[Field], *, parse: bool = False
) -> tuple[tf.Tensor, list[tf.Tensor]]:
    """Return counts, [messages, fields], and each field's values, padded with zeros.

    A field that is not `repeated` gives its last value. With `parse`, protobuf itself parses
    each message first, and so applies its rules for oneofs. That is many times slower.
    """
    return tf.raw_ops.DecodeProtoV2(
        bytes=messages,
        message_type="M",
        field_names=[f"f{field.number}" for field in fields],
        output_types=[_dtype(field) for field in fields],
        descriptor_source=b"bytes://" + _descriptor(fields, parse),
        sanitize=parse,
    )


def finish(field: Field, values: tf.Tensor) -> tf.Tensor:
    """Turn what `decode` gave into the field's output type, or into bare messages."""
    if field.kind == "bool":
        return tf.cast(tf.cast(values, tf.bool), tf.int64)
    if field.kind == "group":  # The op keeps the tags at both ends.
        lengths = tf.strings.length(values)
        edges = tf.minimum(lengths, len(wire.tag(field.number, wire.GROUP)))
        return tf.strings.substr(values, edges, tf.maximum(lengths - 2 * edges, 0))
    return tf.cast(values, tf.int64) if values.dtype in (tf.int32, tf.uint32) else values


def is_listed(field: Field, numbers: tf.Tensor) -> tf.Tensor:
    """Tell which of `numbers`, a vector, the field's enum has a name for."""
    return find_in_enum(field, numbers)[1]


def find_in_enum(field: Field, numbers: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
    """Return the position of each of `numbers` in the enum's `names`, and whether it is there."""
    assert field.enum
    listed = tf.constant(list(field.enum.names), numbers.dtype)
    positions = tf.minimum(tf.searchsorted(listed, numbers), len(field.enum.names) - 1)
    return positions, tf.equal(tf.gather(listed, positions), numbers)


def _dtype(field: Field) -> tf.DType:
    if field.kind == "enum" or (field.kind == "int32" and field.repeated):
        return tf.int32
    return _DTYPES.get(field.kind, tf.int64)


def _descriptor(fields: Sequence[Field], parse: bool) -> bytes:
    files = FileDescriptorSet()
    file = files.file.add(name="m")
    message = file.message_type.add(name="M")
    file.message_type.add(name="Any")  # All its fields are unknown, so all are kept.
    oneofs = list(dict.fromkeys(field.oneof for field in fields)) if parse else []
    for index in range(len(oneofs)):
        message.oneof_decl.add(name=f"o{index}")
    # The members of a oneof must be declared side by side.
    for field in sorted(fields, key=lambda field: oneofs.index(field.oneof) if parse else 0):
        kind = {"string": "bytes", "bool": "int64", "enum": "int32"}.get(field.kind, field.kind)
        proto = message.field.add(name=f"f{field.number}", number=field.number)
        proto.label = Proto.LABEL_REPEATED if field.repeated else Proto.LABEL_OPTIONAL
        if field.message:
            proto.type_name = ".Any"
        if parse:
            proto.oneof_index = oneofs.index(field.oneof)
            if field.enum and field.enum.closed:
                kind, proto.type_name = "enum", f".E{field.number}"
                enum = file.enum_type.add(name=f"E{field.number}")
                for index, number in enumerate(field.enum.names):
                    enum.value.add(name=f"E{field.number}_{index}", number=number)
        proto.type = Proto.Type.Value(f"TYPE_{kind.upper()}")
    return files.SerializeToString()
