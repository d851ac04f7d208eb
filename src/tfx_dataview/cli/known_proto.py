"""Reads records of a known type with protobuf itself: nested, and without TensorFlow."""

from __future__ import annotations

import warnings
from collections.abc import Sequence
from typing import Any

from google.protobuf import message_factory
from google.protobuf.message import DecodeError, Message

from tfx_dataview.cli.record_text import as_float32
from tfx_dataview.decoders.descriptors import find_message, load_descriptor_set
from tfx_dataview.decoders.proto_check import check_sample
from tfx_dataview.decoders.proto_schema import Field, Schema


class KnownProto:
    """Turns a serialized message into dicts and lists."""

    def __init__(self, descriptor_set: str, name: str) -> None:
        files = load_descriptor_set(descriptor_set)
        self._schema = Schema(files, name)
        descriptor = find_message(files, name)
        if hasattr(message_factory, "GetMessageClass"):
            self._class = message_factory.GetMessageClass(descriptor)
        else:  # Protobuf 3, in which only this call also registers the extensions.
            factory = message_factory.MessageFactory(descriptor.file.pool)
            factory.GetMessages([file.name for file in files.file])
            self._class = factory.GetPrototype(descriptor)

    def check_records(self, records: Sequence[bytes]) -> None:
        """Raise DecoderError if the records seem to be of another type."""
        schema = self._schema
        check_sample(schema, [(field,) for field in schema.fields(schema.root)], records)

    def __call__(self, record: bytes) -> dict[str, Any]:
        message = self._class()
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")  # Protobuf 3 only warns when it stops half way.
            if message.MergeFromString(record) != len(record):
                raise DecodeError(f"it is not a whole {self._schema.root} message")
        return self._fields(message)

    def _fields(self, message: Message) -> dict[str, Any]:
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
