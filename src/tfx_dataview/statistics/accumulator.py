"""Adds batches to the summary of a data set, as the options say."""

from __future__ import annotations

import warnings
from collections.abc import Collection, Iterable, Sequence
from typing import Any

import numpy as np
import pyarrow as pa
from tensorflow_metadata.proto.v0.statistics_pb2 import DatasetFeatureStatisticsList

from tfx_dataview.buffers import bytes_of, offsets_of, to_numpy
from tfx_dataview.errors import ArgumentError, DataViewWarning, RecordError, did_you_mean
from tfx_dataview.kernel.features import Batch
from tfx_dataview.kernel.hashing import hashes
from tfx_dataview.records.columns import ITEMS, FeaturePath, Scattered, scatter
from tfx_dataview.records.nesting import rows_of, unnested
from tfx_dataview.statistics.map_keys import all_features
from tfx_dataview.statistics.names import called, holders_of, is_named, names_of, nanos_of
from tfx_dataview.statistics.options import StatisticsOptions
from tfx_dataview.statistics.profile import Profile
from tfx_dataview.statistics.slices import deal_out, find_slices
from tfx_dataview.statistics.summaries.splits import Sharing, SplitSummary, alone
from tfx_dataview.wording import argument

# Values wait until there are enough of them for each feature to be worth a sort or a hash table.
_WAITING_BYTES = 8 << 20
_WAITING_BYTES_PER_FEATURE = 64 << 10
_MOST_WAITING_BYTES = 64 << 20
_LOSSES_QUOTED = 3


