"""Rules on a period as a whole: how many records it has, when they are from, and which repeat."""

from __future__ import annotations

import dataclasses
import itertools
from collections.abc import Iterator, Sequence

import numpy as np

from tfx_dataview import words
from tfx_dataview.validation.digest import BULK, SHARES, Digest
from tfx_dataview.validation.findings import Finding
from tfx_dataview.validation.rules.judging import CERTAIN, span, trend
from tfx_dataview.validation.series import (
    COUNT,
    DISTANCE,
    SHARE,
    Calendar,
    Change,
    Scale,
    Series,
    angle,
    change_of,
)
from tfx_dataview.validation.tracks import Track

DAY = 86_400
# In periods. The second half of a day starts half a period late, and yesterday a whole one early.
_OFFSET = Scale(np.asarray, 0.6, 0.7)


@dataclasses.dataclass(frozen=True)
class Whole:
    """The periods, the checked one last, and a mask of those that count."""

    digests: Sequence[Digest]
    names: Sequence[str]
    calendar: Calendar
    counts: np.ndarray

    def counted(self, figures: Sequence[float]) -> np.ndarray:
        return np.where(self.counts, figures, np.nan)

    def finding(
        self,
        kind: str,
        change: Change,
        text: str,
        title: str,
        figures: np.ndarray,
        is_share: bool = True,
    ) -> Finding:
        over = trend(self.names, title, figures, is_share)
        return Finding(kind, (), min(change.step, 100), text, change.strength >= 1, trend=over)


def volume(whole: Whole, limit: float | None) -> Finding | None:
    """`limit` is the user's threshold: the share of the usual volume that may be lost."""
    examples = whole.counted([max(digest.examples, 1) for digest in whole.digests])
    counts = examples / [digest.sample_rate for digest in whole.digests]
    weekdays = np.array(whole.calendar.weekdays)
    alike = counts[:-1][(weekdays[:-1] == weekdays[-1]) & whole.counts[:-1]]
    usual = float(np.median(alike) if len(alike) else np.nanmedian(counts[:-1]))
    if limit is not None:
        change = CERTAIN if 1 - counts[-1] / np.nanmedian(counts[:-1]) > limit else None
    else:
        variances = np.minimum(2 / examples, np.fmax.reduce(2 / examples[:-1]))
        change = change_of(Series(counts, variances, COUNT, 0), whole.calendar)
        if change and counts[-1] > usual:
            # More than usual is worth a look, and only if it is much.
            change = change._replace(strength=0) if change.strength >= 1 else None
    text = (
        f"{span(counts, '{:,.0f}'.format)} examples in the baseline, {counts[-1]:,.0f} now, "
        f"{words.percent(round(counts[-1] / usual, 2))} of the usual"
    )
    return change and whole.finding("volume", change, text, "examples", counts, False)


def duplicates(whole: Whole) -> Finding | None:
    """Records with few fields repeat by nature, so only those that mostly do not are judged."""
    digests = whole.digests
    sizes = np.array([len(digest.records) or np.nan for digest in digests])
    repeated = whole.counted([(digest.repeats > 1).sum() for digest in digests]) / sizes
    past = np.flatnonzero(repeated[:-1] >= 0).tolist()
    if not past or np.isnan(sizes[-1]) or np.median(repeated[past]) > 0.2:
        return None
    if change := change_of(Series(repeated, 1 / sizes, SHARE), whole.calendar):
        text = (
            f"{words.percent(repeated[-1])} of the distinct records occur more than once, and "
            f"{span(repeated, words.percent)} did in the baseline"
        )
        return whole.finding("duplicates", change, text, "records that repeat", repeated)
    shared = np.full(len(digests), np.nan)
    shared[past[0]] = 3 * repeated[past[0]]  # What chance gives, where records repeat by nature.
    for earlier, later in itertools.pairwise(past):
        shared[later] = _shared(digests[later], digests[earlier])
    overlaps = [_shared(digests[-1], digest) for digest in digests[:-1]]
    shared[-1] = max(overlaps)
    if not (change := change_of(Series(shared, 1 / sizes, Scale(angle, 1, 1.2)), whole.calendar)):
        return None
    name = words.label(whole.names[overlaps.index(shared[-1])])
    text = f"about {shared[-1]:.0%} of the records were in {name} too"
    return whole.finding("duplicates", change, text, "records that an earlier period had", shared)


