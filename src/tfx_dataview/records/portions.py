"""Even parts of a data set, which readers can take without talking to each other."""

from __future__ import annotations

import dataclasses
from collections.abc import Callable, Mapping, Sequence
from fractions import Fraction

from tfx_dataview.records.batches import RawBatch

_WHOLE = Fraction(0), Fraction(1)
_GOLDEN = (5**0.5 - 1) / 2  # Its multiples fill any range between two whole numbers evenly.


@dataclasses.dataclass(frozen=True)
class Portion:
    """Each record has a place from 0 to 1, by its index. A file has a range of places to keep.

    The places go round in `turns` records, so equal parts of one file take records in turn.
    """

    ranges: Mapping[str, tuple[Fraction, Fraction]]
    turns: int

    @classmethod
    def whole(cls, paths: Sequence[str], turns: int) -> Portion:
        return cls(dict.fromkeys(paths, _WHOLE), turns)

    def part(self, index: int, count: int, size_of: Callable[[str], int]) -> Portion:
        """Lay the files end to end, and take one of `count` equal stretches of their bytes."""
        sizes = {path: size_of(path) + 1 for path in self.ranges}
        total = sum((high - low) * sizes[path] for path, (low, high) in self.ranges.items())
        start, stop = (Fraction(total) * edge / count for edge in (index, index + 1))
        ranges = {}
        for path, (low, high) in self.ranges.items():
            kept = max(low, low + start / sizes[path]), min(high, low + stop / sizes[path])
            if kept[0] < kept[1]:
                ranges[path] = kept
            passed = (high - low) * sizes[path]
            start, stop = start - passed, stop - passed
        return Portion(ranges, self.turns)

    def of(self, batch: RawBatch) -> RawBatch:
        """Return those of the records that are in this portion."""
        if self.ranges[batch.path] == _WHOLE:
            return batch
        low, high = (float(edge * self.turns) for edge in self.ranges[batch.path])
        rounds, turn = divmod(batch.indices, self.turns)
        places = turn + (rounds + 1) * _GOLDEN % 1 * (1 - 1e-9)
        return batch.filter((low <= places) & (places < high))


@dataclasses.dataclass(frozen=True)
class CountedPortion:
    """Records that were counted. A file has a range of indices to keep."""

    ranges: Mapping[str, range]

    def part(self, index: int, count: int, *, equal: bool) -> CountedPortion:
        """Lay the records end to end, and take one of `count` stretches of them."""
        total = sum(map(len, self.ranges.values()))
        total -= total % count if equal else 0
        start, stop = (total * edge // count for edge in (index, index + 1))
        ranges = {}
        for path, indices in self.ranges.items():
            if kept := indices[max(start, 0) : max(stop, 0)]:
                ranges[path] = kept
            start, stop = start - len(indices), stop - len(indices)
        return CountedPortion(ranges)

    def of(self, batch: RawBatch) -> RawBatch:
        """Return those of the records that are in this portion."""
        kept = self.ranges[batch.path]
        return batch.slice(*batch.indices.searchsorted([kept.start, kept.stop]).tolist())
