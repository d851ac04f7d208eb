"""Most of TFMA's metrics derive from a few combiners that only add up. Here they add whole batches.

A formula gives each row a cell and some terms. The sums of those fill the combiner's own
accumulator, so that all that follows is TFMA's.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np
from tensorflow_model_analysis.metrics import calibration_histogram, metric_types, metric_util

from tfx_dataview.errors import ArgumentError
from tfx_dataview.metrics.ndcg import ndcg_of_queries


class Scored(NamedTuple):
    """Finite numbers, one for each row. Labels and predictions keep their types, as in TFMA."""

    labels: np.ndarray
    predictions: np.ndarray
    weights: np.ndarray
    records: np.ndarray  # The position of the row's record in its batch.


class Sums(NamedTuple):
    """`terms` has a row for each of `cells`."""

    cells: np.ndarray
    terms: np.ndarray
    queries: np.ndarray | None = None  # Each row's query, where the terms are those of queries.

    @classmethod
    def of(cls, *terms: np.ndarray, cells: np.ndarray | None = None) -> Sums:
        return cls(np.zeros(len(terms[0]), int) if cells is None else cells, np.stack(terms, 1))

    def take(self, rows: np.ndarray) -> Sums:
        """A slice that has one row of a query has the whole query, as in TFMA."""
        places = rows if self.queries is None else np.unique(self.queries[rows])
        return Sums(self.cells[places], self.terms[places])


def add_up(parts: Sequence[Sums]) -> Sums:
    """Return sums in which each cell stands once."""
    cells, places = np.unique(np.concatenate([part.cells for part in parts]), return_inverse=True)
    terms = np.concatenate([part.terms for part in parts])
    return Sums(cells, np.stack([np.bincount(places, column) for column in terms.T], 1))


class Formula(NamedTuple):
    """How to do one kind of combiner's work. Each function takes the combiner first."""

    terms: Callable[[Any, Scored], Sums]
    accumulator: Callable[[Any, Sums], Any]
    needs_unit_labels: bool = False


# A combiner's settings that the formulas follow, or that change nothing in them.
_FOLLOWED = {
    *("_eval_config", "_key", "_keys", "_metric_key", "_model_name", "_output_name"),
    *("_example_weighted", "_from_logits", "_label_smoothing", "_binary_confusion_matrices"),
    *("_num_buckets", "_left", "_range", "_fractional_labels"),
    *("_metric_keys", "_query_key", "_gain_key"),
}
# Those that must have this value. Any other setting must be None or empty.
_REQUIRED = {
    "_prediction_based_bucketing": True,
    "_enable_fractional_labels": True,
    "_extract_label_prediction_and_weight": metric_util.to_label_prediction_example_weight,
}


def formula_for(computation: Any) -> Formula | None:
    """Return the formula for one of TFMA's computations, if there is one for its settings."""
    combiner = computation.combiner
    standard = metric_types.StandardMetricInputsPreprocessor
    # NDCG's keys differ by `top_k`, which for any other metric picks among a row's classes.
    if (
        not type(combiner).__module__.startswith("tensorflow_model_analysis.")
        or any(type(each) is not standard for each in computation.preprocessors)
        or (any(key.sub_key for key in computation.keys) and not gain_key(computation))
        or not all(_is_accepted(*setting) for setting in vars(combiner).items())
    ):
        return None
    return FORMULAS.get(type(combiner).__name__)


def gain_key(computation: Any) -> str | None:
    """Return the feature that takes the place of the label, if the computation is NDCG."""
    return getattr(getattr(computation, "combiner", None), "_gain_key", None)


def _is_accepted(name: str, value: Any) -> bool:
    if name in _REQUIRED:
        return bool(value == _REQUIRED[name])
    return name in _FOLLOWED or value is None or value == {}


def _into(*attributes: str) -> Callable[[Any, Sums], Any]:
    def accumulator(combiner: Any, sums: Sums) -> Any:
        made = combiner.create_accumulator()
        for name, total in zip(attributes, sums.terms[0].tolist(), strict=True):
            setattr(made, name, getattr(made, name) + total)
        return made

    return accumulator


def _weighted(rows: Scored, *values: np.ndarray, cells: np.ndarray | None = None) -> Sums:
    return Sums.of(*(each * rows.weights for each in values), rows.weights, cells=cells)


