"""Each feature's charts over the days, from the digests that the gate compared."""

from __future__ import annotations

import dataclasses
import functools
from collections.abc import Iterator, Sequence

import numpy as np

from tfx_dataview import words
from tfx_dataview.kernel.features import SLICE_FIGURES
from tfx_dataview.report.timeline import Chart, Unit, bars, lines
from tfx_dataview.statistics.summaries.slicing import Slice
from tfx_dataview.validation.digest import FIGURES, SHARES, Described, Digest
from tfx_dataview.validation.rules.values import text_of

_LOW, _HIGH = (int(np.abs(SHARES - share).argmin()) for share in (0.1, 0.9))
_DRAWN_QUANTILES = [0, _LOW, len(SHARES) // 2, _HIGH, -1]
_COMMONEST = 4
# Where no value has this share, as with ids, their number says more than the commonest do.
_COMMON = 0.01


@dataclasses.dataclass(frozen=True)
class OverDays:
    """One feature in a digest of each period. Unlike the gate, it leaves no period out."""

    name: str
    digests: Sequence[Digest]
    is_label: bool = False

    def charts(self) -> list[Chart]:
        """Return what its values were, then what share of them is lacking, and then the rest."""
        charts = [*self._of_numbers(), *self._of_text()]
        charts.insert(1, self._shares())
        figures = self._figures
        if (figures["values"] > figures["rows"]).any():
            charts.append(lines("Values per example", {"": figures["values"] / figures["rows"]}))
        return charts

    def charts_within(self, key: Slice) -> list[Chart]:
        """Return the figures of one slice, beside those of the other slices by its feature."""
        totals = np.full((len(self.digests), 2, 1 + SLICE_FIGURES), np.nan)
        for period, digest, place in self._found:
            if key in digest.slices:
                own = np.array([each == key for each in digest.slices])
                rest = np.array([by == key[0] for by, _ in digest.slices]) & ~own
                table = np.column_stack([digest.slice_rows, digest.by_slice[place]])
                totals[period] = table[own].sum(axis=0), table[rest].sum(axis=0)
        rows, filled, values, zeros, sizes = totals.T

        def chart(title: str, both: np.ndarray, unit: Unit = "share") -> Chart:
            return lines(title, {words.label(key[1]): both[0], "the others": both[1]}, unit)

        with np.errstate(all="ignore"):
            charts = [chart("Missing", 1 - filled / rows)]
            if self.is_label:
                charts.insert(0, chart("The label's rate", 1 - zeros / values))
            else:
                charts.append(chart(self._zeros.capitalize(), zeros / values))
            if self._described[-1].is_ordered and not self.is_label:
                charts.insert(0, chart("Typical size", 2 ** (sizes / (values - zeros)), "number"))
        return [*charts, chart("Examples", rows, "count")]

    def examples(self) -> Chart:
        return bars("Examples", "", np.array([digest.examples for digest in self.digests]), "count")

    @functools.cached_property
    def _found(self) -> list[tuple[int, Digest, int]]:
        """Each period that has the feature, with its digest and the feature's row there."""
        numbered = enumerate(self.digests)
        return [(n, d, d.places[self.name]) for n, d in numbered if self.name in d.places]

    @functools.cached_property
    def _described(self) -> list[Described]:
        return [digest.features[place] for _, digest, place in self._found]

    @functools.cached_property
    def _figures(self) -> np.ndarray:
        table = np.full(len(self.digests), np.nan, FIGURES)
        for period, digest, place in self._found:
            table[period] = digest.figures[place]
        return table

    @property
    def _zeros(self) -> str:
        """What a field with no presence holds where it was not set."""
        if not self._described:
            return "zeros"
        last = self._described[-1]
        if last.default:
            return words.label(last.default)
        return "empty strings" if last.type in ("string", "bytes") else "zeros"

    def _shares(self) -> Chart:
        figures = self._figures
        lacking = np.where([digest.examples > 0 for digest in self.digests], 1, np.nan)
        shares = {"missing": np.where(np.isnan(figures["rows"]), lacking, figures["missing"])}
        others = {"empty lists": "empty", "NaN or infinite": "non_finite", self._zeros: "zeros"}
        for name, own in others.items():
            if (figures[own] > 0).any():
                shares.setdefault(name, figures[own])
        return lines("Shares", shares, "share")

    def _of_numbers(self) -> Iterator[Chart]:
        ordered = [each for each in self._described if each.is_ordered]
        if not ordered:
            return
        quantiles = np.full((len(self.digests), len(SHARES)), np.nan)
        for (period, digest, place), described in zip(self._found, self._described, strict=True):
            if described.is_ordered:
                quantiles[period] = digest.quantiles[place, 0]
        least, low, median, high, most = quantiles[:, _DRAWN_QUANTILES].T
        mean = self._figures["mean"]
        unit: Unit = "time" if ordered[-1].type == "timestamp" else "number"
        if unit == "time":
            yield lines("Times in UTC", {"≈median": median}, unit, (low, high))
        elif (
            np.fmin.reduce(least) == 0 and np.fmax.reduce(most) == 1 and not (median % 1 > 0).any()
        ):
            # The mean of zeros and ones is a rate, which the median and the band would hide.
            yield lines("Values", {"mean": mean})
        else:
            yield lines("Values", {"≈median": median, "mean": mean}, unit, (low, high))
        yield lines("Extremes", {"min": least, "max": most}, unit)

    def _of_text(self) -> Iterator[Chart]:
        pairs = zip(self._found, self._described, strict=True)
        found = [each for each, described in pairs if not described.is_ordered]
        if not found:
            return
        figures, periods = self._figures, [period for period, _, _ in found]
        if np.isnan(figures["distinct"][periods]).all():
            sizes = np.full(len(figures), np.nan)
            sizes[periods] = 2 ** figures["size"][periods] - 1
            yield lines("Bytes per value", {"mean": sizes})
            return
        if np.fmax.reduce(figures["top"][periods]) >= _COMMON:
            yield lines("Commonest values", self._commonest(found), "share")
        mark = "≈" * bool((figures["error"] > 0).any())
        yield lines("Distinct values", {mark: figures["distinct"]}, "count")

    def _commonest(self, found: Sequence[tuple[int, Digest, int]]) -> dict[str, np.ndarray]:
        """Those of all the periods together, and the one that stands out most in a single one."""
        figures = self._figures
        parts = [(digest, np.arange(*digest.listed[at : at + 2])) for _, digest, at in found]
        periods = np.repeat([period for period, _, _ in found], [len(own) for _, own in parts])
        places = np.concatenate([own for _, own in parts])
        shares = np.concatenate([digest.rates[own] for digest, own in parts])
        shares *= (figures["rows"] / figures["values"])[periods]
        codes = np.concatenate([digest.codes[own] for digest, own in parts])
        _, first, values = np.unique(codes, return_index=True, return_inverse=True)
        means = np.bincount(values, shares) / len(found)
        chosen = np.argsort(-means, kind="stable")[:_COMMONEST].tolist()
        rises = np.where(np.isin(values, chosen), 0, shares - means[values])
        chosen += [values[rises.argmax()]] if rises.max() >= _COMMON else []
        drawn = {}
        for value in chosen:
            # A value that is not in a list that was cut may still be in the data.
            line = np.where(figures["unlisted"] == 0, 0, np.nan)
            line[periods[values == value]] = shares[values == value]
            drawn[text_of(self.digests[periods[first[value]]].value(places[first[value]]))] = line
        return drawn
