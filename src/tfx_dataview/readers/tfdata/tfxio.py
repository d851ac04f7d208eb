"""A tfx-bsl TFXIO over our reader of files and a view."""

from __future__ import annotations

import copy
import dataclasses
import functools
from collections.abc import Callable, Iterator
from typing import Any

import apache_beam as beam
import numpy as np
import pyarrow as pa
import tensorflow as tf
from tfx_bsl.tfxio.dataset_options import RecordBatchesOptions, TensorFlowDatasetOptions
from tfx_bsl.tfxio.record_based_tfxio import RecordBasedTFXIO

from tfx_dataview.arguments import whole_number
from tfx_dataview.buffers import to_numpy
from tfx_dataview.errors import ArgumentError, ArgumentTypeError
from tfx_dataview.protos.decoded import repeated_bytes
from tfx_dataview.protos.table import budget_of, refuse_as_too_large
from tfx_dataview.readers.tfdata.options import DatasetOptions
from tfx_dataview.readers.tfdata.pipeline import record_dataset
from tfx_dataview.readers.tfdata.stream import RecordStream
from tfx_dataview.records.arrow_decoder import ArrowDecoder
from tfx_dataview.records.batches import RawBatch, Shard
from tfx_dataview.records.source import Decoded, Source
from tfx_dataview.views.view_decoder import ViewDecoder

_BEAM_BATCH_RECORDS = 4096
_BEAM_SHARDS = 8

_Finish = Callable[[Decoded], pa.RecordBatch]


class ViewTFXIO(RecordBasedTFXIO):
    """Records through a view, as Beam, Arrow or tf.data. `Records.tfxio()` returns one.

    A batch size counts records. Where one record gives many rows, a batch has as many rows as
    its records give, and the record index counts from the start of each batch.
    """

    def __init__(
        self, source: Source, view: ViewDecoder, raw_record_column_name: str | None = None
    ) -> None:
        if not isinstance(raw_record_column_name, str | None):
            raise ArgumentTypeError(
                f"raw_record_column_name must be a name, not {raw_record_column_name!r}."
            )
        super().__init__(["tfx_dataview"], "tensor", "tfrecords", raw_record_column_name)
        self._view = view
        self._source = source.with_decoder(view)
        self._names = list(self._view.graph.specs)
        if raw_record_column_name in self._ArrowSchemaNoRawRecordColumn().names:
            raise ArgumentError(
                f"The raw record column name {raw_record_column_name!r} collided with an existing "
                "column of the view. Choose another name."
            )

    def SupportAttachingRawRecords(self) -> bool:
        return True

    def TensorRepresentations(self) -> dict[str, Any]:
        representations = self._view.graph.converter.tensor_representations()
        return {name: representations[name] for name in self._names}

    def DecodeFunction(self) -> Callable[[tf.Tensor], dict[str, Any]]:
        """Return the function from a vector of serialized records to a dict of tensors."""
        view, names = self._view, self._names

        def decode(records: tf.Tensor) -> dict[str, Any]:
            tensors = view.decode_record(tf.convert_to_tensor(records, tf.string))
            return {name: tensors[name] for name in names}

        return decode

    def BeamSource(self, batch_size: int | None = None) -> beam.PTransform:
        """Return a transform that reads RecordBatches of at most `batch_size` records."""
        # Not by way of single records, as in the base class: they forget their file and index.
        arguments = self._batches, _beam_batch_size(batch_size), self._finish()
        read = beam.FlatMap(_read_batches, *arguments).with_output_types(pa.RecordBatch)
        return _OverShards(self._source, read)

    def RecordBatches(self, options: RecordBatchesOptions) -> Iterator[pa.RecordBatch]:
        """Return Arrow batches, without Beam. As in tfx-bsl, by default shuffled and endless."""
        return self._record_batches(_dataset_options(options))

    def TensorFlowDataset(self, options: TensorFlowDatasetOptions) -> tf.data.Dataset:
        """Return batches of tensors. As in tfx-bsl, by default shuffled and endless."""
        return record_dataset(self._source, _dataset_options(options), self.DecodeFunction())

    def RawRecordTensorFlowDataset(self, options: TensorFlowDatasetOptions) -> tf.data.Dataset:
        """Return a dataset that holds one dataset: every serialized record, once and in order."""
        records = record_dataset(self._source, DatasetOptions(batch_size=1024)).unbatch()
        return tf.data.Dataset.range(1).map(lambda _: records)

    @property
    def _batches(self) -> Source:
        """The source of Arrow batches, which leaves room in each for the raw column."""
        if self.raw_record_column_name is None or self._view.record_index_column is None:
            return self._source
        return self._source.with_decoder(_BesideRecords(self._view))

    def _finish(self) -> _Finish:
        names = self.ArrowSchema().names
        return functools.partial(_finished, self._view, self.raw_record_column_name, names)

    def _ArrowSchemaNoRawRecordColumn(self) -> pa.Schema:
        return self._view.graph.converter.arrow_schema()

    def _ProjectImpl(self, tensor_names: list[str]) -> ViewTFXIO:
        projected = copy.copy(self)
        projected._names = list(dict.fromkeys(tensor_names))
        # Transform asks for no tensors when it has nothing to analyze. One still counts the rows.
        view = self._view.project(projected._names or list(self._view.graph.specs)[:1])
        projected._view, projected._source = view, self._source.with_decoder(view)
        return projected

    def _RawRecordBeamSourceInternal(self) -> beam.PTransform:
        read = beam.FlatMap(_read_records, self._source).with_output_types(bytes)
        return _OverShards(self._source, read)

    def _RawRecordToRecordBatchInternal(self, batch_size: int | None = None) -> beam.PTransform:
        size = _beam_batch_size(batch_size)
        decode = beam.FlatMap(_decode_records, self._batches, self._finish())
        return beam.BatchElements(size, size) | decode.with_output_types(pa.RecordBatch)

    def _record_batches(self, options: DatasetOptions) -> Iterator[pa.RecordBatch]:
        stream, finish = RecordStream(self._batches, options, trial=self._view), self._finish()
        for raw in stream.raw_chunks():
            for start in range(0, len(raw), options.batch_size):
                yield from map(finish, stream.decode(raw.slice(start, start + options.batch_size)))


