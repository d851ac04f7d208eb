"""Mean and deviation that neither overflow nor cancel, whatever the size of the values."""

from __future__ import annotations

import dataclasses
import math
from fractions import Fraction

import numpy as np

from tfx_dataview.statistics.sketches.tally import Tally


@dataclasses.dataclass(frozen=True)
class Moments:
    """Sums over finite values. They are fractions, so adding them rounds nothing."""

    count: Fraction = Fraction(0)
    total: Fraction = Fraction(0)
    squares: Fraction = Fraction(0)
    zeros: float = 0

    @classmethod
    def of(cls, tally: Tally) -> Moments:
        values, counts = tally.values, tally.counts
        if not len(values):
            return cls()
        # Distances from the median are small beside the deviation, so their sums round well.
        middle = int(tally.below[1:].searchsorted(tally.below[-1] / 2))
        distances, unit = _distances(values, middle)
        pivot = Fraction(values[middle].item())
        count = Fraction(float(counts.sum()))
        weighted = distances * counts
        first = Fraction(float(weighted.sum())) * unit
        if values.dtype.kind != "f" and max(-distances[0], distances[-1]) * float(count) > 2**53:
            first = _integer_sum(tally) - pivot * count
        second = Fraction(float((weighted * distances).sum())) * unit**2
        zero = values[:-1].searchsorted(values.dtype.type(0))
        return cls(
            count,
            first + pivot * count,
            second + pivot * (2 * first + pivot * count),
            float(counts[zero]) if values[zero] == 0 else 0,
        )

    def __add__(self, other: Moments) -> Moments:
        if not self.count:
            return other
        return Moments(
            self.count + other.count,
            self.total + other.total,
            self.squares + other.squares,
            self.zeros + other.zeros,
        )

    @property
    def mean(self) -> float:
        return float(self.total / self.count) if self.count else math.nan

    @property
    def deviation(self) -> float:
        """The population's standard deviation."""
        if not self.count:
            return math.nan
        variance = max(self.squares / self.count - (self.total / self.count) ** 2, Fraction(0))
        # The variance can be out of a float's range when its root is not.
        half = (variance.numerator.bit_length() - variance.denominator.bit_length()) // 2
        return math.ldexp(math.sqrt(variance / Fraction(4) ** half), half)


def _integer_sum(tally: Tally) -> Fraction:
    """Add up large integers in pieces of 16 bits, whose sums a float holds exactly."""
    values, counts = tally.values, tally.counts
    pieces = values.astype(values.dtype.newbyteorder("<"), copy=False).view("<u2").reshape(-1, 4)
    top = pieces[:, 3].view("<i2" if values.dtype.kind == "i" else "<u2")
    sums = (float((piece * counts).sum()) for piece in (*pieces.T[:3], top))
    return sum((Fraction(total) * 2 ** (16 * n) for n, total in enumerate(sums)), Fraction(0))


def _distances(values: np.ndarray, middle: int) -> tuple[np.ndarray, Fraction]:
    """Return how far each sorted value is from the one at `middle`, and in what unit."""
    if values.dtype.kind == "f":
        exponent = math.frexp(max(-float(values[0]), float(values[-1])))[1]
        if abs(exponent) < 200:
            return np.subtract(values, values[middle], dtype=float), Fraction(1)
        scaled = np.ldexp(values, -exponent)
        return scaled - scaled[middle], Fraction(2) ** exponent
    # Unsigned differences are exact where signed ones overflow and floats drop digits.
    bits = values.view(np.uint64)
    under = (bits[middle] - bits[:middle]).astype(float)
    return np.concatenate([-under, (bits[middle:] - bits[middle]).astype(float)]), Fraction(1)
