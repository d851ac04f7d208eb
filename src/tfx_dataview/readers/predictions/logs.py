"""Takes PredictionLogs apart in the kernel, with none of TensorFlow's generated code."""

from __future__ import annotations

import functools
from typing import NamedTuple

import numpy as np
import pyarrow as pa
from google.protobuf.descriptor_pb2 import FieldDescriptorProto, FileDescriptorSet

from tfx_dataview.buffers import offsets_of, values_of
from tfx_dataview.errors import UndecodableError
from tfx_dataview.protos.message_types import MessageTypes
from tfx_dataview.protos.typed import Selection, TypedDecoder
from tfx_dataview.records.batches import RawBatch

# What we read of tensorflow.serving.PredictionLog. A map is written as its repeated entries.
_MESSAGES = {
    "Log": {6: "Predict predict_log"},
    "Predict": {1: "Request request", 2: "Response response"},
    "Request": {1: "Spec model_spec", 2: "repeated Entry inputs"},
    "Spec": {3: "bytes signature_name"},
    "Response": {1: "repeated Entry outputs"},
    "Entry": {1: "string key", 2: "Tensor value"},
    "Shape": {2: "repeated Dim dim"},
    "Dim": {1: "int64 size"},
    "Tensor": {
        1: "int32 dtype",
        2: "Shape tensor_shape",
        4: "bytes tensor_content",
        5: "repeated float float_val",
        6: "repeated double double_val",
        7: "repeated int32 int_val",
        8: "repeated bytes string_val",
        10: "repeated int64 int64_val",
        11: "repeated bool bool_val",
        13: "repeated int32 half_val",
        16: "repeated uint32 uint32_val",
        17: "repeated uint64 uint64_val",
    },
}
_COLUMNS = ("request.inputs.value.string_val", "request.model_spec", "response.outputs")


class Logs(NamedTuple):
    """The parts of a batch of logs."""

    records: RawBatch  # What the model was given, each at the place of its log.
    signatures: pa.Array
    outputs: pa.Array  # For each log, a list of structs: a `key`, and a TensorProto as `value`.


def take_apart(batch: RawBatch) -> Logs:
    """Raise UndecodableError unless each log is of a Predict call on one record."""
    inputs, specs, outputs = _decoder()(batch).columns
    strings = values_of(inputs)
    if any((np.diff(offsets_of(lists)) != 1).any() for lists in (inputs, strings)):
        raise UndecodableError("it is not the PredictionLog of a Predict call on one record")
    records = values_of(strings).cast(pa.large_binary())
    return Logs(
        RawBatch(records, batch.path, batch.indices, batch.file_bytes),
        specs.flatten()[0].cast(pa.large_binary()),
        outputs,
    )


def is_log_type(types: MessageTypes) -> bool:
    """Tell whether a message type is PredictionLog itself, or somebody's copy of it."""
    return types.root.endswith("PredictionLog") or any(
        (field.number, field.name) == (6, "predict_log") for field in types.inside(())
    )


@functools.cache
def _decoder() -> TypedDecoder:
    files = FileDescriptorSet()
    file = files.file.add(name="log.proto", syntax="proto3")
    for message, fields in _MESSAGES.items():
        add = file.message_type.add(name=message).field.add
        for number, text in fields.items():
            *repeated, kind, name = text.split()
            label = "LABEL_REPEATED" if repeated else "LABEL_OPTIONAL"
            field = add(name=name, number=number, label=label)
            if kind in _MESSAGES:
                field.type, field.type_name = FieldDescriptorProto.TYPE_MESSAGE, f".{kind}"
            else:
                field.type = FieldDescriptorProto.Type.Value(f"TYPE_{kind.upper()}")
    columns = [f"predict_log.{path}" for path in _COLUMNS]
    return TypedDecoder(Selection(MessageTypes(files, "Log"), columns))
