"""The one way from checked files to batches in the order of training, as Arrow or as tf.data.

TensorFlow's own reader takes a cut file for a whole one, and its errors name no file. So our reader
hands it records by the thousand, and a graph cuts these into batches.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator
from typing import Any

import pyarrow as pa
import tensorflow as tf

from tfx_dataview.errors import ArgumentError, RecordError, did_you_mean
from tfx_dataview.protos.table import SoundRecordError
from tfx_dataview.readers.tfdata.epochs import Epochs
from tfx_dataview.readers.tfdata.feed import FedDataset, Feed
from tfx_dataview.readers.tfdata.options import DatasetOptions
from tfx_dataview.records.batches import BATCH_RECORDS, RawBatch, Shard
from tfx_dataview.records.source import Decoded, Source

_CHUNK_BYTES = 8 << 20

_Gate = Callable[[RawBatch], object]


class RecordStream(Epochs):
    """The records of a source, in chunks of whole batches. A record's index is its origin.

    Args:
        check: What each record must pass before it joins a batch.
        trial: What will decode the records. Under "skip" it is tried first, as only that finds the
            records to leave out while the batches can still be filled.
        trial_records: The most records to give it at once.
    """

    def __init__(
        self,
        source: Source,
        options: DatasetOptions,
        *,
        check: _Gate | None = None,
        trial: _Gate | None = None,
        trial_records: int = BATCH_RECORDS,
    ) -> None:
        trial = trial if source.on_damage == "skip" else None
        gates = [gate for gate in (check, trial) if gate is not None]
        most = BATCH_RECORDS if trial is None else trial_records
        limits: dict[str, Any] = {"max_records": most, "max_bytes": _CHUNK_BYTES}

        def read_file(path: str) -> Iterator[RawBatch]:
            if not gates:
                return source.raw_batches(Shard(path), **limits)
            passed = source.map(lambda raw: [gate(raw) for gate in gates], Shard(path), **limits)
            return (raw for _, raw in passed)

        super().__init__(source.paths, read_file, options)
        self._source = source

    def raw_chunks(self) -> Iterator[RawBatch]:
        for chunk in self:
            path, _ = self.locate(chunk.origins[0])
            yield RawBatch(pa.array(chunk.records, pa.large_binary()), path, chunk.origins)

    def decode(self, raw: RawBatch) -> list[Decoded]:
        """Decode part of a chunk with the source's decoder, or name the record to blame."""
        try:
            return list(self._source.decode(raw))
        except RecordError as error:
            raise self._located(error) from None
        except SoundRecordError as error:
            raise SoundRecordError(self._located(error.record)) from None

    def _located(self, error: RecordError) -> RecordError:
        return RecordError(*self.locate(error.index), error.reason)

    def dataset(self, feed: Feed, cut: Callable[..., tf.data.Dataset]) -> tf.data.Dataset:
        """Return the batches that `cut` makes of each chunk that `feed` gives of this stream."""
        ahead = self._options.prefetch_buffer_size
        # AutoGraph has nothing to convert here, and takes a good part of a second to see that.
        flat_map = tf.autograph.experimental.do_not_convert(feed.dataset.prefetch(1).flat_map)
        batches = flat_map(cut).prefetch(tf.data.AUTOTUNE if ahead is None else ahead)
        return self.cached_for(FedDataset(batches, feed))


def with_label(outputs: Any, key: str | None) -> Any:
    """Return the outputs, or with a `key` the others and that one."""
    if key is None:
        return outputs
    if key not in outputs:
        hint = did_you_mean(key, outputs) or f", which are {', '.join(outputs)}."
        raise ArgumentError(f"The label_key {key!r} is not among the outputs{hint}")
    return {name: value for name, value in outputs.items() if name != key}, outputs[key]
