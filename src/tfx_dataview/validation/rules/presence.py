"""Rules on whether there is a value: missing ones, empty lists, NaNs, zeros and stuck values."""

from __future__ import annotations

import dataclasses
import math

from tfx_dataview import words
from tfx_dataview.statistics.distances import sample_size
from tfx_dataview.statistics.figures import Summary
from tfx_dataview.validation.findings import Blame, Finding
from tfx_dataview.validation.rules.clocks import Clock
from tfx_dataview.validation.rules.comparison import Comparison
from tfx_dataview.validation.rules.movement import Outcome, Share, rise
from tfx_dataview.words import NOT_UTF8

_MOSTLY, _AT_REST = 0.5, 0.8


def more_missing(feature: Comparison) -> Finding | None:
    found = []
    by_depth = zip(*(s.levels for s in (*feature.past, feature.now)), strict=False)
    for depth, levels in enumerate(by_depth):
        shares = [Share(level.missing_share, level.present + level.missing) for level in levels]
        outcome = feature.rise("more-missing", shares)
        blame = Blame("missing", (depth,))
        found.append(feature.share_finding("more-missing", outcome, "missing", shares, blame))
    return max(filter(None, found), key=lambda each: each.fails, default=None)


def more_usable(feature: Comparison) -> Finding | None:
    """A feature that fills up harms nothing at once, but a model has not learnt from it."""
    shares = [
        Share((1 - s.missing_share) * (1 - _non_finite_share(s)), sample_size(s))
        for s in (*feature.past, feature.now)
    ]
    if rise(shares[-1], shares[:-1], feature.alpha) is not Outcome.FAIL:
        return None
    return feature.share_finding("fuller", Outcome.LOOK, "present and finite", shares, None)


def empty_lists(feature: Comparison) -> Finding | None:
    if all(level.min_length for level in feature.now.levels):
        return None
    shares = [Share(_empty_share(s), s.levels[0].present) for s in (*feature.past, feature.now)]
    outcome = feature.rise("empty-lists", shares)
    return feature.share_finding("empty-lists", outcome, "empty lists", shares, Blame("empty"))


def non_finite(feature: Comparison) -> Finding | None:
    if not _non_finite_share(feature.now):
        return None
    shares = feature.each(_non_finite_share)
    outcome = feature.rise("non-finite", shares)
    if not any(share.value for share in shares[:-1]):  # One is enough to make a model's loss NaN.
        outcome = feature.judged("non-finite", shares[-1].value, Outcome.FAIL)
    blame = Blame("non-finite")
    return feature.share_finding("non-finite", outcome, "NaN or infinite", shares, blame)


def zeros(feature: Comparison) -> Finding | None:
    """Where a field has no presence, as in proto3, this is how a lost value looks."""
    value = 0.0 if feature.now.numbers else ""
    if not _least_share(feature.now, value):
        return None
    return _piled_up(feature, "zeros", value, _name_of_zero(feature.now))


def _name_of_zero(summary: Summary) -> str:
    if not summary.numbers:
        return "empty strings"
    names = [name for name, n in (summary.named or {}).items() if n == summary.numbers.zeros]
    return f"the default, {words.label(names[0])}," if len(names) == 1 else "zeros"


def stuck(feature: Comparison) -> Finding | None:
    value = _commonest(feature.now)
    if not value or value == NOT_UTF8:
        return None
    share = _least_share(feature.now, value)
    if share < 1 and (share < _MOSTLY / 2 or feature.clock or _is_category(feature, value)):
        return None
    commonest = next(iter(feature.now.top or ()), None)
    name = words.label(commonest) if commonest else _value_of(feature.now, float(value), 7)
    found = _piled_up(feature, "stuck", value, f"the value {name}")
    if not found or not found.trend:
        return None
    before = words.percent(max(figure or 0 for _, figure in found.trend.points[:-1]))
    now = "all of them" if share == 1 else f"at least {words.percent(share)}"
    text = f"{name} was at most {before} of the values in the baseline, and is {now} now"
    return dataclasses.replace(found, text=text)


