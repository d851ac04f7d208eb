"""Python classes for message types that have no generated module, on any version of protobuf."""

from __future__ import annotations

import warnings
from collections.abc import Iterable
from typing import Any

from google.protobuf import message_factory
from google.protobuf.descriptor import Descriptor
from google.protobuf.message import DecodeError, Message


def message_class(descriptor: Descriptor, extension_files: Iterable[str] = ()) -> Any:
    """Return the class of a type. It knows the extensions in those files of its pool."""
    if hasattr(message_factory, "GetMessageClass"):  # From protobuf 4 on.
        return message_factory.GetMessageClass(descriptor)
    factory = message_factory.MessageFactory(descriptor.file.pool)
    factory.GetMessages(list(extension_files))  # Only this call registers extensions.
    return factory.GetPrototype(descriptor)


def parse_whole(record: bytes, message: Message) -> bool:
    """Merge a record into `message`, and tell whether all of it parsed."""
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")  # Protobuf 3 only warns when it stops half way.
            return message.MergeFromString(record) == len(record)
    except DecodeError:
        return False
