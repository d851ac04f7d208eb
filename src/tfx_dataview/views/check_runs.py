"""The faults that only running a decoder shows."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np
import pyarrow as pa
import tensorflow as tf
from tfx_bsl.tfxio.tensor_adapter import TensorAdapter, TensorAdapterConfig

from tfx_dataview.errors import DecoderError, UndecodableError
from tfx_dataview.records.batches import RawBatch
from tfx_dataview.records.halving import first_failure
from tfx_dataview.views.arrow_graph import ArrowGraph, as_tensor

_RECORDS_TRIED_ALONE = 16
_FAULTS = (UndecodableError, DecoderError)


def check_runs(graph: ArrowGraph, sample: Sequence[RawBatch]) -> None:
    """Decode the sample, or empty records if there is none, and raise for any fault."""
    if not any(len(batch) for batch in sample):
        _check_empty_records(graph)
    for batch in sample:
        if not len(batch):
            continue
        try:
            _check_batch(graph, batch.records)
        except _FAULTS as batch_error:
            failure = first_failure(lambda part: _check_batch(graph, part.records), batch, _FAULTS)
            if failure is None:
                raise DecoderError(f"{batch.path}: {batch_error}") from batch_error
            record, error = failure
            if isinstance(error, UndecodableError):
                reason = (
                    f"does not decode: {error}. Check that the decoder is the one for these "
                    "records, and that it allows for fields that are absent."
                )
                raise record.error(0, reason) from error
            raise DecoderError(str(record.error(0, str(error)))) from error


def _check_empty_records(graph: ArrowGraph) -> None:
    for count in (0, 1, 3):
        try:
            _check_batch(graph, pa.array([b""] * count, pa.large_binary()))
        except UndecodableError:
            continue  # A good decoder may require fields, and decode_proto refuses an empty batch.


def _check_batch(graph: ArrowGraph, records: pa.Array) -> None:
    batch = graph(records)
    _check_round_trip(graph, records)
    if graph.index_name is not None and len(records) > 1:
        _check_index_is_true(graph, records, batch)


def _check_round_trip(graph: ArrowGraph, records: pa.Array) -> None:
    """Take the way of stock components: tensors to Arrow, and back."""
    converter = graph.converter
    config = TensorAdapterConfig(converter.arrow_schema(), converter.tensor_representations())
    tensors = graph.tensors(as_tensor(records))
    try:
        returned = TensorAdapter(config).ToBatchTensors(converter.convert(tensors))
    except (ValueError, TypeError, AssertionError) as error:
        raise DecoderError(f"TFX cannot take the outputs through Arrow: {error}") from error
    for name, before in tensors.items():
        after = returned[name]
        if isinstance(before, tf.SparseTensor):
            shapes = before.dense_shape.numpy().tolist(), after.dense_shape.numpy().tolist()
            # With no value at all, even a well-made output may be one column wide.
            if len(before.values) and shapes[0] != shapes[1]:
                raise DecoderError(
                    f"Output {name!r} is sparse with the dense shape {shapes[0]}, which comes "
                    f"back from Arrow as {shapes[1]}, so Transform and Trainer would disagree. "
                    "Apply tf.sparse.reset_shape or tf.RaggedTensor.from_sparse to it."
                )
            before, after = (before.indices, before.values), (after.indices, after.values)
        if not _equal(before, after):
            raise DecoderError(
                f"Output {name!r} changes on the way through Arrow. "
                "Return it as a dense or ragged tensor of int64, float32 or string."
            )


def _equal(before: Any, after: Any) -> bool:
    lefts, rights = (tf.nest.flatten(value, expand_composites=True) for value in (before, after))
    return len(lefts) == len(rights) and all(
        left.dtype == right.dtype
        and np.array_equal(left.numpy(), right.numpy(), equal_nan=left.dtype.is_floating)
        for left, right in zip(lefts, rights, strict=True)
    )


def _check_index_is_true(graph: ArrowGraph, records: pa.Array, batch: pa.RecordBatch) -> None:
    index = batch.column(graph.index_name).values.to_numpy()
    claimed = np.bincount(index, minlength=len(records))
    for position in range(min(len(records), _RECORDS_TRIED_ALONE)):
        rows = graph(records.slice(position, 1)).num_rows
        if rows != claimed[position]:
            raise DecoderError(
                f"The record index {graph.index_name!r} gives {claimed[position]} rows to a "
                f"record that has {rows} when it is decoded alone. It must be the position, "
                "from 0, of each row's record in the batch."
            )
