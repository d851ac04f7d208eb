"""Decides the split of each record by the hash that TFX's ExampleGen uses."""

from __future__ import annotations

import dataclasses
import hashlib
import operator
from collections.abc import Iterable

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from tfx_dataview import buffers, wire
from tfx_dataview.errors import ArgumentError
from tfx_dataview.records.arrow_decoder import ArrowDecoder
from tfx_dataview.records.batches import RawBatch


@dataclasses.dataclass(frozen=True)
class HashSplits:
    """Splits by name, with their `hash_buckets`.

    Attributes:
        key: The column whose value is hashed, in place of the record's bytes.
        key_decoder: Gives that column.
    """

    buckets: dict[str, int]
    key: str | None = None
    key_decoder: ArrowDecoder | None = None

    def __call__(self, batch: RawBatch) -> np.ndarray:
        """Return the number of each record's split. A record without a key is a RecordError."""
        if len(self.buckets) == 1:
            return np.zeros(len(batch), np.int64)
        if self.key_decoder is None:
            return self._splits_of(batch.to_list())
        keys = pc.dictionary_encode(self._keys(self.key_decoder(batch), batch))
        splits = self._splits_of(map(_as_feature, keys.dictionary.to_pylist()))
        return splits[buffers.to_numpy(keys.indices)]

    def _splits_of(self, texts: Iterable[bytes]) -> np.ndarray:
        ends = np.cumsum(list(self.buckets.values()))
        digests = b"".join(map(operator.methodcaller("digest"), map(hashlib.sha256, texts)))
        # The remainder of each digest, as one number, divided by the count of buckets.
        rest = np.zeros(len(digests) // 32, np.int64)
        for digits in np.frombuffer(digests, ">u2").reshape(-1, 16).T:
            rest = ((rest << 16) + digits.astype(np.int64)) % ends[-1]
        return np.searchsorted(ends, rest, side="right")

    def _keys(self, columns: pa.RecordBatch, batch: RawBatch) -> pa.Array:
        keys = columns[self.key] if self.key in columns.schema.names else pa.nulls(len(batch))
        counts = buffers.validity_of(keys)
        if pa.types.is_large_list(keys.type):  # A feature of Examples.
            keys, counts = buffers.values_of(keys), np.diff(buffers.offsets_of(keys))
        if len(wrong := np.flatnonzero(counts != 1)):
            has = f"{counts[wrong[0]]:d} values" if counts[wrong[0]] else "no value"
            raise batch.error(
                wrong[0],
                f"it has {has} of {self.key!r} to split by. Choose a split_by that each record "
                "has once, or set max_damaged to drop such records.",
            )
        check_key_type(self.key, keys.type)
        return keys


def check_key_type(key: str | None, kind: pa.DataType) -> None:
    """Refuse a type whose values make no keys."""
    texts = (pa.string(), pa.binary(), pa.large_binary())
    if not pa.types.is_integer(kind) and kind not in texts:
        raise ArgumentError(
            f"split_by needs one integer, string or enum in each record, and {key!r} is {kind}."
        )


def _as_feature(key: int | str | bytes) -> bytes:
    """Return the serialized tf.train.Feature, which is what `partition_feature_name` hashes."""
    if isinstance(key, int):
        return wire.bytes_field(3, wire.bytes_field(1, wire.varint(key % 2**64)))
    return wire.bytes_field(1, wire.bytes_field(1, key.encode() if isinstance(key, str) else key))
