"""Decodes a sample of protos, with a column for each leaf and for each common key of a map."""

from __future__ import annotations

import collections
import json
from collections.abc import Iterator

import numpy as np
import pyarrow as pa

from tfx_dataview.errors import ArgumentError, RecordError
from tfx_dataview.protos.flat import FlatDecoder, repeated_below
from tfx_dataview.protos.message_types import MessageTypes, Steps
from tfx_dataview.protos.outputs import Output, select
from tfx_dataview.protos.paths import Expansion, path_of, resolve
from tfx_dataview.protos.plan import MAX_GRAPH_OUTPUTS, Plan
from tfx_dataview.records.batches import RawBatch
from tfx_dataview.records.declared import with_key
from tfx_dataview.records.source import Source
from tfx_dataview.templates.sample import SampledField, SampledRows, ValueKind

_MAX_DEPTH = 2
_MAX_KEYS = 100  # Of one map.
_RAREST_KEY = 0.02  # As a share of the records that have any key.
_KINDS: dict[str, ValueKind] = {"bool": "bool", "bytes": "bytes", "string": "text"}


def proto_table(types: MessageTypes, label: str, records: list[bytes]) -> SampledRows:
    """With a label inside a repeated message, each element of that is a row."""
    target = _label_output(types, label)
    rows = _innermost_list(target.steps)
    left_out: dict[str, str] = {}
    outputs = [target]
    for output in _with_map_keys(types, None, rows, records, left_out):
        if _excludes(output.steps, target.steps):
            left_out[output.name] = "in a oneof with the label"
        elif output.steps != target.steps and not _of_timestamp(output, "nanos"):
            outputs.append(output)
    (labels, *columns), index = _decode(types, outputs, rows, records)
    described = f"{types.root} records"
    return SampledRows("proto", described, path_of(rows) or None, index, labels, columns, left_out)


def _with_map_keys(
    types: MessageTypes,
    paths: list[str] | None,
    rows: Steps,
    records: list[bytes],
    left_out: dict[str, str],
) -> Iterator[Output]:
    """Yield the leaves under `paths`, with those of a map's common keys in place of the map's."""
    maps: dict[Steps, None] = {}
    for output in select(types, paths, Expansion(types, _MAX_DEPTH), MAX_GRAPH_OUTPUTS):
        places = [at for at in repeated_below(output.steps, rows) if output.steps[at].is_map]
        if places:
            maps[output.steps[: places[0] + 1]] = None
        else:
            yield output
    for steps in maps:
        path = path_of(steps)
        keys, others = _common_keys(types, steps, records)
        if not keys:
            left_out[path] = "a map with no common key"
            continue
        if others:
            left_out[f"{path}[...]"] = f"{others:,} rarer key{'s' if others > 1 else ''}"
        entries = [with_key(path, key) for key in keys]
        yield from _with_map_keys(types, entries, rows, records, left_out)


def _common_keys(types: MessageTypes, steps: Steps, records: list[bytes]) -> tuple[list[str], int]:
    """Return the keys that get a column, as a path spells them, and the number of the others."""
    field = types.key_and_value(steps[-1])[0]
    output = Output(f"{path_of(steps)}.{field.name}", (*steps, field))
    (column,), _ = _decode(types, [output], (), records)
    counts = collections.Counter(column.values.tolist())
    least = max(2, _RAREST_KEY * len(np.unique(column.rows)))
    common = sorted(key for key, count in counts.most_common(_MAX_KEYS) if count >= least)
    if column.is_text:
        keys = [key.decode() for key in common if key.decode(errors="ignore").encode() == key]
    else:
        keys = [json.dumps(bool(key) if field.kind == "bool" else key) for key in common]
    return keys, len(counts) - len(keys)


def _label_output(types: MessageTypes, label: str) -> Output:
    steps = resolve(types, label)
    leaves = select(types, [label], Expansion(types, _MAX_DEPTH))
    if leaves[0].name != label:
        names = ", ".join(leaf.name for leaf in leaves[:5]) + (", ..." if leaves[5:] else "")
        raise ArgumentError(f"The label {label} is a message. Name a field inside it: {names}.")
    if steps[-1].repeated:
        raise ArgumentError(
            f"The label {label} is a list of values. Name a field that has one value, in the "
            "record or in each element of a repeated message."
        )
    return leaves[0]


def _innermost_list(steps: Steps) -> Steps:
    while steps and not steps[-1].repeated:
        steps = steps[:-1]
    return steps


def _excludes(steps: Steps, label: Steps) -> bool:
    """Tell whether a field is absent wherever the label is set, or the label says if it is set."""
    for ours, theirs in zip(steps, label, strict=False):
        if ours != theirs:
            return ours.oneof is not None and ours.oneof == theirs.oneof
    return False


def _of_timestamp(output: Output, part: str) -> bool:
    *above, leaf = output.steps
    return bool(above) and above[-1].message == "google.protobuf.Timestamp" and leaf.name == part


def _kind(output: Output) -> ValueKind:
    leaf = output.steps[-1]
    if _of_timestamp(output, "seconds"):
        return "timestamp"
    return "enum" if leaf.enum else _KINDS.get(leaf.kind, "number")


def _decode(
    types: MessageTypes, outputs: list[Output], rows: Steps, records: list[bytes]
) -> tuple[list[SampledField], np.ndarray]:
    """Return each output's column, and the record of each row."""
    names = [output.name for output in outputs]
    unfilled = {output.name: None for output in outputs if output.declared is not None}
    plan = Plan.of(types, names, defaults=unfilled, rows=path_of(rows) or None, enum_names=True)
    plan.check_records(records)
    source = Source([], FlatDecoder(plan))
    try:
        table = pa.Table.from_batches(source.numbered(source.decode(RawBatch.of(records))))
    except RecordError as error:
        raise ArgumentError(
            f"Some records do not decode as {types.root} messages. To find them, run "
            "`tfx-dataview verify` with the same data, --descriptor-set and --message."
        ) from error

    def column(name: str, kind: ValueKind) -> SampledField:
        return SampledField.of(name, kind, pa.concat_arrays(table[name].chunks))

    index = column(plan.index_name, "number").values if plan.index_name else np.arange(len(table))
    return [column(output.name, _kind(output)) for output in outputs], index
