"""Split files into shards that workers can read on their own."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from typing import IO

import numpy as np

from tfx_dataview.files.contents import inspect
from tfx_dataview.files.filesystem import explained, file_size, open_file
from tfx_dataview.kernel import framing
from tfx_dataview.records.batches import Shard

MIN_SHARD_BYTES = 1 << 20

_BLOCK = 256 << 10


def plan_shards(paths: Sequence[str], parts: int) -> list[Shard]:
    """Return shards in file order: at least `parts` of them, where large plain files allow."""
    if parts <= 1:
        return [Shard(path) for path in paths]
    sizes = [file_size(path) for path in paths]
    shards: list[Shard] = []
    total = max(sum(sizes), 1)
    for path, size in zip(paths, sizes, strict=True):
        share = size * parts / total
        # Splitting costs a pass over the file, which a file just above its share is not worth.
        pieces = math.ceil(share) if len(paths) < parts else round(share)
        pieces = min(pieces, size // MIN_SHARD_BYTES)
        shards += _split(path, size, pieces) if pieces > 1 else [Shard(path)]
    return shards


def _split(path: str, size: int, pieces: int) -> list[Shard]:
    with open_file(path) as file, explained("read", path):
        contents = inspect(file)
        if contents.compression != "none" or not contents.has_records:
            return [Shard(path)]
        cuts = [(0, 0), *_boundaries(file, size, pieces)]
    stops = [start for start, _ in cuts[1:]]
    return [
        Shard(path, start, stop, index)
        for (start, index), stop in zip(cuts, [*stops, None], strict=True)
    ]


def _boundaries(file: IO[bytes], size: int, pieces: int) -> Iterator[tuple[int, int]]:
    """Yield the position and index of the record at which each later piece starts.

    Only the chain of headers from the start of the file tells a record from a frame inside one.
    Damage ends the chain, and leaves the rest of the file to the last shard.
    """
    block = np.empty(_BLOCK, np.uint8)
    position = index = 0
    wanted = _BLOCK
    for piece in range(1, pieces):
        goal = size * piece // pieces
        if position >= goal:
            continue
        while position < goal:
            file.seek(position)
            filled = file.readinto(block.data[:wanted])  # type: ignore[attr-defined]
            step, count = framing.walk(block[:filled], goal - position)
            if not count:
                return
            position += step
            index += count
            wanted = framing.HEADER if step > count * (_BLOCK // 8) else _BLOCK
        file.seek(position)
        # A shard must start at a sound header, or skipping damage would depend on the split.
        if framing.checked_length(file.read(framing.HEADER)) is None:
            return
        yield position, index
