"""The rule on a distribution as a whole."""

from __future__ import annotations

import itertools
import math
import statistics
from collections.abc import Callable

from tfx_dataview import words
from tfx_dataview.statistics.distances import Shift, length_shift, value_shift
from tfx_dataview.statistics.figures import Summary
from tfx_dataview.validation.findings import Finding, Trend
from tfx_dataview.validation.rules.comparison import Comparison, span
from tfx_dataview.validation.rules.movement import MANY_PERIODS, Outcome
from tfx_dataview.validation.rules.presence import is_mostly_at_rest

# The distance that fails: with history, past its usual moves; without, past any that is likely.
_LARGE, _LARGE_WITHOUT_HISTORY = 0.2, 0.4

_Distance = Callable[[Summary, Summary, float], Shift | None]


def shifted(feature: Comparison) -> Finding | None:
    if feature.clock and "shifted" not in feature.limits:
        return None
    return _shifted(feature, value_shift, _describe_values)


def longer_or_shorter(feature: Comparison) -> Finding | None:
    if all(level.max_length <= 1 for s in (*feature.past, feature.now) for level in s.levels):
        return None
    return _shifted(feature, length_shift, _describe_lengths)


def _shifted(
    feature: Comparison, distance: _Distance, describe: Callable[[Comparison], tuple[str, Trend]]
) -> Finding | None:
    """Compare with the nearest period: a Saturday is like a Saturday, and a trend like its end."""
    shifts = []
    for before in reversed(feature.past):
        shift = distance(feature.now, before, feature.alpha)
        if not shift or not feature.judged("shifted", shift.distance, Outcome(shift.is_notable)):
            return None
        shifts.append(shift)
    nearest = min(shifts)
    usual = _usual_distance(feature, distance)
    # Two estimates of how far a healthy period can be.
    normal = max(2 * usual, _shared_values_error(feature) if nearest.what == "values" else 0)
    large = normal + (_LARGE if feature.has_history else _LARGE_WITHOUT_HISTORY)
    outcome = Outcome(nearest.distance > usual)
    if nearest.distance > max(large, nearest.chance + usual):
        is_excused = nearest.what == "values" and (_was_constant(feature) or _is_a_spell(feature))
        outcome = Outcome.LOOK if is_excused else Outcome.FAIL
    text, trend = describe(feature)
    text += f"; distance {nearest.distance:.2f}"
    text += f", where past periods had up to {usual:.2f}" if len(feature.past) > 1 else ""
    outcome = feature.judged("shifted", nearest.distance, outcome)
    return feature.finding("shifted", outcome, nearest.distance, text, trend)


def _usual_distance(feature: Comparison, distance: _Distance) -> float:
    """The furthest that a past period was from the one most like it."""
    nearest = [1.0] * len(feature.past)
    for (i, a), (j, b) in itertools.combinations(enumerate(feature.past), 2):
        if shift := distance(a, b, feature.alpha):
            nearest[i], nearest[j] = (
                min(nearest[i], shift.distance),
                min(nearest[j], shift.distance),
            )
    return max(nearest) if len(nearest) > 1 else 0


def _shared_values_error(feature: Comparison) -> float:
    """Many records that share few floats, such as the hour's temperature, are few measurements."""
    counts = [s.numbers.distinct for s in (*feature.past, feature.now) if s.numbers]
    if feature.now.type != "float" or not all(counts) or not counts:
        return 0
    count = statistics.median(filter(None, counts))
    is_shared = 2 < count < feature.now.values / 10
    return 2 * math.sqrt(2 / count) if is_shared else 0


def _is_a_spell(feature: Comparison) -> bool:
    """A few quiet periods do not show how far such a feature goes."""
    return len(feature.past) < MANY_PERIODS and is_mostly_at_rest(feature)


def _was_constant(feature: Comparison) -> bool:
    """No model learnt from a value that was the same throughout, such as a version."""
    return all(
        s.categories.unique == 1 if s.categories else s.numbers and not s.numbers.std_dev
        for s in feature.past
    )


def _describe_values(feature: Comparison) -> tuple[str, Trend]:
    everything = [*feature.past, feature.now]
    if not feature.now.top:
        numbers = [s.numbers for s in everything if s.numbers]
        medians = [n.median or 0 for n in numbers]
        if not min(medians[:-1]) <= medians[-1] <= max(medians[:-1]):
            return _described(feature, "median", medians)
        return _described(feature, "mean", [n.mean or 0 for n in numbers])
    *past, now = tops = [s.top or {} for s in everything]
    total = sum(s.values for s in feature.past)

    def change(value: str) -> float:
        before = sum(top.get(value, 0) for top in past) / total
        return abs(now.get(value, 0) / feature.now.values - before)

    value = max(sorted(now.keys() | past[-1].keys()), key=change)
    shares = [top.get(value, 0) / s.values for top, s in zip(tops, everything, strict=True)]
    return _described(feature, f"share of {words.label(value)}", shares, is_share=True)


def _describe_lengths(feature: Comparison) -> tuple[str, Trend]:
    lengths = [s.values / s.levels[0].present for s in (*feature.past, feature.now)]
    return _described(feature, "mean list length", lengths)


def _described(
    feature: Comparison, title: str, figures: list[float], is_share: bool = False
) -> tuple[str, Trend]:
    write = words.percent if is_share else words.number
    text = f"{title} {span(figures[:-1], write)} in the baseline, {write(figures[-1])} now"
    return text, feature.trend(title, figures, is_share)
