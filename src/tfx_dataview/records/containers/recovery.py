"""Find the next real record after damage.

A valid frame is not proof enough, because a record can hold TFRecord frames of its own, and to
take those for records would invent data.
"""

from __future__ import annotations

import functools

import numpy as np

from tfx_dataview.kernel import framing
from tfx_dataview.kernel.framing import FOOTER, HEADER, OVERHEAD
from tfx_dataview.records.containers.streams import Window

_FIRST_LOOK = 64 << 10
_LONGEST_LOOK = 16 << 20


def skip_to_next_record(window: Window, largest: int | None) -> None:
    """Advance from a damaged frame to the next record, or else to the end of the stream.

    `largest` is the size of the largest record so far, if there was one.
    """
    convincing = _LONGEST_LOOK if largest is None else 2 * (largest + OVERHEAD)
    look, at_damage = _FIRST_LOOK, True
    while True:
        window.fill(look)
        data = window.data[:look]
        is_all = window.ended and len(data) == len(window.data)
        starts, ends = find_headers(data)
        found = _end_by_checksum(data, starts, is_all) if at_damage else None
        if found is None and (len(starts) or is_all):
            is_last_look = look >= _LONGEST_LOOK
            found = _first_real_run(starts, ends, len(data), is_all, is_last_look, convincing)
        if found is not None:
            window.advance(found)
            return
        if look < _LONGEST_LOOK:
            look *= 4
        else:
            window.advance(len(data) - HEADER)
            at_damage = False


def has_a_header(window: Window) -> bool:
    """Tell whether a valid header lies as near as `skip_to_next_record` looks at once."""
    for look in (_FIRST_LOOK, _LONGEST_LOOK):
        window.fill(look)
        if len(find_headers(window.data[:look])[0]):
            return True
    return False


def _end_by_checksum(data: np.ndarray, starts: np.ndarray, is_all: bool) -> int | None:
    """If only the header is damaged, the record's own checksum shows where it ends."""
    crc, done = 0, HEADER
    for start in [*starts.tolist(), *([len(data)] if is_all else [])]:
        if start >= OVERHEAD:
            crc = framing.crc32c(data[done : start - FOOTER], crc)
            done = start - FOOTER
            if framing.mask(crc) == int.from_bytes(data[done:start].tobytes(), "little"):
                return start
    return None


def _first_real_run(
    starts: np.ndarray, ends: np.ndarray, size: int, is_all: bool, is_last: bool, convincing: int
) -> int | None:
    """Return the start of the first run of frames that is not inside a record.

    Frames inside a record break off where it ends. None asks for a longer look.
    """
    reach: dict[int, int] = {}
    for start, end in zip(starts[::-1].tolist(), ends[::-1].tolist(), strict=True):
        reach[start] = reach.get(end, end)
    # A run longer than twice any record, before the damage or after it, is hardly inside one.
    is_followed = np.isin(ends, starts)
    convincing = max(convincing, 2 * int((ends - starts)[is_followed].max(initial=0)))
    inside_until = 1
    for start in starts.tolist():
        end = reach[start]
        if start < inside_until:
            continue
        if end + OVERHEAD + HEADER > size and not is_all:
            return start if is_last else None
        following = np.searchsorted(starts, end)
        gap = (starts[following] if following < len(starts) else size) - end
        # A gap too small for a record is the checksum of the record that holds the run.
        if end >= size or (gap >= OVERHEAD and end - start > convincing):
            return start
        inside_until = end
    return size if is_all else None


def find_headers(data: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the start and end of each frame in `data` that has a valid header."""
    if len(data) < HEADER:
        return np.empty(0, np.int64), np.empty(0, np.int64)
    words: np.ndarray = np.ndarray((len(data) - 3,), "<u4", data, strides=(1,))
    starts = np.flatnonzero((words[4:-4] == 0) & (words[8:] != 0))
    lengths = words[starts]
    crc = np.full(len(starts), framing.crc32c(bytes(8)), np.uint32)
    for byte, table in enumerate(_length_tables()):
        crc ^= table[data[starts + byte]]
    masked = (crc >> 15 | crc << 17) + np.uint32(framing.CRC_MASK)
    valid = (masked == words[starts + 8]) & (lengths <= framing.MAX_RECORD_BYTES)
    return starts[valid], starts[valid] + lengths[valid] + OVERHEAD


@functools.cache
def _length_tables() -> np.ndarray:
    """A CRC is linear: this is what each of a length's four low bytes adds to it."""
    crcs = [
        [framing.crc32c((value << 8 * byte).to_bytes(8, "little")) for value in range(256)]
        for byte in range(4)
    ]
    return np.array(crcs, np.uint32) ^ np.uint32(crcs[0][0])
