"""Each feature over the periods, and how many independent observations a period has of it."""

from __future__ import annotations

import dataclasses
import enum
import functools
from collections.abc import Iterator, Mapping, Sequence
from statistics import median

import numpy as np

from tfx_dataview.statistics.guesses import ticks_per_second
from tfx_dataview.validation.baseline import Baseline
from tfx_dataview.validation.config import Config
from tfx_dataview.validation.digest import BULK, FIGURES, SHARES, Described, Digest
from tfx_dataview.validation.series import ERRORS, Calendar

# A feature whose periods share less than a fifth of their values is on the move.
_APART = 0.8
# Values that ten rows share, such as the hour's temperature, may have been measured once each.
_SHARED = 10
# A value is common if 2% of the rows have it: a day of a few hundred rows then always has it.
COMMON = 0.02
_OF_TURNOVER = ("new-values", "lost-values", "shifted")
_MIDDLE = len(SHARES[BULK]) // 2
_NUMBERS = ("int", "float")


class Role(enum.Enum):
    """Why a feature's values are meant to differ among the periods."""

    TIME = "a time"
    MOVING = "its values move on with each period"
    TURNING = "new values keep coming, and staying"
    CONSTANT = "it has one value in a period"


@dataclasses.dataclass(eq=False)
class Track:
    """One feature. The arrays have a row for each period, the checked one last.

    A row is NaN where the period does not count, or does not have the feature with its type.
    """

    feature: Described
    digests: Sequence[Digest]
    names: Sequence[str]
    calendar: Calendar
    limits: Mapping[str, float]  # The user's thresholds, by kind.
    counts: np.ndarray  # Whether each period counts.
    places: np.ndarray  # The feature's row in each digest, or -1.
    figures: np.ndarray
    quantiles: np.ndarray
    lengths: np.ndarray
    turns_over: bool
    # How many times a period's sampling variance is that of independent rows, in most features.
    grouping: float = 1

    @property
    def now(self) -> np.void:
        return self.figures[-1]

    @functools.cached_property
    def known(self) -> list[int]:
        """The periods that have figures, the checked one too."""
        return np.flatnonzero(self.figures["rows"] > 0).tolist()

    @property
    def past(self) -> list[int]:
        return self.known[:-1]

    @functools.cached_property
    def vocabulary(self) -> tuple[np.ndarray, list[tuple[int, int]]] | None:
        """Each listed value's rate in each known period, and a digest and place that has it."""
        ranges = [self.digests[t].listed[self.places[t] : self.places[t] + 2] for t in self.known]
        if not all(start < stop for start, stop in ranges):
            return None
        parts = [(self.digests[t], slice(*own)) for t, own in zip(self.known, ranges, strict=True)]
        codes = np.concatenate([digest.codes[part] for digest, part in parts])
        periods = np.repeat(self.known, [stop - start for start, stop in ranges])
        _, first, columns = np.unique(codes, return_index=True, return_inverse=True)
        rates = np.zeros((len(self.figures), len(first)))
        rates[periods, columns] = np.concatenate([digest.rates[part] for digest, part in parts])
        places = np.concatenate([np.arange(*own) for own in ranges])
        return rates, np.stack([periods[first], places[first]], axis=1)

    def label(self, column: int) -> bytes:
        """Return a value of the `vocabulary`."""
        assert self.vocabulary
        period, place = self.vocabulary[1][column]
        return self.digests[period].value(place)

    @functools.cached_property
    def distances(self) -> tuple[np.ndarray, float]:
        """Each period's distance from a like one, and its mean between two samples of one row."""
        if self.feature.is_ordered and not np.isnan(self.quantiles[self.known, 0]).any():
            return self.apart(self.quantiles), 1.23
        if not self.vocabulary:
            return np.full(len(self.figures), np.nan), 1
        shares = self.shares / np.maximum(self.shares.sum(axis=1, keepdims=True), 1e-9)
        usual = shares[self.past].mean(axis=0)
        return self.unlike(shares), 0.564 * np.sqrt(usual * (1 - usual)).sum()

    @functools.cached_property
    def shares(self) -> np.ndarray:
        """The `vocabulary` in shares of the values, and not of the rows."""
        assert self.vocabulary
        return self.vocabulary[0] * (self.figures["rows"] / self.figures["values"])[:, None]

    def unlike(self, shares: np.ndarray) -> np.ndarray:
        """As `distances`, by the share of the values that would have to change."""
        earlier, later = self._pairs
        gaps = shares[earlier] - shares[later]
        return self._nearest((np.abs(gaps).sum(axis=1) + np.abs(gaps.sum(axis=1))) / 2)

    def apart(self, quantiles: np.ndarray) -> np.ndarray:
        """As `distances`, by the largest gap between two distributions of numbers."""
        earlier, later = self._pairs
        both = np.concatenate([quantiles[earlier, BULK], quantiles[later, BULK]], axis=1)
        order, count = both.argsort(axis=1, kind="stable"), both.shape[1] // 2
        leads = np.where(order < count, 1, -1).cumsum(axis=1)[:, :-1]
        ordered = np.take_along_axis(both, order, axis=1)
        gaps = np.abs(leads * (ordered[:, 1:] != ordered[:, :-1])).max(axis=1)
        return self._nearest(np.maximum(gaps - 1, 0) / (count - 1))

    @functools.cached_property
    def _pairs(self) -> np.ndarray:
        """A past period is compared with its like before it, and the checked one with them all."""
        pairs = {pair for own in self.calendar.pairs(self.past) for pair in own}
        return np.array([*pairs, *((period, self.known[-1]) for period in self.past)]).T

    def _nearest(self, distances: np.ndarray) -> np.ndarray:
        nearest = np.full(len(self.figures), np.nan)
        np.fmin.at(nearest, self._pairs[1], distances)
        return nearest

    @functools.cached_property
    def ticks(self) -> int | None:
        """If the values are times, how many of them make a second."""
        if self.feature.type == "timestamp":
            return 1
        low, high = self.quantiles[self.past[-1], BULK][[3, -4]]
        # A size of two billion varies by much of itself, and the times of a period do not.
        return ticks_per_second(low, high) if high - low < low / 100 else None

    @functools.cached_property
    def role(self) -> Role | None:
        distances, figures = self.distances[0], self.figures[self.past]
        if self.ticks:
            return Role.TIME
        if median(figures["distinct"].tolist()) == 1:
            return Role.CONSTANT
        if self._counts_up():
            return Role.MOVING
        if self.turns_over:
            return Role.TURNING
        if len(before := distances[:-1][distances[:-1] >= 0]):
            return Role.MOVING if median(before.tolist()) >= _APART else None
        return Role.MOVING if distances[-1] >= _APART and self._goes_on() else None

    def _counts_up(self) -> bool:
        """Ids that several servers hand out overlap from period to period, but keep rising."""
        periods = self.past if len(self.past) > 1 else self.known
        if not self.figures["is_whole"][periods].all():
            return False
        low, middle, high = self.quantiles[periods, BULK][:, [0, _MIDDLE, -1]].T
        widths = high - low
        return bool((widths < low / 100).all() and (np.diff(middle) > widths[1:] / 10).all())

    def _goes_on(self) -> bool:
        """Tell from two periods whether new values continue the old, as ids and counters do."""
        if not self.feature.is_ordered:
            traits = ("digit", "upper", "lower", "space", "mark")
            then = self.figures[self.past[-1]]
            return self.now["digit"] > 0.5 and all(abs(self.now[t] - then[t]) < 0.5 for t in traits)
        (start, end), (low, high) = self.quantiles[self.known[-2:]][:, BULK][:, [0, -1]]
        width = end - start
        return bool(self.now["is_whole"] and width >= 2 and width / 8 <= high - low <= 8 * width)

    @functools.cached_property
    def shared_variance(self) -> float:
        """The sampling variance if each distinct number is one measurement, where it may be."""
        distinct = median(self.figures["distinct"][self.known].tolist())
        are_codes = (
            self.figures["is_whole"][self.known].all()
            and self.figures["distinct"][self.known].max() <= 12
        )
        is_shared = (
            self.feature.is_ordered and not are_codes and distinct * _SHARED < self.now["rows"]
        )
        return 1 / distinct if is_shared else 0

    def excess(self, periods: Sequence[int]) -> np.ndarray:
        """Return the sampling variances that would explain these periods' distances."""
        distances, chance = self.distances
        found = (distances[periods] / max(chance, 0.1)) ** 2
        return found[found >= 0]

    @functools.cached_property
    def own_grouping(self) -> float:
        """How many rows make one independent observation, as this feature's distances tell."""
        excess, rows = self.excess(self.known), self.figures["rows"][self.known]
        return max(median(excess.tolist()) * median(rows.tolist()), 1) if len(excess) else 1

    @functools.cached_property
    def plain_variances(self) -> np.ndarray:
        """Of a share in each period, if its rows are grouped as those of most features are."""
        return self.grouping / self.figures["rows"]

    @functools.cached_property
    def variances(self) -> np.ndarray:
        """Of a share of its values in each period, as far as the distances between periods tell."""
        if self.role:
            return self.plain_variances
        seen = np.sort(self.excess(self.past))
        seen = seen[:-1] if len(seen) >= 7 else seen
        usual = 1 / median(self.figures["rows"][self.past].tolist())
        guess = max(self.grouping * usual, 3 * self.shared_variance)
        # Independent rows give a few distances that are several times their usual size.
        beyond = seen.mean() - usual * (ERRORS / len(seen) ** 0.5) if len(seen) else 0
        learnt = max(beyond, guess / (1 + len(seen)) ** 2)
        return np.maximum(
            learnt * np.maximum(1 / (usual * self.figures["rows"]), 1), 1 / self.figures["rows"]
        )


