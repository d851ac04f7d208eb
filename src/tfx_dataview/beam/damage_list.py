"""What DataViewExampleGen dropped, and the file in its artifact that lists it."""

from __future__ import annotations

import json
import os
import re
from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from tfx_dataview.errors import RecordError
from tfx_dataview.files.filesystem import explained, open_file, write_atomically
from tfx_dataview.kernel.framing import OVERHEAD
from tfx_dataview.records.batches import RawBatch
from tfx_dataview.records.containers.container import Loss

DAMAGE_FILE = "damaged.json"

_FORMAT_VERSION = 1
# How the containers say that a loss has a known size. Any other is taken to have none.
_COUNTED = ("This record is lost.", "rows are lost.")
_STRETCH = re.compile(r"([\d,]+) bytes are lost, up to the next whole record\.$")


class Damage(NamedTuple):
    """One place in a source file, and how many records count as lost there."""

    file: str
    index: int  # type: ignore[assignment]
    records: int
    reason: str


class Losses:
    """Counts the damage in one file, or in a part of one, by the sound records around it."""

    def __init__(self) -> None:
        self._found: list[tuple[Damage, int]] = []  # With the bytes of a stretch, or 0.
        self._sizes: Counter[int] = Counter()

    def add(self, loss: RecordError) -> Damage:
        """Return the least that the loss costs. Raise RecordError if nothing bounds that."""
        is_skipped = isinstance(loss, Loss)  # Else the record is whole, and does not decode.
        stretch = _STRETCH.search(loss.reason) if is_skipped else None
        if is_skipped and not stretch and not loss.reason.endswith(_COUNTED):
            raise RecordError(
                loss.path,
                loss.index,
                f"{loss.reason} Nothing shows how many records that is, so no max_damaged allows "
                "it. Restore the file, or keep what can be read of it with `tfx-dataview convert "
                "--to tfrecord --on-damage skip`.",
            )
        records = loss.records if isinstance(loss, Loss) else 1
        size = int(stretch[1].replace(",", "")) if stretch else 0
        self._found.append((Damage(loss.path, loss.index, records, loss.reason), size))
        return self._found[-1][0]

    def observe(self, sound: RawBatch) -> None:
        sizes, counts = np.unique(np.diff(sound.buffers()[1]), return_counts=True)
        self._sizes.update(dict(zip(sizes.tolist(), counts.tolist(), strict=True)))

    def counted(self) -> list[Damage]:
        """A stretch with no room for two usual records is one. Else it is as many as could fit."""
        sizes, counts = np.array(sorted(self._sizes.items()) or [(0, 1)]).T
        frames, below = sizes + OVERHEAD, np.cumsum(counts)
        smallest, usual = int(frames[0]), int(frames[below.searchsorted(below[-1] / 2)])
        return [
            damage._replace(records=size // smallest) if size >= 2 * usual else damage
            for damage, size in self._found
        ]


def refusal(found: Sequence[Damage], max_damaged: int) -> RecordError:
    """Return the error for more damage than is allowed. It is about the last place."""
    first, last, count = found[0], found[-1], sum(damage.records for damage in found)
    earlier = f" The first is {first.file}, record {first.index}." if len(found) > 1 else ""
    return RecordError(
        last.file,
        last.index,
        f"{last.reason} That counts as at least {count:,} damaged records, and max_damaged is "
        f"{max_damaged:,}.{earlier} Restore the files, or raise max_damaged.",
    )


def write_damage(folder: str, found: Sequence[Damage]) -> None:
    stored = {"format_version": _FORMAT_VERSION, "damaged": [each._asdict() for each in found]}
    write_atomically(os.path.join(folder, DAMAGE_FILE), json.dumps(stored, indent=1).encode())


def read_damage(folder: str) -> list[Damage]:
    path = os.path.join(folder, DAMAGE_FILE)
    with open_file(path) as file, explained("read", path):
        listed = json.load(file)["damaged"]
    return [Damage(*(each[name] for name in Damage._fields)) for each in listed]
