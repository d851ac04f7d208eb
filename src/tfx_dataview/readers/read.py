"""`read` and `Records`: records as Arrow, pandas, NumPy, tf.data, statistics or a TFXIO."""

from __future__ import annotations

import copy
import warnings
from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING, Any

import numpy as np
import pyarrow as pa

from tfx_dataview.arguments import whole_number
from tfx_dataview.errors import (
    DataViewWarning,
    FileError,
    RecordError,
)
from tfx_dataview.readers.opening import (
    DecoderLike,
    SourceLike,
    column_names,
    open_source,
    require_columns,
)
from tfx_dataview.readers.tables import frames
from tfx_dataview.readers.tables.c_stream import export_stream
from tfx_dataview.readers.tables.uniform import UniformSchema
from tfx_dataview.readers.tfdata.options import DatasetOptions
from tfx_dataview.records.batches import BATCH_RECORDS
from tfx_dataview.records.examples.decoder import RecordType
from tfx_dataview.records.source import OnDamage, Source

if TYPE_CHECKING:
    import pandas as pd
    import tensorflow as tf
    from tensorflow_metadata.proto.v0.statistics_pb2 import DatasetFeatureStatisticsList

    from tfx_dataview.readers.tfdata.tfxio import ViewTFXIO
    from tfx_dataview.statistics.options import StatisticsOptions
    from tfx_dataview.views.decoder import ViewDecoder


def read(
    source: SourceLike,
    decoder: DecoderLike | None = None,
    *,
    split: str | None = None,
    record_type: RecordType = "auto",
    columns: Iterable[str] | None = None,
    on_damage: OnDamage = "fail",
) -> Records:
    """Open TFRecord files. Only their first records are read until a result is asked for.

    Args:
        source: A file, folder, pattern or list of them, or Examples artifacts.
        decoder: A decoder, or the folder of a saved view. Examples, SequenceExamples and ranking
            lists need none, and an artifact that is bound to a view brings its own.
        split: Which split of the artifacts to read.
        record_type: "auto", "example", "sequence" or "example-list".
        columns: The features or outputs to read, in this order. None is all of them.
        on_damage: "fail", or "skip" to carry on after damage and warn of what was lost.

    Returns:
        The records, to take as Arrow, pandas, NumPy, tf.data or statistics. Under "fail", each of
        those raises a RecordError, with the file and index, at a damaged record.

    Raises:
        FileError: No file matches, or the first is of another format.
        DecoderError: The first records are not of the decoder's type, or they need a decoder.
        ArgumentError: An argument cannot be used.
    """
    names = column_names(columns)
    opened = open_source(
        source, decoder, split=split, record_type=record_type, columns=names, on_damage=on_damage
    )
    return Records(opened, names)


