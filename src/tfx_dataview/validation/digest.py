"""A digest: the few figures of a profile that the gate compares, and that a history keeps."""

from __future__ import annotations

import dataclasses
import functools
import math
import re
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from tfx_dataview.buffers import offsets_from
from tfx_dataview.kernel.features import SLICE_FIGURES, padded
from tfx_dataview.kernel.hashing import hashes
from tfx_dataview.kernel.numbers import Distribution
from tfx_dataview.kernel.strings import TRAITS, StringSummary
from tfx_dataview.records.columns import FeaturePath
from tfx_dataview.statistics.names import names_of, nanos_of
from tfx_dataview.statistics.state_file import State
from tfx_dataview.statistics.summaries.datasets import DatasetSummary
from tfx_dataview.statistics.summaries.features import FeatureSummary
from tfx_dataview.statistics.summaries.slicing import Slice
from tfx_dataview.statistics.summaries.splits import SplitSummary

# Of each feature. A share is of the values, unless it is about their presence. NaN is unknown.
FIGURES = np.dtype(
    [
        (name, float)
        for name in (
            *("rows", "values", "missing", "empty", "non_finite", "zeros", "negative"),
            *("distinct", "top", "commonest", "unlisted", "once", "at_least", "at_most"),
            *("mean", "deviation", "size", "size_spread", "is_whole", "error", *TRAITS),
        )
    ]
)
# The shares at which quantiles are kept. Those of `BULK` each stand for an equal part.
SHARES = np.array([0, 0.001, 0.005, *(np.arange(64) + 0.5) / 64, 0.995, 0.999, 1])
BULK = slice(3, -3)
# How many strings are listed, and the most integers that can be a vocabulary of codes.
_LISTED, CODES = 256, 32
_POOLED = re.compile(r"(.*)\.(key|value(\..*)?)", re.DOTALL)


class Described(NamedTuple):
    """A feature. `type` is int, float, timestamp, bool, enum, string or bytes."""

    name: str
    path: FeaturePath
    type: str
    is_ordered: bool  # Whether it has quantiles.
    default: str  # The name of an enum's zero.


