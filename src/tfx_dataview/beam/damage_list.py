"""What DataViewExampleGen dropped, and the file in its artifact that lists it."""

from __future__ import annotations

import json
import os
from collections.abc import Sequence
from typing import NamedTuple

from tfx_dataview.errors import RecordError
from tfx_dataview.files.filesystem import explained, open_file, write_atomically
from tfx_dataview.records.containers.container import Loss

DAMAGE_FILE = "damaged.json"

_FORMAT_VERSION = 1


class Damage(NamedTuple):
    """One place in a source file, and at least how many records were lost there."""

    file: str
    index: int  # type: ignore[assignment]
    records: int
    reason: str

    @classmethod
    def of(cls, loss: RecordError, largest: float) -> Damage:
        """`largest` is how many bytes of a file the largest record takes."""
        count = max(loss.records, int(loss.file_bytes / largest)) if isinstance(loss, Loss) else 1
        return cls(loss.path, loss.index, count, loss.reason)


def refusal(found: Sequence[Damage], max_damaged: int) -> RecordError:
    """Return the error for more damage than is allowed. It is about the last place."""
    first, last, count = found[0], found[-1], sum(damage.records for damage in found)
    earlier = f" The first is {first.file}, record {first.index}." if len(found) > 1 else ""
    return RecordError(
        last.file,
        last.index,
        f"{last.reason} That makes at least {count:,} damaged records, and max_damaged is "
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
