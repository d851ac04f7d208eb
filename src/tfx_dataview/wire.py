"""Protobuf's wire format in plain Python, and the recognition of a message by it.

Protobuf's own parsers cannot recognise one: they accept nearly any message as any type, and keep
what they do not know as unknown fields.
"""

from __future__ import annotations

import collections
import itertools
from collections.abc import Callable, Iterator
from typing import NamedTuple

VARINT, FIXED64, DELIMITED, GROUP, END_GROUP, FIXED32 = range(6)
_MAX_NESTING = 100  # Protobuf's own limit.

_Check = Callable[[bytes], bool]


class WireError(ValueError):
    """The bytes are no message of any type."""

    def __str__(self) -> str:
        return "it is not a valid protobuf message"


class WireField(NamedTuple):
    """One field as it was written. `payload` has no tag, length or end of group."""

    number: int
    wire_type: int
    payload: bytes


def varint(number: int) -> bytes:
    """Encode a number that is not negative."""
    encoded = bytearray()
    while number > 127:
        encoded.append(number & 127 | 128)
        number >>= 7
    return bytes([*encoded, number])


def tag(number: int, wire_type: int) -> bytes:
    """Encode the start of a field."""
    return varint(number << 3 | wire_type)


def bytes_field(number: int, payload: bytes) -> bytes:
    """Encode a string, a message or a packed list."""
    return tag(number, DELIMITED) + varint(len(payload)) + payload


def read_varint(data: bytes, position: int = 0) -> tuple[int, int]:
    """Return the number at `position`, and the position after it."""
    number = shift = 0
    while position < len(data) and shift < 70:
        byte = data[position]
        position += 1
        number |= (byte & 127) << shift
        if byte < 128:
            return number, position
        shift += 7
    raise WireError


def fields(message: bytes) -> Iterator[WireField]:
    """Yield the fields in the order they were written. WireError comes when a fault is reached."""
    position = 0
    while position < len(message):
        number, wire_type, start, stop, position = _locate(message, position, 0)
        if wire_type == END_GROUP:
            raise WireError
        yield WireField(number, wire_type, message[start:stop])


def is_message(data: bytes, most_fields: int | None = None) -> bool:
    """Tell whether these bytes are a message of some type, or its first fields are."""
    try:
        collections.deque(itertools.islice(fields(data), most_fields), maxlen=0)
    except WireError:
        return False
    return True


def _locate(data: bytes, position: int, depth: int) -> tuple[int, int, int, int, int]:
    """Return a field's number, its wire type, the bounds of its payload, and where it ends."""
    key, start = read_varint(data, position)
    number, wire_type = key >> 3, key & 7
    if wire_type == DELIMITED:
        length, start = read_varint(data, start)
        stop = end = start + length
    elif wire_type == VARINT:
        stop = end = read_varint(data, start)[1]
    elif wire_type in (FIXED32, FIXED64):
        stop = end = start + (4 if wire_type == FIXED32 else 8)
    elif wire_type == END_GROUP:
        stop = end = start
    elif wire_type == GROUP and depth < _MAX_NESTING:
        inner_type, end = GROUP, start
        while inner_type != END_GROUP:
            stop = end
            inner_number, inner_type, _, _, end = _locate(data, stop, depth + 1)
        if inner_number != number:
            raise WireError
    else:
        raise WireError
    if end > len(data) or not 0 < number < 2**29:
        raise WireError
    return number, wire_type, start, stop, end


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
    return _message({(1, DELIMITED): _is_name, (2, DELIMITED): is_value})


_is_feature = _message(
    {
        (1, DELIMITED): _message({(1, DELIMITED): _anything}),
        (2, DELIMITED): _message(
            {(1, DELIMITED): lambda v: len(v) % 4 == 0, (1, FIXED32): _anything}
        ),
        (3, DELIMITED): _message({(1, DELIMITED): _anything, (1, VARINT): _anything}),
    }
)
_is_feature_entry = _message({(1, DELIMITED): _anything, (2, DELIMITED): _is_feature})
_is_features = _message({(1, DELIMITED): _entry(_is_feature)})
_is_feature_lists = _message({(1, DELIMITED): _entry(_message({(1, DELIMITED): _is_feature}))})

is_example = _message({(1, DELIMITED): _is_features})
is_sequence_example = _message({(1, DELIMITED): _is_features, (2, DELIMITED): _is_feature_lists})
is_example_list = _message({(1, DELIMITED): is_example, (2, DELIMITED): is_example})

_is_tensors = _entry(lambda tensor: tensor.startswith(tag(1, VARINT)))  # It starts with its type.
_is_request = _message(
    {(number, DELIMITED): _anything for number in (1, 3)} | {(2, DELIMITED): _is_tensors}
)
_is_response = _message({(1, DELIMITED): _is_tensors, (2, DELIMITED): _anything})
_is_predict_log = _message({(1, DELIMITED): _is_request, (2, DELIMITED): _is_response})
_is_log = _message({(1, DELIMITED): _anything, (6, DELIMITED): _is_predict_log})


def is_prediction_log(message: bytes) -> bool:
    """Tell whether a message is the PredictionLog of a Predict call with one string as input."""

    def inside(messages: list[bytes], number: int) -> list[bytes]:
        return [f.payload for each in messages for f in fields(each) if f.number == number]

    try:
        calls = inside([message], 6) if _is_log(message) else []
        tensors = inside(inside(inside(calls, 1), 2), 2)
        is_string = [tensor[1:2] for tensor in tensors] == [b"\x07"]
        return is_string and len(inside(tensors, 8)) == 1 and bool(inside(inside(calls, 2), 1))
    except WireError:
        return False


_is_data_set = _message(
    {(1, DELIMITED): _anything, (2, VARINT): _anything, (3, DELIMITED): _anything}
    | {(4, FIXED64): _anything, (5, DELIMITED): _anything}
)


def is_statistics(message: bytes) -> bool:
    """Tell whether a message is a DatasetFeatureStatisticsList, and not an Example or the like."""
    is_data = is_sequence_example(message) or is_example_list(message)
    return not is_data and _message({(1, DELIMITED): _is_data_set})(message)


def starts_like_statistics(head: bytes) -> bool:
    """Tell from the first bytes of a file whether `is_statistics` is worth reading it for."""
    try:
        length, start = read_varint(head, 1)
    except WireError:
        return False
    first = head[start : start + length]
    return head.startswith(b"\n") and (len(first) < length or _is_data_set(first))


def has_two_messages_at_most(record: bytes) -> bool:
    """Tell whether a record has only fields 1 and 2, as bytes: the outline of all three types."""
    position, size = 0, len(record)
    while position < size:
        key, position = read_varint(record, position)
        if key not in (1 << 3 | DELIMITED, 2 << 3 | DELIMITED):
            return False
        length, position = read_varint(record, position)
        position += length
    return True