@dataclasses.dataclass(frozen=True)
class Digest:
    """The arrays have a row for each of `features`, which are those that have a value."""

    examples: int
    sample_rate: float
    features: list[Described]
    figures: np.ndarray
    quantiles: np.ndarray  # At `SHARES`: of the finite numbers, and of the lengths of the lists.
    # The most frequent values of all features end to end: where each feature's start, their bytes,
    # where each value starts in those, and how many there are of it for each row that has any.
    listed: np.ndarray
    text: bytes
    offsets: np.ndarray
    rates: np.ndarray
    slices: list[Slice]
    slice_rows: np.ndarray
    by_slice: np.ndarray
    records: np.ndarray  # The least hashes of the records, and how often each occurs.
    repeats: np.ndarray

    @classmethod
    def of(cls, split: SplitSummary, finer: SplitSummary | None = None) -> Digest:
        """Take the slices and the records' hashes from `finer`, if `split` is a coarse copy."""
        finer = finer or split
        features = _checked(split)
        figures = np.full(len(features), np.nan, FIGURES)
        quantiles = np.full((len(features), 2, len(SHARES)), np.nan)
        tops = [
            _fill(*each, split.whole) for each in zip(features, figures, quantiles, strict=True)
        ]
        values = [value for top in tops for value, _ in top]
        slices = list(finer.slicing.places) if finer.slicing else []
        own = (finer.whole.features.get(feature.path, feature).by_slice for feature in features)
        records, repeats = (
            finer.records.arrays() if finer.records else (np.empty(0, np.uint64), np.empty(0))
        )
        return cls(
            split.whole.num_examples,
            split.options.sample_rate or 1.0,
            list(map(_described, features)),
            figures,
            quantiles,
            offsets_from(np.array([len(top) for top in tops], int)),
            b"".join(values),
            offsets_from(np.array(list(map(len, values)), int)),
            np.array(
                [
                    count / rows
                    for top, rows in zip(tops, figures["rows"], strict=True)
                    for _, count in top
                ]
            ),
            slices,
            finer.slicing.rows if finer.slicing else np.empty(0),
            np.array([padded(each if slices else None, len(slices)) for each in own]),
            records,
            repeats,
        )

    @functools.cached_property
    def places(self) -> dict[str, int]:
        """The row of each feature, by its name."""
        return {feature.name: place for place, feature in enumerate(self.features)}

    @functools.cached_property
    def codes(self) -> np.ndarray:
        """A hash of each listed value."""
        return hashes(np.frombuffer(self.text, np.uint8), self.offsets, 2**64 - 1)

    def value(self, place: int) -> bytes:
        return self.text[self.offsets[place] : self.offsets[place + 1]]

    def unsliced(self, names: Sequence[str]) -> list[str]:
        """Return those of the names that are features, and that it has no slices by."""
        sliced = {by for by, _ in self.slices}
        others = (each for each in self.features if each.name not in sliced)
        return sorted({n for each in others for n in (each.name, *names_of(each.path))} & {*names})

    def state(self) -> State:
        fields = {field.name: getattr(self, field.name) for field in dataclasses.fields(self)}
        return fields | {"figures": self.figures.view(float)}

    @classmethod
    def restored(cls, state: State) -> Digest:
        """Undo `state`."""
        count, slices = len(state["features"]), list(map(tuple, state["slices"]))
        shaped = {
            "features": [
                Described(name, tuple(path), *rest) for name, path, *rest in state["features"]
            ],
            "figures": state["figures"].view(FIGURES),
            "quantiles": state["quantiles"].reshape(count, 2, len(SHARES)),
            "listed": state["listed"].view(np.int64),
            "offsets": state["offsets"].view(np.int64),
            "slices": slices,
            "by_slice": state["by_slice"].reshape(count, len(slices), SLICE_FIGURES),
        }
        return cls(**state | shaped)


def _checked(split: SplitSummary) -> list[FeatureSummary]:
    """Leave out what only repeats others: structs, a time's nanos, and a map's pooled values."""
    found = [f for f in split.whole.features.values() if f.num_values and (f.numbers or f.strings)]
    nanos = {nanos_of(feature.path) for feature in found if feature.declared.is_timestamp}
    maps = {feature.name.rpartition("[")[0] for feature in found}

    def is_pooled(name: str) -> bool:
        match = _POOLED.fullmatch(name)
        is_crowded = match and match[2] == "key" and match[1] in split.crowded_maps
        return bool(match and match[1] in maps and not is_crowded)

    kept = (f for f in found if f.path not in nanos and not is_pooled(f.name))
    return sorted(kept, key=lambda feature: feature.name)


def _described(feature: FeatureSummary) -> Described:
    declared, kind = feature.declared, feature.kind or ""
    if declared.names:
        kind = "bool" if set(declared.names.values()) <= {"false", "true"} else "enum"
    elif declared.is_timestamp:
        kind = "timestamp"
    elif kind == "bytes" and feature.capacity and not declared.is_bytes:
        kind = "string"
    is_ordered = feature.numbers is not None and not declared.names
    return Described(feature.name, feature.path, kind, is_ordered, declared.names.get(0, ""))


def _fill(
    feature: FeatureSummary, figures: np.void, quantiles: np.ndarray, dataset: DatasetSummary
) -> list[tuple[bytes, float]]:
    """Fill in one feature's figures and quantiles, and return its most frequent values."""
    figures["values"] = feature.num_values
    figures["rows"] = max(
        min(feature.levels[0].present, feature.num_values, dataset.num_examples), 1
    )
    figures["missing"], figures["empty"] = _lacking(feature, dataset)
    lengths = (feature.innermost if len(feature.levels) > 1 else feature.levels[0]).result()
    if lengths.most > 1:
        quantiles[1] = _quantiles(*lengths.arrays())
    if feature.numbers is not None:
        top = _fill_numbers(feature.numbers.result(), figures, quantiles[0], feature.declared.names)
    elif feature.strings is not None:
        top = _fill_strings(feature.strings, figures)
        if names := feature.declared.names:
            top = [(names.get(int(value), value.decode()).encode(), n) for value, n in top]
    figures["once"] = sum(count == 1 for _, count in top) / figures["rows"]
    return top


