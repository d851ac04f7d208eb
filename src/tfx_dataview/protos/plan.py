"""A plan: a message type, and the outputs that are wanted of it. The kernel or a graph runs it."""

from __future__ import annotations

import base64
import dataclasses
import json
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from google.protobuf.descriptor_pb2 import FileDescriptorSet

from tfx_dataview.errors import DecoderError, did_you_mean
from tfx_dataview.protos import outputs as selecting
from tfx_dataview.protos.message_types import MessageTypes, Steps
from tfx_dataview.protos.outputs import Fields, Output
from tfx_dataview.protos.paths import (
    MAX_FIELDS,
    Expansion,
    path_of,
    repeated_field,
    resolve,
)
from tfx_dataview.protos.type_check import check_sample

MAX_GRAPH_OUTPUTS = 5000

_FORMAT_VERSION = 1


@dataclasses.dataclass(frozen=True, eq=False)
class Plan:
    """With `rows`, the output `index_name` says which record each row is from."""

    types: MessageTypes
    outputs: Sequence[Output]
    rows: Steps = ()
    index_name: str | None = None
    cut: Sequence[Steps] = ()  # What is left out for its depth, where the user has set none.

    @classmethod
    def of(
        cls,
        types: MessageTypes,
        fields: Fields = None,
        *,
        defaults: Mapping[str, Any] | None = None,
        rows: str | None = None,
        enum_names: bool | Iterable[str] = False,
        max_depth: int | None = None,
        max_outputs: int = MAX_FIELDS,
    ) -> Plan:
        """Make a plan from the arguments of ProtoDecoder."""
        expansion = Expansion(types, max_depth)
        outputs = selecting.select(types, fields, expansion, max_outputs)
        outputs = selecting.with_defaults(types, outputs, defaults or {})
        outputs = selecting.with_enum_names(types, outputs, enum_names)
        row_steps = repeated_field(types, rows)
        index = index_name(output.name for output in outputs) if row_steps else None
        return cls(types, outputs, row_steps, index, () if max_depth else expansion.cut)

    @property
    def names(self) -> list[str]:
        """The names of the outputs, and of the record index if there is one."""
        return [output.name for output in self.outputs] + (
            [self.index_name] if self.index_name else []
        )

    @property
    def paths(self) -> list[Steps]:
        return [*(output.steps for output in self.outputs), self.rows]

    def project(self, names: Iterable[str]) -> Plan:
        """Return a plan of only these outputs, and the record index if any."""
        known = {output.name: output for output in self.outputs}
        wanted = [name for name in dict.fromkeys(names) if name != self.index_name]
        for name in wanted:
            if name not in known:
                raise DecoderError(
                    f"The decoder has no output {name}{did_you_mean(name, known) or '.'}"
                )
        if not wanted and not self.index_name:
            raise DecoderError("A decoder needs at least one output.")
        return dataclasses.replace(self, outputs=[known[name] for name in wanted], cut=())

    def check_records(self, records: Sequence[bytes]) -> None:
        """Raise DecoderError if a sample of records seems to be of another message type."""
        check_sample(self.types, self.paths, records)

    def to_json(self) -> str:
        """Return the text that a view stores."""
        stored = {
            "format_version": _FORMAT_VERSION,
            "message_type": self.types.root,
            "rows": path_of(self.rows) or None,
            "record_index": self.index_name,
            "outputs": [
                {
                    "name": output.name,
                    "path": path_of(output.steps),
                    "default": output.fill,
                    "uses_declared_default": output.declared is not None,
                    "enum_names": output.as_names,
                }
                for output in self.outputs
            ],
            "descriptor_set": self.types.descriptor_set,
        }
        return json.dumps(stored, indent=2, default=lambda data: base64.b64encode(data).decode())

    @classmethod
    def from_json(cls, text: str | bytes) -> Plan | None:
        """Read what `to_json` wrote. A later release's plan gives None: its graph still runs."""
        stored = json.loads(text)
        if stored["format_version"] > _FORMAT_VERSION:
            return None
        files = FileDescriptorSet.FromString(base64.b64decode(stored["descriptor_set"]))
        types = MessageTypes(files, stored["message_type"])
        outputs = []
        for each in stored["outputs"]:
            steps, fill = resolve(types, each["path"]), each["default"]
            fill = base64.b64decode(fill) if isinstance(fill, str) else fill
            declared = steps[-1].default if each["uses_declared_default"] else None
            outputs.append(Output(each["name"], steps, fill, declared, each["enum_names"]))
        return cls(types, outputs, repeated_field(types, stored["rows"]), stored["record_index"])


def index_name(taken: Iterable[str]) -> str:
    """Return a name for the record index that no other column has."""
    name, names = "record_index", set(taken)
    while name in names:
        name += "_"
    return name
