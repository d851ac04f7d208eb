"""Runs the rules that compare one period's digest with those before it."""

from __future__ import annotations

import dataclasses
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from tfx_dataview.files.dates import EPOCH
from tfx_dataview.statistics.guesses import ticks_per_second
from tfx_dataview.statistics.names import is_named
from tfx_dataview.validation.baseline import Baseline
from tfx_dataview.validation.config import Config
from tfx_dataview.validation.digest import BULK, Digest
from tfx_dataview.validation.findings import Finding
from tfx_dataview.validation.periods import Period
from tfx_dataview.validation.rules import numbers, presence, slices, values, whole
from tfx_dataview.validation.series import Calendar
from tfx_dataview.validation.tracks import Role, Track, grouping_of, tracks_of

_Rule = Callable[[Track], Finding | None]

# One fault trips several of these. The first that fails explains it best.
_OF_VALUES = (
    values.zeros,
    values.stuck,
    numbers.scale,
    numbers.out_of_range,
    values.new_values,
    values.lost_values,
    values.form,
    values.shifted,
)


class Changes(NamedTuple):
    findings: list[Finding]
    exempt: dict[str, str]  # The features whose values are meant to move, each with the reason.


def changes(now: Period, baseline: Baseline, config: Config, split: str | None = None) -> Changes:
    """Return what changed in a period that has examples, or in the features of one `split`."""
    periods = [*baseline.periods, now]
    *past, digest = digests = [p.splits.get(split or "", p.digest) for p in periods]
    names, calendar = [period.name for period in periods], _calendar(periods)
    tracks = list(tracks_of(digest, past, names, calendar, baseline, config))
    compared = [track for track in tracks if track.places[-1] >= 0 and track.past]
    with np.errstate(all="ignore"):
        grouping = grouping_of(compared)
        for track in compared:
            track.grouping = grouping
        found = {track: list(_of_feature(track, config)) for track in compared}
        if split is None:
            _narrow(found, digests, config)
        findings = [finding for own in found.values() for finding in own]
        findings += presence.comings_and_goings(tracks, grouping)
        counts = np.append(baseline.counting(None, ()), True)
        if split is None and counts[:-1].any():
            days = whole.Whole(digests, names, calendar, counts)
            findings += _of_whole(days, found, now.date is not None, config)
    return Changes(findings, {t.feature.name: t.role.value for t in compared if t.role})


def _narrow(found: dict[Track, list[Finding]], digests: Sequence[Digest], config: Config) -> None:
    """Where a fault lies in one slice, that finding takes the place of its echo in the whole."""
    faulty = {finding.feature for own in found.values() for finding in own if finding.fails}
    chosen = [track for track in found if is_named(track.feature.path, config.slices)] or found
    # A slice by a date or an id holds other records in each period.
    steady = [t for t in chosen if t.feature.name not in faulty and t.role in (None, Role.TURNING)]
    within = slices.Slices(digests, steady)
    for track, own in found.items():
        if narrower := slices.in_slices(track, within, config.is_label(track.feature.path)):
            others = {"non-finite", "more-missing"} - {narrower.kind}
            own[:] = [narrower, *(each for each in own if each.fails and each.kind in others)]


def _of_whole(
    days: whole.Whole, found: dict[Track, list[Finding]], has_date: bool, config: Config
) -> Iterator[Finding]:
    clocks = [
        track
        for track, own in found.items()
        if track.role is Role.TIME and not any(f.fails and f.kind != "more-missing" for f in own)
    ]
    yield from whole.timing(days, clocks, has_date)
    limit = config.thresholds(()).get("volume")
    yield from filter(None, [whole.duplicates(days), whole.volume(days, limit)])


def _of_feature(track: Track, config: Config) -> Iterator[Finding]:
    of_label = [slices.label_rate] * config.is_label(track.feature.path)
    lacking = presence.lacking(track)
    of_lengths = [] if lacking and lacking.fails else [values.longer_or_shorter]
    of_values = _best(track, [*of_label, *_OF_VALUES, *of_lengths])
    return filter(None, [lacking, presence.non_finite(track), of_values])


def _best(track: Track, rules: Sequence[_Rule]) -> Finding | None:
    found = [finding for rule in rules if (finding := rule(track))]
    failures = [finding for finding in found if finding.fails]
    if not failures:
        return found[0] if found else None
    # A new value that lasts becomes normal, but not if it took the place of another.
    return dataclasses.replace(failures[0], holds=any(finding.holds for finding in failures))


def _calendar(periods: Sequence[Period]) -> Calendar:
    """Where nothing names the dates, a time that moves on with the periods gives them."""
    days = [np.nan if p.date is None else (p.date - EPOCH).days for p in periods]
    for feature in periods[0].digest.features if np.isnan(days).any() else ():
        own = [
            _day_of(p.digest, feature.name) if day != day else day
            for p, day in zip(periods, days, strict=True)
        ]
        gaps = np.diff(own)
        if (gaps[:-1] > 0).all() and (gaps[-1] > 0 or (len(gaps) > 1 and gaps[-1] == gaps[-1])):
            days = own
            break
    if np.isnan(days).any() or not (np.diff(days[:-1]) > 0).all():
        return Calendar(np.arange(float(len(periods))), is_dated=False)
    return Calendar(np.array(days, float), is_dated=True)


def _day_of(digest: Digest, name: str) -> float:
    if (place := digest.places.get(name)) is None:
        return np.nan
    early, late = digest.quantiles[place, 0, BULK][[6, -7]]
    ticks = 1 if digest.features[place].type == "timestamp" else ticks_per_second(early, late)
    # A local day's first records come from 9 hours before midnight in UTC to 15 hours after it.
    return (early / ticks / 3600 + 9) // 24 if ticks and late - early < early / 100 else np.nan
