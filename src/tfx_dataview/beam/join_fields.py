"""What a join reads of a record, its key, and how it writes one record as a field of another."""

from __future__ import annotations

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from google.protobuf.descriptor_pb2 import FileDescriptorSet

from tfx_dataview import buffers, wire
from tfx_dataview.errors import ArgumentError
from tfx_dataview.protos.message_types import MessageTypes, Steps
from tfx_dataview.protos.paths import path_of, resolve
from tfx_dataview.protos.typed import Selection, TypedDecoder
from tfx_dataview.records.batches import RawBatch
from tfx_dataview.words import label


class Key:
    """The field that records are matched by. Integers of all widths compare, and so do strings."""

    def __init__(self, types: MessageTypes, path: str) -> None:
        steps = resolve(types, path)
        self.name = f"{types.root}.{path}"
        self._decoder = TypedDecoder(Selection(types, [path]))
        kind = self._decoder.schema[0].type
        self.is_number = pa.types.is_integer(kind)
        if not self.is_number and kind not in (pa.string(), pa.binary()):
            raise ArgumentError(
                f"A key is one integer, string or enum in each record, and {self.name} is {kind}."
            )
        if steps[-1].kind == "string":  # It need not be UTF-8.
            self._decoder = TypedDecoder(Selection(types, [path], bytes_features=[path]))
        self._is_signed = pa.types.is_signed_integer(kind)
        # Else all records that lack the key, in both logs, would match each other.
        is_implicit = not steps[-1].has_presence and not (steps[1:] and steps[-2].key is not None)
        enum = steps[-1].enum
        zero = enum.names.get(0, "").encode() if enum else bytes(8 * self.is_number)
        self._unset = zero if is_implicit else None

    def __call__(self, batch: RawBatch) -> pa.Array:
        """Return each record's key as bytes, or null if the field is not set."""
        column = self._decoder(batch).column(0)
        if self.is_number:
            numbers = buffers.to_numpy(column).astype("<i8")
            keys = buffers.binary_array(np.arange(len(numbers) + 1) * 8, numbers.view(np.uint8))
        else:
            keys = buffers.binary_array(
                buffers.offsets_of(column).astype(np.int64), buffers.bytes_of(column)
            )
        is_set = buffers.validity_of(column)
        if self._unset is not None:
            is_set = is_set & buffers.to_numpy(pc.not_equal(keys, _scalar(self._unset)))
        return pa.Array.from_buffers(
            keys.type, len(keys), [buffers.bitmap(is_set), *keys.buffers()[1:]]
        )

    def shown(self, key: bytes) -> str:
        if self.is_number:
            return str(int.from_bytes(key, "little", signed=self._is_signed))
        return label(key.decode(errors="backslashreplace"))


class Into:
    """The field that gets the other log's records. `types` are theirs."""

    def __init__(self, types: MessageTypes, path: str) -> None:
        self.steps: Steps = resolve(types, path)
        self.name = f"{types.root}.{path}"
        for end, field in enumerate(self.steps, 1):
            if fault := (
                (field.kind != "message" and f"is of type {field.kind}")
                or ((field.is_map or field.key is not None) and "is a map")
                or (field.oneof and "is in a oneof, whose other members it would displace")
                or (field.repeated and end < len(self.steps) and "is repeated")
            ):
                raise ArgumentError(
                    "`into` must name one field of each record, whose type is the message of the "
                    f"other log, and {path_of(self.steps[:end])} {fault}."
                )
        self.is_repeated = self.steps[-1].repeated
        files = FileDescriptorSet.FromString(types.descriptor_set)
        self.types = MessageTypes(files, str(self.steps[-1].message))

    def framed(self, records: pa.Array) -> pa.Array:
        """Return the bytes that, at the end of a message, add each record to its field.

        Protobuf merges a message that is written twice, so this holds at any depth.
        """
        for field in reversed(self.steps):
            sizes, places = np.unique(np.diff(buffers.offsets_of(records)), return_inverse=True)
            tag = wire.tag(field.number, wire.DELIMITED)
            starts = buffers.from_bytes([tag + wire.varint(size) for size in sizes.tolist()])
            records = end_to_end(pc.take(starts, buffers.from_numpy(places)), records)
        return records


def end_to_end(firsts: pa.Array, seconds: pa.Array) -> pa.Array:
    return pc.binary_join_element_wise(firsts, seconds, _scalar(b""))


def _scalar(value: bytes) -> pa.Scalar:
    return buffers.from_bytes([value])[0]