def _piled_up(feature: Comparison, kind: str, value: float | str, what: str) -> Finding | None:
    if feature.clock is Clock.CALENDAR and kind not in feature.limits:
        return None
    shares = feature.each(
        lambda s: _least_share(s, value) if s is feature.now else _most_share(s, value)
    )
    is_all = shares[-1].value == 1
    was_usual = min(share.value for share in shares[:-1]) >= _MOSTLY
    is_amount = _is_amount(feature)
    # A label that is always 0 has moved little from 98% zeros, but has nothing left to teach.
    any_size = is_all and not is_amount
    outcome = feature.rise(kind, shares, any_size=any_size, alien=_is_alien(feature, value))
    if kind not in feature.limits:
        constants = [s for s in feature.past if _least_share(s, _commonest(s)) == 1]
        if is_all and constants and not (kind == "zeros" and _one_constant(feature)):
            return None  # It has had one value for a whole period before.
        if was_usual and is_amount and not _is_steady(feature, shares):
            outcome = min(outcome, Outcome.LOOK)
    return feature.share_finding(kind, outcome, what, shares, Blame("among", (value,)))


def is_mostly_at_rest(feature: Comparison) -> bool:
    """Whether it is an amount that seldom leaves one value, such as rain or a queue's length."""
    return _is_amount(feature) and all(
        _least_share(s, _commonest(s)) >= _AT_REST for s in feature.past
    )


def _is_amount(feature: Comparison) -> bool:
    """As against a label or a flag."""
    return not feature.now.named and any(
        (n.distinct or math.inf) > 2 or (s.type == "float" and not {n.min, n.max} <= {-1, 0, 1})
        for s in feature.past
        if (n := s.numbers)
    )


def _is_alien(feature: Comparison, value: float | str) -> bool:
    """A wind of 0 is next to the other winds. A time or a latitude of 0 is far from the others."""
    if not _is_amount(feature) or isinstance(value, str):
        return True
    ranges = [(n.min or 0, n.max or 0) for s in feature.past if (n := s.numbers)]
    return all(max(low - value, value - high) > high - low for low, high in ranges)


def _is_steady(feature: Comparison, shares: list[Share]) -> bool:
    """Rare events, such as rain or refunds, come in spells, unless the history shows otherwise."""
    others = [1 - share.value for share in shares[:-1]]
    return feature.has_history and max(others) <= 2 * min(others)


def _one_constant(feature: Comparison) -> bool:
    values = {_commonest(summary) for summary in feature.past}
    return len(values) == 1 and all(_least_share(s, *values) == 1 for s in feature.past)


def _is_category(feature: Comparison, value: float | str) -> bool:
    """A category that grows is a shift, and one that appears is a new value."""
    numbers = feature.now.numbers
    if any(_commonest(before) == value for before in feature.past):
        return True
    return bool(feature.now.top) or bool(numbers and (numbers.distinct or math.inf) <= 10)


def _commonest(summary: Summary) -> float | str | None:
    if summary.categories:
        return next(iter(summary.categories.top), None)
    if not (numbers := summary.numbers):
        return None
    repeated = [bucket.low for bucket in numbers.quantiles if bucket.low == bucket.high]
    return max(repeated, key=repeated.count, default=None)


def _least_share(summary: Summary, value: float | str | None) -> float:
    """The share of the values that are certain to equal `value`."""
    if isinstance(value, str):
        return summary.categories.top.get(value, 0) / summary.values if summary.categories else 0
    if not (numbers := summary.numbers) or value is None:
        return 0
    if value == 0:
        return numbers.zeros / summary.values
    if numbers.min == numbers.max == value and not numbers.std_dev:
        return 1
    quantiles = numbers.quantiles
    return min(sum(b.low == b.high == value for b in quantiles) / (len(quantiles) or 1), 0.99)


def _most_share(summary: Summary, value: float | str) -> float:
    """The share of the values that may equal `value`."""
    if isinstance(value, str) or not value or not summary.numbers:
        return _least_share(summary, value)
    knots = summary.numbers.knots()
    below = max((share for x, share in knots if x < value), default=0)
    return max(0, min((share for x, share in knots if x > value), default=1) - below)


def _non_finite_share(summary: Summary) -> float:
    if not (numbers := summary.numbers):
        return 0
    infinities = 1 if numbers.infinities is None else numbers.infinities
    return (numbers.nans + infinities) / summary.values


def _empty_share(summary: Summary) -> float:
    """Of the level that has the most. Below one quantile, the share is known only to be small."""
    if all(level.min_length for level in summary.levels):
        return 0
    shares = [1 - v.values / v.present for v in summary.levels if v.max_length <= 1 and v.present]
    for buckets in summary.lengths.values():
        if (total := sum(bucket.size for bucket in buckets)) and buckets[0].low == 0:
            empty = sum(bucket.size for bucket in buckets if bucket.high == 0)
            shares.append(empty / total)
    return max(shares, default=0)


def _value_of(summary: Summary, value: float | None, digits: int = 4) -> str:
    return words.moment(value) if summary.is_timestamp else words.number(value, digits)
