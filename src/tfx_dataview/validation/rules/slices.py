"""The rules within each slice, such as one platform or country, and the rule on the label."""

from __future__ import annotations

import dataclasses
from collections.abc import Iterator, Sequence

import numpy as np

from tfx_dataview import words
from tfx_dataview.kernel.features import SLICE_FIGURES
from tfx_dataview.statistics.summaries.slicing import Slice
from tfx_dataview.validation.digest import Digest
from tfx_dataview.validation.findings import Blame, Finding
from tfx_dataview.validation.rules.judging import finding, share_finding, trend
from tfx_dataview.validation.rules.numbers import size_variances, times
from tfx_dataview.validation.rules.values import name_of_zero, pile_variances
from tfx_dataview.validation.series import ERRORS, NOTED, SIZE, Scale, Series, angle, change_of
from tfx_dataview.validation.tracks import Role, Track

# Of many slices, some always move more than the whole does. So it takes 40% where there was none.
_IN_A_SLICE = Scale(angle, 1.4, 1.6)
_AROUND_ZERO = SIZE._replace(large=3, sure=4)
# With fewer independent observations, a slice may be a single order.
_LEAST_OBSERVATIONS, _LARGEST_GROUP = 20, 10
# A label's rate matters once it is a third lower, and is unmistakable at a half.
_RATE_LOST, _RATE_SURELY_LOST = 1 / 3, 1 / 2
_RATE = "the label's rate"


class Slices:
    """The checked period's slices, and where each period's digest has them."""

    def __init__(self, digests: Sequence[Digest], slicers: Sequence[Track]) -> None:
        now, by_name = digests[-1], {track.feature.name: track for track in slicers}
        # One that holds nearly all rows is the whole, and one of few rows shows nothing.
        self.keys: list[Slice] = [
            (by, value)
            for (by, value), rows in zip(now.slices, now.slice_rows.tolist(), strict=True)
            if by in by_name
            and _LEAST_OBSERVATIONS * min(by_name[by].own_grouping, _LARGEST_GROUP) <= rows
            and rows < 0.99 * now.examples
        ]
        self._digests = digests
        places = [dict(zip(d.slices, range(len(d.slices)), strict=True)) for d in digests]
        self._places = np.array([[own.get(key, -1) for key in self.keys] for own in places], int)
        self.rows = np.array(
            [
                np.append(d.slice_rows, np.nan)[own]
                for d, own in zip(digests, self._places, strict=True)
            ]
        )

    def figures(self, track: Track) -> np.ndarray:
        """Return the kernel's figures of a feature, by figure, period and slice."""
        found = np.full((*self.rows.shape, SLICE_FIGURES), np.nan)
        for period in track.known:
            if self._digests[period].slices:
                found[period] = self._digests[period].by_slice[track.places[period]][
                    self._places[period]
                ]
        found[self._places < 0] = np.nan
        return found.transpose(2, 0, 1)


def in_slices(track: Track, slices: Slices, is_label: bool) -> Finding | None:
    """Return the clearest fault that lies in one slice, and not in the rest."""
    if not slices.keys or track.role is Role.CONSTANT:
        return None
    found = list(_candidates(track, slices, is_label))
    return max(found, key=lambda each: each[0])[1] if found else None


def label_rate(track: Track) -> Finding | None:
    rates = 1 - track.figures["zeros"]
    if "zeros" in track.limits or not (
        change := change_of(_of_rates(rates, track.variances), track.calendar)
    ):
        return None
    kind = "zeros" if rates[-1] < np.nanmedian(rates[:-1]) else "shifted"
    return share_finding(track, kind, change, _RATE, rates)


def _of_rates(rates: np.ndarray, variances: np.ndarray) -> Series:
    usual = float(np.fmax.reduce(rates[:-1]))
    usual = min(usual, 1 - usual)
    lost = usual * (1 - np.array([0, _RATE_LOST, _RATE_SURELY_LOST]))
    _, large, sure = np.maximum(angle(lost[0]) - angle(lost), 0.01)
    # A label that rises is more often good news, so it must go further.
    factor = 2 if rates[-1] > np.fmax.reduce(rates[:-1]) else 1
    return Series(rates, variances, Scale(angle, factor * large, factor * sure), 0)


