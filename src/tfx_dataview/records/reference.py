"""Examples, SequenceExamples and ranking lists to Arrow by tfx-bsl's decoders.

They take every legal encoding and need no compiling, so they define what the kernel must give.
"""

from __future__ import annotations

import collections
import random
from typing import Any

import numpy as np
import pyarrow as pa

# tfx_bsl.coders wraps the same classes, but imports TensorFlow.
from tfx_bsl.cc.tfx_bsl_extension import coders

from tfx_dataview.records import wire
from tfx_dataview.records.layout import MAX_GAPS, SEQUENCE_COLUMN, Columns, leaves, require_room
from tfx_dataview.records.long_ints import restore_long_ints

_SAMPLE = 128
_SMALLEST_FEATURE = 7  # Bytes.


def decode_sequences(records: list[bytes]) -> tuple[Columns, Columns]:
    """Return the context and the feature lists. An Example is a SequenceExample without lists."""
    batch = _decode(coders.SequenceExamplesToRecordBatchDecoder(SEQUENCE_COLUMN), records)
    context, lists = {}, {}
    for name, column in zip(batch.schema.names, batch.columns, strict=True):
        if pa.types.is_struct(column.type):
            lists = {field.name: column.field(i) for i, field in enumerate(column.type)}
        else:
            context[name] = column
    return context, restore_long_ints(lists, records)


def decode_lists(records: list[bytes]) -> tuple[Columns, Columns]:
    """Return the context and the items' features of ExampleListWithContext records."""
    contexts, items, ends = [], [], [0]
    for record in records:
        context = b""
        for number, wire_type, value in wire.fields(record):
            if (number, wire_type) == (1, wire.DELIMITED):
                items.append(value)
            elif (number, wire_type) == (2, wire.DELIMITED):
                context += value  # Protobuf merges a message that occurs twice.
        contexts.append(context)
        ends.append(len(items))
    buffers = [None, pa.py_buffer(np.array(ends, np.int64))]
    return _decode_examples(contexts), {
        name: pa.Array.from_buffers(
            pa.large_list(column.type), len(records), buffers, children=[column]
        )
        for name, column in _decode_examples(items).items()
    }


def _decode_examples(records: list[bytes]) -> Columns:
    batch = _decode(coders.ExamplesToRecordBatchDecoder(), records)
    return dict(zip(batch.schema.names, batch.columns, strict=True))


def _decode(decoder: Any, records: list[bytes]) -> pa.RecordBatch:
    _require_room(decoder, records)
    batch = decoder.DecodeBatch(records)
    if _has_a_cut_name(batch, b"".join(records)):
        raise ValueError("the name of a feature has a NUL byte, which Arrow does not allow")
    return batch


def _require_room(decoder: Any, records: list[bytes]) -> None:
    """Count the gaps a few records at a time, unless a bound or a sample shows that they fit."""
    count = len(records)
    if count <= 2 * _SAMPLE or count * sum(map(len, records)) <= MAX_GAPS * _SMALLEST_FEATURE:
        return
    sample = _presence(decoder, random.Random(0).sample(records, _SAMPLE))
    # Each feature that the sample has just once stands for others that it missed.
    if list(sample.values()).count(1) * count // _SAMPLE * count <= MAX_GAPS:
        return
    present: collections.Counter[tuple[str, ...]] = collections.Counter()
    for start in range(0, count, _SAMPLE):
        present.update(_presence(decoder, records[start : start + _SAMPLE]))
        require_room(len(present) * min(start + _SAMPLE, count) - present.total())


def _presence(decoder: Any, records: list[bytes]) -> dict[tuple[str, ...], int]:
    columns = leaves(decoder.DecodeBatch(records))
    return {path: len(column) - column.null_count for path, column in columns}


def _has_a_cut_name(batch: pa.RecordBatch, data: bytes) -> bool:
    """Arrow's C interface, through which the batch comes, ends a name at its first NUL."""
    paths = [path for path, _ in leaves(batch)]
    names = (path[-1].encode() for path in paths)
    return len(set(paths)) < len(paths) or any(
        wire.bytes_field(1, name) not in data and name + b"\0" in data for name in names
    )
