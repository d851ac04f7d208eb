"""Reads the repeated fields of a batch of messages, in memory that grows with the data alone.

`decode_proto` pads every message to the longest, so one record of 100,000 values among 1,000
takes gigabytes. But messages laid end to end are one message whose lists are theirs, end to end.
So the batch is joined and decoded as one, with a marker in each list where a message stops.
"""

from __future__ import annotations

import struct
from collections.abc import Sequence
from typing import NamedTuple

import tensorflow as tf

from tfx_dataview import wire
from tfx_dataview.decoders.contract import zero_if
from tfx_dataview.decoders.proto import op
from tfx_dataview.protos.message_types import Field

# Arbitrary, and too long to occur by chance. Data that does hold a marker fails to decode,
# because the markers are counted. The bytes are a valid message, as a group's must be.
_BYTES_MARKER = b"\x0a\x10" + bytes.fromhex("f7c1a95e03d8b46e9d2ac07b51e8f634")
_INTEGER_MARKER = (0x6B3D91A7, 0x5C17E84D)
_FLOAT_MARKER = struct.unpack("<2f", struct.pack("<2I", *_INTEGER_MARKER))


class Repeated(NamedTuple):
    """A list for each message: message i has `values[splits[i]:splits[i + 1]]`."""

    values: tf.Tensor
    splits: tf.Tensor

    def keep(self, mask: tf.Tensor) -> Repeated:
        """Return the lists with only the values where `mask` is true."""
        kept_before = tf.pad(tf.cumsum(tf.cast(mask, tf.int64)), [[1, 0]])
        values = tf.gather(self.values, tf.reshape(tf.where(mask), [-1]))
        return Repeated(values, tf.gather(kept_before, self.splits))

    def owners(self) -> tf.Tensor:
        """Return, for each value, the index of its message."""
        indices = tf.range(tf.size(self.values, tf.int64))
        return tf.searchsorted(self.splits[1:], indices, side="right", out_type=tf.int64)


def read_repeated(messages: tf.Tensor, fields: Sequence[Field]) -> dict[Field, Repeated]:
    """Read `fields` from `messages`."""
    marked = _guard_first(fields)
    separator = b"".join(map(_encode_marker, marked))
    joined = tf.strings.reduce_join(messages, axis=0, separator=separator)
    # The op fails on an empty packed run that follows the last value, so numbers end with a marker.
    ends_with_marker = any(field.is_number for field in fields)
    if ends_with_marker:
        joined = tf.strings.join([joined, separator])
    lengths, columns = op.decode(joined, marked)
    count, zero, one = tf.shape(messages), tf.constant([0]), tf.constant(1, tf.int64)
    one_each = tf.maximum(count, 1)  # An empty batch is joined to one empty message.
    result = {}
    for index, (field, column) in enumerate(zip(marked, columns, strict=True)):
        stops = tf.where(_is_marker(field, column))
        if not ends_with_marker:
            stops = tf.concat([stops, [[tf.cast(lengths[index], tf.int64)]]], 0)
        stops = tf.reshape(stops, _checked_count(field, stops, one_each))
        if index == 0 and len(marked) > 1:
            # The same number, but from the guard's values, so that no optimiser drops its check.
            one_each = tf.reduce_sum(tf.cast(stops >= 0, tf.int32), keepdims=True)
        if field not in fields:
            continue
        starts = tf.pad(stops + (2 if field.is_number else one), [[1, 0]])
        splits, indices = tf.raw_ops.RaggedRange(
            starts=tf.slice(starts, zero, count), limits=tf.slice(stops, zero, count), deltas=one
        )
        lists = Repeated(op.finish(field, tf.gather(column, indices)), splits)
        if field.is_closed_enum:
            lists = lists.keep(op.is_listed(field, lists.values))
        result[field] = lists
    return result


def _checked_count(field: Field, stops: tf.Tensor, expected: tf.Tensor) -> tf.Tensor:
    """Return `expected`, by way of an op that fails, and says why, on any other count."""
    marker = _numeric_marker(field) if field.is_number else _BYTES_MARKER
    fault = (
        f"a message is cut short, or its list {field.name} holds {marker!r}, which the "
        "graph uses to mark where a list ends"
    )
    return expected + zero_if(tf.equal(tf.size(stops), expected), fault)


def _guard_first(fields: Sequence[Field]) -> list[Field]:
    """Put first a field whose marker is spoilt by a message that is cut short and runs into it.

    A marker of numbers will not do: a packed run that swallows it still holds it.
    """
    if all(field.is_number for field in fields):
        taken = {field.number for field in fields}
        number = next(number for number in range(2**29 - 1, 0, -1) if number not in taken)
        return [Field("guard", number, "bytes", repeated=True), *fields]
    return sorted(fields, key=lambda field: field.is_number)


def _is_marker(field: Field, column: tf.Tensor) -> tf.Tensor:
    if not field.is_number:
        return tf.equal(column, _bytes_marker(field))
    first, second = _numeric_marker(field)
    return tf.equal(column[:-1], first) & tf.equal(column[1:], second)


def _numeric_marker(field: Field) -> tuple[float, ...]:
    return _FLOAT_MARKER if field.kind in ("float", "double") else _INTEGER_MARKER


def _bytes_marker(field: Field) -> bytes:
    if field.kind != "group":
        return _BYTES_MARKER
    start, end = (wire.tag(field.number, edge) for edge in (wire.GROUP, wire.END_GROUP))
    return start + _BYTES_MARKER + end


def _encode_marker(field: Field) -> bytes:
    if field.kind == "group":
        return _bytes_marker(field)
    if not field.is_number:
        payload = _BYTES_MARKER
    elif field.wire_type == wire.VARINT:
        zigzag = 2 if field.kind.startswith("sint") else 1
        payload = b"".join(wire.varint(number * zigzag) for number in _INTEGER_MARKER)
    else:
        integer = "I" if field.wire_type == wire.FIXED32 else "Q"
        code = {"float": "f", "double": "d"}.get(field.kind, integer)
        payload = struct.pack(f"<2{code}", *_numeric_marker(field))
    return wire.bytes_field(field.number, payload)