def _series(track: Track, slices: Slices) -> Iterator[tuple[str, Series, np.ndarray]]:
    """Yield each kind, a series that has a column for each slice, and the figures of the whole."""
    filled, values, zeros, sizes = slices.figures(track)
    # A slice is grouped as the whole is, so its variance grows as its rows fall.
    rows = track.figures["rows"][:, None]
    part = rows / np.maximum(filled, 1)
    of_presence = (
        np.fmax(track.plain_variances, pile_variances(track))[:, None] * rows / slices.rows
    )
    lacking = track.figures["missing"] + track.figures["empty"]
    yield "more-missing", Series(1 - filled / slices.rows, of_presence, _IN_A_SLICE), lacking
    of_zeros = Series(zeros / values, track.variances[:, None] * part, _IN_A_SLICE)
    yield "zeros", of_zeros, track.figures["zeros"]
    if track.feature.is_ordered and not track.role:
        # The size of values around 0, such as delays, swings with their centre.
        by = _AROUND_ZERO if 0.1 < track.now["negative"] < 0.9 else SIZE
        # Zeros have no size, and a slice may have few other values.
        sized = np.where(values - zeros >= _LEAST_OBSERVATIONS, values - zeros, np.nan)
        of_sizes = Series(sizes / sized, size_variances(track)[:, None] * part, by, 0)
        yield "scale", of_sizes, track.figures["size"]


def _odd_ones(
    track: Track, slices: Slices, every: Series, whole: np.ndarray, least: float
) -> dict[int, float]:
    """Return the step of each slice that has moved by `least`, while the others have not."""
    converted = every.scale.convert(every.figures)
    counted = np.where(np.isnan(converted[:-1]), 0, slices.rows[:-1])
    steps = converted[-1] - np.nansum(converted[:-1] * counted, axis=0) / counted.sum(axis=0)
    observations = slices.rows[-1] / max(track.grouping, track.variances[-1] * track.now["rows"])
    has_moved = np.abs(steps) > np.maximum(ERRORS * np.sqrt(every.variances[-1]), least)
    found = {}
    for column in np.flatnonzero(has_moved & (observations >= _LEAST_OBSERVATIONS)).tolist():
        by = slices.keys[column][0]
        others = np.array([key[0] == by for key in slices.keys]) & ~np.isnan(steps)
        others[column] = False
        if others.any():
            rest = np.average(steps[others], weights=slices.rows[-1, others])
        else:  # The other slices are new or small, so they are what the whole has besides.
            share = slices.rows[-1, column] / track.digests[-1].examples
            *before, now = every.scale.convert(whole[track.known])
            rest = (now - np.mean(before) - share * steps[column]) / (1 - share)
        if by != track.feature.name and rest / steps[column] < 1 / 3:
            found[column] = float(steps[column])
    return found


def _candidates(track: Track, slices: Slices, is_label: bool) -> Iterator[tuple[float, Finding]]:
    for kind, every, whole in _series(track, slices):
        is_rate = is_label and kind == "zeros"
        odd = _odd_ones(track, slices, every, whole, 0 if is_rate else NOTED * every.scale.large)
        for column, step in odd.items() if kind not in track.limits else ():
            figures, variances = every.figures[:, column], every.variances[:, column]
            own = every._replace(figures=figures, variances=variances)
            own = _of_rates(1 - figures, variances) if is_rate else own
            if not (change := change_of(own, track.calendar)) or change.strength < 1:
                continue
            if kind == "scale":
                over = trend(track.names, "typical size", 2**figures)
                found = finding(track, kind, change, f"about {times(step)} the usual size", over)
            else:
                what = name_of_zero(track) if kind == "zeros" else "missing"
                found = share_finding(track, kind, change, _RATE if is_rate else what, own.figures)
            by, value = key = slices.keys[column]
            text = f"where {words.label(by)} is {words.label(value)}: {found.text}"
            blame = Blame("missing" if kind == "more-missing" else "present", within=key)
            found = dataclasses.replace(found, text=text, blame=blame, slice=key)
            yield abs(step) * slices.rows[-1, column] ** 0.5, found
