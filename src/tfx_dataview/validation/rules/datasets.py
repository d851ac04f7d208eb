"""Rules on a data set as a whole: how many examples it has, and which features."""

from __future__ import annotations

import math
import statistics
from collections import Counter
from collections.abc import Iterator, Sequence

from tfx_dataview import words
from tfx_dataview.statistics.figures import DataSet, Path, Summary
from tfx_dataview.validation.findings import Blame, Finding, Trend
from tfx_dataview.validation.rules.comparison import span
from tfx_dataview.validation.rules.movement import (
    ENOUGH_PERIODS,
    Share,
    chance_of,
    usual_move,
)

# Shares of the smallest past period. Without history, a weekend or a holiday must still pass.
_LOW_VOLUME, _LOW_VOLUME_WITHOUT_HISTORY, _ODD_VOLUME = 0.7, 0.45, 0.8
_HIGH_VOLUME = 1.8
_VOLUME_DEVIATIONS = 3
_COMMON = 0.01


def volume(now: DataSet, past: Sequence[DataSet], limit: float | None) -> Finding | None:
    """`limit` is the user's threshold: the share of the usual volume that may be lost."""
    *before, count = counts = [d.examples / (d.sample_rate or 1) for d in (*past, now)]
    usual = statistics.median(before)
    if limit is not None:
        fails = is_odd = 1 - count / usual > limit
    else:
        low = _LOW_VOLUME if len(past) >= ENOUGH_PERIODS else _LOW_VOLUME_WITHOUT_HISTORY
        move = usual_move([math.log(each) for each in before]) + 1 / math.sqrt(now.examples)
        fails = count < low * min(before) and math.log(usual / count) > _VOLUME_DEVIATIONS * move
        is_odd = not _ODD_VOLUME * min(before) <= count <= _HIGH_VOLUME * max(before)
    if not is_odd:
        return None
    text = (
        f"{span(before, '{:,.0f}'.format)} examples in the baseline, {count:,.0f} now, "
        f"{words.percent(round(count / usual, 2))} of the usual"
    )
    trend = _trend("examples", False, [*past, now], counts)
    return Finding("volume", (), 1 - count / usual, text, fails, trend=trend)


def comings_and_goings(now: DataSet, past: Sequence[DataSet], alpha: float) -> Iterator[Finding]:
    """Find the features that are absent, new, or of another type."""
    periods_with = Counter(path for d in past for path in d.features if filled(d, path))
    # Where keys have always come and gone, such as those of campaigns, one more is no news.
    passing = sum(count < len(past) for count in periods_with.values())
    churns = len(past) >= ENOUGH_PERIODS and passing >= len(past)
    rows = sum(dataset.examples for dataset in past)
    for path in sorted(periods_with.keys() | now.features.keys()):
        summary, count = filled(now, path), periods_with[path]
        if summary and count:
            yield from _other_type(path, summary, now, past)
            continue
        if not summary and count < len(past):
            continue
        *before, share = shares = [_presence(dataset, path) for dataset in (*past, now)]
        if chance_of(Share(share, now.examples), Share(min(before), rows)) > alpha:
            continue
        fails = max(share, min(before)) >= _COMMON and not (churns and max(shares) < 0.5)
        trend = _trend("present", True, [*past, now], shares)
        text = f"in {span(before, words.percent)} of examples in the baseline, in "
        text += f"{words.percent(share)} now" if summary else "none now"
        kind, blame = ("new-feature", Blame("present")) if summary else ("absent", None)
        yield Finding(kind, path, max(shares), text, fails, trend=trend, blame=blame)


def filled(dataset: DataSet, path: Path) -> Summary | None:
    """Return the feature if it has values. One without has no true type."""
    summary = dataset.features.get(path)
    return summary if summary and summary.values and summary.levels[0].present else None


def type_of(summary: Summary) -> str:
    """Whether text is called bytes depends on options, and not on the data."""
    name = "string" if summary.type == "bytes" else summary.type
    return name + " in nested lists" * (len(summary.levels) > 1)


def _other_type(
    path: Path, summary: Summary, now: DataSet, past: Sequence[DataSet]
) -> Iterator[Finding]:
    before = sorted({type_of(s) for dataset in past if (s := filled(dataset, path))})
    if (kind := type_of(summary)) not in before:
        text = f"{' or '.join(before)} in the baseline, {kind} now"
        shares = [*[0.0] * len(past), _presence(now, path)]
        trend = _trend(f"present as {kind}", True, [*past, now], shares)
        yield Finding("mixed-types", path, 0, text, fails=True, trend=trend)


def _presence(dataset: DataSet, path: Path) -> float:
    summary = filled(dataset, path)
    return 1 - summary.levels[0].missing_share if summary else 0


def _trend(
    title: str, is_share: bool, periods: Sequence[DataSet], figures: Sequence[float]
) -> Trend:
    return Trend(title, is_share, [(d.name, x) for d, x in zip(periods, figures, strict=True)])
