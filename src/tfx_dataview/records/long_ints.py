"""The int64 values of feature lists, read with protobuf.

tfx-bsl's decoder passes them through a 32-bit int, so a timestamp or an id comes out as another
number, with no error.
"""

from __future__ import annotations

import functools
import re
from typing import Any

import numpy as np
import pyarrow as pa

from tfx_dataview.records.layout import Columns

_STEPS_OF_INTS = pa.large_list(pa.large_list(pa.int64()))
_LONG_VARINT = re.compile(rb"[\x80-\xff]{4}")  # A shorter one holds 28 bits at most.

# As much of SequenceExample as leads to the ints. TensorFlow's own class would import TensorFlow.
_MESSAGES = {
    "Record": [("feature_lists", 2, "Lists")],
    "Lists": [("entries", 1, "Entry*")],
    "Entry": [("name", 1, "bytes"), ("value", 2, "Steps")],
    "Steps": [("steps", 1, "Feature*")],
    "Feature": [("strings", 1, "bytes"), ("floats", 2, "bytes"), ("ints", 3, "Ints")],
    "Ints": [("values", 1, "int64*")],
}


def restore_long_ints(lists: Columns, records: list[bytes]) -> Columns:
    """Return the feature lists that tfx-bsl made of `records`, with every int as it was written."""
    names = [name for name, column in lists.items() if column.type == _STEPS_OF_INTS]
    if not names or not any(map(_LONG_VARINT.search, records)):
        return lists
    values: dict[bytes, list[int]] = {name.encode(): [] for name in names}
    parse = _record_class().FromString
    for record in records:
        last = {entry.name: entry.value for entry in parse(record).feature_lists.entries}
        for name in last.keys() & values.keys():
            values[name] += [value for step in last[name].steps for value in step.ints.values]
    return lists | {name: _with_values(lists[name], values[name.encode()]) for name in names}


def _with_values(column: pa.Array, values: list[int]) -> pa.Array:
    steps = column.values
    if len(values) != len(steps.values):
        raise ValueError("protobuf and tfx-bsl disagree on the length of a feature list")
    exact = pa.py_buffer(np.array(values, np.int64))
    inner = pa.Array.from_buffers(pa.int64(), len(values), [None, exact])
    for outer in (steps, column):
        inner = pa.Array.from_buffers(outer.type, len(outer), outer.buffers()[:2], children=[inner])
    return inner


@functools.cache
def _record_class() -> Any:
    from google.protobuf import descriptor_pb2, descriptor_pool

    from tfx_dataview.records.message_classes import message_class

    file = descriptor_pb2.FileDescriptorProto(name="long_ints.proto", syntax="proto3")
    for name, fields in _MESSAGES.items():
        message = file.message_type.add(name=name)
        for field_name, number, spelling in fields:
            field = message.field.add(name=field_name, number=number)
            kind = spelling.rstrip("*")
            field.label = field.LABEL_OPTIONAL if kind == spelling else field.LABEL_REPEATED
            if kind in _MESSAGES:
                field.type, field.type_name = field.TYPE_MESSAGE, f".{kind}"
            else:
                field.type = getattr(field, f"TYPE_{kind.upper()}")
        if name == "Feature":
            message.oneof_decl.add(name="kind")
            for field in message.field:
                field.oneof_index = 0
    pool = descriptor_pool.DescriptorPool()
    pool.Add(file)
    return message_class(pool.FindMessageTypeByName("Record"))
