"""Runs a plan in the kernel, and gives the very columns that its graph gives."""

from __future__ import annotations

import dataclasses
import functools
from collections.abc import Iterable, Sequence

import numpy as np
import pyarrow as pa

from tfx_dataview.buffers import binary_array, from_bytes, from_numpy, list_array, offsets_from
from tfx_dataview.protos.decoded import DecodedProtos, Leveled, dtype_of
from tfx_dataview.protos.message_types import Field, MessageTypes, Steps, Value
from tfx_dataview.protos.outputs import Output
from tfx_dataview.protos.paths import path_of
from tfx_dataview.protos.plan import Plan
from tfx_dataview.protos.table import FieldTable, Node
from tfx_dataview.protos.type_check import check_batch
from tfx_dataview.records.arrow_decoder import ArrowDecoder
from tfx_dataview.records.batches import RawBatch
from tfx_dataview.records.columns import assemble
from tfx_dataview.records.declared import BOOL, Declared

_INT64 = np.dtype(np.int64)


class FlatDecoder(ArrowDecoder):
    """Gives a column of lists for each output of a plan.

    `order` names its columns, the record index among them. Left out, they are sorted.
    """

    empty_is_missing = True

    def __init__(self, plan: Plan, order: Sequence[str] | None = None) -> None:
        self.plan = plan
        self.record_index_column = index = plan.index_name
        root = Node()
        self._outputs = {each.name: (each, root.along(each.steps)) for each in plan.outputs}
        self._rows = root.along(plan.rows)
        self._table = FieldTable(plan.types, root, plan.cut)
        names = [*(order or self._outputs), *([index] if index else [])]
        self._names = list(dict.fromkeys(names)) if order else sorted(names)

    @functools.cached_property
    def schema(self) -> pa.Schema:
        return pa.schema(map(self._field, self._names))

    def project(self, names: Iterable[str]) -> FlatDecoder:
        wanted = list(names)
        return FlatDecoder(self.plan.project(wanted), wanted)

    def check(self, batch: RawBatch) -> None:
        check_batch(self.types, self.paths, batch)

    @property
    def paths(self) -> list[Steps]:
        """The paths that it decodes."""
        return self.plan.paths

    @property
    def types(self) -> MessageTypes:
        return self.plan.types

    def as_view(self) -> Plan:
        return self.plan

    def ragged_dimensions(self, name: str) -> list[str]:
        """Name each ragged dimension of a column. Those of one name have the same lengths."""
        if name == self.record_index_column:
            return [""]
        output = self._outputs[name][0]
        ends = [at + 1 for at in repeated_below(output.steps, self.plan.rows)]
        ends += [len(output.gate)] if output.gate and _is_optional(output) else []
        return ["/".join(field.name for field in output.steps[:end]) for end in ends]

    def __call__(self, batch: RawBatch) -> pa.RecordBatch:
        decoded = DecodedProtos(self._table, batch, self._rows)
        schema, lists = self._schema_for(decoded), _Lists(decoded)
        if not schema.names:
            return assemble(decoded.num_rows, {}, "", {})
        columns = [
            Leveled(lists.of_one(from_numpy(decoded.record_index)), len(self._rows))
            if name == self.record_index_column
            else lists.column(*self._outputs[name], bool(self.ragged_dimensions(name)))
            for name in schema.names
        ]
        return pa.RecordBatch.from_arrays(decoded.in_rows(columns), schema=schema)

    def _schema_for(self, decoded: DecodedProtos) -> pa.Schema:
        """Return the columns to make of a batch."""
        return self.schema

    def _field(self, name: str) -> pa.Field:
        if name == self.record_index_column:
            return pa.field(name, pa.large_list(pa.int64()))
        output = self._outputs[name][0]
        leaf = output.steps[-1]
        is_number = leaf.is_number and not output.as_names
        kind = pa.from_numpy_dtype(_wide(leaf)) if is_number else pa.large_binary()
        for _ in range(max(1, len(self.ragged_dimensions(name)))):
            kind = pa.large_list(kind)
        return self._declared(output).on(pa.field(name, kind))

    def _declared(self, output: Output) -> Declared:
        *above, leaf = output.steps
        names = BOOL.names if leaf.kind == "bool" else {}
        is_in_timestamp = bool(above) and above[-1].message == "google.protobuf.Timestamp"
        in_map = self._map_of(output)
        return Declared(
            is_list=bool(repeated_below(output.steps, self.plan.rows)) and not _is_optional(output),
            is_bytes=leaf.kind == "bytes",
            is_timestamp=is_in_timestamp and leaf.name == "seconds",
            names=leaf.enum.names if leaf.enum and not output.as_names else names,
            in_map=in_map,
            hides_keys=bool(in_map),
        )

    def _map_of(self, output: Output) -> tuple[str, int] | None:
        """Return the path and depth of the map whose values these are, if its keys are at hand."""
        steps = output.steps
        for depth, at in enumerate(repeated_below(steps, self.plan.rows), 1):
            if not steps[at].is_map:
                continue
            key, value = self.plan.types.key_and_value(steps[at])
            path = path_of(steps[: at + 1])
            has_keys = key.kind == "string" and f"{path}.key" in self._outputs
            if has_keys and steps[at + 1] == value and output.name.startswith(f"{path}.value"):
                return path, depth
        return None


