"""A mergeable summary of one feature: its presence at each level of nesting, and its values."""

from __future__ import annotations

import dataclasses
import zlib
from typing import Any

import pyarrow as pa

from tfx_dataview.errors import ArgumentError, ArgumentTypeError
from tfx_dataview.kernel.features import MAX_DEPTH, Batch, Counts, Leaf, Lengths
from tfx_dataview.kernel.numbers import NumberSummary
from tfx_dataview.kernel.strings import StringSummary
from tfx_dataview.kernel.tallies import Domain
from tfx_dataview.records.columns import FeaturePath, Scattered
from tfx_dataview.records.declared import UNDECLARED
from tfx_dataview.records.nesting import LISTS, with_leaves
from tfx_dataview.records.table_columns import widened
from tfx_dataview.statistics.names import is_named, profile_name
from tfx_dataview.statistics.options import StatisticsOptions
from tfx_dataview.statistics.text import as_binary

_NARROW_INTEGERS = [
    pa.bool_(),
    pa.int8(),
    pa.int16(),
    pa.int32(),
    pa.uint8(),
    pa.uint16(),
    pa.uint32(),
]
# The kind of feature whose values have each type, and how the kernel takes them, if it does.
_TYPES: dict[int, tuple[str | None, Leaf | None]] = {
    pa.null().id: (None, Leaf.NULLS),
    pa.struct([]).id: ("struct", Leaf.STRUCTS),
    pa.int64().id: ("int", Leaf.INT64),
    pa.uint64().id: ("int", Leaf.UINT64),
    **{kind.id: ("int", None) for kind in _NARROW_INTEGERS},
    pa.float16().id: ("float", None),
    pa.float32().id: ("float", Leaf.FLOAT32),
    pa.float64().id: ("float", Leaf.FLOAT64),
    pa.binary().id: ("bytes", Leaf.TEXT),
    pa.string().id: ("bytes", Leaf.TEXT),
    pa.large_binary().id: ("bytes", Leaf.LARGE_TEXT),
    pa.large_string().id: ("bytes", Leaf.LARGE_TEXT),
}
_CODED = [pa.dictionary(pa.int32(), values) for values in (pa.string(), pa.binary())]
_SUMMARIES = ("numbers", "weighted_numbers", "strings", "weighted_strings")


class TypeClash(ArgumentError):
    """A feature has two types. The summaries know in which files, and not in which records."""

    def __init__(self, path: FeaturePath, message: str) -> None:
        super().__init__(path, message)
        self.path = path

    def __str__(self) -> str:
        return self.args[1]


