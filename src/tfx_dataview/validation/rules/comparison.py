"""One feature, now and in the past periods that have it: what each rule is given."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

from tfx_dataview.statistics.distances import sample_size
from tfx_dataview.statistics.figures import Path, Summary
from tfx_dataview.validation.findings import Blame, Finding, Trend
from tfx_dataview.validation.rules import clocks
from tfx_dataview.validation.rules.movement import ENOUGH_PERIODS, Outcome, Share, rise
from tfx_dataview.words import percent


@dataclass(frozen=True)
class Comparison:
    path: Path
    now: Summary
    past: list[Summary]
    periods: list[str]  # The names of `past`, and then of `now`.
    alpha: float  # The chance of a false alarm that sampling may cause in one test.
    limits: Mapping[str, float]  # The user's thresholds, by kind.

    @property
    def has_history(self) -> bool:
        return len(self.past) >= ENOUGH_PERIODS

    @cached_property
    def clock(self) -> clocks.Clock | None:
        return clocks.clock_of(self.path, self.now, self.past)

    def judged(self, kind: str, figure: float, outcome: Outcome) -> Outcome:
        """A threshold that the user has set takes the place of the rule."""
        if kind not in self.limits:
            return outcome
        return Outcome.FAIL if figure > self.limits[kind] else Outcome.FINE

    def rise(self, kind: str, shares: Sequence[Share], **options: bool) -> Outcome:
        """Judge the last of a share in each period."""
        outcome = rise(shares[-1], shares[:-1], self.alpha, **options)
        return self.judged(kind, shares[-1].value, outcome)

    def each(self, measure: Callable[[Summary], float]) -> list[Share]:
        """Return a share of the values in each period, now last."""
        return [Share(measure(s), sample_size(s)) for s in (*self.past, self.now)]

    def trend(self, title: str, figures: Sequence[float | None], is_share: bool = False) -> Trend:
        points = list(zip(self.periods, figures, strict=True))
        return Trend(title, is_share, points, self.now.is_timestamp and not is_share)

    def finding(
        self,
        kind: str,
        outcome: Outcome,
        score: float,
        text: str,
        trend: Trend,
        blame: Blame | None = None,
    ) -> Finding | None:
        if not outcome:
            return None
        if kind in self.limits:
            text += f" (the threshold is {self.limits[kind]:g})"
        fails = outcome is Outcome.FAIL
        return Finding(kind, self.path, score, text, fails, trend=trend, blame=blame)

    def share_finding(
        self, kind: str, outcome: Outcome, what: str, shares: Sequence[Share], blame: Blame | None
    ) -> Finding | None:
        if not outcome:
            return None
        *past, now = figures = [share.value for share in shares]
        text = f"{what} {span(past, percent)} in the baseline, {percent(now)} now"
        return self.finding(kind, outcome, now, text, self.trend(what, figures, True), blame)


def span(figures: Sequence[float], write: Callable[[float], str]) -> str:
    low, high = write(min(figures)), write(max(figures))
    return low if low == high else f"{low} to {high}"
