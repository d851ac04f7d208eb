"""The Arrow type of each kind of field, and how its values become an array of that type."""

from __future__ import annotations

import dataclasses
from collections.abc import Container, Iterator, Sequence
from typing import NoReturn

import numpy as np
import pyarrow as pa

from tfx_dataview.buffers import bitmap, offsets_of
from tfx_dataview.protos.decoded import DecodedProtos, dtype_of
from tfx_dataview.protos.message_types import Field, MessageTypes, Steps, choices
from tfx_dataview.protos.paths import Expansion, is_wrapper, path_of
from tfx_dataview.protos.table import Node, SoundRecordError
from tfx_dataview.records.utf8 import invalid_utf8
from tfx_dataview.wording import argument

_TIMES = {
    "google.protobuf.Timestamp": pa.timestamp("ns", "UTC"),
    "google.protobuf.Duration": pa.duration("ns"),
}
_SAFE_SECONDS = 9_223_372_033  # With any nanos, this many fit in 64 bits of nanoseconds.


@dataclasses.dataclass(slots=True)
class FieldType:
    """One value of a field: for a repeated field, one element."""

    node: Node
    type: pa.DataType
    parts: Sequence[FieldType] = ()
    is_entry: bool = False  # Of a map.
    outer_type: pa.DataType = None  # With the list around it, if the field is repeated.

    def __post_init__(self) -> None:
        is_repeated = self.node.steps[-1].repeated
        self.outer_type = list_type(self.type, self.is_entry) if is_repeated else self.type

    def paths(self) -> Iterator[Steps]:
        if not self.parts:
            yield self.node.steps
        for part in self.parts:
            yield from part.paths()

    def array(self, decoded: DecodedProtos, count: int, gate: Node | None) -> pa.Array:
        """Return `count` values, which are null where the field `gate` is absent."""
        if not count or (gate and not decoded.has(gate)):
            return decoded.nulls(self.type, count)
        field = self.node.steps[-1]
        if is_wrapper(field):
            return self.parts[0].array(decoded, count, gate)
        validity, nulls = None, 0
        if gate and (nulls := count - np.count_nonzero(present := decoded.presence(gate, count))):
            validity = bitmap(present)
        if pa.types.is_struct(self.type):
            children = [part._inside(decoded, count) for part in self.parts]
            return pa.Array.from_buffers(self.type, count, [validity], nulls, 0, children)
        data = self._data(decoded, count)
        if self.type == pa.string() and field.kind == "string" and not field.checks_utf8:
            _require_text(data, count, decoded, self.node)
        return pa.Array.from_buffers(self.type, count, [validity, *data], nulls)

    def _inside(self, decoded: DecodedProtos, slots: int) -> pa.Array:
        """Return the field as a child of its message."""
        node, field = self.node, self.node.steps[-1]
        if not field.repeated:
            return self.array(decoded, slots, node if field.has_presence else None)
        elements = self.array(decoded, decoded.count(node, slots), None)
        return in_lists(self.outer_type, decoded.offsets(node, slots), elements)

    def _data(self, decoded: DecodedProtos, count: int) -> list[pa.Buffer]:
        node, field = self.node, self.node.steps[-1]
        if field.message in _TIMES:
            return [pa.py_buffer(self._nanoseconds(decoded, count))]
        if field.message:
            return [bitmap(np.ones(count, bool))]
        if not field.is_number:
            offsets, text = decoded.strings(node, count)
            return [pa.py_buffer(offsets), text]
        numbers = decoded.numbers(node, count)
        if field.enum:
            names = decoded.named(field.enum, numbers)
            return [pa.py_buffer(offsets_of(names).astype(np.int32)), names.buffers()[2]]
        return [bitmap(numbers) if field.kind == "bool" else pa.py_buffer(numbers)]

    def _nanoseconds(self, decoded: DecodedProtos, count: int) -> np.ndarray:
        seconds, nanos = (decoded.numbers(part.node, count) for part in self.parts)
        for slot in np.flatnonzero((seconds > _SAFE_SECONDS) | (seconds < -_SAFE_SECONDS)):
            # The least int64 is left out, since pandas takes it for a missing time.
            if abs(int(seconds[slot]) * 10**9 + int(nanos[slot])) >= 2**63:
                path = path_of(self.node.steps)
                parts = f"{path}.seconds", f"{path}.nanos"
                _refuse(
                    decoded,
                    self.node,
                    int(slot),
                    f"{path} is {seconds[slot]:,} seconds, and Arrow's nanoseconds hold 292 years "
                    "either way. Pass "
                    + argument("columns", *parts, text=f"columns={list(parts)}")
                    + ", and the other fields that you want. Or read all as numbers with "
                    "dv.ProtoDecoder.",
                )
        return seconds * 10**9 + nanos


