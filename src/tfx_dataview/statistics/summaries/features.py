"""A mergeable summary of one feature: its presence at each level of nesting, and its values."""

from __future__ import annotations

from collections import Counter
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from tfx_dataview.buffers import validity_of
from tfx_dataview.errors import ArgumentError, ArgumentTypeError
from tfx_dataview.records.declared import UNDECLARED
from tfx_dataview.statistics.nesting import Column, Lists, Path, is_named, spread
from tfx_dataview.statistics.options import StatisticsOptions
from tfx_dataview.statistics.sketches.tally import Tally, count, steps
from tfx_dataview.statistics.summaries.numeric import NumericSummary
from tfx_dataview.statistics.summaries.strings import SizeSummary, StringSummary

_KINDS = {
    "int": (pa.types.is_integer, pa.types.is_boolean),
    "float": (pa.types.is_floating,),
    "bytes": (
        pa.types.is_large_binary,
        pa.types.is_binary,
        pa.types.is_large_string,
        pa.types.is_string,
    ),
    "struct": (pa.types.is_struct,),
}


class TypeClash(ArgumentError):
    """A feature has two types. The summaries know in which files, and not in which records."""

    def __init__(self, path: Path, message: str) -> None:
        super().__init__(path, message)
        self.path = path

    def __str__(self) -> str:
        return self.args[1]


class Level:
    """The lengths of the lists that are present. N values allow only about sqrt(2N) lengths."""

    def __init__(self) -> None:
        self.lengths: Counter[int] = Counter()
        self.weighted_present = 0.0
        self.weighted_total = 0.0

    def add(self, lists: Lists, weights: np.ndarray | None = None) -> None:
        present = len(lists.lengths) - lists.num_missing
        if not present:
            return
        longest = int(lists.lengths.max())
        if longest * present == lists.total:
            self.lengths[longest] += present
        elif longest == 1:
            self.lengths.update({0: present - lists.total, 1: lists.total})
        else:
            tally = count(lists.lengths.astype(np.int64, copy=False))
            counts = tally.counts.tolist()
            counts[0] -= lists.num_missing
            pairs = zip(tally.values.tolist(), counts, strict=True)
            self.lengths.update({length: int(times) for length, times in pairs if times})
        if weights is not None:
            self.weighted_present += float(weights[lists.presence()].sum())
            self.weighted_total += float((weights * lists.lengths).sum())

    def merge(self, other: Level) -> None:
        self.lengths.update(other.lengths)
        self.weighted_present += other.weighted_present
        self.weighted_total += other.weighted_total

    @property
    def present(self) -> int:
        return self.lengths.total()

    @property
    def total(self) -> int:
        return sum(length * times for length, times in self.lengths.items())

    def tally(self) -> Tally:
        lengths = sorted(self.lengths)
        return Tally(np.array(lengths), np.array([self.lengths[n] for n in lengths], float))


