"""Records as tf.data: serialized, or decoded by a graph."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np
import tensorflow as tf

from tfx_dataview.buffers import from_bytes
from tfx_dataview.decoders.contract import RECORDS_SPEC
from tfx_dataview.errors import (
    DataViewError,
    DecoderError,
    RecordError,
    UndecodableError,
)
from tfx_dataview.readers.tfdata.feed import Feed
from tfx_dataview.readers.tfdata.options import DatasetOptions
from tfx_dataview.readers.tfdata.stream import RecordStream, with_label
from tfx_dataview.records.batches import RawBatch
from tfx_dataview.records.halving import first_failure
from tfx_dataview.records.source import Source
from tfx_dataview.views.arrow_graph import as_tensor, decoding

__all__ = ["DatasetOptions", "record_dataset"]

DecodeGraph = Callable[[tf.Tensor], Any]

_TRIAL_RECORDS = 1024  # A decoder may pad to the longest record, so not a whole chunk.
_CHUNK_SPEC = (RECORDS_SPEC, tf.TensorSpec([None], tf.int64))


def record_dataset(
    source: Source, options: DatasetOptions, decode: DecodeGraph | None = None
) -> tf.data.Dataset:
    """Return batches of the serialized records of `source`, or what `decode` makes of each.

    `decode` takes the place of the source's own decoder. A record that it rejects is damage: the
    error names its file and index, and "skip" leaves it out.
    """
    batches = _GraphBatches(source, options, decode)
    return batches.stream.dataset(batches.feed, batches.cut)


class _GraphBatches:
    """A chunk is the records and their origins."""

    def __init__(self, source: Source, options: DatasetOptions, decode: DecodeGraph | None) -> None:
        self._options = options
        self._decode = decode
        check = trial = None
        if decode:
            self._traced = tf.function(decode, input_signature=[RECORDS_SPEC], autograph=False)
            trial = self._try
            check = source.decoder.guard()
        # Nothing says beforehand how far the rows of a graph expand, but a batch has to fit.
        most = options.batch_size if source.decoder.record_index_column else _TRIAL_RECORDS
        self.stream = RecordStream(source, options, check=check, trial=trial, trial_records=most)
        self.feed = Feed(lambda: ((c.records, c.origins) for c in self.stream), _CHUNK_SPEC)

    def _try(self, batch: RawBatch) -> None:
        with decoding():
            self._traced(as_tensor(batch.records))

    def cut(self, records: tf.Tensor, origins: tf.Tensor) -> tf.data.Dataset:
        size = int(self._options.batch_size)
        count = (tf.size(records, tf.int64) + size - 1) // size
        numbers = tf.data.Dataset.range(count)
        are_full = self._options.drop_final_batch or self._options.num_epochs is None

        def batch(number: tf.Tensor) -> tf.Tensor:
            rows = records[number * size : (number + 1) * size]
            return tf.ensure_shape(rows, [size]) if are_full else rows

        if not self._decode:
            return numbers.map(batch)
        threads = self._options.parser_num_threads or tf.data.AUTOTUNE
        decoded = numbers.map(lambda n: (n, self._outputs(batch(n))), threads, deterministic=True)
        # A graph cannot catch an error. So the batches stop at the first that is absent, and
        # then, being too few, run on into a step that finds the record and raises.
        sound = (
            decoded.ignore_errors()
            .enumerate()
            .take_while(lambda position, numbered: tf.equal(position, numbered[0]))
            .map(lambda position, numbered: numbered[1])
        )

        def fail(number: tf.Tensor) -> Any:
            with tf.control_dependencies([tf.numpy_function(self._blame, [records, origins], [])]):
                return self._outputs(batch(number))

        return sound.concatenate(tf.data.Dataset.range(1).map(fail)).take(count)

    def _outputs(self, records: tf.Tensor) -> Any:
        assert self._decode
        return with_label(self._decode(records), self._options.label_key)

    def _blame(self, records: np.ndarray, origins: np.ndarray) -> None:
        """Raise the error for a chunk in which some batch did not decode."""
        size = self._options.batch_size
        chunk = RawBatch(from_bytes(records.tolist()), "", origins)
        with self.feed.remembering():
            for start in range(0, len(chunk), size):
                batch = chunk.slice(start, start + size)
                try:
                    self._try(batch)
                except UndecodableError as error:
                    raise self._explain(batch, error) from None
            raise DecoderError("The decoder failed on a batch, and not when given it again.")

    def _explain(self, batch: RawBatch, error: Exception) -> DataViewError:
        if failure := first_failure(self._try, batch):
            place = self.stream.locate(failure.record.indices[0])
            return RecordError(*place, f"the record does not decode: {failure.error}")
        path, index = self.stream.locate(batch.indices[0])
        return DecoderError(
            f"The {len(batch)} records from {path}, record {index}, on decode apart, but "
            f"not in one batch: {error}"
        )