class _BesideRecords(ArrowDecoder):
    """Has a batch cut if its records would take too much room once each row has a copy."""

    def __init__(self, view: ViewDecoder) -> None:
        self._view = view

    def __call__(self, batch: RawBatch) -> pa.RecordBatch:
        columns = self._view(batch)
        owners = to_numpy(columns.column(self._view.record_index_column).values)
        if (size := repeated_bytes(batch.records, np.bincount(owners))) > budget_of(batch):
            refuse_as_too_large(batch, size / len(batch))
        return columns


class _OverShards(beam.PTransform):
    def __init__(self, source: Source, read: beam.PTransform) -> None:
        super().__init__("ReadView")
        self._source = source
        self._read = read

    def expand(self, begin: Any) -> beam.PCollection:
        shards = begin.pipeline | "Plan" >> beam.Create(self._source.shards(_BEAM_SHARDS))
        return shards | "Read" >> self._read


def _read_records(shard: Shard, source: Source) -> Iterator[bytes]:
    for raw in source.raw_batches(shard):
        yield from raw.to_list()


def _read_batches(
    shard: Shard, source: Source, size: int, finish: _Finish
) -> Iterator[pa.RecordBatch]:
    for decoded in source.batches(shard, max_records=size):
        yield finish(decoded)


def _decode_records(
    records: list[bytes], source: Source, finish: _Finish
) -> Iterator[pa.RecordBatch]:
    for decoded in source.decode(RawBatch.of(records, "<a batch of raw records>")):
        yield finish(decoded)


def _finished(
    view: ViewDecoder, raw_name: str | None, names: list[str], decoded: Decoded
) -> pa.RecordBatch:
    """Give the batch the TFXIO's schema: its order, its type of record index and any raw column."""
    batch, records = decoded.columns, decoded.raw.records
    columns = dict(zip(batch.schema.names, batch.columns, strict=True))
    if name := view.record_index_column:
        index = columns[name]
        dtype = pa.from_numpy_dtype(view.graph.specs[name].dtype.as_numpy_dtype)
        columns[name] = index.cast(pa.large_list(dtype))
    if raw_name is not None:
        rows = records.take(index.values) if name else records
        columns[raw_name] = pa.LargeListArray.from_arrays(pa.array(np.arange(len(rows) + 1)), rows)
    return pa.RecordBatch.from_pydict({name: columns[name] for name in names})


def _beam_batch_size(batch_size: int | None) -> int:
    return _BEAM_BATCH_RECORDS if batch_size is None else whole_number("batch_size", batch_size)


def _dataset_options(options: RecordBatchesOptions | TensorFlowDatasetOptions) -> DatasetOptions:
    if not isinstance(options, RecordBatchesOptions | TensorFlowDatasetOptions):
        raise ArgumentTypeError(
            "options must be tfx-bsl's RecordBatchesOptions or TensorFlowDatasetOptions, "
            f"not {options!r}."
        )
    checked = DatasetOptions(**options._asdict())
    # As in tfx-bsl: an endless stream has no short batch, and so its tensors get a fixed size.
    endless = checked.num_epochs is None
    return dataclasses.replace(checked, drop_final_batch=checked.drop_final_batch or endless)
