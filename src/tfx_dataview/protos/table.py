"""Compiles paths to the kernel's table of fields, and runs it."""

from __future__ import annotations

import dataclasses
import warnings
from collections.abc import Container, Iterable, Sequence
from typing import Any

from tfx_dataview.errors import DataViewWarning, UndecodableError
from tfx_dataview.kernel import protos as kernel
from tfx_dataview.kernel.protos import Fault, Kind
from tfx_dataview.protos.message_types import Field, MessageTypes, Steps, choices
from tfx_dataview.protos.paths import left_out, path_of
from tfx_dataview.records.batches import RawBatch

# An absent field takes no room in a record, and its full width in a column. A batch whose columns
# would outgrow both of these limits is decoded in parts.
_BATCH_BYTES = 40 << 20
_GROWTH = 8
_RECORD_BYTES = 2 << 30

_KINDS = {
    **dict.fromkeys(("int32", "uint32", "enum", "oneof"), Kind.VARINT32),
    **dict.fromkeys(("int64", "uint64"), Kind.VARINT64),
    **dict.fromkeys(("float", "fixed32", "sfixed32"), Kind.FIXED32),
    **dict.fromkeys(("double", "fixed64", "sfixed64"), Kind.FIXED64),
    **dict.fromkeys(("string", "bytes"), Kind.BYTES),
    "sint32": Kind.ZIGZAG32,
    "sint64": Kind.ZIGZAG64,
    "bool": Kind.BOOL,
    "message": Kind.MESSAGE,
    "group": Kind.GROUP,
}


@dataclasses.dataclass(eq=False, slots=True)
class Node:
    """A field at one path, and its row in the table."""

    steps: Steps = ()
    parent: Node | None = None
    children: dict[str, Node] = dataclasses.field(default_factory=dict)
    is_wanted: bool = True  # The others are only read to see whether they displace one that is.
    row: int = 0

    def child(self, field: Field) -> Node:
        """Return the node of a field inside this one, and add it if it is new."""
        if field.name not in self.children:
            self.children[field.name] = Node((*self.steps, field), self)
        return self.children[field.name]

    def along(self, steps: Steps) -> list[Node]:
        """Return the node of each step, and add those that are new."""
        nodes, node = [], self
        for field in steps:
            nodes.append(node := node.child(field))
        return nodes


class FieldTable:
    """The fields under `root`, compiled. Add no node afterwards.

    Records that have one of the `cut` paths are warned of. The strings at the paths in `as_bytes`
    need not be UTF-8.
    """

    def __init__(
        self,
        types: MessageTypes,
        root: Node,
        cut: Iterable[Steps] = (),
        as_bytes: Container[str] = (),
    ) -> None:
        self._types = types
        self._cut = [root.along(steps)[-1] for steps in cut]
        self._nodes = [root]
        self._rows: list[kernel.Row] = []
        for node in self._nodes:  # It grows, level by level.
            children = self._children(node)
            for row, child in enumerate(children, len(self._nodes)):
                child.row = row
            self._nodes += children
            self._rows.append(self._row(node, as_bytes))
        self._table = kernel.Table(self._rows)

    def __getstate__(self) -> dict[str, Any]:
        return self.__dict__ | {"_table": None}

    def __setstate__(self, state: dict[str, Any]) -> None:
        self.__dict__ = state | {"_table": kernel.Table(state["_rows"])}

    def decode(self, batch: RawBatch) -> dict[int, kernel.Column]:
        """Return the columns that some record has, by the row of their node.

        Raises:
            UndecodableError: A record does not decode, or the batch must be decoded in parts.
        """
        data, offsets = batch.buffers()
        data, offsets = data[offsets[0] : offsets[-1]], offsets - offsets[0]
        budget = max(_BATCH_BYTES, _GROWTH * len(data)) if len(batch) > 1 else _RECORD_BYTES
        try:
            columns = self._table.decode(data, offsets, budget)
        except kernel.Refusal as refusal:
            fault, position, row = refusal.args
            error = UndecodableError(self._reason(fault, self._nodes[row].steps))
            if fault == Fault.TOO_LARGE:
                error.part_size = max(int(0.8 * position * _BATCH_BYTES / budget), len(batch) // 64)
            raise error from None
        if reached := next((node for node in self._cut if node.row in columns), None):
            self._cut = []
            warnings.warn(left_out(reached.steps), DataViewWarning, stacklevel=2)
        return columns

    def _reason(self, fault: Fault, steps: Steps) -> str:
        if fault == Fault.NOT_UTF8:
            return f"the string {path_of(steps)} is not UTF-8, so protobuf refuses it too"
        if fault == Fault.TOO_DEEP:
            return f"it is nested over {kernel.MAX_DEPTH} deep, which is protobuf's limit"
        if fault == Fault.TOO_LARGE:
            return f"its columns would take over {_RECORD_BYTES >> 30} GiB. Read fewer fields"
        return "it is cut short, or not a message"

    def _children(self, node: Node) -> Sequence[Node]:
        """Return the children in the kernel's order, with the rivals of those in a oneof."""
        if oneofs := {child.steps[-1].oneof for child in node.children.values()} - {None}:
            fields = self._types.inside(node.steps)
            for field in (*choices(fields).values(), *fields):
                if field.oneof in oneofs and field.name not in node.children:
                    node.child(field).is_wanted = False

        def order(child: Node) -> tuple[int, bool, int, bytes]:
            key = self._key(child.steps[-1])
            return child.steps[-1].number, key is None, len(key or b""), key or b""

        return sorted(node.children.values(), key=order)

    def _row(self, node: Node, as_bytes: Container[str]) -> kernel.Row:
        count, parent = len(node.children), node.parent
        if parent is None:
            return 0, Kind.MESSAGE, False, False, count, 0, (), None, None
        field, key_kind = node.steps[-1], None
        kind, enum = _KINDS[field.kind], field.enum
        if field.checks_utf8 and node.is_wanted:
            kind = Kind.BYTES if as_bytes and path_of(node.steps) in as_bytes else Kind.TEXT
        if _is_entry(field):
            key_field, value_field = self._types.key_and_value(field)
            key_kind, enum = _KINDS[key_field.kind], value_field.enum
        elif parent.steps and _is_entry(parent.steps[-1]):
            enum = None  # The entry as a whole is judged by its value.
        return (
            field.number,
            kind,
            field.repeated,
            not field.repeated and (field.has_presence or field.message is not None),
            count,
            parent.children[field.oneof].row if field.oneof and field.number else 0,
            list(enum.names) if enum and enum.closed else (),
            key_kind,
            self._key(field),
        )

    def _key(self, field: Field) -> bytes | None:
        if not isinstance(field.key, int):
            return field.key
        bits = 32 if self._types.key_and_value(field)[0].kind.endswith("32") else 64
        return (field.key % (1 << bits)).to_bytes(8, "little")


def _is_entry(field: Field) -> bool:
    return field.is_map or field.key is not None
