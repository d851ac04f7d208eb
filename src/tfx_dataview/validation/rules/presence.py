"""Rules on whether a feature is there: in the data set, with its type, in a row, and finite."""

from __future__ import annotations

import dataclasses
from collections.abc import Iterator, Sequence

import numpy as np

from tfx_dataview.validation.findings import Blame, Finding
from tfx_dataview.validation.rules.judging import (
    CERTAIN,
    finding,
    judged,
    rising,
    share_finding,
    span,
    trend,
)
from tfx_dataview.validation.series import ALIEN, Series, change_of
from tfx_dataview.validation.tracks import Track
from tfx_dataview.words import percent

_SHARED_AT_MOST = 0.02
# An enum is numbers to one reader, and text to another.
_CAN_BE = {"string": {"text"}, "bytes": {"text"}, "enum": {"text", "number"}}


def comings_and_goings(tracks: Sequence[Track], grouping: float) -> Iterator[Finding]:
    """Find the features that are absent, new, or of another type."""
    had = {track: (track.places[:-1] >= 0)[track.counts[:-1]] for track in tracks}
    periods = max(map(len, had.values()), default=0)
    # Where keys have always come and gone, such as those of campaigns, one more is no news.
    churns = periods > 1 and sum(own.any() and not own.all() for own in had.values()) >= periods
    for track, before in had.items():
        is_here = track.places[-1] >= 0
        if is_here and before.any():
            yield from _other_type(track)
        elif len(before) and (is_here or before[before.argmax() :].all()):
            shares, rows = _presence(track), np.array([d.examples or 1 for d in track.digests])
            shares[: (shares > 0).argmax() * (not is_here)] = np.nan  # From before it was added.
            series = Series(shares, grouping / rows, ALIEN, 1 if is_here else -1)
            if not (change := change_of(series, track.calendar)):
                continue
            most = np.fmax.reduce(shares)
            is_unset = is_here and track.now["zeros"] == 1
            now = f"in {percent(shares[-1])} now" if is_here else "in none now"
            text = f"in {span(shares, percent)} of examples in the baseline, "
            text += "and unset or zero in all of them now" if is_unset else now
            kind, blame = ("new-feature", Blame("present")) if is_here else ("absent", None)
            found = finding(
                track, kind, change, text, trend(track.names, "present", shares, True), blame
            )
            # Until it has been there for a week, it may belong to some weekdays only.
            is_young = not is_here and before.sum() < min(len(before), 7)
            is_excused = is_unset or is_young or most < 0.01 or (churns and most < 0.5)
            yield dataclasses.replace(
                found, fails=found.fails and not is_excused, holds=not is_here
            )


def lacking(track: Track) -> Finding | None:
    """A reader may give a null or an empty list for the same record, so they are one series."""
    figures, parts = track.figures, {"more-missing": "missing", "empty-lists": "empty"}
    kind = max(
        parts, key=lambda kind: track.now[parts[kind]] - np.fmax.reduce(figures[parts[kind]][:-1])
    )
    total = figures["missing"] + figures["empty"]
    variances = track.plain_variances
    if track.feature.type == "float" and (
        track.role or track.variances[-1] > 2 * variances[-1] or track.now["top"] > 0.5
    ):
        # A measurement that many rows share is lost for all of them at once.
        variances = np.maximum(variances, min(track.shared_variance, _SHARED_AT_MOST))
    if not track.role and len(track.past) < 7 and len(excess := track.excess(track.known)):
        # Rows that go missing leave the others' values as they were, so today's distance is fair.
        variances = np.maximum(variances, min(np.median(excess), 3 * track.shared_variance))
    series = rising(total, variances)
    for own in (kind, *(track.limits.keys() & parts.keys() - {kind})):
        if change := judged(track, own, series, track.now[parts[own]]):
            what, blame = (
                ("missing", Blame("missing"))
                if own == "more-missing"
                else ("empty lists", Blame("empty"))
            )
            return share_finding(track, own, change, what, figures[parts[own]], blame)
    usable = (1 - total) * (1 - np.nan_to_num(figures["non_finite"]))
    if (change := change_of(rising(usable, variances), track.calendar)) and change.strength >= 1:
        # A feature that fills up harms nothing at once, but a model has not learnt from it.
        return share_finding(
            track, "fuller", change._replace(strength=0), "present and finite", usable
        )
    return None


def non_finite(track: Track) -> Finding | None:
    shares = track.figures["non_finite"]
    if not shares[-1] > 0:
        return None
    change = judged(track, "non-finite", rising(shares, track.plain_variances))
    if "non-finite" not in track.limits and not np.fmax.reduce(shares[:-1]):
        change = CERTAIN  # One is enough to make a model's loss NaN.
    return change and share_finding(
        track, "non-finite", change, "NaN or infinite", shares, Blame("non-finite")
    )


def _presence(track: Track) -> np.ndarray:
    pairs = zip(track.digests, track.places.tolist(), strict=True)
    shares = [
        1 - d.figures["missing"][at] - d.figures["empty"][at] if at >= 0 else 0 for d, at in pairs
    ]
    return np.where(track.counts, shares, np.nan)


def _other_type(track: Track) -> Iterator[Finding]:
    if track.past:
        return
    pairs = zip(track.digests[:-1], track.places.tolist(), track.counts, strict=False)
    before = sorted({d.features[at].type for d, at, counts in pairs if counts and at >= 0})
    now = track.feature.type
    if not any(_CAN_BE.get(kind, {"number"}) & _CAN_BE.get(now, {"number"}) for kind in before):
        shares = np.append(np.where(track.counts[:-1], 0, np.nan), _presence(track)[-1])
        text = f"{' or '.join(before)} in the baseline, {now} now"
        yield finding(
            track,
            "mixed-types",
            CERTAIN,
            text,
            trend(track.names, f"present as {now}", shares, True),
        )
