"""The one way from checked files to tf.data.

TensorFlow's own reader takes a cut file for a whole one, and its errors name no file. So our reader
hands it records by the thousand, and the graph cuts these into batches and decodes them.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
import tensorflow as tf

from tfx_dataview.buffers import from_bytes
from tfx_dataview.decoders.contract import RECORDS_SPEC
from tfx_dataview.errors import (
    ArgumentError,
    DataViewError,
    DecoderError,
    RecordError,
    UndecodableError,
    did_you_mean,
)
from tfx_dataview.readers.tfdata.epochs import Epochs
from tfx_dataview.readers.tfdata.feed import FedDataset, Feed
from tfx_dataview.readers.tfdata.options import DatasetOptions
from tfx_dataview.records.batches import BATCH_RECORDS, RawBatch, Shard
from tfx_dataview.records.examples.feature_decoder import FeatureDecoder
from tfx_dataview.records.halving import first_failure
from tfx_dataview.records.source import Source
from tfx_dataview.views.arrow_graph import as_tensor, decoding

__all__ = ["DatasetOptions", "record_dataset"]

Decode = Callable[[tf.Tensor], Any]

CHUNK_BYTES = 8 << 20
_TRIAL_RECORDS = 1024  # A decoder may pad to the longest record, so not a whole chunk.
_CHUNK_SPEC = (RECORDS_SPEC, tf.TensorSpec([None], tf.int64))


def record_dataset(
    source: Source, options: DatasetOptions, decode: Decode | None = None
) -> tf.data.Dataset:
    """Return batches of the serialized records of `source`, or what `decode` makes of each.

    `decode` takes the place of the source's own decoder. A record that it rejects is damage: the
    error names its file and index, and "skip" leaves it out.
    """
    # AutoGraph has nothing to convert here, and would take a good part of a second to see that.
    return tf.autograph.experimental.do_not_convert(_Pipeline(source, options, decode).dataset)()


def with_label(outputs: Any, key: str | None) -> Any:
    """Return the outputs, or with a `key` the others and that one."""
    if key is None:
        return outputs
    if key not in outputs:
        hint = did_you_mean(key, outputs) or f", which are {', '.join(outputs)}."
        raise ArgumentError(f"The label_key {key!r} is not among the outputs{hint}")
    return {name: value for name, value in outputs.items() if name != key}, outputs[key]


class _Pipeline:
    def __init__(self, source: Source, options: DatasetOptions, decode: Decode | None) -> None:
        self._source = source
        self._options = options
        self._decode = decode
        # What each record must pass before it joins a batch.
        self._gates: list[Callable[[RawBatch], object]] = []
        if decode:
            self._trial = tf.function(decode, input_signature=[RECORDS_SPEC], autograph=False)
            if isinstance(source.decoder, FeatureDecoder):
                # TensorFlow's parsers take some cut records, and other messages, for empty ones.
                self._gates.append(source.decoder.project([]))
            if source.on_damage == "skip":
                # Only a trial finds what to leave out while the batches can still be filled up.
                self._gates.append(self._try)
        self._epochs = Epochs(source.paths, self._read_file, options)
        self._feed = Feed(lambda: ((c.records, c.origins) for c in self._epochs), _CHUNK_SPEC)

    def dataset(self) -> tf.data.Dataset:
        batches = self._feed.dataset.prefetch(1).flat_map(self._batches)
        ahead = self._options.prefetch_buffer_size
        batches = batches.prefetch(tf.data.AUTOTUNE if ahead is None else ahead)
        return self._epochs.cached_for(FedDataset(batches, self._feed))

    def _read_file(self, path: str) -> Iterator[RawBatch]:
        if not self._gates:
            return self._source.raw_batches(Shard(path), max_bytes=CHUNK_BYTES)
        most = _TRIAL_RECORDS if self._source.on_damage == "skip" else BATCH_RECORDS
        passed = self._source.map(
            lambda batch: [gate(batch) for gate in self._gates],
            Shard(path),
            max_records=most,
            max_bytes=CHUNK_BYTES,
        )
        return (batch for _, batch in passed)

    def _try(self, batch: RawBatch) -> None:
        with decoding():
            self._trial(as_tensor(batch.records))

    def _batches(self, records: tf.Tensor, origins: tf.Tensor) -> tf.data.Dataset:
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
        with self._feed.remembering():
            for start in range(0, len(chunk), size):
                batch = chunk.slice(start, start + size)
                try:
                    self._try(batch)
                except UndecodableError as error:
                    raise self._explain(batch, error) from None
            raise DecoderError("The decoder failed on a batch, and not when given it again.")

    def _explain(self, batch: RawBatch, error: Exception) -> DataViewError:
        if failure := first_failure(self._try, batch):
            place = self._epochs.locate(failure.record.indices[0])
            return RecordError(*place, f"the record does not decode: {failure.error}")
        path, index = self._epochs.locate(batch.indices[0])
        return DecoderError(
            f"The {len(batch)} records from {path}, record {index}, on decode apart, but "
            f"not in one batch: {error}"
        )
