"""A mergeable sketch of a distribution, with a known bound on its error."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from tfx_dataview.statistics.sketches.tally import Tally, combine

_POINTS = 4096
_SHARES = (np.arange(_POINTS) + 0.5) / _POINTS


class _Block(NamedTuple):
    """Evenly spaced quantiles that stand for values of a total `weight`."""

    points: np.ndarray
    weight: float
    error: float

    @classmethod
    def of(cls, tally: Tally, error: float = 0) -> _Block:
        weight = float(tally.counts.sum())
        return cls(tally.quantiles(_SHARES), weight, error + weight / (2 * _POINTS))

    def tally(self) -> Tally:
        return Tally(self.points, np.full(_POINTS, self.weight / _POINTS))


class QuantileSketch:
    """Blocks that carry over like the digits of a binary counter.

    After n additions a value has been through at most 1 + log2(n) blocks, and each moves its rank
    by at most 1 / 8192 of the block's weight. Nothing is random.
    """

    def __init__(self) -> None:
        self._blocks: dict[int, _Block] = {}

    def add(self, tally: Tally) -> None:
        self._carry(0, _Block.of(tally))

    def merge(self, other: QuantileSketch) -> None:
        for level, block in list(other._blocks.items()):
            self._carry(level, block)

    def tallies(self) -> list[Tally]:
        return [block.tally() for block in self._blocks.values()]

    @property
    def error(self) -> float:
        """The most that the weight below any value is off by."""
        return sum(block.error for block in self._blocks.values())

    def _carry(self, level: int, block: _Block) -> None:
        while (twin := self._blocks.pop(level, None)) is not None:
            block = _Block.of(combine([twin.tally(), block.tally()]), twin.error + block.error)
            level += 1
        self._blocks[level] = block