class FieldTypes:
    """Makes field types, and adds the nodes that they need. Strings in `as_bytes` become binary."""

    def __init__(self, types: MessageTypes, expansion: Expansion, as_bytes: Container[str]) -> None:
        self._types = types
        self._expansion = expansion
        self._as_bytes = as_bytes

    def of(self, node: Node) -> FieldType:
        field = node.steps[-1]
        if field.message is None:
            return FieldType(node, self._scalar_type(node.steps))
        if field.message in _TIMES or is_wrapper(field):
            parts = [self.of(node.child(inner)) for inner in self._types.inside(node.steps)]
            return FieldType(node, _TIMES.get(field.message, parts[0].type), parts)
        inside = with_choices(list(self._expansion.inside(node.steps)))
        parts = [self.of(node.child(inner)) for inner in inside]
        if not parts:
            return FieldType(node, pa.bool_())  # Parquet and DuckDB refuse a struct with no fields.
        if field.is_map and len(parts) == 2:
            parts.sort(key=lambda part: part.node.steps[-1].number)
            key = pa.field("key", parts[0].type, nullable=False)
            return FieldType(node, pa.struct([key, ("value", parts[1].type)]), parts, is_entry=True)
        fields = [(part.node.steps[-1].name, part.outer_type) for part in parts]
        return FieldType(node, pa.struct(fields), parts)

    def _scalar_type(self, steps: Steps) -> pa.DataType:
        field = steps[-1]
        if field.kind == "bytes" or (self._as_bytes and path_of(steps) in self._as_bytes):
            return pa.binary()
        if field.kind == "string" or field.enum:
            return pa.string()
        return pa.from_numpy_dtype(dtype_of(field))


def with_choices(fields: Sequence[Field]) -> Iterator[Field]:
    """Yield the fields, each oneof after the field that says which member is set."""
    waiting = choices(fields)
    for field in fields:
        if field.oneof in waiting:
            yield waiting.pop(field.oneof)
        yield field


def list_type(element: pa.DataType, is_map: bool) -> pa.DataType:
    return pa.map_(element[0].type, element[1].type) if is_map else pa.list_(element)


def in_lists(kind: pa.DataType, offsets: np.ndarray, elements: pa.Array) -> pa.Array:
    buffers = [None, pa.py_buffer(offsets)]
    return pa.Array.from_buffers(kind, len(offsets) - 1, buffers, 0, 0, [elements])


def _require_text(data: list[pa.Buffer], count: int, decoded: DecodedProtos, node: Node) -> None:
    """proto2 lets a string hold any bytes, so such a record is not damaged, and is not skipped."""
    invalid = invalid_utf8(pa.Array.from_buffers(pa.binary(), count, [None, *data]))
    if invalid is not None:
        path = path_of(node.steps)
        cure = argument("bytes_features", path, text=f"bytes_features=[{path!r}]")
        reason = f"the string {path} is not UTF-8. Pass " + cure + " to read it as bytes."
        _refuse(decoded, node, int(invalid.argmax()), reason)


def _refuse(decoded: DecodedProtos, node: Node, slot: int, reason: str) -> NoReturn:
    (position,) = decoded.records_of(node, np.array([slot]))
    raise SoundRecordError(decoded.batch.error(position, reason))