def _shared(one: Digest, other: Digest) -> float:
    """Up to the lesser of their last hashes, both have all their records."""
    if not len(other.records):
        return 0
    own = one.records[: one.records.searchsorted(other.records[-1], "right")]
    found = other.records[other.records.searchsorted(own)] == own
    # A few records in common say nothing, unless that is all there are.
    return found.sum() / max(len(own), min(len(one.records), 20))


def timing(whole: Whole, clocks: Sequence[Track], is_told: bool) -> Iterator[Finding]:
    """Judge the times that keep step with the periods. `is_told`: the date is not from them."""
    calendar = whole.calendar
    found = []
    for track in clocks if calendar.is_dated else ():
        assert track.ticks
        offsets = (track.quantiles / track.ticks / DAY - calendar.days[:, None]) / calendar.length
        offsets[~whole.counts] = np.nan
        starts = offsets[:, len(SHARES) // 4]
        past = np.flatnonzero(starts[:-1] == starts[:-1]).tolist()
        if not past or np.isnan(starts[-1]):
            continue
        spread = np.median(np.abs(starts[past] - np.median(starts[past])))
        width = np.median(offsets[past, -len(SHARES) // 4] - starts[past])
        # Periods may be hours. And the gap to a single one says nothing of how long that was.
        are_hours = 0 < width < 1 / 24 and (len(past) == 1 or not is_told)
        is_known = len(past) > 1 or (calendar.length == 1 and abs(starts[past[0]]) <= 2)
        if width <= 1 and spread < 0.25 and is_known and not are_hours:
            found.append(
                _stale(whole, track, starts, is_told) or _incomplete(whole, track, offsets, past)
            )
    if best := max(filter(None, found), key=lambda each: (each.fails, each.score), default=None):
        yield best


def _stale(whole: Whole, track: Track, starts: np.ndarray, is_told: bool) -> Finding | None:
    calendar = whole.calendar
    if is_told:
        change = change_of(
            Series(starts, np.zeros(len(starts)), _OFFSET, 0),
            dataclasses.replace(calendar, is_dated=False),
        )
    else:
        change = CERTAIN if len(starts) > 2 and calendar.days[-1] <= calendar.days[-2] else None
    if not change:
        return None
    assert track.ticks
    low, high = (words.moment(time / track.ticks) for time in track.quantiles[-1, BULK][[0, -1]])
    days = (starts - np.nanmedian(starts[:-1])) * calendar.length
    how = words.counted(max(round(abs(days[-1])), 1), "day")
    how = f"about {how} {'earlier' if days[-1] < 0 else 'later'}"
    how = f"{how} than usual for {whole.names[-1]}" if is_told else "no later than the last period"
    text = f"{words.label(track.feature.name)} is from {low} to {high}, {how}"
    return whole.finding("stale", change, text, "days from the usual time", days, False)


def _incomplete(whole: Whole, track: Track, offsets: np.ndarray, past: list[int]) -> Finding | None:
    """Find the largest part of a usual period that lies between two neighbouring quantiles."""
    if np.median(track.figures["distinct"][past]) < 10:
        return None
    calendar, holes = whole.calendar, np.full(len(offsets), np.nan)
    for period in [*past, len(offsets) - 1]:
        others = [t for t in past if t != period]
        others = [t for t in others if calendar.weekends[t] == calendar.weekends[period]] or others
        usual = np.sort(offsets[others, BULK], axis=None)
        edges = np.concatenate([[-np.inf], offsets[period], [np.inf]])
        inside = usual.searchsorted(edges[1:]) - usual.searchsorted(edges[:-1], "right")
        if len(usual):  # One large order fills minutes with a third of a day's records.
            lasting = 2 * np.diff(edges) / (usual[-1] - usual[0])
            inside = np.fmin(inside / len(usual), lasting)
        holes[period] = inside.max()
    series = Series(holes, 4 * track.plain_variances**2, DISTANCE._replace(sure=0.3))
    if not (change := change_of(series, calendar)):
        return None
    start, stop = (edges[inside.argmax() :][:2] * calendar.length + calendar.days[-1]) * DAY
    sides = {"after": start, "before": stop}
    ends = [f"{word} {words.moment(time)}" for word, time in sides.items() if np.isfinite(time)]
    text = (
        f"{words.label(track.feature.name)} has {'hardly a' if len(ends) == 2 else 'no'} record "
        f"{' and '.join(ends)}, where {holes[-1]:.0%} of them usually lie"
    )
    return whole.finding("incomplete", change, text, "the largest hole", holes)
