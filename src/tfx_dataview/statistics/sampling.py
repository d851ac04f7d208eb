"""Picks the records that the record limit and the sample let through."""

from __future__ import annotations

import hashlib
from collections.abc import Sequence

import numpy as np

from tfx_dataview.errors import RecordError
from tfx_dataview.records.reader import RawBatch
from tfx_dataview.statistics.options import StatisticsOptions


class Sampler:
    """Decides by the seed and a record's place alone, so every worker would decide alike."""

    class Enough(Exception):
        """No more records are wanted."""

    def __init__(self, paths: Sequence[str], options: StatisticsOptions) -> None:
        self._paths = paths
        self._options = options
        self._left = options.max_records
        self._last: tuple[str, int] | None = None

    def stop_at_limit(self) -> None:
        if self._left is not None and self._left <= 0:
            raise self.Enough

    def is_past_limit(self, damage: RecordError) -> bool:
        """Tell whether the reader met `damage` only because it reads ahead."""
        return (
            self._last is not None and damage.path == self._last[0] and damage.index > self._last[1]
        )

    def mask(self, raw: RawBatch) -> np.ndarray | None:
        """Return which records of the next batch to keep, or None for all."""
        mask = None
        if self._left is not None:
            self.stop_at_limit()
            if self._left <= len(raw):
                mask = np.arange(len(raw)) < self._left
                self._last = raw.path, int(raw.indices[self._left - 1])
            self._left -= len(raw)
        if (rate := self._options.sample_rate) is not None:
            drawn = self._draw(raw) < rate
            mask = drawn if mask is None else mask & drawn
        return mask

    def _draw(self, raw: RawBatch) -> np.ndarray:
        """Return a number from 0 up to 1 for each record: SplitMix64, one stream for each file."""
        stream = f"{self._options.seed} {self._paths.index(raw.path)}".encode()
        start = np.frombuffer(hashlib.blake2b(stream, digest_size=8).digest(), "<u8")
        state = start + raw.indices.astype(np.uint64) * np.uint64(0x9E3779B97F4A7C15)
        for shift, factor in ((30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB)):
            state = (state ^ state >> np.uint64(shift)) * np.uint64(factor)
        return ((state ^ state >> np.uint64(31)) >> np.uint64(11)) / 2.0**53