class FeatureSummary(Counts):
    """One feature. `kind` is "int", "float", "bytes" or "struct", or None while it is unknown.

    It has `numbers` or `strings`, by how its values are described. A struct has neither.
    """

    def __init__(self, path: FeaturePath, options: StatisticsOptions) -> None:
        self.path = path
        self.kind: str | None = None
        self.declared = UNDECLARED
        self.origin = ""  # Where it first had its kind.
        self.options = options
        self.salt = zlib.crc32(repr(path).encode())
        self._arrow_type: pa.DataType | None = None
        self._convert: Any = None

    def __reduce__(self) -> tuple[Any, ...]:
        names = ("kind", "declared", "origin", "levels", "innermost", "by_slice", *_SUMMARIES)
        state = {name: getattr(self, name) for name in names}
        return FeatureSummary, (self.path, self.options), (None, state)

    @property
    def name(self) -> str:
        """Its name in a profile."""
        return profile_name(self.path, self.declared.is_timestamp)

    @property
    def num_values(self) -> int:
        return self.levels[-1].total if self.levels else 0

    def add(self, column: Scattered, batch: Batch, origin: str) -> None:
        """Give `batch` a column from the file `origin` to count."""
        array = column.array
        if self._arrow_type is None or not array.type.equals(self._arrow_type):
            self._take_type(array.type, origin)
        self.declared = column.declared
        batch.add(self, with_leaves(array, self._convert) if self._convert else array, column.rows)

    def adopt_type(self, other: FeatureSummary, widens: bool = False) -> None:
        """Take on the kind and depth of `other`, or raise if they differ from what was seen.

        `widens` goes by the rules for the files of a table: integers beside floats are floats, and
        a feature that is never present cannot clash.
        """
        kind = other.kind
        if widens and kind and self.kind:
            if self._is_present and not other._is_present:
                return
            if not self._is_present and (kind, len(other.levels)) != (self.kind, len(self.levels)):
                self.kind, self.levels, self.declared = None, [], UNDECLARED
            elif kind != self.kind and self._is_quantity and other._is_quantity:
                self.kind = kind = "float"
        self.require_type(kind, len(other.levels), other.origin)
        if kind:
            known, self.declared = self.declared.names, other.declared
            if not known.keys() <= other.declared.names.keys():  # An enum changes over the days.
                self.declared = dataclasses.replace(
                    self.declared, names=known | self.declared.names
                )

    @property
    def _is_present(self) -> bool:
        return self.levels[0].present > 0

    @property
    def _is_quantity(self) -> bool:
        return self.numbers is not None and not (self.declared.names or self.declared.is_timestamp)

    def require_type(self, kind: str | None, depth: int, origin: str) -> None:
        """With no kind, the last level is a guess: what is missing may be values, or more lists."""
        deeper = (depth - (not kind)) - (len(self.levels) - (not self.kind))
        if (kind and deeper < 0) or (self.kind and (deeper > 0 or kind not in (None, self.kind))):
            raise TypeClash(
                self.path,
                f"The feature {'.'.join(self.path)!r} is {_describe(self.kind, len(self.levels))} "
                f"in {self.origin} and {_describe(kind, depth)} in {origin}. Write it with one "
                "type, or leave it out with feature_allowlist.",
            )
        if self.kind:
            return
        self.levels += [Lengths() for _ in range(depth - len(self.levels))]
        self.origin = origin
        if kind:
            self.kind, self.levels = kind, self.levels[:depth]
            self.numbers, self.strings = self._new_summaries()
            if self.options.weight_feature is not None:
                self.weighted_numbers, self.weighted_strings = self._new_summaries()

    def _new_summaries(self) -> tuple[NumberSummary | None, StringSummary | None]:
        if self.kind == "struct":
            return None, None
        if self.kind == "bytes" or is_named(self.path, self.options.categorical_features):
            return None, StringSummary(self.capacity)
        domain = Domain.REAL if self.kind == "float" else Domain.SIGNED
        return NumberSummary(domain, self.options.max_distinct), None

    @property
    def capacity(self) -> int:
        """How many different strings it counts exactly."""
        options = self.options
        if self.kind == "bytes" and is_named(self.path, options.bytes_features):
            return 0
        return max(options.max_distinct, options.num_top_values, options.num_rank_histogram_buckets)

    def _take_type(self, arrow_type: pa.DataType, origin: str) -> None:
        values, depth, large = arrow_type, 0, 0
        while values.id in LISTS and depth < MAX_DEPTH:
            values, depth, large = values.value_type, depth + 1, large | LISTS[values.id] << depth
        if values.id not in _TYPES and values not in _CODED:
            raise ArgumentTypeError(
                f"The feature {'.'.join(self.path)!r} holds {values}. "
                "Statistics describe numbers and strings; convert it to one of them."
            )
        kind, leaf = _TYPES.get(values.id, ("bytes", Leaf.CODED_TEXT))
        self.require_type(kind, depth + (not kind or not depth), origin)
        self._arrow_type, self._convert = arrow_type, None
        if not kind and depth == len(self.levels):
            leaf = Leaf.STRUCTS  # Only the lists are counted.
        elif kind in ("int", "float") and self.strings is not None:
            leaf, self._convert = Leaf.LARGE_TEXT, as_binary
        elif leaf is None:
            leaf, self._convert = Leaf.INT64 if kind == "int" else Leaf.FLOAT64, widened
        self.leaf, self.depth, self.large = leaf, depth, 2**depth - 1 if self._convert else large


def _describe(kind: str | None, depth: int) -> str:
    if not kind:
        return f"lists {depth - 1} deep"
    return kind if depth == 1 else f"{kind} in lists {depth} deep"