def tracks_of(
    now: Digest,
    digests: Sequence[Digest],
    names: Sequence[str],
    calendar: Calendar,
    baseline: Baseline,
    config: Config,
) -> Iterator[Track]:
    """Yield each feature that any period has, unless it is ignored."""
    digests = [*digests, now]
    features = {each.name: each for digest in digests for each in digest.features}
    order = [features[name] for name in sorted(features) if not config.ignores(features[name].path)]
    places = np.array([[d.places.get(f.name, -1) for f in order] for d in digests], int)
    blank = np.full(1, np.nan, FIGURES), np.full((1, 2, len(SHARES)), np.nan)
    figures = np.stack(
        [
            np.concatenate([d.figures, blank[0]])[own]
            for d, own in zip(digests, places, strict=True)
        ],
        1,
    )
    quantiles = np.stack(
        [
            np.concatenate([d.quantiles, blank[1]])[own]
            for d, own in zip(digests, places, strict=True)
        ],
        1,
    )
    for feature, own, its_figures, its_quantiles in zip(
        order, places.T, figures, quantiles, strict=True
    ):
        turns_over = _turns_over(digests[:-1], own[:-1].tolist(), feature.is_ordered)
        normal = _OF_TURNOVER if turns_over else ()
        counts = np.append(baseline.counting(feature.name, feature.path, normal), True)
        is_alike = [
            at >= 0 and _is_alike(d.features[at], feature)
            for d, at in zip(digests, own.tolist(), strict=True)
        ]
        its_figures[~(counts & is_alike)], its_quantiles[~(counts & is_alike)] = np.nan, np.nan
        limits = config.thresholds(feature.path)
        yield Track(
            feature,
            digests,
            names,
            calendar,
            limits,
            counts,
            own,
            its_figures,
            its_quantiles[:, 0],
            its_quantiles[:, 1],
            turns_over,
        )


