"""The statistics of some batches, in a form that merges with those of others."""

from __future__ import annotations

import re
import warnings
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
import pyarrow as pa
from tensorflow_metadata.proto.v0 import statistics_pb2

from tfx_dataview.buffers import to_numpy
from tfx_dataview.errors import ArgumentError, DataViewWarning, RecordError, did_you_mean
from tfx_dataview.records.columns import ITEMS, Scattered, require_few_features, scatter
from tfx_dataview.statistics import custom_stats
from tfx_dataview.statistics.export.tfdv_format import write_dataset
from tfx_dataview.statistics.map_keys import MapKeys
from tfx_dataview.statistics.nesting import Column, Path, is_named, names_of, split_columns
from tfx_dataview.statistics.options import StatisticsOptions
from tfx_dataview.statistics.slices import (
    MAX_SLICES,
    SliceKey,
    deal_out,
    find_slices,
    slice_name,
    too_many_slices,
)
from tfx_dataview.statistics.summaries.datasets import DatasetSummary

# Values wait until there are enough of them for each feature to be worth a sort or a hash table.
_WAITING_BYTES = 8 << 20
_WAITING_BYTES_PER_FEATURE = 64 << 10
_MOST_WAITING_BYTES = 64 << 20
_LOSSES_QUOTED = 3


def _holders(path: Path) -> set[str]:
    """Return the messages and maps that a flat name lies in: `a` and `a.m` for `a.m[key]`."""
    return {path[0][: step.start()] for step in re.finditer(r"[.\[]", path[0])}