def _lacking(feature: FeatureSummary, dataset: DatasetSummary) -> tuple[float, float]:
    """Return the shares that are missing and empty, through all the levels down to its values."""
    if items := dataset.items_with(feature.path):
        return items[1] / sum(items), 0
    present, filled, expected = 1.0, 1.0, dataset.num_examples
    for depth in range(1, len(feature.path) + 1):
        for level in getattr(dataset.features.get(feature.path[:depth]), "levels", ()):
            present *= level.present / max(expected, level.present, 1)
            filled *= 1 - level.result().zeros / max(level.present, 1)
            expected = level.total
    rows, levels = dataset.num_examples, feature.levels
    if len(feature.path) == len(levels) == 1:  # With no rounding, since users read this figure.
        return (rows - levels[0].present) / rows, present * (1 - filled)
    return 1 - present, present * (1 - filled)


def _fill_numbers(
    numbers: Distribution, figures: np.void, quantiles: np.ndarray, names: dict[int, str]
) -> list[tuple[bytes, float]]:
    total = figures["values"]
    figures["non_finite"] = (
        numbers.nans + numbers.negative_infinities + numbers.positive_infinities
    ) / total
    if not len(numbers):
        return []
    exact, counts = numbers.arrays()
    values, shares = exact.astype(float), counts / total
    quantiles[:] = _quantiles(values, counts)
    figures["zeros"], figures["negative"] = numbers.zeros / total, shares[values < 0].sum()
    figures["top"], figures["commonest"] = shares.max(), values[shares.argmax()]
    figures["at_least"], figures["at_most"] = shares[0], shares[-1]
    figures["mean"], figures["deviation"] = numbers.mean, numbers.deviation
    figures["is_whole"], figures["error"] = numbers.is_whole, numbers.rank_error
    figures["distinct"] = total if numbers.rank_error else len(values)
    if (weights := shares[values != 0]).any():
        sizes = np.log2(np.abs(values[values != 0]))
        # Not by `@`: BLAS would wake its threads for each feature.
        figures["size"] = size = (sizes * weights).sum() / weights.sum()
        figures["size_spread"] = math.sqrt(((sizes - size) ** 2 * weights).sum() / weights.sum())
    if not (names or (figures["is_whole"] and figures["distinct"] <= CODES)):
        return []
    order = np.argsort(-counts, kind="stable")[:_LISTED]
    figures["unlisted"] = counts[order[-1]] / figures["rows"] * (len(order) < len(values))
    pairs = zip(map(int, exact[order].tolist()), counts[order].tolist(), strict=True)
    return [(names.get(value, str(value)).encode(), count) for value, count in pairs]


def _fill_strings(strings: StringSummary, figures: np.void) -> list[tuple[bytes, float]]:
    figures["size"], figures["size_spread"] = math.log2(1 + strings.mean_bytes), 1
    if not (top := strings.top(_LISTED)):
        return []
    for trait, share in zip((*TRAITS, "size"), strings.shapes(), strict=True):
        figures[trait] = share
    figures["distinct"], figures["error"] = strings.num_distinct(), strings.error / strings.count
    figures["top"] = top[0][1] / strings.count
    figures["zeros"] = dict(top).get(b"", 0) / strings.count
    # No value that is not listed is more frequent than this.
    is_cut = figures["distinct"] > len(top)
    figures["unlisted"] = (top[-1][1] + strings.error) / figures["rows"] * is_cut
    return top


def _quantiles(values: np.ndarray, counts: np.ndarray) -> np.ndarray:
    reached = counts.cumsum()
    places = reached[:-1].searchsorted(SHARES * reached[-1], "right")
    places[0], places[-1] = 0, -1
    return values[places]
