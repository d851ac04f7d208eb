"""What the rules share: applying the test or a user's threshold, and wording a finding."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence

import numpy as np

from tfx_dataview.validation.findings import Blame, Finding, Trend
from tfx_dataview.validation.series import RARE, SHARE, Change, Series, angle, change_of
from tfx_dataview.validation.tracks import Track
from tfx_dataview.words import percent

CERTAIN = Change(math.inf, math.inf)


def judged(track: Track, kind: str, series: Series, figure: float | None = None) -> Change | None:
    """A threshold that the user has set takes the place of the test. It is of the last figure."""
    if kind not in track.limits:
        return change_of(series, track.calendar)
    return (
        CERTAIN if (series.figures[-1] if figure is None else figure) > track.limits[kind] else None
    )


def rising(shares: np.ndarray, variances: np.ndarray) -> Series:
    """A share that should not go up. It is much higher at five times, or a quarter of the rest."""
    low, high = np.fmin.reduce(shares[:-1]), np.fmax.reduce(shares[:-1])
    steps = np.diff(angle(np.array([[high, 5 * high + 0.01], [low, low + (1 - low) / 4]])))
    large = max(min(SHARE.large, *steps[:, 0].tolist()), RARE.large)
    return Series(shares, variances, SHARE._replace(large=large))


def trend(
    names: Sequence[str],
    title: str,
    figures: np.ndarray,
    is_share: bool = False,
    is_time: bool = False,
) -> Trend:
    """Return the figures of the periods that count."""
    points = [
        (name, figure)
        for name, figure in zip(names, figures.tolist(), strict=True)
        if figure == figure
    ]
    return Trend(title, is_share, points, is_time)


def finding(
    track: Track, kind: str, change: Change, text: str, over: Trend, blame: Blame | None = None
) -> Finding:
    if kind in track.limits:
        text += f" (the threshold is {track.limits[kind]:g})"
    feature, score = track.feature, min(change.step, 100)
    return Finding(
        kind,
        feature.path,
        score,
        text,
        change.strength >= 1,
        trend=over,
        blame=blame,
        name=feature.name,
    )


def share_finding(
    track: Track,
    kind: str,
    change: Change,
    what: str,
    shares: np.ndarray,
    blame: Blame | None = None,
) -> Finding:
    text = f"{what} {span(shares, percent)} in the baseline, {percent(shares[-1])} now"
    return finding(track, kind, change, text, trend(track.names, what, shares, True), blame)


def span(figures: np.ndarray, write: Callable[[float], str]) -> str:
    """Return the range of the past figures."""
    low, high = (write(float(end.reduce(figures[:-1]))) for end in (np.fmin, np.fmax))
    return low if low == high else f"{low} to {high}"
