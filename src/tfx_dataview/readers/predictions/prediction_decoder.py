"""Decodes PredictionLogs to a row for each prediction, beside the fields of its record."""

from __future__ import annotations

import dataclasses
from collections.abc import Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from tfx_dataview import wire
from tfx_dataview.buffers import from_numpy, list_array, to_numpy, values_of
from tfx_dataview.errors import ArgumentError
from tfx_dataview.protos.plan import index_name
from tfx_dataview.readers.predictions.logs import take_apart
from tfx_dataview.readers.predictions.schema import PredictionSchema
from tfx_dataview.readers.predictions.tensors import output_columns
from tfx_dataview.records.arrow_decoder import ArrowDecoder
from tfx_dataview.records.batches import RawBatch, Shard
from tfx_dataview.records.containers.container import Batches, Container, Report
from tfx_dataview.records.source import Source
from tfx_dataview.wording import argument


def are_predictions(sample: Sequence[RawBatch]) -> bool:
    """Tell whether most of the first records are logs as BulkInferrer writes them."""
    first = [record for batch in sample[:1] for record in batch.slice(0, 8).to_list()]
    return 2 * sum(map(wire.is_prediction_log, first)) > len(first)


def records_in(logs: Source) -> Source:
    """Return the records that the model was given, to look at. Damage is passed over."""
    return dataclasses.replace(logs, container=_Requests(logs.container))


@dataclasses.dataclass(frozen=True)
class _Requests(Container):
    container: Container

    def recognises(self, path: str) -> bool:
        return self.container.recognises(path)

    def read(self, shard: Shard, report: Report | None, max_bytes: int) -> Batches:
        logs = Source([shard.path], on_damage="skip", container=self.container)
        for parts, _ in logs.map(take_apart, shard, [], max_bytes=max_bytes):
            yield parts.records


@dataclasses.dataclass(frozen=True)
class Predictions(ArrowDecoder):
    """Gives the model's outputs, then the columns of `record`, then `last`."""

    record: ArrowDecoder | None
    prefix: str = "prediction."
    signature: str = "_signature"
    record_index_column: str = "record_index"

    no_tensors = (
        "Predictions are not decoded to tensors. Give to_numpy() to "
        "tf.data.Dataset.from_tensor_slices."
    )

    @classmethod
    def beside(cls, record: ArrowDecoder | None) -> Predictions:
        """Return a decoder whose own names give way to those that `record` is known to have."""
        if record is None or record.schema is None:
            return cls(record)
        taken = set(record.schema.names) - {record.record_index_column}
        prefix, signature = "prediction", "_signature"
        while any(name.partition(".")[0] == prefix for name in taken):
            prefix += "_"
        while signature in taken:
            signature += "_"
        return cls(record, f"{prefix}.", signature, index_name(taken))

    @property
    def empty_is_missing(self) -> bool:
        return self.record is None or self.record.empty_is_missing

    @property
    def last(self) -> list[str]:
        return [self.signature, self.record_index_column]

    def owns(self, name: str) -> bool:
        """Tell whether a column is the log's, and not the record's."""
        return name.startswith(self.prefix) or name in self.last

    def described(self) -> Predictions:
        return dataclasses.replace(self, record=self.record and self.record.described())

    def require(self, names: Sequence[str], source: Source) -> None:
        if self.record:
            self.record.require(names, records_in(source).with_decoder(self.record))

    def fitting(
        self, order: Sequence[str] | None, bytes_features: Sequence[str], last: Sequence[str] = ()
    ) -> PredictionSchema:
        record = self.record.fitting(order, bytes_features) if self.record else None
        index = self.record.record_index_column if self.record else None
        return PredictionSchema(Predictions(None), self.prefix, record, index, [*self.last, *last])

    def project(self, names: Sequence[str]) -> Predictions:
        """Keep these of the record's columns. The log's own always stay."""
        fields = [name for name in names if not self.owns(name)]
        record = self.record.project(fields) if self.record and fields else None
        return dataclasses.replace(self, record=record)

    def __call__(self, batch: RawBatch) -> pa.RecordBatch:
        logs = take_apart(batch)
        counts, outputs = output_columns(logs.outputs)
        owners = np.repeat(np.arange(len(batch)), counts)
        columns = [(pa.field(self.prefix + n, array.type), array) for n, array in outputs.items()]
        if self.record:
            columns += self._fields(self.record, logs.records, owners)
        last = pc.take(logs.signatures, from_numpy(owners)), from_numpy(owners)
        for name, values in zip(self.last, last, strict=True):
            array = list_array(np.arange(len(owners) + 1), values)
            columns.append((pa.field(name, array.type), array))
        fields, arrays = zip(*columns, strict=True)
        return pa.RecordBatch.from_arrays(list(arrays), schema=pa.schema(fields))

    def _fields(
        self, decoder: ArrowDecoder, records: RawBatch, owners: np.ndarray
    ) -> list[tuple[pa.Field, pa.Array]]:
        """Give each prediction its own row of the record, or else the record's only row."""
        decoded, index, rows = decoder(records), decoder.record_index_column, owners
        if index is not None:
            column = decoded[index]
            theirs = to_numpy(values_of(column) if column.type.num_fields else column)
            _require_same_rows(records, theirs, owners)
            rows = np.argsort(theirs, kind="stable")
        columns = [
            c for c in zip(decoded.schema, decoded.columns, strict=True) if c[0].name != index
        ]
        for name in filter(self.owns, (field.name for field, _ in columns)):
            raise ArgumentError(
                f"The records in {records.path} have a feature {name!r}, and predictions take that "
                "name. Name the features that you want, with " + argument("columns") + "."
            )
        if np.array_equal(rows, np.arange(decoded.num_rows)):
            return columns
        return [(field, pc.take(array, from_numpy(rows))) for field, array in columns]


def _require_same_rows(records: RawBatch, theirs: np.ndarray, owners: np.ndarray) -> None:
    rows, predictions = (np.bincount(each, minlength=len(records)) for each in (theirs, owners))
    for at in np.flatnonzero(rows != predictions):
        reason = (
            f"its rows number {rows[at]:,}, and its predictions {predictions[at]:,}. Take the rows "
            "that the model's view takes, or leave rows out."
        )
        raise ArgumentError(str(records.error(at, reason)))
