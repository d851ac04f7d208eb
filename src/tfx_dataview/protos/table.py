"""Compiles paths to the kernel's table of fields, and runs it."""

from __future__ import annotations

import dataclasses
import warnings
from collections.abc import Callable, Container, Iterable, Sequence
from typing import Any, NoReturn, TypeVar

import numpy as np

from tfx_dataview.errors import DataViewWarning, DecoderError, RecordError, UndecodableError
from tfx_dataview.kernel import protos as kernel
from tfx_dataview.kernel.protos import Fault, Kind
from tfx_dataview.protos.message_types import Field, MessageTypes, Steps, choices
from tfx_dataview.protos.paths import left_out, path_of
from tfx_dataview.protos.type_check import WRITTEN_AS, misfit, other_contents
from tfx_dataview.records.batches import RawBatch

T = TypeVar("T")

# An absent field takes no room in a record, and its full width in a column. A batch whose columns
# would outgrow both of these limits is decoded in parts.
_BATCH_BYTES = 40 << 20
_GROWTH = 8
_RECORD_BYTES = (2 << 30) - 1  # So that no offset of 32 bits overflows.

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


class OtherTypeError(UndecodableError):
    """A record has a known field with the wire type of another declaration."""


class SoundRecordError(DecoderError):
    """A record cannot be given as it was asked for. It is not damaged, so it is never skipped."""

    @property
    def record(self) -> RecordError:
        return self.args[0]

    def __str__(self) -> str:
        return str(self.record)


def budget_of(batch: RawBatch) -> int:
    """Return how many bytes the columns of a batch may take."""
    if len(batch) == 1:
        return _RECORD_BYTES
    offsets = batch.buffers()[1]
    return min(max(_BATCH_BYTES, _GROWTH * int(offsets[-1] - offsets[0])), _RECORD_BYTES)


def refuse_as_too_large(batch: RawBatch, record_bytes: float) -> NoReturn:
    """Have a batch decoded in parts, given about how much the columns of each record take."""
    if len(batch) == 1:
        reason = "its columns would take over 2 GiB, the limit for one record. Read fewer fields."
        raise SoundRecordError(batch.error(0, reason))
    error = UndecodableError("the batch is too large to decode at once")
    error.part_size = max(int(0.8 * _BATCH_BYTES / record_bytes), len(batch) // 64)
    raise error from None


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
        self._cut = [_beyond(root, steps) for steps in cut]
        self._nodes = [root]
        self._rows: list[kernel.Row] = []
        for node in self._nodes:  # It grows, level by level.
            children = self._children(node)
            for row, child in enumerate(children, len(self._nodes)):
                child.row = row
            self._nodes += children
            self._rows.append(self._row(node, as_bytes))
        self._lenient = {node.row for node in self._nodes if not _must_fit(node)}
        self._table = kernel.Table(self._rows, self._lenient)

    def __getstate__(self) -> dict[str, Any]:
        return self.__dict__ | {"_table": None}

    def __setstate__(self, state: dict[str, Any]) -> None:
        self.__dict__ = state | {"_table": kernel.Table(state["_rows"], state["_lenient"])}

    def decode(self, batch: RawBatch) -> dict[int, kernel.Column]:
        """Return the columns that some record has, by the row of their node.

        Raises:
            UndecodableError: A record does not decode, or the batch must be decoded in parts.
            SoundRecordError: The columns of one record are past the limit.
        """
        columns = self._run(self._table.decode, batch)
        if reached := next((node for node in self._cut if node.row in columns), None):
            self._cut = []
            warnings.warn(left_out(reached.steps), DataViewWarning, stacklevel=2)
        return columns

    def survey(self, batch: RawBatch) -> tuple[list[Node], list[tuple[Node, int, int]]]:
        """Return the fields that some record has, and those that are not in the table.

        Each of the latter is its message, its number, and how many records have it. The number 0
        stands for a value that a closed enum lacks. It raises as `decode` does.
        """
        columns, noted = self._run(self._table.survey, batch)
        keys, records = np.frombuffer(noted, np.int64).reshape(-1, 2).T
        keys, places = np.unique(keys, return_inverse=True)
        counts = np.bincount(np.unique(places * len(batch) + records) // len(batch))
        unknown = [
            (self._nodes[key >> 32], key & 0xFFFFFFFF, count)
            for key, count in zip(keys.tolist(), counts.tolist(), strict=True)
        ]
        return [self._nodes[row] for row in columns], unknown

    def _run(self, parse: Callable[[np.ndarray, np.ndarray, int], T], batch: RawBatch) -> T:
        data, offsets = batch.buffers()
        budget = budget_of(batch)
        try:
            return parse(data[offsets[0] : offsets[-1]], offsets - offsets[0], budget)
        except kernel.Refusal as refusal:
            fault, position, row, wire_type = refusal.args
        if fault == Fault.TOO_LARGE:
            refuse_as_too_large(batch, budget / max(position, 1))
        raise self._error(fault, self._nodes[row].steps, wire_type)

    def _error(self, fault: Fault, steps: Steps, wire_type: int) -> UndecodableError:
        if fault == Fault.OTHER_KEY_TYPE:
            key, _ = self._types.key_and_value(steps[-1])
            whole = next(f for f in self._types.inside(steps[:-1]) if f.number == steps[-1].number)
            steps = (*steps[:-1], whole, key)
        if fault in (Fault.OTHER_TYPE, Fault.OTHER_KEY_TYPE):
            return OtherTypeError(misfit(steps, WRITTEN_AS[wire_type]))
        if fault == Fault.OTHER_CONTENTS:
            reason = misfit(steps, other_contents(steps[-1]))
        elif fault == Fault.NOT_UTF8:
            reason = f"the string {path_of(steps)} is not UTF-8, so protobuf refuses it too"
        elif fault == Fault.TOO_DEEP:
            reason = f"it is nested over {kernel.MAX_DEPTH} deep, which is protobuf's limit"
        else:
            reason = "it is cut short, or not a message"
        return UndecodableError(reason)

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


def _beyond(root: Node, steps: Steps) -> Node:
    """Return the node of a path that is cut. Those that are added for it are not wanted."""
    node = root
    for field in steps:
        is_new = field.name not in node.children
        node = node.child(field)
        node.is_wanted &= not is_new
    return node


def _must_fit(node: Node) -> bool:
    """Tell whether a wanted value depends on the field: its own, or which of its oneof is set."""
    if node.is_wanted or node.parent is None:
        return node.is_wanted
    oneof = node.steps[-1].oneof
    return oneof is not None and node.parent.children[oneof].is_wanted


def _is_entry(field: Field) -> bool:
    return field.is_map or field.key is not None
