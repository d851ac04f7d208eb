"""Decides the split of each record by the hash that TFX's ExampleGen uses."""

from __future__ import annotations

import dataclasses
import hashlib
import math
import operator
import warnings
from collections.abc import Collection, Iterable, Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from tfx_dataview import buffers, wire
from tfx_dataview.errors import ArgumentError, DataViewWarning
from tfx_dataview.records.arrow_decoder import ArrowDecoder
from tfx_dataview.records.batches import RawBatch
from tfx_dataview.records.halving import Failure, in_halves
from tfx_dataview.records.source import Source

_SAMPLE_RECORDS, _SAMPLE_BYTES = 32_768, 32 << 20
_ENOUGH_RECORDS = 1000
_CHANCE = 1e-6  # At most so often are records that were never split taken for ones that were.
_MOST_BUCKETS = 10_000
_MOST_ROUNDS = 16


@dataclasses.dataclass(frozen=True)
class HashSplits:
    """Splits by name, with their `hash_buckets`.

    Attributes:
        key: The column whose value is hashed, in place of the record's bytes.
        key_decoder: Gives that column.
        rounds: How often the hash is hashed again.
    """

    buckets: dict[str, int]
    key: str | None = None
    key_decoder: ArrowDecoder | None = None
    rounds: int = 0

    def __call__(self, batch: RawBatch) -> np.ndarray:
        """Return the number of each record's split. A record without a key is a RecordError."""
        if len(self.buckets) == 1:
            return np.zeros(len(batch), np.int64)
        texts, places = self._texts(batch)
        splits = np.searchsorted(self._ends, self._buckets_of(texts), side="right")
        return splits if places is None else splits[places]

    def fitted_to(self, files: Source) -> HashSplits:
        """Return splits that give these records the stated shares.

        One split of an earlier ExampleGen has only some of the hash's remainders, and would leave
        a split empty or short. A sample shows that, and then the hash is hashed again.
        """
        if len(self.buckets) == 1:
            return self
        texts = self._sample(files, 8)
        if len(texts) < _ENOUGH_RECORDS and len(files.paths) > 8:
            texts = self._sample(files, 256)
        tries = (dataclasses.replace(self, rounds=rounds) for rounds in range(_MOST_ROUNDS))
        fitted = next((each for each in tries if each._is_even(texts)), self)
        if fitted.rounds:
            warnings.warn(
                f"The records of {files.paths[0]} have been split by ExampleGen's hash before. So "
                "that the splits get their stated shares, they are divided by another hash.",
                DataViewWarning,
                stacklevel=2,
            )
        return fitted

    @property
    def _ends(self) -> np.ndarray:
        return np.cumsum(list(self.buckets.values()))

    def _sample(self, source: Source, files: int) -> set[bytes]:
        """Return distinct texts, since only they are hashed independently."""
        files = min(files, len(source.paths))
        batches = source.sample(files, _SAMPLE_RECORDS // files, _SAMPLE_BYTES // files)
        parts = (outcome for batch in batches for outcome in in_halves(self._texts, batch))
        return {text for part in parts if not isinstance(part, Failure) for text in part[0][0]}

    def _is_even(self, texts: Collection[bytes]) -> bool:
        """An earlier split is a range of remainders, which shows in those of a common divisor."""
        buckets, total = self._buckets_of(texts), int(self._ends[-1])
        edges = np.append(0, self._ends)
        counts = [np.diff(np.searchsorted(np.sort(buckets), edges))]
        shares = [np.diff(edges) / total]
        for divisor in (n for n in range(2, min(total, _MOST_BUCKETS) + 1) if total % n == 0):
            counts.append(np.cumsum(np.bincount(buckets % divisor, minlength=divisor))[:-1])
            shares.append(np.arange(1, divisor) / divisor)
        count, share = np.concatenate(counts), np.concatenate(shares)
        # Chernoff's bound on the chance of each count, to either side.
        surprise = sum(
            found * np.log(np.maximum(found, 1) / np.maximum(expected * len(texts), 1e-300))
            for found, expected in ((count, share), (len(texts) - count, 1 - share))
        )
        return bool(np.max(surprise) < math.log(2 * len(count) / _CHANCE))

    def _buckets_of(self, texts: Iterable[bytes]) -> np.ndarray:
        for _ in range(1 + self.rounds):
            texts = map(operator.methodcaller("digest"), map(hashlib.sha256, texts))
        digests, total = b"".join(texts), self._ends[-1]
        # The remainder of each digest, as one number, divided by the count of buckets.
        rest = np.zeros(len(digests) // 32, np.int64)
        for digits in np.frombuffer(digests, ">u2").reshape(-1, 16).T:
            rest = ((rest << 16) + digits.astype(np.int64)) % total
        return rest

    def _texts(self, batch: RawBatch) -> tuple[list[bytes], np.ndarray | None]:
        """Return what to hash, and the place there of each record's text unless it has its own."""
        if self.key_decoder is None:
            return batch.to_list(), None
        columns = self.key_decoder(batch)
        keys = columns[self.key] if self.key in columns.schema.names else pa.nulls(len(batch))
        if len(absent := np.flatnonzero(~buffers.validity_of(keys))):
            raise batch.error(
                absent[0],
                f"it has no value of {self.key!r} to split by. Choose a split_by that each record "
                "has, or set max_damaged to drop such records.",
            )
        is_feature = pa.types.is_large_list(keys.type)  # Of Examples.
        values = buffers.values_of(keys) if is_feature else keys
        check_key_type(self.key, values.type)
        encode = _int64_list if pa.types.is_integer(values.type) else _bytes_list
        if is_feature and (np.diff(buffers.offsets_of(keys)) != 1).any():
            return list(map(encode, keys.to_pylist())), None
        distinct = pc.dictionary_encode(values)
        texts = [encode([key]) for key in distinct.dictionary.to_pylist()]
        return texts, buffers.to_numpy(distinct.indices)


def check_key_type(key: str | None, kind: pa.DataType) -> None:
    """Refuse a type whose values make no keys."""
    texts = (pa.string(), pa.binary(), pa.large_binary())
    if not pa.types.is_integer(kind) and kind not in texts:
        raise ArgumentError(
            f"split_by needs one integer, string or enum in each record, and {key!r} is {kind}."
        )


# What `partition_feature_name` hashes is a serialized tf.train.Feature.


def _int64_list(keys: Sequence[int]) -> bytes:
    packed = b"".join(wire.varint(key % 2**64) for key in keys)
    return wire.bytes_field(3, packed and wire.bytes_field(1, packed))


def _bytes_list(keys: Sequence[str | bytes]) -> bytes:
    encoded = (key.encode() if isinstance(key, str) else key for key in keys)
    return wire.bytes_field(1, b"".join(wire.bytes_field(1, key) for key in encoded))
