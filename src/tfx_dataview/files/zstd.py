"""Decompress Zstandard a little at a time, and notice a frame that has no end."""

from __future__ import annotations

import os
import re
from collections.abc import Iterator
from typing import IO

# A frame, even if cut after three bytes; or a short skippable one, as pzstd starts its files with.
ZSTD_MAGIC = re.compile(rb"\x28\xb5\x2f(\xfd|\Z)|[\x50-\x5f]\x2a\x4d\x18..\0\0", re.DOTALL)
GREATEST_RATIO = 32_768

_STEP = 1 << 10  # The library cannot limit its output, so this does: to 32 MiB for each call.
_LARGEST_WINDOW = 1 << 31  # That of `zstd --long=31`. The library's default is that of 27.


class ZstdRefusal(Exception):
    """The stream may be sound, and cannot be read. The text completes "The file ..."."""


class ZstdFault(Exception):
    """The stream is cut short or damaged. The text says which."""


def zstd_blocks(file: IO[bytes]) -> Iterator[bytes]:
    """Yield what the frames from the file's position on hold, and then raise any ZstdFault."""
    import zstandard

    decompressor, frame = zstandard.ZstdDecompressor(max_window_size=_LARGEST_WINDOW), None
    while data := file.read(32 * _STEP):
        position = 0
        while position < len(data):
            frame = frame or decompressor.decompressobj()
            step = data[position : position + _STEP]
            try:
                yield frame.decompress(step)
            except zstandard.ZstdError as error:
                file.seek(position - len(data), os.SEEK_CUR)  # So that it shows how much is lost.
                reason = str(error).rpartition(": ")[2]
                _require_damage(reason)
                raise ZstdFault(f"the Zstandard stream is damaged ({reason})") from error
            position += len(step)
            if frame.eof:
                position, frame = position - len(frame.unused_data), None
    if frame:
        raise ZstdFault("the file is cut short: its Zstandard stream has no end")


def _require_damage(reason: str) -> None:
    if "not enough memory" in reason:
        raise MemoryError("There is not enough memory for the window of a Zstandard stream.")
    if "too much memory" in reason:
        raise ZstdRefusal("was compressed with a Zstandard window over 2 GiB, which is the limit")
    if "Dictionary mismatch" in reason:
        raise ZstdRefusal("was compressed with a Zstandard dictionary, which is not in the file")
