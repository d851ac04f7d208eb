"""The rows of each slice. TFMA names the slices, once for each distinct value in a batch."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
import tensorflow_model_analysis as tfma
from tensorflow_model_analysis.proto.config_pb2 import SlicingSpec
from tensorflow_model_analysis.slicer import slicer_lib

SliceName = tuple[tuple[str, Any], ...]


def rows_by_slice(
    extracts: Mapping[str, Any], config: tfma.EvalConfig, count: int
) -> dict[SliceName, np.ndarray]:
    """Return the positions of each slice's rows, among the `count` rows of a batch."""
    transformed = extracts[tfma.constants.TRANSFORMED_FEATURES_KEY]
    several = len(config.model_specs) > 1
    sources = [transformed[spec.name] for spec in config.model_specs] if several else [transformed]
    sources.append(extracts[tfma.FEATURES_KEY])
    found = defaultdict(list)
    for spec in config.slicing_specs or [SlicingSpec()]:
        names = [*spec.feature_keys, *spec.feature_values]
        columns = [{n: RowValues(source[n]) for n in names if n in source} for source in sources]
        slicers = [slicer_lib.SingleSliceSpec(spec=spec)]
        for rows in _alike([column for source in columns for column in source.values()], count):
            *first, last = ({n: column.row(rows[0]) for n, column in s.items()} for s in columns)
            for key in slicer_lib.get_slices_for_features_dicts(first, last, slicers):
                found[key].append(rows)
    return {key: np.unique(np.concatenate(parts)) for key, parts in found.items()}


class RowValues:
    """A feature in any of TFMA's forms, as the values of each row."""

    def __init__(self, feature: Any) -> None:
        if isinstance(feature, np.ndarray):
            self.values = feature.ravel()
            self.bounds = np.arange(len(feature) + 1) * (feature.size // len(feature))
        elif isinstance(feature, tfma.types.RaggedTensorValue):
            self.values, (self.bounds, *inner) = feature.values, feature.nested_row_splits
            for splits in inner:
                self.bounds = splits[self.bounds]
        else:
            rows = np.arange(feature.dense_shape[0] + 1)
            self.values, self.bounds = feature.values, np.searchsorted(feature.indices[:, 0], rows)

    def row(self, position: int) -> np.ndarray:
        return self.values[self.bounds[position] : self.bounds[position + 1]]

    def codes(self) -> np.ndarray:
        """Return numbers that are equal only for equal rows."""
        lengths = np.diff(self.bounds)
        codes = np.where(lengths > 1, -1 - np.arange(len(lengths)), 0)
        values = self.values[self.bounds[:-1][lengths == 1]]
        codes[lengths == 1] = pd.factorize(values)[0] + 2  # NaN has -1.
        return codes


def _alike(columns: Sequence[RowValues], count: int) -> Iterator[np.ndarray]:
    """Yield groups of rows that have the same values in all columns."""
    codes = np.array([np.zeros(count, int), *(column.codes() for column in columns)])
    order = np.lexsort(codes)
    yield from np.split(order, np.flatnonzero(np.diff(codes[:, order]).any(0)) + 1)
