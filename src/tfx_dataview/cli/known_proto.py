"""Reads records of a known type with protobuf itself: nested, and without TensorFlow."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from google.protobuf.message import Message

from tfx_dataview import wire
from tfx_dataview.cli.record_text import as_float32
from tfx_dataview.errors import UndecodableError
from tfx_dataview.protos.descriptors import find_message, load_descriptor_set
from tfx_dataview.protos.message_types import Field, MessageTypes
from tfx_dataview.protos.type_check import check_sample
from tfx_dataview.records.message_classes import message_class, parse_whole


class KnownProto:
    """Turns a serialized message into dicts and lists."""

    def __init__(self, descriptor_set: str, name: str) -> None:
        files = load_descriptor_set(descriptor_set)
        self._schema = MessageTypes(files, name)
        self._class = message_class(find_message(files, name), [file.name for file in files.file])

    def check_records(self, records: Sequence[bytes]) -> None:
        """Raise DecoderError if the records seem to be of another type."""
        schema = self._schema
        check_sample(schema, [(field,) for field in schema.fields(schema.root)], records)

    def __call__(self, record: bytes) -> dict[str, Any]:
        message = self._class()
        if not parse_whole(record, message):
            raise UndecodableError(f"it is not a whole {self._schema.root} message")
        return self._fields(message)

    def _fields(self, message: Message) -> dict[str, Any]:
        if message.DESCRIPTOR.GetOptions().message_set_wire_format:
            return {"item": _items(message)}
        present = {field.number: value for field, value in message.ListFields()}
        fields = {}
        for field in self._schema.fields(message.DESCRIPTOR.full_name):
            if field.number in present:
                fields[field.name] = self._field(field, present[field.number])
            elif not field.has_presence and not field.name.startswith("("):
                # A zero is not written, but it is the value.
                fields[field.name] = self._field(field, getattr(message, field.name))
        return fields

    def _field(self, field: Field, value: Any) -> Any:
        if field.is_map:
            item = self._schema.fields(field.message)[1]
            return {str(key): self._value(item, value[key]) for key in sorted(value)}
        if field.repeated:
            return [self._value(field, item) for item in value]
        return self._value(field, value)

    def _value(self, field: Field, value: Any) -> Any:
        if field.message:
            return self._fields(value)
        if field.enum:
            return field.enum.names.get(value, value)
        return as_float32(value) if field.kind == "float" else value


def _items(message_set: Message) -> list[dict[str, Any]]:
    """Return a MessageSet as ProtoDecoder has it. Its class has no field for the items."""
    items = []
    for item in wire.fields(message_set.SerializePartialToString()):
        if (item.number, item.wire_type) == (1, wire.GROUP):
            parts = {field.number: field.payload for field in wire.fields(item.payload)}
            items.append({"type_id": wire.read_varint(parts[2])[0], "message": parts[3]})
    return items
