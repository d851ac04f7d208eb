"""Rules on the values of enums, codes and other settled vocabularies."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable

from tfx_dataview import words
from tfx_dataview.statistics.distances import sample_size
from tfx_dataview.statistics.figures import Summary
from tfx_dataview.validation.findings import Blame, Finding
from tfx_dataview.validation.rules.comparison import Comparison, span
from tfx_dataview.validation.rules.movement import Outcome, Share, chance_of

# Shares are of the examples and not of the values: a map's key is one value in many, in every one.
_MANY_NEW = 0.01
_COMMON = 0.02
# A vocabulary is settled if a period is expected to bring less than this that is new.
_SETTLED = 0.05
_TIMES_EXPECTED = 2

Counts = dict[str, float]


def new_values(feature: Comparison) -> Finding | None:
    if not (past := _whole_vocabularies(feature)) or not (now := _counts(feature.now)):
        return None
    periods_with = Counter(value for counts in past for value in counts)
    new = {value: count for value, count in now.items() if value not in periods_with}
    # Values too rare to be listed are new as well, if there are more of them than were known.
    unlisted = max(0, _unique(feature.now, now) - len(new) - len(periods_with))
    if not new or (not feature.now.top and not _has_all(now, past)):
        return None  # Integers that come while others go are on the move, and are no codes.
    rate = _rate(sum(new.values()) + unlisted, feature.now)
    # What each period had that no other had, and the Good-Turing estimate of what is yet unseen.
    own = [
        _rate(sum(n for value, n in counts.items() if periods_with[value] == 1), summary)
        for counts, summary in zip(past, feature.past, strict=True)
    ]
    own = own if len(past) > 1 else [0.0]
    rows = sum(map(sample_size, feature.past))
    once = sum(n == 1 and periods_with[v] == 1 for counts in past for v, n in counts.items())
    expected = max(once / rows, sorted(own)[len(own) // 2])
    if expected > _SETTLED or rate <= _TIMES_EXPECTED * expected:
        outcome = Outcome.FINE
    elif chance_of(Share(rate, sample_size(feature.now)), Share(expected, rows)) > feature.alpha:
        outcome = Outcome.FINE if expected else Outcome.LOOK
    elif len(periods_with) == len(now) == 1:
        outcome = Outcome.LOOK  # One constant for another, such as a version. No model used it.
    else:
        outcome = Outcome.FAIL if rate >= _MANY_NEW + expected else Outcome.LOOK
    having = " that have the feature" if feature.now.levels[0].missing else ""
    text = (
        f"{_named(new)} in {words.percent(rate)} of examples{having} now, and not among the "
        f"{words.counted(len(periods_with), 'value')} of the baseline"
    )
    trend = feature.trend("values that no other period has", [*own, rate], is_share=True)
    blame = Blame("not-among", tuple(periods_with), by_name=bool(feature.now.named))
    outcome = feature.judged("new-values", rate, outcome)
    return feature.finding("new-values", outcome, rate, text, trend, blame)


def lost_values(feature: Comparison) -> Finding | None:
    now = _counts(feature.now)
    if feature.clock or not feature.now.top or _unique(feature.now, now) > len(now):
        return None
    past = list(map(_counts, feature.past))
    if not now or len(past[0]) < 2:
        return None
    rows = sum(map(sample_size, feature.past))
    none = Share(0, sample_size(feature.now))
    lost = {}
    for value in past[0].keys() - now.keys():
        rates = [_rate(c.get(value, 0), s) for c, s in zip(past, feature.past, strict=True)]
        if min(rates) >= _COMMON and chance_of(Share(min(rates), rows), none) <= feature.alpha:
            lost[value] = rates
    if not lost:
        return None
    names = sorted(lost, key=lambda value: (-min(lost[value]), value))
    rates = lost[names[0]]
    text = (
        f"{_named(names)} in no example now; {words.label(names[0])} was in "
        f"{span(rates, words.percent)} in the baseline"
    )
    trend = feature.trend(f"examples with {words.label(names[0])}", [*rates, 0], is_share=True)
    return feature.finding("lost-values", Outcome.FAIL, min(rates), text, trend)


def _whole_vocabularies(feature: Comparison) -> list[Counts] | None:
    """Nothing can be called new unless the statistics list every value of the baseline."""
    if any(s.categories and s.categories.unique > len(s.categories.top) for s in feature.past):
        return None
    past = list(map(_counts, feature.past))
    return past if all(past) and not feature.clock else None


def _counts(summary: Summary) -> Counts:
    if summary.named:
        return summary.named
    if summary.categories:
        return {} if _is_binary(summary) else summary.categories.top
    numbers = summary.numbers
    if numbers and numbers.codes:
        return numbers.codes
    if summary.type != "int" or not numbers or not numbers.fine:
        return {}
    below, *buckets, above = numbers.fine
    if below.size or above.size or buckets[0].high - buckets[0].low != 1:
        return {}
    return {f"{bucket.low:.0f}": bucket.size for bucket in buckets if bucket.size}


def _is_binary(summary: Summary) -> bool:
    return bool(summary.categories and summary.categories.invalid_utf8 > summary.values / 2)


def _unique(summary: Summary, counts: Counts) -> int:
    return summary.categories.unique if summary.categories else len(counts)


def _rate(count: float, summary: Summary) -> float:
    return min(1.0, count / sample_size(summary))


def _has_all(now: Counts, past: list[Counts]) -> bool:
    """Whether the commonest value of each period is still there."""
    return all(max(counts, key=counts.__getitem__) in now for counts in past)


def _named(values: Iterable[str]) -> str:
    return words.listed([words.label(value) for value in values])