def repeated_below(steps: Steps, rows: Steps) -> list[int]:
    """Return the positions of the repeated fields on a path that are not also above the rows."""
    return [i for i, f in enumerate(steps) if f.repeated and steps[: i + 1] != rows[: i + 1]]


def _is_optional(output: Output) -> bool:
    """Tell whether each value is in a list of its own, which is empty where it is absent."""
    return output.fill is None and output.gate is not None


def _wide(field: Field) -> np.dtype:
    dtype = dtype_of(field)
    return dtype if dtype.kind == "f" or dtype == np.uint64 else _INT64


@dataclasses.dataclass
class _Lists:
    """Makes the columns of one batch. Those with the same offsets share them."""

    decoded: DecodedProtos
    offsets: dict[Node | int, np.ndarray] = dataclasses.field(default_factory=dict)

    def column(self, output: Output, nodes: Sequence[Node], is_ragged: bool) -> Leveled:
        gate = nodes[len(output.gate) - 1] if output.gate else None

        def values(count: int) -> pa.Array:
            array = self._values(output, nodes[-1], gate, count)
            if gate and output.fill is None:
                return list_array(self._presence_offsets(gate, count), array)
            return array if is_ragged else self.of_one(array)

        return self.decoded.column(nodes, values, self._of_elements)

    def of_one(self, values: pa.Array) -> pa.Array:
        return list_array(self._counting(len(values)), values)

    def _values(self, output: Output, leaf: Node, gate: Node | None, count: int) -> pa.Array:
        """Return the values that are present, or stand in for those that are not."""
        decoded, field = self.decoded, leaf.steps[-1]
        kept = decoded.presence(gate, count) if gate and output.fill is None else None
        default = output.declared if output.fill is None else output.fill
        unset = None
        if default is not None:
            unset = ~decoded.presence(gate if gate and output.fill is not None else leaf, count)
        if default is None and not decoded.has(leaf) and not output.as_names:
            return self._zeros(field, count if kept is None else np.count_nonzero(kept))
        if kept is not None and kept.all():
            kept = None
        if not field.is_number:
            offsets, text = decoded.strings(leaf, count)
            offsets = offsets if kept is None else offsets[np.append(kept, True)]
            strings = binary_array(offsets.astype(np.int64), text)
            if unset is None:
                return strings
            return _filled(decoded, strings, unset if kept is None else unset[kept], default)
        numbers = decoded.numbers(leaf, count)
        if unset is not None:
            decoded.spend(0 if decoded.has(leaf) else 8 * count)
            numbers = np.where(unset, np.array(default, _wide(field)), numbers)
        numbers = (numbers if kept is None else numbers[kept]).astype(_wide(field), copy=False)
        if field.enum and output.as_names:
            return decoded.named(field.enum, numbers)
        return from_numpy(numbers)

    def _zeros(self, field: Field, count: int) -> pa.Array:
        if field.is_number:
            return from_numpy(self.decoded.zeros(_wide(field), count))
        return binary_array(self.decoded.zeros(_INT64, count + 1), b"")

    def _of_elements(self, node: Node, slots: int, elements: pa.Array) -> pa.Array:
        if not len(elements):
            return list_array(self.decoded.zeros(_INT64, slots + 1), elements)
        if node not in self.offsets:
            self.offsets[node] = self.decoded.offsets(node, slots).astype(np.int64)
        return list_array(self.offsets[node], elements)

    def _presence_offsets(self, gate: Node, slots: int) -> np.ndarray:
        if not self.decoded.has(gate):
            return self.decoded.zeros(_INT64, slots + 1)
        if gate not in self.offsets:
            self.offsets[gate] = offsets_from(self.decoded.presence(gate, slots))
        return self.offsets[gate]

    def _counting(self, slots: int) -> np.ndarray:
        if slots not in self.offsets:
            self.offsets[slots] = np.arange(slots + 1)
        return self.offsets[slots]


def _filled(
    decoded: DecodedProtos, strings: pa.Array, unset: np.ndarray, default: Value | None
) -> pa.Array:
    assert isinstance(default, bytes)
    places = np.where(unset, len(strings), np.arange(len(strings)))
    return decoded.take(pa.concat_arrays([strings, from_bytes([default])]), places)