class FeatureSummary:
    """One feature. `kind` is "int", "float", "bytes" or "struct", or None while it is unknown."""

    def __init__(self, path: Path, options: StatisticsOptions) -> None:
        self.path = path
        self.kind: str | None = None
        self.declared = UNDECLARED
        self.levels: list[Level] = []
        # For nested lists: how many values each outermost list holds in all.
        self.innermost = Level()
        # A NumericSummary, StringSummary or SizeSummary; None for a struct or an unknown kind.
        self.values: Any = None
        self.weighted_values: Any = None
        self._options = options
        self._origin = ""
        self._arrow_type: tuple[pa.DataType, int] | None = None

    def add(self, column: Column, row_weights: np.ndarray | None, origin: str) -> int:
        """Take in a column from the file `origin`. Return the bytes that wait for `flush`."""
        values = column.values
        if self._arrow_type != (values.type, len(column.levels)):
            self._require_type(self._kind_of(values.type), len(column.levels), origin)
            self._arrow_type = (values.type, len(column.levels))
        self.declared = column.declared
        if row_weights is not None and column.only_rows is not None:
            row_weights = row_weights[column.only_rows]
        weights = None if row_weights is None else spread(row_weights, column.outer)
        for level, lists in zip(self.levels, column.levels, strict=False):
            level.add(lists, weights)
            weights = None if weights is None else spread(weights, [lists])
        if len(column.levels) > 1:
            self.innermost.add(_innermost(column.levels))
        if self.values is None or len(values) == values.null_count:
            return 0
        if values.null_count:
            weights = None if weights is None else weights[validity_of(values)]
            values = pc.drop_null(values)
        waiting = self.values.add(values)
        if weights is not None:
            waiting += self.weighted_values.add(values, weights) + weights.nbytes
        return waiting

    def flush(self) -> None:
        for summary in (self.values, self.weighted_values):
            if summary is not None:
                summary.flush()

    def merge(self, other: FeatureSummary) -> None:
        self.adopt_type(other)
        for mine, theirs in zip(self.levels, other.levels, strict=False):
            mine.merge(theirs)
        self.innermost.merge(other.innermost)
        if other.values is not None:
            self.values.merge(other.values)
        if other.weighted_values is not None:
            self.weighted_values.merge(other.weighted_values)

    def adopt_type(self, other: FeatureSummary) -> None:
        """Take on the kind and depth of `other`, or raise if they differ from what was seen."""
        self._require_type(other.kind, len(other.levels), other._origin)
        if other.kind:
            self.declared = other.declared

    def _require_type(self, kind: str | None, depth: int, origin: str) -> None:
        if kind and self.kind and (kind, depth) != (self.kind, len(self.levels)):
            raise TypeClash(
                self.path,
                f"The feature {'.'.join(self.path)!r} is {_describe(self.kind, len(self.levels))} "
                f"in {self._origin} and {_describe(kind, depth)} in {origin}. Write it with one "
                "type, or leave it out with feature_allowlist.",
            )
        self.levels += [Level() for _ in range(depth - len(self.levels))]
        if kind and not self.kind:
            self.kind, self._origin = kind, origin
            self.values = self._new_summary()
            if self._options.weight_feature is not None:
                self.weighted_values = self._new_summary()

    def _new_summary(self) -> NumericSummary | StringSummary | SizeSummary | None:
        options = self._options
        if self.kind == "struct":
            return None
        if self.kind == "bytes" and is_named(self.path, options.bytes_features):
            return SizeSummary()
        if self.kind == "bytes" or is_named(self.path, options.categorical_features):
            listed = max(options.num_top_values, options.num_rank_histogram_buckets)
            return StringSummary(max(options.max_distinct, listed))
        return NumericSummary(options.max_distinct)

    def _kind_of(self, arrow_type: pa.DataType) -> str | None:
        kind = kind_of(arrow_type)
        if kind or pa.types.is_null(arrow_type):
            return kind
        raise ArgumentTypeError(
            f"The feature {'.'.join(self.path)!r} holds {arrow_type}. "
            "Statistics describe numbers and strings; convert it to one of them."
        )


def kind_of(arrow_type: pa.DataType) -> str | None:
    """Return the kind of feature whose values have this type, if there is one."""
    return next((kind for kind, tests in _KINDS.items() if any(t(arrow_type) for t in tests)), None)


def _describe(kind: str, depth: int) -> str:
    return kind if depth == 1 else f"{kind} in lists {depth} deep"


def _innermost(levels: tuple[Lists, ...]) -> Lists:
    if all(level.total == len(level.lengths) and level.lengths.all() for level in levels[1:]):
        return levels[0]  # One value in each inner list, as in most sequences.
    ends = np.cumsum(levels[0].lengths)
    for level in levels[1:]:
        ends = np.concatenate([[0], np.cumsum(level.lengths)])[ends]
    return levels[0]._replace(lengths=steps(ends), total=levels[-1].total)
