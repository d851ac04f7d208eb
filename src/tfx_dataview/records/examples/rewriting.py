"""Has protobuf rewrite a record whose encoding is legal, but too unusual for the kernel."""

from __future__ import annotations

import functools
from typing import Any

from google.protobuf import descriptor_pb2, message_factory
from google.protobuf.message import DecodeError

from tfx_dataview import wire
from tfx_dataview.errors import UndecodableError

# TensorFlow's own classes would import TensorFlow. Maps are lists here, since the versions of
# protobuf disagree on an entry that has an unknown field. Floats are bits, so NaNs stay the same.
_PACKAGE = "tfx_dataview.examples"
_MESSAGES = {
    "Sequence": {"context": "Features", "lists": "Lists"},
    "Ranking": {"items": "Example*", "context": "Example"},
    "Example": {"features": "Features"},
    "Features": {"entries": "FeatureEntry*"},
    "FeatureEntry": {"name": "bytes", "value": "Feature"},
    "Lists": {"entries": "ListEntry*"},
    "ListEntry": {"name": "bytes", "value": "Steps"},
    "Steps": {"steps": "Feature*"},
    "Feature": {"strings": "Strings", "floats": "Floats", "ints": "Ints"},
    "Strings": {"values": "bytes*"},
    "Floats": {"values": "fixed32*"},
    "Ints": {"values": "int64*"},
}


def rewritten(record: bytes, is_ranking: bool) -> bytes:
    """Return the record with its messages merged, no unknown field, and each name once.

    Raises:
        UndecodableError: Protobuf refuses the record.
    """
    message = _classes()[f"{_PACKAGE}.{'Ranking' if is_ranking else 'Sequence'}"]()
    try:
        # Protobuf 3 would stop half way at a stray end of a group, with only a warning.
        if not wire.is_message(record) or message.MergeFromString(record) != len(record):
            raise DecodeError
    except DecodeError as error:
        raise UndecodableError("it is cut short, or not a message of this type") from error
    message.DiscardUnknownFields()
    if is_ranking:
        maps = [example.features for example in (*message.items, message.context)]
    else:
        maps = [message.context, message.lists]
    for each in maps:
        _keep_last_of_each_name(each.entries)
    return message.SerializeToString()


def _keep_last_of_each_name(entries: Any) -> None:
    last = {entry.name: position for position, entry in enumerate(entries)}
    if len(last) < len(entries) or b"" in last:
        kept = [type(entries[0])(name=name, value=entries[at].value) for name, at in last.items()]
        del entries[:]
        entries.extend(kept)


@functools.cache
def _classes() -> dict[str, Any]:
    file = descriptor_pb2.FileDescriptorProto(name="tfx_dataview/examples.proto", package=_PACKAGE)
    for name, fields in _MESSAGES.items():
        message = file.message_type.add(name=name)
        for number, (field_name, spelling) in enumerate(fields.items(), 1):
            field = message.field.add(name=field_name, number=number)
            kind = spelling.rstrip("*")
            field.label = field.LABEL_OPTIONAL if kind == spelling else field.LABEL_REPEATED
            if kind in _MESSAGES:
                field.type, field.type_name = field.TYPE_MESSAGE, f".{_PACKAGE}.{kind}"
            else:
                field.type = getattr(field, f"TYPE_{kind.upper()}")
        if name == "Feature":
            message.oneof_decl.add(name="kind")
            for field in message.field:
                field.oneof_index = 0
    return message_factory.GetMessages([file])
