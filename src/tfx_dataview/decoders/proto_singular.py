"""Reads the singular fields of a batch of messages by protobuf's rules, which the op ignores."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import tensorflow as tf

from tfx_dataview.decoders import proto_op
from tfx_dataview.decoders.proto_schema import Field


class Singles(NamedTuple):
    """A value for each message, and an int32 that is 1 where the field is set and 0 elsewhere."""

    values: tf.Tensor
    is_set: tf.Tensor


def read_singular(
    messages: tf.Tensor, fields: Sequence[Field], siblings: Sequence[Field]
) -> tuple[dict[Field, Singles], tf.Tensor]:
    """Read `fields`, given all the fields of their message type.

    Also returns the messages, as a tensor that is ready once all were found to be well formed.
    """
    oneofs = [
        members
        for oneof in dict.fromkeys(field.oneof for field in fields if field.oneof)
        if len(members := [field for field in siblings if field.oneof == oneof]) > 1
    ]
    rivals = [field for members in oneofs for field in members if field not in fields]
    asked = [*fields, *rivals]
    # The op keeps the last occurrence. But those of a message are merged, and a closed enum
    # keeps the last that it knows.
    declared = [replace(f, repeated=f in fields and _needs_all(f)) for f in asked]
    counts, columns = _decode(messages, declared)
    with tf.control_dependencies([counts] if not tf.executing_eagerly() else []):
        checked = tf.identity(messages)
    flags = tf.unstack(tf.minimum(counts, 1), len(asked), axis=1) if asked else []
    singles = {}
    for index, field in enumerate(fields):
        column = proto_op.finish(field, columns[index])
        if field.message:
            singles[field] = Singles(tf.strings.reduce_join(column, axis=1), flags[index])
        elif field.is_closed_enum:
            singles[field] = _last_listed(field, column, counts[:, index])
        else:
            singles[field] = Singles(tf.reshape(column, [-1]), flags[index])
    for members in oneofs:
        written = tf.add_n([flags[asked.index(member)] for member in members])
        singles.update(_settle_oneof(messages, members, tf.where(written > 1), singles))
    return singles, checked


def _needs_all(field: Field) -> bool:
    return bool(field.message) or field.is_closed_enum


def _decode(
    messages: tf.Tensor, fields: Sequence[Field], parse: bool = False
) -> tuple[tf.Tensor, list[tf.Tensor]]:
    # The op refuses an empty batch. For any other, neither the pad nor the slices copy anything.
    count = tf.size(messages)
    padded = tf.pad(messages, [[0, tf.maximum(1 - count, 0)]])
    counts, columns = proto_op.decode(padded, fields, parse=parse)
    start, size = tf.constant([0, 0]), tf.stack([count, -1])
    return tf.slice(counts, start, size), [tf.slice(column, start, size) for column in columns]


def _last_listed(field: Field, column: tf.Tensor, counts: tf.Tensor) -> Singles:
    listed = tf.reshape(proto_op.is_listed(field, tf.reshape(column, [-1])), tf.shape(column))
    places = tf.range(1, tf.shape(column)[1] + 1)
    last = tf.reduce_max(places * tf.cast(listed & (places <= counts[:, None]), tf.int32), axis=1)
    values = tf.reduce_sum(column * tf.cast(tf.equal(places, last[:, None]), tf.int64), axis=1)
    return Singles(values, tf.minimum(last, 1))


def _settle_oneof(
    messages: tf.Tensor, members: list[Field], clashes: tf.Tensor, singles: dict[Field, Singles]
) -> dict[Field, Singles]:
    """Keep only the member written last, in the rare messages (`clashes`) that have several."""
    counts, columns = _decode(tf.gather_nd(messages, clashes), members, parse=True)
    kept = tf.unstack(counts, len(members), axis=1)
    # Protobuf writes a number that a closed enum lacks back out, though it set nothing.
    won = [
        flag * tf.cast(proto_op.is_listed(member, tf.reshape(column, [-1])), tf.int32)
        if member.is_closed_enum
        else flag
        for member, flag, column in zip(members, kept, columns, strict=True)
    ]
    settled = {}
    for index, member in enumerate(members):
        if member not in singles:
            continue
        values, is_set = singles[member]
        flag = kept[index]
        if member.is_closed_enum:
            flag *= tf.gather_nd(is_set, clashes) * (1 - (tf.add_n(won) - won[index]))
        if member.message:  # Occurrences before a rival's are not merged.
            parts = proto_op.finish(member, tf.reshape(columns[index], [-1]))
            values = tf.tensor_scatter_nd_update(values, clashes, parts)
        settled[member] = Singles(values, tf.tensor_scatter_nd_update(is_set, clashes, flag))
    return settled
