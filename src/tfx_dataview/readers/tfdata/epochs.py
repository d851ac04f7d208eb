"""Checked records in the order of training: interleaved, shuffled, repeated and cut to batches."""

from __future__ import annotations

import itertools
import weakref
from collections.abc import Callable, Iterator, Sequence
from typing import TypeVar

import numpy as np

from tfx_dataview.readers.tfdata import shuffling
from tfx_dataview.readers.tfdata.options import DatasetOptions
from tfx_dataview.readers.tfdata.shuffling import Chunk, Chunks
from tfx_dataview.records.batches import RawBatch

T = TypeVar("T")

_INDEX_BITS = 40  # A record's origin is its file's number, and then its index in that file.


class Epochs:
    """Each iteration gives `num_epochs` passes, as chunks of whole batches and perhaps a rest."""

    def __init__(
        self,
        paths: Sequence[str],
        read_file: Callable[[str], Iterator[RawBatch]],
        options: DatasetOptions,
    ) -> None:
        self._paths = paths
        self._read_file = read_file
        self._options = options
        self._cache: dict[int, list[Chunk]] | None = {} if options.cache else None
        seed = options.shuffle_seed
        self._seed = np.random.SeedSequence(None if seed is None else int(seed) % 2**64)

    def __iter__(self) -> Chunks:
        size = self._options.batch_size
        held: list[Chunk] = []
        count = 0
        for chunk in self._passes(np.random.default_rng(self._seed.spawn(1)[0])):
            held.append(chunk)
            count += len(chunk)
            if count >= size:
                joined, whole = Chunk.join(held), count - count % size
                yield joined[:whole]
                held, count = [joined[whole:]], count - whole
        if count and not self._options.drop_final_batch:
            yield Chunk.join(held)

    def cached_for(self, dataset: T) -> T:
        """Free the cache with `dataset`. TensorFlow keeps the code that feeds one for ever."""
        weakref.finalize(dataset, setattr, self, "_cache", None)
        return dataset

    def locate(self, origin: int) -> tuple[str, int]:
        """Return the file of a record, and its index there."""
        number, index = divmod(int(origin), 1 << _INDEX_BITS)
        return self._paths[number], index

    def _passes(self, random: np.random.Generator) -> Chunks:
        options, files = self._options, len(self._paths)
        for _ in itertools.islice(itertools.count(), options.num_epochs):
            order = random.permutation(files).tolist() if options.shuffle else range(files)
            width = min(options.reader_num_threads or 1, files)
            chunks = shuffling.interleave(map(self._file, order), width)
            if options.shuffle:
                chunks = shuffling.shuffle(chunks, options.shuffle_buffer_size, random)
            first = next(chunks, None)
            if first is None:
                return  # No records: repeating for ever would hang.
            yield first
            yield from chunks

    def _file(self, number: int) -> Chunks:
        cache = self._cache
        if cache is not None and number in cache:
            yield from cache[number]
            return
        kept = []
        for raw in self._read_file(self._paths[number]):
            records = raw.records.to_numpy(zero_copy_only=False)
            chunk = Chunk(records, raw.indices + (number << _INDEX_BITS))
            if cache is not None:
                kept.append(chunk)
            yield chunk
        if cache is not None:
            cache[number] = kept
