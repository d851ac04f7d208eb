"""Recognise a message by its wire format.

Protobuf's own parsers cannot do this: they accept nearly any message as any type, and keep what
they do not know as unknown fields.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator

VARINT, FIXED64, BYTES, FIXED32 = 0, 1, 2, 5

_Check = Callable[[bytes], bool]


class WireError(ValueError):
    """The bytes are not a protobuf message."""


def fields(message: bytes) -> Iterator[tuple[int, int, bytes]]:
    """Yield the number, wire type and bytes of each field."""
    position = 0
    while position < len(message):
        tag, start = _varint(message, position)
        wire_type = tag & 7
        if wire_type == BYTES:
            length, start = _varint(message, start)
            position = start + length
        elif wire_type == VARINT:
            _, position = _varint(message, start)
        elif wire_type in (FIXED32, FIXED64):
            position = start + (4 if wire_type == FIXED32 else 8)
        else:
            raise WireError("it is not a valid protobuf message")
        if position > len(message) or tag < 8:
            raise WireError("it is not a valid protobuf message")
        yield tag >> 3, wire_type, message[start:position]


def bytes_field(number: int, value: bytes) -> bytes:
    """Encode a field of bytes that has a number below 16."""
    head, size = [number << 3 | BYTES], len(value)
    while size > 127:
        head.append(size & 127 | 128)
        size >>= 7
    return bytes([*head, size]) + value


def _varint(message: bytes, position: int) -> tuple[int, int]:
    value = shift = 0
    while position < len(message) and shift < 70:
        byte = message[position]
        position += 1
        value |= (byte & 127) << shift
        if byte < 128:
            return value, position
        shift += 7
    raise WireError("it is not a valid protobuf message")


def _message(checks: dict[tuple[int, int], _Check]) -> _Check:
    """Return a check that a message has no fields but these, by number and wire type."""

    def check(message: bytes) -> bool:
        try:
            for count, (number, wire_type, value) in enumerate(fields(message)):
                if (number, wire_type) not in checks or not checks[number, wire_type](value):
                    return False
                if count == 64:
                    break  # More of a long list would take time and tell nothing new.
        except WireError:
            return False
        return True

    return check


def _anything(value: bytes) -> bool:
    return True


def _is_name(value: bytes) -> bool:
    try:
        # A key that starts like a map entry is the entry of a message one level deeper.
        return not (value.decode().startswith("\n") and _is_feature_entry(value))
    except UnicodeDecodeError:
        return False


def _entry(is_value: _Check) -> _Check:
    return _message({(1, BYTES): _is_name, (2, BYTES): is_value})


_is_feature = _message(
    {
        (1, BYTES): _message({(1, BYTES): _anything}),
        (2, BYTES): _message({(1, BYTES): lambda v: len(v) % 4 == 0, (1, FIXED32): _anything}),
        (3, BYTES): _message({(1, BYTES): _anything, (1, VARINT): _anything}),
    }
)
_is_feature_entry = _message({(1, BYTES): _anything, (2, BYTES): _is_feature})
_is_features = _message({(1, BYTES): _entry(_is_feature)})
_is_feature_lists = _message({(1, BYTES): _entry(_message({(1, BYTES): _is_feature}))})

is_example = _message({(1, BYTES): _is_features})
is_sequence_example = _message({(1, BYTES): _is_features, (2, BYTES): _is_feature_lists})
is_example_list = _message({(1, BYTES): is_example, (2, BYTES): is_example})

_is_data_set = _message(
    {(1, BYTES): _anything, (2, VARINT): _anything, (3, BYTES): _anything}
    | {(4, FIXED64): _anything, (5, BYTES): _anything}
)


def is_statistics(message: bytes) -> bool:
    """Tell whether a message is a DatasetFeatureStatisticsList, and not an Example or the like."""
    is_data = is_sequence_example(message) or is_example_list(message)
    return not is_data and _message({(1, BYTES): _is_data_set})(message)


def has_two_messages_at_most(record: bytes) -> bool:
    """Tell whether a record has only fields 1 and 2, as bytes: the outline of all three types."""
    position, size = 0, len(record)
    while position < size:
        tag, position = _varint(record, position)
        if tag not in (1 << 3 | BYTES, 2 << 3 | BYTES):
            return False
        length, position = _varint(record, position)
        position += length
    return True
