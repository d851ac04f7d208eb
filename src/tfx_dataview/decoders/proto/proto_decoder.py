"""A decoder for any protobuf message type."""

from __future__ import annotations

import copy
import dataclasses
import inspect
import warnings
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import tensorflow as tf
from tfx_bsl.coders.tf_graph_record_decoder import TFGraphRecordDecoder

from tfx_dataview.decoders.proto.graph import DecodedBatch
from tfx_dataview.errors import DataViewWarning
from tfx_dataview.files.filesystem import AnyPath
from tfx_dataview.protos.descriptors import DescriptorSet, MessageType, types_in, types_of
from tfx_dataview.protos.outputs import Fields
from tfx_dataview.protos.paths import left_out, path_of
from tfx_dataview.protos.plan import MAX_GRAPH_OUTPUTS, Plan


class ProtoDecoder(TFGraphRecordDecoder):
    """Decodes serialized messages of one type into tensors named by dotted path.

    An output has one ragged dimension for each repeated field on its path, and a last one of
    length 0 or 1 if the value can be absent. Integers, bools and enums are int64, except that
    uint64 and fixed64 are uint64. The saved decoder needs only TensorFlow.

    Args:
        message: A generated message class, or its descriptor.
        fields: Dotted paths, or a mapping from output names to paths. The path of a message
            means all its leaves, and None means every leaf. `features[ctr_7d]` is one key of a
            map, and the name of a oneof gives the name of the member that is set.
        defaults: Values for absent fields, by path or output name. Each drops its output's
            last dimension. None keeps a field absent that the .proto file gives a default.
        rows: The path of a repeated field. Each of its elements becomes a row, the other fields
            are repeated for it, and the output `record_index` says which record it is from.
        enum_names: Whether enums are decoded to names, or the paths of those that are.
        max_depth: How often a recursive message type may occur along one path. Left unset it
            is 2, with a warning. A path that is written out may go deeper.

    Raises:
        DecoderError: An argument names a field that the type lacks, or does not fit its field.
    """

    def __init__(
        self,
        message: MessageType,
        fields: Fields = None,
        *,
        defaults: Mapping[str, Any] | None = None,
        rows: str | None = None,
        enum_names: bool | Iterable[str] = False,
        max_depth: int | None = None,
    ) -> None:
        plan = Plan.of(
            types_of(message),
            fields,
            defaults=defaults,
            rows=rows,
            enum_names=enum_names,
            max_depth=max_depth,
            max_outputs=MAX_GRAPH_OUTPUTS,
        )
        if plan.cut:  # Now, since a graph cannot warn when it meets such a field.
            warnings.warn(left_out(plan.cut[0]), DataViewWarning, stacklevel=2)
        self._plan = dataclasses.replace(plan, cut=())

    @classmethod
    def from_descriptor_set(
        cls,
        path: DescriptorSet,
        message_type: str,
        fields: Fields = None,
        *,
        proto_path: Sequence[AnyPath] = (),
        **options: Any,
    ) -> ProtoDecoder:
        """Make a decoder from `protoc -o` output, a .proto file or a FileDescriptorSet.

        `message_type` is a name such as "flights.AircraftDay", and `proto_path` has more folders
        for the imports of a .proto file. The rest is as in the constructor.
        """
        return cls(types_in(path, message_type, proto_path), fields, **options)

    @property
    def record_index_tensor_name(self) -> str | None:
        """The output that says which record each row is from, if `rows` was given."""
        return self._plan.index_name

    def decode_record(self, records: tf.Tensor) -> dict[str, tf.Tensor | tf.RaggedTensor]:
        """Decode a vector of serialized messages."""
        plan = self._plan
        records = tf.reshape(tf.convert_to_tensor(records, tf.string), [-1])
        batch = DecodedBatch(plan.types, records, plan.outputs, plan.rows)
        tensors = {output.name: batch.tensor(output) for output in plan.outputs}
        if plan.index_name:
            tensors[plan.index_name] = batch.record_index()
        return tensors

    def check_records(self, records: Sequence[bytes]) -> None:
        """Raise DecoderError if a sample of records seems to be of another message type.

        Records of an older or a newer version of the type pass.
        """
        self._plan.check_records(records)

    def project(self, names: Iterable[str]) -> ProtoDecoder:
        """Return a decoder that computes only these outputs, and the record index if any."""
        projected = copy.copy(self)
        projected._plan = self._plan.project(names)
        return projected

    def __repr__(self) -> str:
        plan = self._plan
        rows = f", one row for each of {path_of(plan.rows)}" if plan.rows else ""
        return f"<ProtoDecoder of {plan.types.root}: {len(plan.outputs)} outputs{rows}>"


def decoder_of(plan: Plan) -> ProtoDecoder:
    """Return the decoder whose graph runs a plan."""
    decoder = ProtoDecoder.__new__(ProtoDecoder)
    decoder._plan = plan
    return decoder


def plan_of(decoder: object) -> Plan | None:
    """Return the plan of a ProtoDecoder, unless it is of a subclass that decodes in its own way."""
    if not isinstance(decoder, ProtoDecoder):
        return None
    method = getattr(inspect.unwrap(decoder.decode_record), "__func__", None)
    if method is not ProtoDecoder.decode_record:
        return None
    return decoder._plan if decoder.record_index_tensor_name == decoder._plan.index_name else None
