"""Builds the tensors of a ProtoDecoder, one level of messages at a time."""

from __future__ import annotations

from collections.abc import Sequence

import tensorflow as tf

from tfx_dataview.decoders.proto import op
from tfx_dataview.decoders.proto.repeated import Lists, read_repeated
from tfx_dataview.decoders.proto.singular import Singles, read_singular
from tfx_dataview.protos.message_types import Field, MessageTypes
from tfx_dataview.protos.outputs import Output, Steps


class DecodedBatch:
    """The fields on the way to `outputs` and to `rows`, each read once from a batch of records.

    A singular field has one entry for each message of the last repeated field above it (or for
    each record), because an absent message is read as an empty one.
    """

    def __init__(
        self, schema: MessageTypes, records: tf.Tensor, outputs: Sequence[Output], rows: Steps
    ) -> None:
        self._schema = schema
        self._singles: dict[Steps, Singles] = {}
        self._lists: dict[Steps, Lists] = {}
        self._presence_splits: dict[Steps, tf.Tensor] = {}
        self._zero, self._one = tf.constant(0), tf.constant(1)
        self._read(records, (), [output.steps for output in outputs] + [rows])
        self._row_levels = _levels(rows)
        # For each level above the rows, the index there of each row's ancestor.
        self._ancestors: list[tf.Tensor] = []
        for level in reversed(self._row_levels):
            owners = self._lists[level].owners()
            below = self._ancestors
            self._ancestors = [tf.gather(owners, below[0]) if below else owners, *below]

    def tensor(self, output: Output) -> tf.Tensor | tf.RaggedTensor:
        """Return one output."""
        levels = _levels(output.steps)
        shared = sum(level in self._row_levels for level in levels)
        splits = [self._lists[level].splits for level in levels[shared:]]
        values = self._values(output)
        if output.gate and output.fill is None:
            values = tf.dynamic_partition(values, self._singles[output.gate].is_set, 2)[1]
            splits.append(self._splits_of(output.gate))
        if output.as_names:
            values = _enum_names(output.steps[-1], values)
        if shared < len(self._row_levels):
            values, splits = _gather(values, splits, self._ancestors[shared])
        return tf.RaggedTensor.from_nested_row_splits(values, splits, validate=False)

    def record_index(self) -> tf.RaggedTensor:
        """Return the record that each row is from, in the form that tfx-bsl takes."""
        indices = self._ancestors[0]
        splits = tf.range(tf.size(indices, tf.int64) + 1)
        return tf.RaggedTensor.from_row_splits(indices, splits, validate=False)

    def _read(self, messages: tf.Tensor, here: Steps, paths: list[Steps]) -> None:
        below: dict[Field, list[Steps]] = {}
        for path in paths:
            if len(path) > len(here):
                below.setdefault(path[len(here)], []).append(path)
        if not below:
            return
        siblings = self._schema.fields(here[-1].message if here else self._schema.root)
        singular = [field for field in below if not field.repeated]
        repeated = [field for field in below if field.repeated]
        singles = read_singular(messages, singular, siblings) if singular else {}
        lists = read_repeated(messages, repeated) if repeated else {}
        for field, paths_below in below.items():
            steps = (*here, field)
            if field.is_map:
                lists[field] = self._without_stale_entries(field, lists[field])
            if field.repeated:
                self._lists[steps] = lists[field]
            else:
                self._singles[steps] = singles[field]
            self._read((lists if field.repeated else singles)[field].values, steps, paths_below)

    def _without_stale_entries(self, field: Field, entries: Lists) -> Lists:
        """Keep the last entry of each key of a map."""
        key, value = sorted(self._schema.fields(field.message), key=lambda field: field.number)
        if value.is_closed_enum:  # An unknown number takes its whole entry with it.
            number = Field(value.name, value.number, "int32")
            numbers = read_singular(entries.values, [number])[number].values
            entries = entries.keep(op.is_listed(value, numbers))
        keys = read_singular(entries.values, [key])[key].values
        count = tf.size(keys, tf.int64)
        pairs = entries.owners() * count + tf.unique(keys, tf.int64).idx
        slots = tf.unique(pairs, tf.int64).idx
        positions = tf.range(count)
        last = tf.math.unsorted_segment_max(positions, slots, count)
        return entries.keep(tf.equal(tf.gather(last, slots), positions))

    def _values(self, output: Output) -> tf.Tensor:
        if output.steps[-1].repeated:
            return self._lists[output.steps].values
        values = self._singles[output.steps].values
        for default, gate in (output.declared, output.steps), (output.fill, output.gate):
            if default is not None and gate:
                is_set = tf.cast(self._singles[gate].is_set, tf.bool)
                values = tf.where(is_set, values, tf.constant(default, values.dtype))
        return values

    def _splits_of(self, gate: Steps) -> tf.Tensor:
        if gate not in self._presence_splits:
            self._presence_splits[gate] = tf.raw_ops.RaggedRange(
                starts=self._zero, limits=self._singles[gate].is_set, deltas=self._one
            ).rt_nested_splits
        return self._presence_splits[gate]


def _levels(steps: Steps) -> list[Steps]:
    return [steps[: index + 1] for index, field in enumerate(steps) if field.repeated]


def _gather(
    values: tf.Tensor, splits: list[tf.Tensor], rows: tf.Tensor
) -> tuple[tf.Tensor, list[tf.Tensor]]:
    if not splits:
        return tf.gather(values, rows), []
    splits, values = tf.raw_ops.RaggedGather(
        params_nested_splits=splits,
        params_dense_values=values,
        indices=rows,
        OUTPUT_RAGGED_RANK=len(splits),
    )
    return values, splits


def _enum_names(field: Field, numbers: tf.Tensor) -> tf.Tensor:
    """Name each number. One that has no name becomes its digits, as in protobuf's JSON."""
    assert field.enum
    positions, listed = op.find_in_enum(field, numbers)
    names = tf.gather(tf.constant(list(field.enum.names.values())), positions)
    unlisted = tf.where(~listed)
    digits = tf.strings.as_string(tf.gather_nd(numbers, unlisted))
    return tf.tensor_scatter_nd_update(names, unlisted, digits)
