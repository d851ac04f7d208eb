"""What stands out in a feature with no history: it is mostly missing, NaN, constant or id-like."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator

from tfx_dataview import words
from tfx_dataview.escaping import printable
from tfx_dataview.statistics.figures import Summary
from tfx_dataview.statistics.guesses import are_unique
from tfx_dataview.statistics.names import nanos_of, profile_name
from tfx_dataview.statistics.profile import Profile, figures_of, splits_of, together
from tfx_dataview.validation.findings import Finding

Check = Callable[[Summary], tuple[float, str] | None]  # It gives a score, and its text.


def is_mostly_missing(summary: Summary) -> bool:
    return summary.missing_share > 0.5 or not summary.values


def of_splits(profile: Profile) -> Iterator[Finding]:
    """Yield what is amiss with each data set itself. Having no examples fails."""
    splits = splits_of(profile)
    for name, split in splits.items():
        shown, own = printable(name or "data"), name if len(splits) > 1 else ""
        if split.num_losses:
            places = words.counted(split.num_losses, "damaged place")
            yield Finding("damaged", (), split.num_losses, f"{shown} skips {places}", split=own)
        if not split.whole.num_examples:
            yield Finding("empty", (), 0, f"{shown} has no examples", fails=True, split=own)


def of_profile(profile: Profile) -> Iterator[Finding]:
    """Yield a note for each oddity of each feature, in all the splits together."""
    splits = splits_of(profile)
    whole = profile if len(splits) == 1 else Profile({"": together(splits)})
    dataset = next(each for each in figures_of(whole) if not each.is_slice)
    nanos = {nanos_of(path) for path, each in dataset.features.items() if each.is_timestamp}
    for path, summary in dataset.features.items() if dataset.examples else ():
        for kind, check in ODDITIES.items() if path not in nanos else ():
            if found := check(summary):
                yield Finding(kind, path, *found, name=profile_name(path, summary.is_timestamp))


def _non_finite(summary: Summary) -> tuple[float, str] | None:
    numbers = summary.numbers
    if not numbers or (not numbers.nans and numbers.infinities == 0):
        return None
    parts = [f"{numbers.nans:,} NaN"] if numbers.nans else []
    if numbers.infinities != 0:
        parts.append(f"{numbers.infinities:,} infinite" if numbers.infinities else "some infinite")
    return (numbers.nans + (numbers.infinities or 0)) / max(summary.values, 1), ", ".join(parts)


def _missing(summary: Summary) -> tuple[float, str] | None:
    if not summary.values:
        return 1, "no values"
    if is_mostly_missing(summary):
        return summary.missing_share, f"{words.percent(summary.missing_share)} missing"
    return None


def _constant(summary: Summary) -> tuple[float, str] | None:
    numbers, categories = summary.numbers, summary.categories
    if summary.values < 2:
        return None
    if summary.named:
        first, *others = summary.named
        return None if others else (0, f"always {words.label(first)}")
    # Integers past 2**53 can differ though their stored min and max are equal.
    if numbers and numbers.min is not None and numbers.min == numbers.max and not numbers.std_dev:
        if not numbers.nans and numbers.infinities == 0:
            write = words.moment if summary.is_timestamp else words.number
            return 0, f"always {write(numbers.min)}"
    # TFDV counts everything that is not UTF-8 as one value.
    elif categories and categories.unique == 1 and not categories.invalid_utf8:
        value = next(iter(categories.top), None)
        return 0, "always the same" if value is None else f"always {words.label(value)}"
    return None


def _id_like(summary: Summary) -> tuple[float, str] | None:
    numbers, categories, values = summary.numbers, summary.categories, summary.values
    if not values or summary.is_timestamp:
        return None
    if categories and categories.top and not categories.invalid_utf8:
        share = min(1.0, categories.unique / values)
        if are_unique(categories.unique, values):
            return share, f"{words.percent(share, summary.mark)} of values are unique"
    if numbers and summary.type == "int" and numbers.distinct is not None:
        if are_unique(numbers.distinct, values):
            share = numbers.distinct / values
            return share, f"{words.percent(share)} of values are unique"
    elif numbers and summary.type == "int" and numbers.std_dev:
        # The distinct values were not counted, but row numbers fill their range once and evenly.
        span = (numbers.max or 0) - (numbers.min or 0) + 1
        even = math.isclose(numbers.std_dev, span / math.sqrt(12), rel_tol=0.02)
        if even and values <= span and are_unique(values, span):
            return values / span, "spread like a row number"
    return None


ODDITIES: dict[str, Check] = {
    "non-finite": _non_finite,
    "missing": _missing,
    "constant": _constant,
    "id-like": _id_like,
}
