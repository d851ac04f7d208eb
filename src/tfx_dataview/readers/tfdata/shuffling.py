"""Mixes and shuffles streams of records a chunk at a time, with no Python step per record."""

from __future__ import annotations

import dataclasses
import itertools
from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor

import numpy as np


@dataclasses.dataclass(frozen=True)
class Chunk:
    """Records, as an array of bytes objects, and a number for each that says where it is from."""

    records: np.ndarray
    origins: np.ndarray

    def __len__(self) -> int:
        return len(self.records)

    def __getitem__(self, rows: slice | np.ndarray) -> Chunk:
        return Chunk(self.records[rows], self.origins[rows])

    @staticmethod
    def join(chunks: Sequence[Chunk]) -> Chunk:
        """Return a new chunk of all the records in order."""
        return Chunk(
            np.concatenate([chunk.records for chunk in chunks]),
            np.concatenate([chunk.origins for chunk in chunks]),
        )


Chunks = Iterator[Chunk]  # None of them is empty.


def interleave(streams: Iterable[Chunks], width: int) -> Chunks:
    """Read `width` streams at once, each in a thread, and take one record from each in turn."""
    waiting = iter(streams)
    if width <= 1:
        yield from itertools.chain.from_iterable(waiting)
        return

    def lane(stream: Chunks) -> Chunks:
        ahead = pool.submit(next, stream, None)
        while (chunk := ahead.result()) is not None:
            ahead = pool.submit(next, stream, None)
            yield chunk

    with ThreadPoolExecutor(width) as pool:
        # A lane that ends its stream goes on with the next one that no lane has taken.
        lanes = [itertools.chain.from_iterable(map(lane, waiting)) for _ in range(width)]
        held = [next(chunks, None) for chunks in lanes]
        while True:
            held = [
                chunk if chunk is None or len(chunk) else next(chunks, None)
                for chunk, chunks in zip(held, lanes, strict=True)
            ]
            active = [chunk for chunk in held if chunk is not None]
            if not active:
                return
            count = min(map(len, active))
            in_turn = np.arange(count * len(active)).reshape(-1, count).T.ravel()
            yield Chunk.join([chunk[:count] for chunk in active])[in_turn]
            held = [None if chunk is None else chunk[count:] for chunk in held]


def shuffle(chunks: Chunks, buffer_size: int | None, random: np.random.Generator) -> Chunks:
    """Shuffle as tf.data does: each new record takes the place of a random one in a buffer.

    With no `buffer_size`, the buffer takes all the records.
    """
    held, count, piece = [], 0, 1
    for chunk in chunks:
        held.append(chunk)
        count, piece = count + len(chunk), max(piece, len(chunk))
        if buffer_size is not None and count > buffer_size:
            break
    if not held:
        return
    buffer, size = Chunk.join(held), min(buffer_size or count, count)
    del held
    buffer, rest = buffer[:size], buffer[size:]
    for chunk in itertools.chain([rest] if len(rest) else [], chunks):
        yield _exchange(buffer, chunk, random.integers(size, size=len(chunk)))
    order = random.permutation(size)
    for start in range(0, size, piece):
        yield buffer[order[start : start + piece]]


def _exchange(buffer: Chunk, new: Chunk, slots: np.ndarray) -> Chunk:
    """Put each new record in its slot of the buffer, in order, and return those pushed out."""
    by_slot = np.argsort(slots, kind="stable")
    repeats = np.diff(slots[by_slot]) == 0
    out = buffer[slots]
    # Where a slot is drawn again, it gives up the new record that was put there last.
    again, before = by_slot[1:][repeats], new[by_slot[:-1][repeats]]
    out.records[again], out.origins[again] = before.records, before.origins
    last = by_slot[np.append(~repeats, True)]
    buffer.records[slots[last]], buffer.origins[slots[last]] = new.records[last], new.origins[last]
    return out