class Records:
    """Files and their decoder, as `read` returns them. Each method reads the files anew."""

    def __init__(self, source: Source, columns: list[str] | None = None) -> None:
        self._source = source
        self._columns = columns
        self._scanned: tuple[UniformSchema, list[RecordError]] | None = None
        self._inferred: ViewDecoder | None = None

    def __repr__(self) -> str:
        first, *others = self._source.paths
        return f"<Records of {first}{f' and {len(others):,} more files' if others else ''}>"

    @property
    def schema(self) -> pa.Schema:
        """The Arrow schema. It depends on every record, so finding it takes one pass."""
        return self._scan()[0].schema

    @property
    def losses(self) -> list[RecordError]:
        """What on_damage="skip" leaves out: each has a `path`, an `index` and a `reason`."""
        return list(self._scan()[1])

    def batches(
        self, batch_size: int = BATCH_RECORDS, *, uniform: bool = True
    ) -> Iterator[pa.RecordBatch]:
        """Stream Arrow batches of at most `batch_size` records, in bounded memory.

        All have the one `schema`. With `uniform=False` there is no pass to find it first, and
        each batch has the columns and types that suit its own records.
        """
        whole_number("batch_size", batch_size)
        return self._uniform_batches(batch_size) if uniform else self._own_batches(batch_size)

    def to_arrow(self) -> pa.Table:
        """Return all rows as a table."""
        kept: list[pa.RecordBatch] = []
        fitted, losses = self._scan(kept)
        _warn_of(losses)
        kept.reverse()  # Each batch is dropped as soon as it is conformed.
        batches = [fitted.conform(kept.pop()) for _ in range(len(kept))]
        return pa.Table.from_batches(batches, fitted.schema)

    def to_pandas(self) -> pd.DataFrame:
        """Return all rows as a DataFrame. Integers with nulls are nullable, never floats."""
        return frames.to_pandas(self.to_arrow())

    def to_numpy(self) -> dict[str, np.ndarray]:
        """Return an array for each column. Numbers with nulls are masked arrays."""
        return frames.to_numpy(self.to_arrow())

    def to_tf_dataset(
        self,
        batch_size: int = 128,
        label_key: str | None = None,
        shuffle: bool = False,
        **options: Any,
    ) -> tf.data.Dataset:
        """Return batches of tensors: a dict, or (dict, label) given a `label_key`.

        The other options are shuffle_buffer_size, shuffle_seed, num_epochs, drop_final_batch,
        cache, prefetch_buffer_size, reader_num_threads and parser_num_threads.
        """
        named = {"batch_size": batch_size, "label_key": label_key, "shuffle": shuffle}
        checked = DatasetOptions.of(named | options)
        view = self._view()
        from tfx_dataview.readers.tfdata.pipeline import record_dataset

        return record_dataset(self._source.with_decoder(view), checked, view.decode_record)

    def tfxio(self, raw_record_column_name: str | None = None) -> ViewTFXIO:
        """Return a tfx-bsl TFXIO, which may also give each record's bytes in a column."""
        from tfx_dataview.readers.tfdata.tfxio import ViewTFXIO

        return ViewTFXIO(self._source, self._view(), raw_record_column_name)

    def statistics(self, options: StatisticsOptions | None = None) -> DatasetFeatureStatisticsList:
        """Return the statistics of all records, in TFDV's format."""
        from tfx_dataview.statistics.engine import compute_statistics

        require_columns(self._source, self._columns)
        return compute_statistics(self._source, options)

    def __arrow_c_stream__(self, requested_schema: Any = None) -> Any:
        """Stream the batches to DuckDB, Polars or any other reader of this protocol."""
        reader = pa.RecordBatchReader.from_batches(self.schema, self.batches())
        return export_stream(reader, requested_schema)

    def _decoded(
        self, losses: list[RecordError] | None, batch_size: int = BATCH_RECORDS
    ) -> Iterator[pa.RecordBatch]:
        """Yield the decoder's batches, with a record index that counts on from batch to batch."""
        index_name, seen = self._source.decoder.record_index_column, 0
        for batch, raw in self._source.batches(losses=losses, max_records=batch_size):
            if index_name is not None:
                columns = dict(zip(batch.schema.names, batch.columns, strict=True))
                index = columns[index_name]
                moved = pa.array(index.values.to_numpy() + seen)
                columns[index_name] = pa.LargeListArray.from_arrays(index.offsets, moved)
                batch = pa.RecordBatch.from_pydict(columns)
            seen += len(raw)
            yield batch

    def _new_schema(self) -> UniformSchema:
        return UniformSchema(self._source.decoder, self._columns)

    def _scan(
        self, kept: list[pa.RecordBatch] | None = None
    ) -> tuple[UniformSchema, list[RecordError]]:
        if self._scanned is None or kept is not None:
            require_columns(self._source, self._columns)
            fitted = self._new_schema()
            losses: list[RecordError] = []
            for batch in self._decoded(losses):
                fitted.observe(batch)
                if kept is not None:
                    kept.append(batch)
            self._scanned = fitted, losses
        return self._scanned

    def _uniform_batches(self, batch_size: int) -> Iterator[pa.RecordBatch]:
        scanned, losses = self._scan()
        fitted, schema = copy.deepcopy(scanned), scanned.schema
        _warn_of(losses)
        found: list[RecordError] = []
        for batch in self._decoded(found, batch_size):
            fitted.observe(batch)
            if fitted.schema != schema:
                raise FileError(f"The files of {self!r} have changed. Call dv.read again.")
            yield fitted.conform(batch)
        if len(found) > len(losses):
            _warn_of(found)

    def _own_batches(self, batch_size: int) -> Iterator[pa.RecordBatch]:
        for batch in self._decoded(None, batch_size):
            fitted = self._new_schema()
            fitted.observe(batch)
            yield fitted.conform(batch)

    def _view(self) -> ViewDecoder:
        """Return a decoder that gives tensors."""
        from tfx_dataview.readers.tfdata.inferred import inferred_view
        from tfx_dataview.views.decoder import ViewDecoder

        if isinstance(self._source.decoder, ViewDecoder):
            return self._source.decoder
        if self._inferred is None:
            require_columns(self._source, self._columns)
            self._inferred = inferred_view(self._source)
        return self._inferred


def _warn_of(losses: list[RecordError]) -> None:
    if losses:
        more = f" And in {len(losses) - 1:,} more places: see .losses." if losses[1:] else ""
        warnings.warn(f"Skipped damage in {losses[0]}{more}", DataViewWarning, stacklevel=3)
