"""Examples, SequenceExamples and ranking lists to Arrow by tfx-bsl's decoders.

They take every legal encoding and need no compiling, so they define what the kernel must give.
"""

from __future__ import annotations

import numpy as np
import pyarrow as pa

# tfx_bsl.coders wraps the same classes, but imports TensorFlow.
from tfx_bsl.cc.tfx_bsl_extension import coders

from tfx_dataview.records import wire
from tfx_dataview.records.layout import SEQUENCE_COLUMN, Columns


def decode_sequences(records: list[bytes]) -> tuple[Columns, Columns]:
    """Return the context and the feature lists. An Example is a SequenceExample without lists."""
    batch = coders.SequenceExamplesToRecordBatchDecoder(SEQUENCE_COLUMN).DecodeBatch(records)
    context, lists = {}, {}
    for name, column in zip(batch.schema.names, batch.columns, strict=True):
        if pa.types.is_struct(column.type):
            lists = {field.name: column.field(i) for i, field in enumerate(column.type)}
        else:
            context[name] = column
    return context, lists


def decode_lists(records: list[bytes]) -> tuple[Columns, Columns]:
    """Return the context and the items' features of ExampleListWithContext records."""
    contexts, items, ends = [], [], [0]
    for record in records:
        context = b""
        for number, wire_type, value in wire.fields(record):
            if (number, wire_type) == (1, wire.BYTES):
                items.append(value)
            elif (number, wire_type) == (2, wire.BYTES):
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
    batch = coders.ExamplesToRecordBatchDecoder().DecodeBatch(records)
    return dict(zip(batch.schema.names, batch.columns, strict=True))
