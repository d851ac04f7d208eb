"""Builds the tensors of a ProtoDecoder, one level of messages at a time."""

from __future__ import annotations

from collections.abc import Sequence

import tensorflow as tf

from tfx_dataview.decoders.proto import op
from tfx_dataview.decoders.proto.repeated import Repeated, read_repeated
from tfx_dataview.decoders.proto.singular import Singles, read_singular
from tfx_dataview.protos.message_types import Field, MessageTypes, Steps
from tfx_dataview.protos.outputs import Output


class DecodedBatch:
    """The fields on the way to `outputs` and to `rows`, each read once from a batch of records.

    A singular field has one entry for each message of the last repeated field above it (or for
    each record), because an absent message is read as an empty one.
    """

    def __init__(
        self, types: MessageTypes, records: tf.Tensor, outputs: Sequence[Output], rows: Steps
    ) -> None:
        self._types = types
        self._singles: dict[Steps, Singles] = {}
        self._lists: dict[Steps, Repeated] = {}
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
        siblings = self._types.inside(here)
        sources = {field: _read_from(field, siblings) for field in below}
        on_wire = list(dict.fromkeys(source for each in sources.values() for source in each))
        singular = [field for field in on_wire if not field.repeated]
        repeated = [field for field in on_wire if field.repeated]
        singles = read_singular(messages, singular, siblings) if singular else {}
        lists = read_repeated(messages, repeated) if repeated else {}
        maps = {field: self._entries(field, lists[field]) for field in repeated if field.is_map}
        for field, paths_below in below.items():
            steps = (*here, field)
            if field.is_map:
                lists[field] = _without_stale_entries(*maps[field])
            elif field.key is not None:
                singles[field] = _entry_of(field.key, *maps[sources[field][0]])
            elif field.kind == "oneof":
                singles[field] = _choice({member: singles[member] for member in sources[field]})
            if field.repeated:
                self._lists[steps] = lists[field]
            else:
                self._singles[steps] = singles[field]
            self._read((lists if field.repeated else singles)[field].values, steps, paths_below)

    def _entries(self, field: Field, entries: Repeated) -> tuple[Repeated, tf.Tensor]:
        """Return the entries of a map, and their keys."""
        key, value = self._types.key_and_value(field)
        if value.is_closed_enum:  # An unknown number takes its whole entry with it.
            number = Field(value.name, value.number, "int32")
            numbers = read_singular(entries.values, [number])[number].values
            entries = entries.keep(op.is_listed(value, numbers))
        return entries, read_singular(entries.values, [key])[key].values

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


def _read_from(field: Field, siblings: Sequence[Field]) -> list[Field]:
    """Return the fields on the wire behind a field: a key's map, or the members of a oneof."""
    if field.kind == "oneof":
        return [member for member in siblings if member.oneof == field.oneof]
    return [field] if field.key is None else [f for f in siblings if f.number == field.number]


def _without_stale_entries(entries: Repeated, keys: tf.Tensor) -> Repeated:
    """Keep the last entry of each key of a map."""
    count = tf.size(keys, tf.int64)
    pairs = entries.owners() * count + tf.unique(keys, tf.int64).idx
    slots = tf.unique(pairs, tf.int64).idx
    positions = tf.range(count)
    last = tf.math.unsorted_segment_max(positions, slots, count)
    return entries.keep(tf.equal(tf.gather(last, slots), positions))


def _entry_of(key: int | bytes, entries: Repeated, keys: tf.Tensor) -> Singles:
    """Return each map's last entry that has this key, or else an empty message."""
    wanted = tf.constant(key if isinstance(key, bytes) else int(key), keys.dtype)
    values, splits = entries.keep(tf.equal(keys, wanted))
    is_set = splits[1:] > splits[:-1]
    padded = tf.concat([[b""], values], 0)
    return Singles(
        tf.gather(padded, splits[1:] * tf.cast(is_set, tf.int64)), tf.cast(is_set, tf.int32)
    )


def _choice(members: dict[Field, Singles]) -> Singles:
    """Return the number of the member that is set."""
    numbers = tf.add_n([single.is_set * field.number for field, single in members.items()])
    return Singles(tf.cast(numbers, tf.int64), tf.minimum(numbers, 1))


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