def _turns_over(past: Sequence[Digest], places: Sequence[int], are_numbers: bool) -> bool:
    """Tell whether common values have twice come and stayed, as campaigns and versions do.

    A fault that lasts is one change. So this looks at the periods that failed too.
    """
    seen, fresh, arrivals, commonest = set[int](), set[int](), 0, set[int]()
    for digest, at in zip(past, places, strict=True):
        if at >= 0:
            part = slice(*digest.listed[at : at + 2])
            if not (listed := digest.codes[part].tolist()):
                return False
            common = set(digest.codes[part][digest.rates[part] >= COMMON].tolist())
            arrivals += bool(fresh & common)
            fresh = common - seen if seen else set()
            seen.update(listed)
            commonest.add(listed[digest.rates[part].argmax()])
    # A count has new values in its tail. Only codes also lose those that were their commonest.
    return arrivals >= 2 and not (are_numbers and commonest.issubset(listed))


def _is_alike(one: Described, other: Described) -> bool:
    are_numbers = one.type in _NUMBERS and other.type in _NUMBERS
    return (one.type == other.type or are_numbers) and one.is_ordered == other.is_ordered


def grouping_of(tracks: Sequence[Track]) -> float:
    """Return how many rows make one independent observation, in the middle one of the features.

    One order brings many lines. That shows in most features, while a fault shows in few.
    """
    ratios = sorted(track.own_grouping for track in tracks if not track.role)
    if len(ratios) <= 2:
        return 1
    # Groups differ much in size, and a few periods have seldom shown the largest.
    doubt = 1 / max(len(track.past) for track in tracks)
    return max(ratios[(len(ratios) - 1) // 2] - doubt, 1) ** (1 + doubt / 2)
