"""A decoder for any protobuf message type."""

from __future__ import annotations

import copy
import os
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import tensorflow as tf
from google.protobuf.descriptor import Descriptor
from google.protobuf.descriptor_pb2 import FileDescriptorSet
from tfx_bsl.coders.tf_graph_record_decoder import TFGraphRecordDecoder

from tfx_dataview.decoders.proto.graph import DecodedBatch
from tfx_dataview.errors import ArgumentTypeError, DecoderError, did_you_mean
from tfx_dataview.protos import descriptors
from tfx_dataview.protos import outputs as proto_outputs
from tfx_dataview.protos.message_types import MessageTypes
from tfx_dataview.protos.type_check import check_sample


class ProtoDecoder(TFGraphRecordDecoder):
    """Decodes serialized messages of one type into tensors named by dotted path.

    An output has one ragged dimension for each repeated field on its path, and a last one of
    length 0 or 1 if the value can be absent. Integers, bools and enums are int64, except that
    uint64 and fixed64 are uint64. The saved decoder needs only TensorFlow.

    Args:
        message: A generated message class, or its descriptor.
        fields: Dotted paths, or a mapping from output names to paths. The path of a message
            means all its leaves, and None means every leaf.
        defaults: Values for absent fields, by path or output name. Each drops its output's
            last dimension. None keeps a field absent that the .proto file gives a default.
        rows: The path of a repeated field. Each of its elements becomes a row, the other fields
            are repeated for it, and the output `record_index` says which record it is from.
        enum_names: Whether enums are decoded to names, or the paths of those that are.
        max_depth: How often a recursive message type may occur along one path. Left unset it
            is 2, with a warning. A path that is written out may go deeper.
    """

    def __init__(
        self,
        message: Any,
        fields: Iterable[str] | Mapping[str, str] | None = None,
        *,
        defaults: Mapping[str, Any] | None = None,
        rows: str | None = None,
        enum_names: bool | Iterable[str] = False,
        max_depth: int | None = None,
    ) -> None:
        self._schema = schema = (
            message if isinstance(message, MessageTypes) else _schema_of(message)
        )
        outputs = proto_outputs.select(schema, fields, max_depth)
        outputs = proto_outputs.with_defaults(schema, outputs, defaults or {})
        self._outputs = proto_outputs.with_enum_names(schema, outputs, enum_names)
        self._rows: proto_outputs.Steps = ()
        self._index_name: str | None = None
        if rows is not None:
            self._rows = proto_outputs.resolve(schema, rows)
            if not self._rows[-1].repeated:
                raise DecoderError(f"rows must name a repeated field or a map, and {rows} is not.")
            self._index_name = "record_index"
            while any(output.name == self._index_name for output in outputs):
                self._index_name += "_"

    @classmethod
    def from_descriptor_set(
        cls,
        path: str | os.PathLike[str] | FileDescriptorSet,
        message_type: str,
        fields: Iterable[str] | Mapping[str, str] | None = None,
        **options: Any,
    ) -> ProtoDecoder:
        """Make a decoder from `protoc -o` output, a .proto file or a FileDescriptorSet.

        `message_type` is a name such as "flights.AircraftDay". The rest is as in the constructor.
        """
        if not isinstance(message_type, str):
            raise ArgumentTypeError(f"message_type is a message's name, not {message_type!r}.")
        if isinstance(path, FileDescriptorSet):
            files = descriptors.with_imports(path)
        elif isinstance(path, str | os.PathLike):
            files = descriptors.load_descriptor_set(path)
        else:
            raise ArgumentTypeError(
                f"A descriptor set is a path or a FileDescriptorSet, not {type(path).__name__}."
            )
        return cls(MessageTypes(files, message_type), fields, **options)

    @property
    def record_index_tensor_name(self) -> str | None:
        """The output that says which record each row is from, if `rows` was given."""
        return self._index_name

    def decode_record(self, records: tf.Tensor) -> dict[str, tf.Tensor | tf.RaggedTensor]:
        """Decode a vector of serialized messages."""
        records = tf.reshape(tf.convert_to_tensor(records, tf.string), [-1])
        batch = DecodedBatch(self._schema, records, self._outputs, self._rows)
        tensors = {output.name: batch.tensor(output) for output in self._outputs}
        if self._index_name:
            tensors[self._index_name] = batch.record_index()
        return tensors

    def check_records(self, records: Sequence[bytes]) -> None:
        """Raise DecoderError if a sample of records seems to be of another message type.

        Records of an older or a newer version of the type pass.
        """
        check_sample(self._schema, [o.steps for o in self._outputs] + [self._rows], records)

    def project(self, names: Iterable[str]) -> ProtoDecoder:
        """Return a decoder that computes only these outputs, and the record index if any."""
        known = {output.name: output for output in self._outputs}
        wanted = [name for name in dict.fromkeys(names) if name != self._index_name]
        for name in wanted:
            if name not in known:
                hint = did_you_mean(name, known) or "."
                raise DecoderError(f"The decoder has no output {name}{hint}")
        if not wanted and not self._index_name:
            raise DecoderError("A decoder needs at least one output.")
        projected = copy.copy(self)
        projected._outputs = [known[name] for name in wanted]
        return projected

    def __repr__(self) -> str:
        rows = f", one row for each of {proto_outputs.path_of(self._rows)}" if self._rows else ""
        return f"<ProtoDecoder of {self._schema.root}: {len(self._outputs)} outputs{rows}>"


def _schema_of(message: Any) -> MessageTypes:
    descriptor = getattr(message, "DESCRIPTOR", message)
    if not isinstance(descriptor, Descriptor):
        raise ArgumentTypeError(
            "message must be a generated class such as flights_pb2.AircraftDay, or its "
            f"descriptor, not {message!r}. For a file, use ProtoDecoder.from_descriptor_set."
        )
    return MessageTypes(descriptors.descriptor_set_of(descriptor), descriptor.full_name)
