"""The columns that statistics of a message type describe."""

from __future__ import annotations

import contextlib
import dataclasses
import functools
from collections.abc import Iterable

import pyarrow as pa

from tfx_dataview.errors import DecoderError
from tfx_dataview.protos.decoded import DecodedProtos
from tfx_dataview.protos.flat import FlatDecoder, repeated_below
from tfx_dataview.protos.outputs import Output, select
from tfx_dataview.protos.paths import Expansion
from tfx_dataview.protos.plan import MAX_GRAPH_OUTPUTS, Plan
from tfx_dataview.records.declared import Declared


class DescribedDecoder(FlatDecoder):
    """The flat columns, declared so that TFDV's statistics list each key of a map too.

    A type with more outputs than a graph can have gives only those that its records use.
    """

    def __init__(self, plan: Plan, is_wide: bool | None = None) -> None:
        super().__init__(plan)
        self._is_wide = len(plan.outputs) > MAX_GRAPH_OUTPUTS if is_wide is None else is_wide
        self._fields: dict[str, pa.Field] = {}

    @functools.cached_property
    def schema(self) -> pa.Schema | None:  # type: ignore[override]
        return None if self._is_wide else pa.schema(map(self._field, self._names))

    def project(self, names: Iterable[str]) -> DescribedDecoder:
        """Keep these outputs. A name may also be any path of the type, such as a map's key."""
        outputs = self._outputs_of(names)
        if not outputs:
            raise DecoderError("A decoder needs at least one output.")
        return DescribedDecoder(dataclasses.replace(self.plan, outputs=outputs, cut=()))

    def extended(self, names: Iterable[str]) -> DescribedDecoder:
        """Return a decoder that also has a column for each of these paths, if the type has it."""
        added = [output for output in self._outputs_of(names) if output.name not in self._outputs]
        plan = dataclasses.replace(self.plan, outputs=[*self.plan.outputs, *added])
        return DescribedDecoder(plan, self._is_wide) if added else self

    def _outputs_of(self, names: Iterable[str]) -> list[Output]:
        outputs = {}
        for name in names:
            if name in self._outputs:
                outputs[name] = self._outputs[name][0]
                continue
            with contextlib.suppress(DecoderError):  # Statistics warn of a name that they lack.
                for output in select(self.plan.types, [name], Expansion(self.plan.types, None)):
                    outputs[output.name] = self._outputs.get(output.name, (output,))[0]
        return list(outputs.values())

    def _schema_for(self, decoded: DecodedProtos) -> pa.Schema:
        if self.schema is not None:
            return self.schema
        names = [name for name in self._names if not self._is_unused(name, decoded)]
        for name in set(names) - self._fields.keys():
            self._fields[name] = self._field(name)
        return pa.schema([self._fields[name] for name in names])

    def _is_unused(self, name: str, decoded: DecodedProtos) -> bool:
        """Tell whether the outermost list is empty in every row, which is the same as no column."""
        if name not in self._outputs:
            return False
        output, nodes = self._outputs[name]
        lists = repeated_below(output.steps, self.plan.rows)
        outermost = lists[0] if lists else len(output.gate or ()) - 1
        return outermost >= 0 and not decoded.has(nodes[outermost])

    def _declared(self, output: Output) -> Declared:
        declared = super()._declared(output)
        return dataclasses.replace(declared, hides_keys=False, hidden_if_unused=self._is_wide)
