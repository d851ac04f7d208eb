"""Split a plain file of framed records by byte range."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from typing import IO

import numpy as np

from tfx_dataview.files.filesystem import explained, is_remote, open_file
from tfx_dataview.kernel import framing
from tfx_dataview.records.batches import Shard

_BLOCK = 256 << 10


def split_frames(
    path: str, size: int, pieces: int, is_plain: Callable[[IO[bytes]], bool], *, delimited: bool
) -> list[Shard]:
    """Return about `pieces` shards of a TFRecord or a delimited file, if it `is_plain`."""
    if is_remote(path):  # Finding the cuts would fetch most of the file a second time.
        return [Shard(path)]
    with open_file(path) as file, explained("read", path):
        cuts = list(_boundaries(file, size, pieces, delimited)) if is_plain(file) else []
    return Shard.between(path, cuts)


def _boundaries(
    file: IO[bytes], size: int, pieces: int, delimited: bool
) -> Iterator[tuple[int, int]]:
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
            step, count = framing.walk(block[:filled], goal - position, delimited)
            if not count:
                return
            position += step
            index += count
            wanted = framing.HEADER if step > count * (_BLOCK // 8) else _BLOCK
        file.seek(position)
        # A shard must start at a sound header, or skipping damage would depend on the split.
        if not framing.walk(np.frombuffer(file.read(framing.HEADER), np.uint8), 1, delimited)[1]:
            return
        yield position, index
