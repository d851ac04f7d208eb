"""Tells a change from chance, and from how much a figure normally moves.

A change fails only if it passes three tests: sampling does not explain it, it is large in itself,
and it is well beyond the differences among the past periods.
"""

from __future__ import annotations

import enum
import math
import statistics
from collections.abc import Sequence
from typing import NamedTuple

# Fewer periods than this say nothing of how much a figure normally moves.
ENOUGH_PERIODS = 3
# Fewer than this do not show that something never happens. By the rule of succession, what one
# period lacks is in the next one time in three.
MANY_PERIODS = 6
# How many mean deviations from the median of the past periods are no longer normal.
_DEVIATIONS = 5
# Shares are compared by Cohen's h, with his bounds of a small, medium and large effect. It weighs
# a step from 0% to 6% like one from 50% to 74%, and its sampling error is the same at any share.
_SMALL, _MEDIUM, _LARGE = 0.2, 0.5, 0.8
_MANY_POINTS = 0.15
_NEVER = 0.001


class Outcome(enum.IntEnum):
    FINE = 0
    LOOK = 1
    FAIL = 2


class Share(NamedTuple):
    """A part of a sample. Values within an example are rarely independent, so `size` is rows."""

    value: float
    size: float


def pooled(shares: Sequence[Share]) -> Share:
    size = sum(share.size for share in shares)
    return Share(sum(share.value * share.size for share in shares) / (size or 1), size)


def chance_of(a: Share, b: Share) -> float:
    """How often sampling alone parts two shares so far in this direction, by the G-test."""
    both = pooled([a, b]).value
    if not 0 < both < 1:
        return 1.0
    g = sum(
        2 * share.size * part * math.log(part / expected)
        for share in (a, b)
        for part, expected in ((share.value, both), (1 - share.value, 1 - both))
        if part > 0
    )
    return math.erfc(math.sqrt(max(g, 0) / 2)) / 2


def usual_move(figures: Sequence[float]) -> float:
    """The mean deviation from the median. One storm must not blind the check for weeks after."""
    centre = statistics.median(figures)
    deviations = sorted(abs(figure - centre) for figure in figures)
    return statistics.fmean(deviations[:-1] if len(figures) > ENOUGH_PERIODS else deviations)


def rise(
    now: Share, past: Sequence[Share], alpha: float, *, any_size: bool = False, alien: bool = False
) -> Outcome:
    """Judge a share that should not go up. `alpha` is the chance of a false alarm to allow.

    `alien` says that what is counted is unlike the other values, so it takes no history to suspect.
    """
    shares = [share.value for share in past]
    if now.value <= max(shares) or chance_of(now, pooled(past)) > alpha:
        return Outcome.FINE
    angles = [_angle(share) for share in shares]
    step = _angle(now.value) - statistics.median(angles)
    margin = _angle(now.value) - max(angles)
    usual = usual_move(angles)
    least = _MEDIUM if len(past) >= MANY_PERIODS else _LARGE
    if max(shares) < _NEVER and (alien or len(past) >= MANY_PERIODS):
        least = _SMALL  # A model has not learnt to cope with what has never happened.
    is_large = step >= least or now.value - statistics.median(shares) >= _MANY_POINTS
    if step > _DEVIATIONS * usual and (any_size or (is_large and margin >= _SMALL)):
        return Outcome.FAIL
    is_odd = step > _DEVIATIONS / 2 * usual and step >= _SMALL and margin >= _SMALL / 2
    return Outcome.LOOK if is_odd else Outcome.FINE


def _angle(share: float) -> float:
    return 2 * math.asin(math.sqrt(min(max(share, 0), 1)))