def _cross_entropy(combiner: Any, rows: Scored) -> Sums:
    smoothing, p = combiner._label_smoothing, rows.predictions
    labels = rows.labels * (1.0 - smoothing) + 0.5 * smoothing
    if combiner._from_logits:
        return _weighted(rows, np.maximum(p, 0) - p * labels + np.log(1 + np.exp(-np.abs(p))))
    return _weighted(rows, -labels * np.log(p) - (1 - labels) * np.log(1 - p))


def _histogram(combiner: Any, rows: Scored) -> Sums:
    count = combiner._num_buckets
    places = (rows.predictions.astype(float) - combiner._left) / combiner._range * count + 1
    cells = np.clip(places, 0, count + 1).astype(int)
    return _weighted(rows, rows.labels, rows.predictions, cells=cells)


def _buckets(combiner: Any, sums: Sums) -> dict[int, Any]:
    return {
        cell: calibration_histogram.Bucket(cell, *terms)
        for cell, terms in zip(sums.cells.tolist(), sums.terms.tolist(), strict=True)
    }


def _thresholds(combiner: Any) -> list[float]:
    return combiner._binary_confusion_matrices._thresholds


def _confusion(combiner: Any, rows: Scored) -> Sums:
    """A row's cell is the number of thresholds that its prediction exceeds."""
    cells = np.searchsorted(sorted(_thresholds(combiner)), rows.predictions.astype(float))
    return Sums.of(rows.labels * rows.weights, (1 - rows.labels) * rows.weights, cells=cells)


def _matrices(combiner: Any, sums: Sums) -> dict[float, Any]:
    thresholds = sorted(_thresholds(combiner))
    table = np.zeros((len(thresholds) + 1, 2))
    table[sums.cells] = sums.terms
    below, above = table.cumsum(0)[:-1].tolist(), table[::-1].cumsum(0)[-2::-1].tolist()
    (entries,) = combiner.extract_output(combiner.create_accumulator()).values()
    for threshold, (fn, tn), (tp, fp) in zip(thresholds, below, above, strict=True):
        entry = entries[threshold]
        entries[threshold] = entry._replace(matrix=type(entry.matrix)(tp=tp, tn=tn, fp=fp, fn=fn))
    return entries


def _ndcg(combiner: Any, rows: Scored) -> Sums:
    _, firsts, queries = np.unique(rows.records, return_index=True, return_inverse=True)
    if (rows.weights != rows.weights[firsts][queries]).any():
        raise ArgumentError(
            "NDCG needs one weight for all the rows of a record. To leave the weights out, give "
            "its metrics_spec `example_weights { unweighted: true }`."
        )
    weights = rows.weights[firsts] * (np.bincount(queries, rows.labels > 0) > 0)
    cutoffs = [key.sub_key.top_k for key in combiner._metric_keys]
    values = ndcg_of_queries(queries, rows.labels, rows.predictions, cutoffs)
    return Sums.of(*values * weights, weights)._replace(queries=queries)


def _ndcg_totals(combiner: Any, sums: Sums) -> Any:
    made = combiner.create_accumulator()
    *made.ndcg, made.total_weighted_examples = sums.terms[0].tolist()
    return made


_ERROR = _into("total_regression_error", "total_example_weights")
FORMULAS = {
    "_ExampleCountCombiner": Formula(
        lambda _, rows: _weighted(rows), lambda _, sums: sums.terms.item()
    ),
    "_WeightedLabelsPredictionsExamplesCombiner": Formula(
        lambda _, rows: _weighted(rows, rows.labels, rows.predictions),
        _into("total_weighted_labels", "total_weighted_predictions", "total_weighted_examples"),
    ),
    "_MeanAbsoluteErrorCombiner": Formula(
        lambda _, rows: _weighted(rows, np.abs(rows.labels - rows.predictions)), _ERROR
    ),
    "_MeanSquaredErrorCombiner": Formula(
        lambda _, rows: _weighted(rows, (rows.labels - rows.predictions).astype(float) ** 2), _ERROR
    ),
    "_BinaryCrossEntropyCombiner": Formula(
        _cross_entropy, _into("total_cross_entropy", "total_example_weights")
    ),
    "_CalibrationHistogramCombiner": Formula(_histogram, _buckets, needs_unit_labels=True),
    "_BinaryConfusionMatrixCombiner": Formula(_confusion, _matrices, needs_unit_labels=True),
    "_NDCGCombiner": Formula(_ndcg, _ndcg_totals),
}
