"""Which fields some records have, whether their definition knows them or not."""

from __future__ import annotations

import dataclasses
from collections import Counter
from typing import NamedTuple

from tfx_dataview.protos.message_types import Steps
from tfx_dataview.words import counted, percent

Numbers = tuple[int, ...]  # A path by its fields' numbers, which a rename does not change.

_MOST_NOTES = 10


def numbers_of(steps: Steps) -> Numbers:
    return tuple(field.number for field in steps)


class Unknown(NamedTuple):
    """A field that the definition lacks, in the message at `path`.

    If its numbers end with 0, it is a value that the closed enum at `path` lacks.
    """

    numbers: Numbers
    path: str


@dataclasses.dataclass
class Survey:
    """`written` has the known fields that some record has. `unknown` counts records."""

    records: int = 0
    written: set[Numbers] = dataclasses.field(default_factory=set)
    unknown: Counter[Unknown] = dataclasses.field(default_factory=Counter)

    def add(self, other: Survey) -> None:
        self.records += other.records
        self.written |= other.written
        self.unknown.update(other.unknown)

    def commonest(self, count: int) -> list[tuple[Unknown, int]]:
        """Return the unknown fields that the most records have, with their counts."""
        return sorted(self.unknown.items(), key=lambda each: (-each[1], each[0]))[:count]

    def notes(self) -> list[str]:
        """Return a sentence for each of the commonest unknown fields."""
        notes = [
            f"{_named(unknown)} is in {self._share(count)}, and not in your definition"
            for unknown, count in self.commonest(_MOST_NOTES)
        ]
        if more := len(self.unknown) - len(notes):
            notes.append(f"your definition lacks {counted(more, 'more field')}")
        return notes

    def _share(self, count: int) -> str:
        if count == self.records:
            return "all records"
        return f"{count:,} of {self.records:,} records ({percent(count / self.records)})"


def _named(unknown: Unknown) -> str:
    if not (number := unknown.numbers[-1]):
        return f"a value of the enum {unknown.path}"
    return f"field {number} of {unknown.path}" if unknown.path else f"field {number}"
