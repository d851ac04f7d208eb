"""Rules on the size of numbers: a change of unit, and values far outside the range."""

from __future__ import annotations

import functools
import math
import re
import statistics

from tfx_dataview import words
from tfx_dataview.statistics.distances import sample_size, value_shift
from tfx_dataview.statistics.figures import Numbers, Summary
from tfx_dataview.validation.findings import Blame, Finding
from tfx_dataview.validation.rules.clocks import Clock
from tfx_dataview.validation.rules.comparison import Comparison
from tfx_dataview.validation.rules.movement import Outcome, Share, chance_of

_LEAST_FACTOR = 4
# Where most values are 0 only the mean and the extreme are known, and these are noisier.
_LEAST_SPARSE_FACTOR = 30
_LEAST_VALUES = 20
# How far past the baseline's extreme is far, in units of that extreme's distance from the median.
_FAR, _ABSURD = 10, 1000
_LEAST_FOR_A_RANGE = 100
_NINES = re.compile(r"-?9{2,}(\.9+)?|-9")
_TYPE_LIMITS = {float(2**bits - less) for bits in (15, 16, 31, 32, 63, 64) for less in (0, 1)}
_ENDS_OF_TIME = (-62135596800, 253402300799)  # Of a Timestamp. The first is Go's zero time.


def _value_of(summary: Summary, value: float | None, digits: int = 4) -> str:
    return words.moment(value) if summary.is_timestamp else words.number(value, digits)


def scale(feature: Comparison) -> Finding | None:
    """A new unit multiplies all quantiles and the spread alike. A real shift seldom does."""
    now = feature.now.numbers
    if not now or feature.now.named or feature.clock in (Clock.COUNTER, Clock.CALENDAR):
        return None
    factors = []
    for before in feature.past:
        if not (factor := _factor(feature.now, before, feature.alpha)):
            return None  # It is like that period.
        factors.append(factor)
    if min(factors) < 1 < max(factors):
        return None
    factor = statistics.median(factors)
    everything = [s.numbers for s in (*feature.past, feature.now) if s.numbers]
    # The median of values around 0 says nothing of their size.
    by_median = all(n.median and _deciles(n) and min(_deciles(n)) >= 0 for n in everything)
    if by_median:  # Between two common values, it may have jumped from one to the other.
        *medians, last = (n.median or 0 for n in everything)
        by_median = 2 / 3 < last / statistics.median(medians) / factor < 3 / 2
    title = "median" if by_median or not now.std_dev else "standard deviation"
    *past, figure = figures = [n.median if title == "median" else n.std_dev for n in everything]
    times = f"{_rounded(factor)} times" if factor > 1 else f"1/{_rounded(1 / factor)}"
    write = words.moment if feature.now.is_timestamp else words.amount
    was = write(statistics.median(each or 0 for each in past))
    text = f"{title} {was} in the baseline, {write(figure)} now, about {times}"
    score = max(factor, 1 / factor)
    return feature.finding("scale", Outcome.FAIL, score, text, feature.trend(title, figures))


def out_of_range(feature: Comparison) -> Finding | None:
    now = feature.now.numbers
    past = [s.numbers for s in feature.past if s.numbers and s.numbers.histogram]
    if not now or not now.histogram or feature.now.named or len(past) < len(feature.past):
        return None
    found = [_beyond(feature, now, past, side) for side in (-1, 1)]
    return max(filter(None, found), key=lambda each: each.fails, default=None)


def _factor(now: Summary, before: Summary, alpha: float) -> float | None:
    """Return by how much the values have grown, if they all have, and by much."""
    a, b = now.numbers, before.numbers
    if not a or not b or min(now.values - a.zeros, before.values - b.zeros) < _LEAST_VALUES:
        return None
    ours, theirs = _deciles(a), _deciles(b)
    ratios = sorted(abs(x / y) for x, y in zip(ours, theirs, strict=False) if x and y)
    least = _LEAST_FACTOR
    if len(ratios) >= 3 and len(ours) == len(theirs):
        factor = statistics.median(ratios)
        # Quantiles near 0 may change by any factor, so the two that agree least do not count.
        spare = len(ratios) // 4
        checks = ratios[spare : len(ratios) - spare]
        if ours[0] < ours[-1] and theirs[0] < theirs[-1]:
            checks.append((ours[-1] - ours[0]) / (theirs[-1] - theirs[0]))
    elif a.mean and b.mean and a.histogram and b.histogram:
        least = _LEAST_SPARSE_FACTOR
        factor = _size_of_nonzero(now, a) / (_size_of_nonzero(before, b) or math.inf)
        checks = [_reach(a) / (_reach(b) or math.inf)]
    else:
        return None
    if not 0 < factor < math.inf or 1 / least < factor < least:
        return None
    agree = all(c > 0 and math.log(c) / math.log(factor) >= 0.6 for c in checks)
    pair = (now, before) if factor > 1 else (before, now)
    return factor if agree and _is_surely_larger(*pair, alpha) else None


