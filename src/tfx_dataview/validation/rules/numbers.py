"""Rules on the size of numbers: a change of unit, and values far outside the range."""

from __future__ import annotations

import functools
import math
import re

import numpy as np

from tfx_dataview import words
from tfx_dataview.validation.digest import BULK, SHARES
from tfx_dataview.validation.findings import Blame, Finding
from tfx_dataview.validation.rules.judging import CERTAIN, finding, judged, trend
from tfx_dataview.validation.series import ALIEN, ERRORS, SIZE, Series, change_of
from tfx_dataview.validation.tracks import Role, Track

# How far past the baseline's extreme is far, in units of that extreme's distance from the median.
# Even the longest tails go ten times further only in single values, and never ten thousand times.
_FAR, _ABSURD = 10, 10_000
# In doublings: more than the days of a month, and less than cents for dollars.
_OTHER_UNIT = 5.5
_NINES = re.compile(r"-?9{3,}(\.9+)?")
_TYPE_LIMITS = {float(2**bits - less) for bits in (15, 16, 31, 32, 63, 64) for less in (0, 1)}
_ENDS_OF_TIME = (-62135596800, 253402300799)  # Of a Timestamp. The first is Go's zero time.


def size_variances(track: Track) -> np.ndarray:
    """Return the sampling variance of the mean size, in doublings, in each period."""
    figures = track.figures
    spread = np.fmax.reduce(figures["size_spread"][:-1]) ** 2
    set_share = np.maximum(1 - figures["zeros"] - figures["non_finite"], 1e-9)
    # However few the measurements behind many rows, they do not move by as much as a unit does.
    learnt = np.minimum(spread * track.variances / set_share, (_OTHER_UNIT / ERRORS) ** 2 / 2)
    # Statistics with no profile hardly show a few values among zeros, and then the largest decide.
    of_mean = np.fmax.reduce((figures["deviation"] / figures["mean"]) ** 2 / figures["values"])
    rough = 2 * min(of_mean, 1) * (figures["error"] > set_share / 4) if of_mean > 0 else 0
    return np.maximum(learnt, max(spread, 1) / (figures["rows"] * set_share)) + rough


