"""The splits of a period are one period, where they were cut at random. Then they are alike."""

from __future__ import annotations

import dataclasses
import datetime

from tfx_dataview.errors import ArgumentError
from tfx_dataview.statistics.profile import Profile, is_coarse, splits_of, together
from tfx_dataview.validation.baseline import Baseline
from tfx_dataview.validation.checking import changes
from tfx_dataview.validation.config import Config
from tfx_dataview.validation.digest import Digest
from tfx_dataview.validation.findings import Finding
from tfx_dataview.validation.periods import Period

# A split by time or by user has values of its own, so only faults tell splits apart.
_FAULTS = (
    *("mixed-types", "absent", "more-missing", "empty-lists", "non-finite", "zeros", "stuck"),
    *("scale", "out-of-range", "format"),
)


def period_of(
    profile: Profile, name: str, date: datetime.date | None = None, coarsens: bool = False
) -> Period:
    """Digest a profile. It `coarsens` to be compared with statistics that have no profile."""
    fine = splits_of(profile)
    if not fine:
        raise ArgumentError(f"The statistics of {name} have no data set.")
    is_kept = is_coarse(profile) or not coarsens
    splits = fine if is_kept else splits_of(Profile(stored=profile.statistics()))
    filled = {name: split for name, split in splits.items() if split.whole.num_examples}
    digests = {name: Digest.of(split) for name, split in filled.items()} if len(filled) > 1 else {}
    whole = Digest.of(together(splits), None if is_kept else together(fine))
    return Period(name, date, whole, digests if differences(digests, _FAULTS) else {}, (), profile)


def differences(
    splits: dict[str, Digest], kinds: tuple[str, ...], both_ways: bool = True
) -> list[Finding]:
    """Return what would fail each split were the first its baseline, and the other way round."""
    if not splits:
        return []
    first, *others = (Period(name, None, each, {name: each}) for name, each in splits.items())
    pairs = [(other, first) for other in others] + [(first, other) for other in others if both_ways]
    return [
        dataclasses.replace(finding, split=one.name)
        for one, other in pairs
        for finding in changes(one, Baseline([other], None, Config()), Config(), one.name).findings
        if finding.fails and finding.kind in kinds
    ]


def in_one_split(
    found: list[Finding], now: Period, baseline: Baseline, config: Config
) -> list[Finding]:
    """Add the faults that lie in only some of the splits, in the place of those of the whole."""
    odd = {(finding.split, finding.feature) for finding in differences(now.splits, _FAULTS)}
    own = [
        dataclasses.replace(finding, split=split)
        for split in now.splits
        for finding in changes(now, baseline, config, split).findings
        if finding.fails and finding.kind in _FAULTS and (split, finding.feature) in odd
    ]
    features = {finding.feature for finding in own}
    return [finding for finding in found if finding.feature not in features] + own