def _is_surely_larger(large: Summary, small: Summary, alpha: float) -> bool:
    """In a small sample of a long tail, quantiles and extremes differ many times by chance."""
    shift = value_shift(large, small, alpha)
    if (shift and shift.beyond_chance) or not large.numbers or not small.numbers:
        return True
    # Zeros stay zeros in any unit, and may hide the shift of the rest.
    reach = _reach(small.numbers) if small.numbers.histogram else math.inf
    beyond = sum(_count_beyond(large.numbers, side * reach, side) for side in (-1, 1))
    size = large.values - large.numbers.zeros
    none = Share(0, small.values - small.numbers.zeros)
    return chance_of(Share(min(1, beyond / size), size), none) <= alpha


def _deciles(numbers: Numbers) -> list[float]:
    return [bucket.high for bucket in numbers.quantiles[:-1] if math.isfinite(bucket.high)]


def _size_of_nonzero(summary: Summary, numbers: Numbers) -> float:
    size = math.hypot(numbers.mean or 0, numbers.std_dev or 0)
    return size * math.sqrt(summary.values / (summary.values - numbers.zeros))


def _reach(numbers: Numbers) -> float:
    return max(abs(_end(numbers, -1)), abs(_end(numbers, 1)))


def _rounded(factor: float) -> str:
    """An estimate from quantiles is rough, and units mostly differ by a power of ten."""
    power = round(math.log10(factor))
    near = abs(math.log10(factor) - power) < 0.06
    return words.number(10.0**power if near else float(f"{factor:.2g}"))


def _end(numbers: Numbers, side: int) -> float:
    """The greatest finite value, or for side -1 the least."""
    return numbers.histogram[-1].high if side > 0 else numbers.histogram[0].low


def _beyond(feature: Comparison, now: Numbers, past: list[Numbers], side: int) -> Finding | None:
    ends = [_end(numbers, side) for numbers in past]
    value, end = _end(now, side), side * max(side * each for each in ends)
    if (gap := side * (value - end)) <= 0:
        return None
    low, high = min(_end(n, -1) for n in past), max(_end(n, 1) for n in past)
    centre = statistics.median(n.median or 0 for n in past)
    # Each side has its own tail: delays reach hours one way, and minutes the other.
    reach = max(side * (end - centre), (high - low) / 10)
    is_code = _is_sentinel(value) and (gap > reach or abs(value) >= 999 or value < 0 <= low)
    if not is_code and (feature.clock or not reach or gap < _FAR * reach):
        return None
    fence = (value + end) / 2 if is_code else end + side * _FAR / 2 * reach
    count = max(1, _count_beyond(now, end if is_code else fence, side))
    share = Share(count / feature.now.values, sample_size(feature.now))
    never = Share(0, sum(sample_size(s) for s in feature.past))
    nonzero = sum(s.values - n.zeros for s, n in zip(feature.past, past, strict=True))
    # A long tail sets a record now and then, but not in many records at once.
    is_many = count > 1 and chance_of(share, never) <= feature.alpha
    is_absurd = gap >= (_FAR if is_code else _ABSURD) * reach
    is_known = is_code or nonzero >= _LEAST_FOR_A_RANGE
    outcome = Outcome.FAIL if is_known and (is_many or is_absurd) else Outcome.LOOK
    outcome = feature.judged("out-of-range", share.value, outcome)
    title = "max" if side > 0 else "min"
    write = functools.partial(_value_of, feature.now)
    text = (
        f"{write(low)} to {write(high)} in the baseline, {title} {write(value, 7)} now, "
        f"with at least {words.counted(count, 'value')} far outside"
    )
    blame = Blame("outside", (-math.inf, fence) if side > 0 else (fence, math.inf))
    trend = feature.trend(title, [*ends, value])
    return feature.finding("out-of-range", outcome, share.value, text, trend, blame)


def _is_sentinel(value: float) -> bool:
    """What programs write for "unknown": -1, nines, or the limit of a type."""
    is_limit = abs(value) in _TYPE_LIMITS or value in _ENDS_OF_TIME
    return value == -1 or is_limit or bool(_NINES.fullmatch(f"{value:.7g}"))


def _count_beyond(numbers: Numbers, fence: float, side: int) -> int:
    """The most values that any of the histograms is certain to have past `fence`."""

    def is_past(low: float, high: float) -> bool:
        return low > fence if side > 0 else high < fence

    counts = [
        sum(size for low, high, size in buckets if is_past(low, high))
        for buckets in (numbers.histogram, numbers.quantiles)
    ]
    # The buckets of the fine histogram stop short of their high edge.
    fine = (b for b in numbers.fine if (b.low > fence if side > 0 else b.high <= fence))
    return round(max(*counts, sum(bucket.size for bucket in fine)))
