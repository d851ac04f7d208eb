"""A view for Examples, SequenceExamples or ranking lists, from what all their records hold."""

from __future__ import annotations

from typing import Any

import pyarrow as pa
import tensorflow as tf

from tfx_dataview.decoders.arrow import ViewDecoder
from tfx_dataview.decoders.examples import (
    ExampleDecoder,
    ExampleListDecoder,
    SequenceExampleDecoder,
)
from tfx_dataview.errors import DecoderError
from tfx_dataview.readers.layout import Column, Layout
from tfx_dataview.records.source import Source

_TYPES = {pa.int64(): tf.int64, pa.float32(): tf.float32}


def inferred_view(source: Source, layout: Layout) -> ViewDecoder:
    """A feature of one length in every record is dense. Any other is ragged, so never padded."""
    context, nested = {}, {}
    for path, column in layout.columns.items():
        if len(path) == 1:
            context[path[0]] = _feature(column, is_always_there=column.present == layout.rows)
        else:
            nested[path[1]] = _feature(column, is_always_there=False)
    if not layout.columns:
        raise DecoderError(
            f"{source.paths[0]} shows no features to make tensors of. "
            "Pass a decoder that names them, such as dv.ExampleDecoder(features)."
        )
    if getattr(source.decoder, "is_ranking", False):
        return ViewDecoder(ExampleListDecoder(context, nested))
    return ViewDecoder(
        SequenceExampleDecoder(context, nested) if nested else ExampleDecoder(context)
    )


def _feature(column: Column, is_always_there: bool) -> Any:
    dtype = _TYPES.get(column.leaf, tf.string)
    if is_always_there and column.shortest == column.longest > 0:
        return tf.io.FixedLenFeature([] if column.longest == 1 else [column.longest], dtype)
    return tf.io.RaggedFeature(dtype, row_splits_dtype=tf.int64)