class Accumulator:
    """It pickles, and holds no records.

    Args:
        checked_by: As for `SplitSummary`.
        hidden: Features that are decoded only to slice or to weigh by.
    """

    def __init__(
        self,
        options: StatisticsOptions,
        checked_by: Sequence[str] | None = None,
        hidden: Collection[str] = (),
    ) -> None:
        self.options = options
        self.summary = SplitSummary(options, checked_by)
        self._hidden = frozenset(hidden)
        self._allowed: dict[FeaturePath, bool] = {}
        self._timestamps: set[FeaturePath] = set()  # They also go by a shorter name.
        self._first_losses: list[str] = []
        self._waiting = 0

    def add(self, batch: pa.RecordBatch, origin: str = "the data", **how: Any) -> None:
        """Take in a batch. The keywords are those of `add_columns`."""
        self.add_columns(scatter(batch), batch.num_rows, origin, **how)

    def add_columns(
        self,
        given: Sequence[Scattered],
        num_rows: int,
        origin: str,
        *,
        empty_is_missing: bool = False,
        record_index_column: str | None = None,
        records: pa.Array | None = None,
    ) -> None:
        """Take in rows from the file `origin`. The keywords say how, and from what, they came."""
        if self.options.empty_is_missing is not None:
            empty_is_missing = self.options.empty_is_missing
        summary, index_path = self.summary, (record_index_column,)
        columns = list(all_features([each for each in given if each.path != index_path]))
        weights, described = self._weights(columns, num_rows, origin), self._described(columns)
        groups, slices = (summary.slicing and summary.slicing.groups(columns, num_rows)) or (
            None,
            None,
        )
        num_slices = len(summary.slicing.places) if summary.slicing else 0
        is_serialized = records is not None and records.type == pa.large_binary()
        codes = np.zeros(num_rows, np.uint64) if summary.records and not is_serialized else None
        batch = Batch(num_rows, empty_is_missing, weights, groups, slices, num_slices, codes)
        summary.whole.add(described, batch, num_rows, weights, origin)
        self._waiting += batch.waiting
        if summary.records:
            summary.records.add(_hashes(records) if codes is None else codes)
        index = next((to_numpy(unnested(c).array) for c in given if c.path == index_path), None)
        if index is not None:
            summary.whole.count_records(len(records or ()))

        found = dict(find_slices(columns, num_rows, self.options.slice_by))
        for by in {by for key in found for by, _ in key} - summary.value_names.keys():
            summary.value_names[by] = next(called(columns, by)).declared.names
        dealt = deal_out(described, num_rows, list(found.values()))
        for (key, rows), own in zip(found.items(), dealt, strict=True):
            own_weights = None if weights is None else weights[rows]
            batch = Batch(len(rows), empty_is_missing, own_weights)
            summary.slice(key).add(own, batch, len(rows), own_weights, origin)
            self._waiting += batch.waiting
            if index is not None:
                summary.slice(key).count_records(len(np.unique(index[rows])))
        summary.keep_limits()
        features = len(summary.whole.features) * len(summary.datasets)
        room = _WAITING_BYTES + features * _WAITING_BYTES_PER_FEATURE
        if self._waiting > min(room, _MOST_WAITING_BYTES):
            self.flush()

    def add_losses(self, losses: Sequence[RecordError]) -> None:
        """Note damage that was skipped."""
        self.summary.num_losses += len(losses)
        self._quote(map(str, losses[:_LOSSES_QUOTED]))

    def merge(self, other: Accumulator, share: Sharing = alone) -> Accumulator:
        """Take in all that `other` holds, leave it unchanged, and return this accumulator."""
        self.summary.merge(other.summary, share)
        self._allowed.update(other._allowed)
        self._timestamps |= other._timestamps
        self._quote(other._first_losses)
        return self

    def flush(self) -> None:
        """Count the values that wait, where that saves memory."""
        self.summary.flush()
        self._waiting = 0

    def profile(self, name: str = "", share: Sharing = alone) -> Profile:
        """Return the result, as the data set `name`. It shares this accumulator's memory."""
        self.summary.finish(share)
        return Profile({name: self.summary})

    def to_proto(self, name: str = "") -> DatasetFeatureStatisticsList:
        """Return the data set `name` and then its slices."""
        return self.profile(name).statistics()

    def warn_of_losses(self) -> None:
        if self.summary.num_losses:
            more = self.summary.num_losses - len(self._first_losses)
            parts = [*self._first_losses, f"And {more:,} more"] if more else self._first_losses
            quoted = " ".join(f"{part.rstrip('.')}." for part in parts)
            warnings.warn(f"The statistics leave out damaged data: {quoted}", DataViewWarning, 3)

    @property
    def paths(self) -> list[FeaturePath]:
        """Every feature that was seen, described or not."""
        return list(self._allowed)

    def note_paths(self, paths: Iterable[FeaturePath]) -> None:
        """Note that these features exist. A struct comes before its fields."""
        allowlist = self.options.feature_allowlist
        for path in paths:
            if path in self._allowed:
                continue
            if allowlist is None:
                is_inside_hidden = not self._allowed.get(path[:-1], True)
                self._allowed[path] = not (is_inside_hidden or is_named(path, self._hidden))
            else:
                self._allowed[path] = (
                    self._allowed.get(path[:-1])
                    or is_named(path, allowlist)
                    or not holders_of(path).isdisjoint(allowlist)
                )

    def unknown_names(self) -> list[tuple[str, str]]:
        """Return each option that names a feature which was not seen, with that name."""
        named = self.options.named_features()
        if not named or not (self._allowed or self.summary.whole.num_examples):
            return []
        seen = self._seen_names()
        holders = {("feature_allowlist", n) for path in self._allowed for n in holders_of(path)}
        holders |= {
            (option, name)
            for option, name in named
            if option in ("slice_by", "weight_feature")
            and any(is_named(path, [name], True) for path in self._timestamps)
        }
        return [pair for pair in named if pair[1] not in seen and pair not in holders]

    def warn_of_unknown_names(self) -> None:
        for option, name in self.unknown_names():
            hint = did_you_mean(name, self._seen_names()) or "."
            message = argument(option) + f" names {name!r}, which no example has{hint}"
            warnings.warn(message, DataViewWarning, 3)

    def _seen_names(self) -> set[str]:
        return {name for path in self._allowed for name in names_of(path)}

    def _quote(self, losses: Iterable[str]) -> None:
        self._first_losses = [*self._first_losses, *losses][:_LOSSES_QUOTED]

    def _described(self, columns: list[Scattered]) -> list[Scattered]:
        """Return the columns that the allowlist lets through, with the structs around them."""
        if len(self._allowed) > 2 * len(columns) + len(self.summary.whole.features):
            # Keys that came and went must not pile up. Those that options name are still needed.
            named = {name for _, name in self.options.named_features()}
            self._allowed = {
                path: allowed
                for path, allowed in self._allowed.items()
                if "[" not in path[-1] or is_named(path, named)
            }
        for path in {c.path for c in columns if c.declared.is_timestamp} - self._timestamps:
            self._timestamps.add(path)
            if not is_named(path, self._hidden) and is_named(path, self._hidden, True):
                self._hidden |= {".".join(path), ".".join(nanos_of(path))}
        self.note_paths(column.path for column in columns if column.path != ITEMS)
        if self.options.feature_allowlist is None and not self._hidden:
            return columns
        paths = [column.path for column in columns if self._allowed.get(column.path)]
        wanted = {path[:depth] for path in paths for depth in range(1, len(path))}.union(paths)
        return [column for column in columns if column.path in wanted or column.path == ITEMS]

    def _weights(self, columns: list[Scattered], num_rows: int, origin: str) -> np.ndarray | None:
        name = self.options.weight_feature
        if name is None or not num_rows:
            return None
        column = next(called(columns, name), None)
        problem = f"The weight feature {name!r} needs one number in each example, but in {origin}"
        if column is None:
            hint = did_you_mean(name, (names_of(c.path)[1] for c in columns))
            raise ArgumentError(f"{problem} it is absent{hint or '.'}")
        column = unnested(column)
        values = column.array
        if not np.array_equal(rows_of(column), np.arange(num_rows)):
            raise ArgumentError(f"{problem} an example has none, or several.")
        if not (pa.types.is_integer(values.type) or pa.types.is_floating(values.type)):
            raise ArgumentError(f"{problem} it holds {values.type}.")
        weights = to_numpy(values).astype(float)
        if len(bad := weights[~np.isfinite(weights) | (weights < 0)]):
            raise ArgumentError(f"{problem} one is {bad[0]}. Weights are finite and not negative.")
        return weights


def _hashes(records: pa.Array) -> np.ndarray:
    return hashes(bytes_of(records), offsets_of(records), 2**64 - 1)
