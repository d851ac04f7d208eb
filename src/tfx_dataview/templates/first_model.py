"""Decides from a sample of records what a first model takes in, and what it predicts."""

from __future__ import annotations

import dataclasses
import warnings
from collections.abc import Sequence
from typing import Any, Literal

import numpy as np
import pyarrow as pa
from google.protobuf.descriptor_pb2 import FileDescriptorSet

from tfx_dataview.buffers import values_of
from tfx_dataview.errors import ArgumentError, DataViewWarning, RecordError
from tfx_dataview.protos.flat import FlatDecoder
from tfx_dataview.protos.message_types import MessageTypes, Steps
from tfx_dataview.protos.outputs import Output, select
from tfx_dataview.protos.paths import Expansion, path_of, resolve
from tfx_dataview.protos.plan import MAX_GRAPH_OUTPUTS, Plan
from tfx_dataview.records.batches import RawBatch
from tfx_dataview.records.source import Source

MAX_CLASSES = 1000

_SAMPLE_RECORDS = 5000
_SAMPLE_BYTES = 32 << 20
_SAMPLE_FILES = 20
_MIN_RECORDS = 10
_MAX_DEPTH = 2


@dataclasses.dataclass(frozen=True)
class FirstModel:
    """Fields by dotted path. With `rows`, each element of that repeated field is an example."""

    message: str
    label: str
    task: Literal["yes_or_no", "class", "number"]
    rows: str | None
    numbers: list[str]
    categories: list[str]
    left_out: dict[str, str]  # With the reason for each.
    train_steps: int


def plan_first_model(
    descriptors: FileDescriptorSet, message: str, label: str, files: Sequence[str]
) -> FirstModel:
    """Check that the label can be learnt from the files, and sort the other fields by kind."""
    schema = MessageTypes(descriptors, message)
    target = _label_output(schema, label)
    rows = path_of(_innermost_list(target.steps)) or None
    others = {
        o.name: o
        for o in select(schema, None, Expansion(schema, _MAX_DEPTH), MAX_GRAPH_OUTPUTS)
        if o.steps != target.steps
    }
    sample = _sample(files)
    values = _decode(schema, [target, *others.values()], rows, sample)
    records = sum(map(len, sample))
    task = _task(target, values[target.name], records)

    numbers: list[str] = []
    categories: list[str] = []
    left_out = {}
    for name, output in others.items():
        leaf = output.steps[-1]
        if leaf.kind == "bytes":
            left_out[name] = "bytes"
        elif _excludes(output.steps, target.steps):
            left_out[name] = "in a oneof with the label"
        elif not values[name].astype(bool).any():
            left_out[name] = "zero or absent throughout the sample"
        elif leaf.is_number and not leaf.enum:
            numbers.append(name)
        else:
            categories.append(name)
    if not numbers and not categories:
        raise ArgumentError(
            f"The records hold no number, string or enum besides {label} to predict it from. "
            f"Check that they are {schema.root} messages."
        )
    steps = max(150, records // 4)
    return FirstModel(schema.root, target.name, task, rows, numbers, categories, left_out, steps)


def _label_output(schema: MessageTypes, label: str) -> Output:
    steps = resolve(schema, label)
    leaves = select(schema, [label], Expansion(schema, _MAX_DEPTH))
    if leaves[0].name != label:
        names = ", ".join(leaf.name for leaf in leaves[:5]) + (", ..." if leaves[5:] else "")
        raise ArgumentError(f"The label {label} is a message. Name a field inside it: {names}.")
    if steps[-1].repeated:
        raise ArgumentError(
            f"The label {label} is a list of values. Name a field that has one value, in the "
            "record or in each element of a repeated message."
        )
    if leaves[0].steps[-1].kind == "bytes":
        raise ArgumentError(f"The label {label} is bytes. Name a number, bool, enum or string.")
    return leaves[0]


def _innermost_list(steps: Steps) -> Steps:
    while steps and not steps[-1].repeated:
        steps = steps[:-1]
    return steps


def _excludes(steps: Steps, label: Steps) -> bool:
    """Tell whether a field is absent wherever the label is set."""
    for ours, theirs in zip(steps, label, strict=False):
        if ours != theirs:
            return ours.oneof is not None and ours.oneof == theirs.oneof
    return False


def _sample(files: Sequence[str]) -> list[RawBatch]:
    shares = min(len(files), _SAMPLE_FILES)
    sample = Source(files, cure="leave it out of --data").sample(
        shares, _SAMPLE_RECORDS // shares, _SAMPLE_BYTES // shares, strict=True
    )
    if (count := sum(map(len, sample))) < _MIN_RECORDS:
        raise ArgumentError(
            f"There are {count} records in the data. A first model needs {_MIN_RECORDS} or more."
        )
    return sample


def _decode(
    schema: MessageTypes, outputs: list[Output], rows: str | None, sample: list[RawBatch]
) -> dict[str, np.ndarray]:
    """Return the values that are set in each field."""
    names = [output.name for output in outputs]
    unfilled = {output.name: None for output in outputs if output.declared is not None}
    decoder = FlatDecoder(Plan.of(schema, names, defaults=unfilled, rows=rows, enum_names=True))
    records = [record for batch in sample for record in batch.to_list()]
    decoder.plan.check_records(records)
    try:
        parts = [part.columns for part in Source([], decoder).decode(RawBatch.of(records))]
    except RecordError as error:
        raise ArgumentError(
            f"Some records do not decode as {schema.root} messages. To find them, run "
            "`tfx-dataview verify` with the same data, --descriptor-set and --message."
        ) from error
    return {name: np.concatenate([_flat(part.column(name)) for part in parts]) for name in names}


def _flat(column: pa.Array) -> np.ndarray:
    while pa.types.is_large_list(column.type):
        column = values_of(column)
    return column.to_numpy(zero_copy_only=False)


def _task(label: Output, values: np.ndarray, records: int) -> Any:
    leaf = label.steps[-1]
    is_text = values.dtype == object
    values = values[values != b""] if is_text else values[np.isfinite(values)]
    distinct = np.unique(values)
    where = f"the {records:,} records that were sampled"
    if not len(distinct):
        raise ArgumentError(f"The label {label.name} is not set in any of {where}. Name another.")
    if len(distinct) == 1:
        # A warning only, as a rare event may first come after the sample.
        warnings.warn(
            f"The label {label.name} has one value in all of {where}. If that is so for the rest "
            "too, there is nothing to learn.",
            DataViewWarning,
            stacklevel=2,
        )
    if not is_text:
        return "yes_or_no" if leaf.kind == "bool" or distinct.tolist() == [0, 1] else "number"
    if len(distinct) > MAX_CLASSES or len(distinct) == len(values) >= _MIN_RECORDS:
        raise ArgumentError(
            f"The label {label.name} has {len(distinct):,} different values in {where}, so it "
            "looks like an id or free text. Name a number, or a field with a few classes."
        )
    return "class"
