"""Reads the singular fields of a batch of messages by protobuf's rules, which the op ignores."""

from __future__ import annotations

import functools
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import tensorflow as tf

from tfx_dataview.decoders.proto import op
from tfx_dataview.protos.message_types import Field


class Singles(NamedTuple):
    """A value for each message, and an int32 that is 1 where the field is set and 0 elsewhere."""

    values: tf.Tensor
    is_set: tf.Tensor


def read_singular(
    messages: tf.Tensor, fields: Sequence[Field], siblings: Sequence[Field] = ()
) -> dict[Field, Singles]:
    """Read `fields`. `siblings` are all the fields of their message type."""
    oneofs = [
        members
        for oneof in dict.fromkeys(field.oneof for field in fields if field.oneof)
        if len(members := [field for field in siblings if field.oneof == oneof]) > 1
    ]
    members = [member for oneof in oneofs for member in oneof]
    singles, flags = _read(messages, fields, [field for field in members if field not in fields])
    if not oneofs:
        return singles

    # The op keeps every member of a oneof. The rare messages that have several are read again.
    written = [tf.add_n([flags[member] for member in oneof]) for oneof in oneofs]
    clashes = tf.where(functools.reduce(tf.maximum, written) > 1)
    clashing, count = _never_empty(tf.gather_nd(messages, clashes))
    settled = tf.slice(op.settle_oneofs(clashing, members), [0], count)
    for field, again in _read(settled, [f for f in fields if f in members], [])[0].items():
        values, is_set = singles[field]
        singles[field] = Singles(
            tf.tensor_scatter_nd_update(values, clashes, again.values),
            tf.tensor_scatter_nd_update(is_set, clashes, again.is_set),
        )
    return singles


def _read(
    messages: tf.Tensor, fields: Sequence[Field], rivals: Sequence[Field]
) -> tuple[dict[Field, Singles], dict[Field, tf.Tensor]]:
    """Return `fields`, and for `rivals` too a 1 for each message where they are on the wire."""
    # The op keeps the last occurrence. But those of a message are merged, and a closed enum
    # keeps the last that it knows.
    declared = [replace(f, repeated=bool(f.message) or f.is_closed_enum) for f in fields]
    messages, count = _never_empty(messages)
    counts, columns = op.decode(messages, [*declared, *rivals])
    start, flat = tf.constant([0]), tf.constant([-1])
    present = tf.slice(counts, [0, 0], tf.concat([count, flat], 0))
    if any(field.repeated for field in declared):
        present = tf.minimum(present, 1)
    flags = dict(zip([*fields, *rivals], tf.unstack(present, len(columns), axis=1), strict=True))
    singles = {}
    for index, field in enumerate(fields):
        column, is_set = op.finish(field, columns[index]), flags[field]
        if field.message:
            values = tf.strings.reduce_join(column, axis=1)
        elif field.is_closed_enum:
            values, is_set = _last_listed(field, column, counts[:, index])
            is_set = tf.slice(is_set, start, count)
        else:
            values = tf.reshape(column, flat)
        singles[field] = Singles(tf.slice(values, start, count), is_set)
    return singles, flags


def _never_empty(messages: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
    """Give an empty batch, which the op refuses, one empty message. Also return the true shape.

    For any other batch, neither this nor slicing the results back copies anything.
    """
    count = tf.shape(messages)
    return tf.pad(messages, tf.nn.relu([[0, 1]] - count)), count


def _last_listed(field: Field, column: tf.Tensor, counts: tf.Tensor) -> Singles:
    listed = tf.reshape(op.is_listed(field, tf.reshape(column, [-1])), tf.shape(column))
    places = tf.range(1, tf.shape(column)[1] + 1)
    last = tf.reduce_max(places * tf.cast(listed & (places <= counts[:, None]), tf.int32), axis=1)
    values = tf.reduce_sum(column * tf.cast(tf.equal(places, last[:, None]), tf.int64), axis=1)
    return Singles(values, tf.minimum(last, 1))
