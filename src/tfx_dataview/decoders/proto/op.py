"""Calls TensorFlow's `decode_proto` with a descriptor made for that one call.

The op sees a proto2 message that has only the wanted fields, by number. So the graph is small,
needs no file, and holds nothing that the op gets wrong: editions, imports or defaults.
"""

from __future__ import annotations

from collections.abc import Sequence

import tensorflow as tf
from google.protobuf.descriptor_pb2 import DescriptorProto, FileDescriptorProto, FileDescriptorSet
from google.protobuf.descriptor_pb2 import FieldDescriptorProto as Proto

from tfx_dataview import wire
from tfx_dataview.protos.message_types import Field

# Every other kind comes as int64. Asked for as int64, a packed negative int32 loses its sign,
# and the unsigned kinds are refused.
_DTYPES = {
    **dict.fromkeys(("string", "bytes", "message", "group"), tf.string),
    **dict.fromkeys(("uint64", "fixed64"), tf.uint64),
    **dict.fromkeys(("uint32", "fixed32"), tf.uint32),
    "float": tf.float32,
    "double": tf.float64,
}


def decode(messages: tf.Tensor, fields: Sequence[Field]) -> tuple[tf.Tensor, list[tf.Tensor]]:
    """Return counts, [messages, fields], and each field's values, padded with zeros.

    A field that is not `repeated` gives its last value. The op refuses an empty batch.
    """
    file = FileDescriptorProto(name="m")
    message = file.message_type.add(name="M")
    for field in fields:
        _declare(file, message, field)
    return _call(messages, file, fields)


def settle_oneofs(messages: tf.Tensor, members: Sequence[Field]) -> tf.Tensor:
    """Have protobuf parse and write each message, which leaves one member of each oneof.

    This is many times slower than `decode`. It is given `members` grouped by oneof.
    """
    file = FileDescriptorProto(name="m")
    # The op returns fields and never a whole message, so each is wrapped in a group.
    wrapper = Field("", 1, "group", message="Wrapped")
    _declare(file, file.message_type.add(name="M"), wrapper).type_name = ".Wrapped"
    message = file.message_type.add(name="Wrapped")
    oneofs = list(dict.fromkeys(member.oneof for member in members))
    for index in range(len(oneofs)):
        message.oneof_decl.add(name=f"o{index}")
    for member in members:
        proto = _declare(file, message, member)
        proto.oneof_index = oneofs.index(member.oneof)
        if member.enum and member.enum.closed:  # A number that it lacks displaces no rival.
            proto.type, proto.type_name = Proto.TYPE_ENUM, f".E{member.number}"
            enum = file.enum_type.add(name=f"E{member.number}")
            for index, number in enumerate(member.enum.names):
                enum.value.add(name=f"E{member.number}_{index}", number=number)
    wrapped = tf.strings.join([wire.tag(1, wire.GROUP), messages, wire.tag(1, wire.END_GROUP)])
    _, [column] = _call(wrapped, file, [wrapper], sanitize=True)
    return finish(wrapper, tf.reshape(column, [-1]))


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


def _declare(file: FileDescriptorProto, message: DescriptorProto, field: Field) -> Proto:
    # Text is not checked, a bool is true if any of its 64 bits is, and no enum number is lost.
    kind = {"string": "bytes", "bool": "int64", "enum": "int32"}.get(field.kind, field.kind)
    proto = message.field.add(name=f"f{field.number}", number=field.number)
    proto.type = Proto.Type.Value(f"TYPE_{kind.upper()}")
    proto.label = Proto.LABEL_REPEATED if field.repeated else Proto.LABEL_OPTIONAL
    if field.message:
        proto.type_name = ".Any"
        if all(known.name != "Any" for known in file.message_type):
            file.message_type.add(name="Any")  # All its fields are unknown, so all are kept.
    return proto


def _call(
    messages: tf.Tensor, file: FileDescriptorProto, fields: Sequence[Field], sanitize: bool = False
) -> tuple[tf.Tensor, list[tf.Tensor]]:
    return tf.raw_ops.DecodeProtoV2(
        bytes=messages,
        message_type="M",
        field_names=[f"f{field.number}" for field in fields],
        output_types=[_dtype(field) for field in fields],
        descriptor_source=b"bytes://" + FileDescriptorSet(file=[file]).SerializeToString(),
        sanitize=sanitize,
    )