class Accumulator:
    """The summary of a data set and of its slices. It pickles, and holds no records."""

    def __init__(self, options: StatisticsOptions) -> None:
        self.options = options
        self.whole = DatasetSummary(options)
        self._slices: dict[SliceKey, DatasetSummary] = {}
        self._allowed: dict[Path, bool] = {}
        self.map_keys = MapKeys()
        self._num_losses = 0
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
        num_records: int = 0,
    ) -> None:
        """Take in rows from the file `origin`. The keywords say how they were decoded."""
        if self.options.empty_is_missing is not None:
            empty_is_missing = self.options.empty_is_missing
        columns = self._columns(given, num_rows, empty_is_missing)
        index = next((c for c in columns if c.path == (record_index_column,)), None)
        weights = self._weights(columns, num_rows, origin)
        described = self._described(columns, record_index_column)
        self._waiting += self.whole.add(described, num_rows, weights, origin)
        if record_index_column is not None:
            self.whole.count_records(num_records)
        slices = dict(find_slices(columns, num_rows, self.options.slice_by))
        dealt = deal_out(given, num_rows, list(slices.values()))
        for (key, rows), own in zip(slices.items(), dealt, strict=True):
            part = self._columns(own, len(rows), empty_is_missing)
            self._waiting += self._slice(key).add(
                self._described(part, record_index_column),
                len(rows),
                None if weights is None else weights[rows],
                origin,
            )
            if index is not None:
                self._slice(key).count_records(len(np.unique(to_numpy(index.values)[rows])))
        self._keep_within_limits()

    def add_losses(self, losses: Sequence[RecordError]) -> None:
        """Note damage that was skipped."""
        self._note_losses(len(losses), map(str, losses[:_LOSSES_QUOTED]))

    def merge(self, other: Accumulator) -> Accumulator:
        """Take in all that `other` holds, leave it unchanged, and return this accumulator."""
        self.whole.merge(other.whole)
        for key, summary in other._slices.items():
            self._slice(key).merge(summary)
        self._allowed.update(other._allowed)
        self.map_keys.merge(other.map_keys)
        self._note_losses(other._num_losses, other._first_losses)
        self._waiting += other._waiting
        self._keep_within_limits()
        return self

    def flush(self) -> None:
        """Count the values that wait, and let go of them."""
        for summary in (self.whole, *self._slices.values()):
            summary.flush()
        self._waiting = 0

    def __getstate__(self) -> dict[str, Any]:
        self.flush()
        return self.__dict__

    def to_proto(self, name: str = "") -> statistics_pb2.DatasetFeatureStatisticsList:
        """Return the data set `name` and then its slices."""
        notes = {
            custom_stats.NUM_LOSSES: self._num_losses,
            custom_stats.SAMPLE_RATE: self.options.sample_rate,
        }
        for path, feature in list(self.whole.features.items()):
            if feature.declared.hidden_if_unused and not feature.levels[-1].total:
                for summary in (self.whole, *self._slices.values()):
                    summary.features.pop(path, None)
        result = statistics_pb2.DatasetFeatureStatisticsList()
        whole_name = name or (custom_stats.ALL_EXAMPLES if self.options.slice_by else "")
        self.whole.complete()
        write_dataset(self.whole, notes, result.datasets.add(name=whole_name))
        for key, summary in sorted(self._slices.items()):
            # Else the features that a slice lists would depend on where batches were cut.
            for path, feature in self.whole.features.items():
                summary.feature(path).adopt_type(feature)
            summary.complete()
            label = f"{name}: {slice_name(key)}" if name else slice_name(key)
            write_dataset(
                summary, notes | {custom_stats.IS_SLICE: 1}, result.datasets.add(name=label)
            )
        return result

    def warn_of_losses(self) -> None:
        if self._num_losses:
            more = self._num_losses - len(self._first_losses)
            parts = [*self._first_losses, f"And {more:,} more"] if more else self._first_losses
            quoted = " ".join(f"{part.rstrip('.')}." for part in parts)
            warnings.warn(f"The statistics leave out damaged data: {quoted}", DataViewWarning, 3)

    @property
    def paths(self) -> list[Path]:
        """Every feature that was seen, described or not."""
        return list(self._allowed)

    def note_paths(self, paths: Iterable[Path]) -> None:
        """Note that these features exist. A struct comes before its fields."""
        allowlist = self.options.feature_allowlist
        for path in paths:
            if path not in self._allowed:
                self._allowed[path] = (
                    allowlist is None
                    or self._allowed.get(path[:-1])
                    or is_named(path, allowlist)
                    or not _holders(path).isdisjoint(allowlist)
                )

    def unknown_names(self) -> list[tuple[str, str]]:
        """Return each option that names a feature which was not seen, with that name."""
        seen = self._seen_names()
        if not (seen or self.whole.num_examples):
            return []
        holders = {("feature_allowlist", name) for path in self._allowed for name in _holders(path)}
        return [p for p in self.options.named_features() if p[1] not in seen and p not in holders]

    def warn_of_unknown_names(self) -> None:
        for option, name in self.unknown_names():
            hint = did_you_mean(name, self._seen_names()) or "."
            message = f"{option} names {name!r}, which no example has{hint}"
            warnings.warn(message, DataViewWarning, 3)

    def _seen_names(self) -> set[str]:
        return {name for path in self._allowed for name in names_of(path)}

    def _note_losses(self, count: int, first: Iterable[str]) -> None:
        self._num_losses += count
        self._first_losses = [*self._first_losses, *first][:_LOSSES_QUOTED]

    def _slice(self, key: SliceKey) -> DatasetSummary:
        if key not in self._slices:
            if len(self._slices) == MAX_SLICES:
                raise too_many_slices(self.options.slice_by)
            self._slices[key] = DatasetSummary(self.options)
        return self._slices[key]

    def _columns(
        self, given: Iterable[Scattered], num_rows: int, empty_is_missing: bool
    ) -> list[Column]:
        columns = list(split_columns(given, empty_is_missing))
        return columns + list(self.map_keys.columns(columns, num_rows))

    def _drop_keys_past_the_limit(self) -> None:
        for path in self.map_keys.take_dropped():
            self._allowed.pop(path, None)
            for summary in (self.whole, *self._slices.values()):
                summary.features.pop(path, None)

    def _keep_within_limits(self) -> None:
        self._drop_keys_past_the_limit()
        require_few_features(len(self.whole.features))
        features = len(self.whole.features) * (1 + len(self._slices))
        room = _WAITING_BYTES + features * _WAITING_BYTES_PER_FEATURE
        if self._waiting > min(room, _MOST_WAITING_BYTES):
            self.flush()

    def _described(self, columns: list[Column], index_column: str | None) -> list[Column]:
        """Return the columns that the allowlist lets through, with the structs around them."""
        items = [column for column in columns if column.path == ITEMS]
        columns = [column for column in columns if column.path not in (ITEMS, (index_column,))]
        self.note_paths(column.path for column in columns)
        if self.options.feature_allowlist is None:
            return columns + items
        paths = [column.path for column in columns if self._allowed[column.path]]
        wanted = {path[:depth] for path in paths for depth in range(1, len(path))}.union(paths)
        return [column for column in columns if column.path in wanted] + items

    def _weights(self, columns: list[Column], num_rows: int, origin: str) -> np.ndarray | None:
        name = self.options.weight_feature
        if name is None or not num_rows:
            return None
        column = next((c for c in columns if is_named(c.path, [name])), None)
        problem = f"The weight feature {name!r} needs one number in each example, but in {origin}"
        if column is None:
            hint = did_you_mean(name, (names_of(c.path)[1] for c in columns))
            raise ArgumentError(f"{problem} it is absent{hint or '.'}")
        values = column.values
        if values.null_count or not np.array_equal(column.rows(num_rows), np.arange(num_rows)):
            raise ArgumentError(f"{problem} an example has none, or several.")
        if not (pa.types.is_integer(values.type) or pa.types.is_floating(values.type)):
            raise ArgumentError(f"{problem} it holds {values.type}.")
        weights = to_numpy(values).astype(float)
        if len(bad := weights[~np.isfinite(weights) | (weights < 0)]):
            raise ArgumentError(f"{problem} one is {bad[0]}. Weights are finite and not negative.")
        return weights
