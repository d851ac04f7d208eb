"""Picks the records that the record limit and the sample let through."""

from __future__ import annotations

import hashlib
from collections.abc import Iterator

import numpy as np

from tfx_dataview.records.batches import RawBatch
from tfx_dataview.statistics.options import StatisticsOptions


def limited(batches: Iterator[RawBatch], limit: int | None) -> Iterator[RawBatch]:
    """Yield the first `limit` records. Nothing is read after them, so no damage there is met."""
    if limit is None:
        yield from batches
        return
    while limit > 0 and (raw := next(batches, None)):
        yield raw.slice(0, min(limit, len(raw)))
        limit -= len(raw)


def sampled(raw: RawBatch, file_number: int, options: StatisticsOptions) -> RawBatch:
    """Keep a record by the seed and its place alone, so that every worker would decide alike."""
    if options.sample_rate is None:
        return raw
    # SplitMix64, with one stream for each file.
    stream = f"{options.seed} {file_number}".encode()
    start = np.frombuffer(hashlib.blake2b(stream, digest_size=8).digest(), "<u8")
    state = start + raw.indices.astype(np.uint64) * np.uint64(0x9E3779B97F4A7C15)
    for shift, factor in ((30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB)):
        state = (state ^ state >> np.uint64(shift)) * np.uint64(factor)
    draws = ((state ^ state >> np.uint64(31)) >> np.uint64(11)) / 2.0**53
    return raw.filter(draws < options.sample_rate)