def scale(track: Track) -> Finding | None:
    """A new unit adds the same to the logarithm of every value."""
    if not track.feature.is_ordered or (track.role is Role.MOVING and len(track.past) == 1):
        return None
    sizes = track.figures["size"]
    # A day of the month, or a month, starts again from 1.
    goes_round = track.role is Role.CONSTANT or (track.role and track.vocabulary)
    by = SIZE._replace(large=_OTHER_UNIT, sure=_OTHER_UNIT) if goes_round else SIZE
    if not (change := change_of(Series(sizes, size_variances(track), by, 0), track.calendar)):
        return None
    factor = sizes[-1] - np.nanmedian(sizes[track.past[-7:]])
    spreads = track.figures["size_spread"]
    if abs(factor) < _OTHER_UNIT and 0 < spreads[-1] < np.fmin.reduce(spreads[:-1]) / 2:
        return None  # Something was added to the values, which is a shift.
    # The median of values around 0 says nothing of their size.
    medians = track.quantiles[:, len(SHARES) // 2]
    by_median = (medians[track.known] > 0).all() and (
        track.quantiles[track.known, BULK.start + 6] >= 0
    ).all()
    title, figures = (
        ("median", medians)
        if by_median or not track.now["deviation"]
        else ("standard deviation", track.figures["deviation"])
    )
    is_time = track.feature.type == "timestamp" and title == "median"
    write = words.moment if is_time else words.amount
    before, now = np.nanmedian(figures[:-1]), figures[-1]
    text = f"{title} {write(before)} in the baseline, {write(now)} now"
    # The factor is that of the geometric mean, which these figures need not follow.
    if before > 0 and now > 0 and abs(np.log2(now) - np.log2(before) - factor) < 0.5:
        text += f", about {times(factor)}"
    else:
        text += f"; a typical value is about {times(factor)} the usual size"
    return finding(
        track, "scale", change, text, trend(track.names, title, figures, is_time=is_time)
    )


def times(doublings: float) -> str:
    """An estimate is rough, and units mostly differ by a power of ten."""
    power = min(abs(doublings) * math.log10(2), 300)
    size = words.number(
        10.0 ** round(power)
        if abs(power - round(power)) < 0.06 and power > 0.5
        else float(f"{10**power:.2g}")
    )
    return f"{size} times" if doublings > 0 else f"1/{size}"


def out_of_range(track: Track) -> Finding | None:
    if (
        not track.feature.is_ordered
        or np.isnan(track.quantiles[-1, 0])
        or np.isnan(track.quantiles[:-1, 0]).all()
    ):
        return None
    found = (_beyond(track, side) for side in (-1, 1))
    return max(filter(None, found), key=lambda each: each.fails, default=None)


def _beyond(track: Track, side: int) -> Finding | None:
    """Look at the low end as if it were the high end of the values' negatives."""
    quantiles = track.quantiles if side > 0 else -track.quantiles[:, ::-1]
    value, end = float(quantiles[-1, -1]), float(np.fmax.reduce(quantiles[:-1, -1]))
    if not value > end:
        return None
    start, centre = (
        float(np.fmin.reduce(quantiles[:-1, 0])),
        float(np.nanmedian(quantiles[:-1, len(SHARES) // 2])),
    )
    # Each side has its own tail: delays reach hours one way, and minutes the other.
    reach = max(end - centre, end / 10 - start / 10) or max(abs(end), 1)
    is_code = _is_sentinel(side * value) and (value - end > reach or side * value <= -999)
    changes_sign = end <= 0 < value and start < 0 and not track.role
    fence = value / 2 + end / 2 if is_code else 0 if changes_sign else end + _FAR * reach
    is_absurd = value - end > _ABSURD * reach and track.role in (None, Role.CONSTANT)
    if value <= fence or (track.role and not is_code and not is_absurd):
        return None
    at_end = track.now["at_most" if side > 0 else "at_least"]
    beyond = 1 - SHARES[np.argmax(quantiles[-1] > fence)] - track.now["error"]
    share = max(at_end, beyond, 1 / track.now["values"])
    if changes_sign and side < 0 and not is_code:
        share = max(track.now["negative"], 1 / track.now["values"])
    shares = np.append(track.figures["rows"][:-1] * 0, share)
    variances, bulk = track.variances, quantiles[-1, BULK]
    if not changes_sign and len(np.unique(bulk[bulk > fence])) > 2:
        # These are many measurements, however much the usual values move together.
        variances = np.fmin(variances, track.plain_variances)
    change = judged(track, "out-of-range", Series(shares, variances, ALIEN))
    count = round(share * track.now["values"])
    is_surely_code = is_code and (count > 2 or value - end > _FAR * reach or end <= 0)
    if "out-of-range" not in track.limits and (is_absurd or is_surely_code):
        change = CERTAIN
    if not change:
        return None
    is_time, title = track.feature.type == "timestamp", "max" if side > 0 else "min"
    write = words.moment if is_time else functools.partial(words.number, digits=7)
    low, high = sorted([side * start, side * end])
    text = (
        f"{write(low)} to {write(high)} in the baseline, {title} {write(side * value)} now, "
        f"with at least {words.counted(count, 'value')} far outside"
    )
    blame = Blame("outside", (-math.inf, fence) if side > 0 else (-fence, math.inf))
    over = trend(track.names, title, side * quantiles[:, -1], is_time=is_time)
    return finding(track, "out-of-range", change, text, over, blame)


def _is_sentinel(value: float) -> bool:
    """What programs write for "unknown": nines, or the limit of a type."""
    is_limit = abs(value) in _TYPE_LIMITS or value in _ENDS_OF_TIME
    return is_limit or bool(_NINES.fullmatch(f"{value:.7g}"))
