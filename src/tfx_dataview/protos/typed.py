"""Protos as an Arrow table whose types all come from the descriptor."""

from __future__ import annotations

import dataclasses
import warnings
from collections.abc import Iterable, Iterator, Sequence

import pyarrow as pa

from tfx_dataview.buffers import from_numpy
from tfx_dataview.errors import DataViewWarning, DecoderError
from tfx_dataview.protos.decoded import DecodedProtos, Leveled
from tfx_dataview.protos.described import DescribedDecoder
from tfx_dataview.protos.field_types import FieldType, FieldTypes, in_lists, list_type, with_choices
from tfx_dataview.protos.message_types import MessageTypes, Steps
from tfx_dataview.protos.paths import (
    MAX_FIELDS,
    Expansion,
    last_optional,
    left_out,
    path_of,
    repeated_field,
    resolve,
)
from tfx_dataview.protos.plan import MAX_GRAPH_OUTPUTS, Plan, index_name
from tfx_dataview.protos.table import FieldTable, Node
from tfx_dataview.protos.type_check import check_batch
from tfx_dataview.records.arrow_decoder import ArrowDecoder
from tfx_dataview.records.batches import RawBatch
from tfx_dataview.wording import argument


@dataclasses.dataclass(frozen=True)
class Selection:
    """What to read of a message type. The attributes are the arguments of `dv.read`."""

    types: MessageTypes
    columns: Sequence[str] | None = None
    rows: str | None = None
    max_depth: int | None = None
    bytes_features: Sequence[str] = ()

    @property
    def fields(self) -> list[str] | None:
        """The paths among the columns. The record index is there whether it is named or not."""
        if self.columns is None:
            return None
        is_field = any(field.name == "record_index" for field in self.types.inside(()))
        return [n for n in self.columns if n != "record_index" or is_field or self.rows is None]

    def plan(self, max_outputs: int = MAX_FIELDS) -> Plan:
        """Return the same fields as flat outputs, for statistics and for tensors."""
        return Plan.of(
            self.types,
            self.fields,
            rows=self.rows,
            max_depth=self.max_depth,
            max_outputs=max_outputs,
        )


class TypedDecoder(ArrowDecoder):
    """Every batch has the one `schema`."""

    empty_is_missing = True
    is_fixed = True

    def __init__(self, selection: Selection) -> None:
        self.selection = selection
        types, root = selection.types, Node()
        expansion = Expansion(types, selection.max_depth)
        rows = repeated_field(types, selection.rows)
        if selection.fields is None:
            paths = {path_of(steps): steps for steps in _all_columns(expansion, rows)}
        else:
            paths = {name: resolve(types, name) for name in selection.fields}
        if not paths and not rows:
            raise DecoderError(f"{types.root} has no fields, so there is nothing to decode.")
        as_bytes = {_string_path(types, name) for name in selection.bytes_features}
        field_types = FieldTypes(types, expansion, as_bytes)
        self._rows = root.along(rows)
        self._columns = {}
        fields = []
        for name, steps in paths.items():
            nodes = root.along(steps)
            field_type = field_types.of(nodes[-1])
            self._columns[name] = nodes, field_type
            kind = field_type.type
            for node in reversed(nodes):
                if node.steps[-1].repeated and node not in self._rows:
                    kind = list_type(kind, node is nodes[-1] and field_type.is_entry)
            fields.append(pa.field(name, kind))
        self.record_index_column = index_name(paths) if rows else None
        index = [pa.field(self.record_index_column, pa.int64())] if rows else []
        self.schema = pa.schema(fields + index)
        self._table = FieldTable(
            types, root, () if selection.max_depth else expansion.cut, as_bytes
        )

    def __reduce__(self) -> tuple[type, tuple[Selection]]:
        return TypedDecoder, (self.selection,)

    def project(self, names: Iterable[str]) -> TypedDecoder:
        selection = dataclasses.replace(self.selection, columns=list(names))
        return self if selection == self.selection else TypedDecoder(selection)

    @property
    def types(self) -> MessageTypes:
        return self.selection.types

    def described(self) -> DescribedDecoder:
        return DescribedDecoder(self.selection.plan())

    def as_view(self) -> Plan:
        plan = self.selection.plan(MAX_GRAPH_OUTPUTS)
        if plan.cut:  # Now, since a graph cannot warn when it meets such a field.
            warnings.warn(left_out(plan.cut[0]), DataViewWarning, stacklevel=4)
        return dataclasses.replace(plan, cut=())

    @property
    def paths(self) -> list[Steps]:
        """The paths that it decodes."""
        paths = [steps for _, field_type in self._columns.values() for steps in field_type.paths()]
        return [*paths, *(node.steps for node in self._rows)]

    def check(self, batch: RawBatch) -> None:
        check_batch(self.types, self.paths, batch)

    def __call__(self, batch: RawBatch) -> pa.RecordBatch:
        decoded = DecodedProtos(self._table, batch, self._rows)
        arrays = decoded.in_rows([_column(decoded, *column) for column in self._columns.values()])
        if self._rows:
            arrays.append(from_numpy(decoded.record_index))
        return pa.RecordBatch.from_arrays(arrays, schema=self.schema)


def _all_columns(expansion: Expansion, rows: Steps, above: Steps = ()) -> Iterator[Steps]:
    """Yield each field. A message on the way to the rows gives way to its own fields."""
    for field in with_choices(list(expansion.inside(above))):
        steps = (*above, field)
        if len(steps) < len(rows) and steps == rows[: len(steps)] and field.key is None:
            yield from _all_columns(expansion, rows, steps)
        else:
            yield steps


def _string_path(types: MessageTypes, name: str) -> str:
    steps = resolve(types, name)
    if steps[-1].message == "google.protobuf.StringValue":
        steps += types.inside(steps)
    if steps[-1].kind not in ("string", "bytes"):
        raise DecoderError(argument("bytes_features") + f" names {name}, which is not a string.")
    return path_of(steps)


def _column(decoded: DecodedProtos, nodes: Sequence[Node], field_type: FieldType) -> Leveled:
    gate = last_optional(nodes[-1].steps)

    def values(count: int) -> pa.Array:
        return field_type.array(decoded, count, nodes[len(gate) - 1] if gate else None)

    def lists(node: Node, slots: int, elements: pa.Array) -> pa.Array:
        kind = list_type(elements.type, node is nodes[-1] and field_type.is_entry)
        return in_lists(kind, decoded.offsets(node, slots), elements)

    return decoded.column(nodes, values, lists)
