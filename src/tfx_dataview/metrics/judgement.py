"""Is a new model calibrated, and no worse than the served one? Only NumPy is needed.

A model fails only by a difference that is both large and beyond chance. A threshold on a metric
cannot do that: what chance does on 300 records is large on 300,000. Chance is measured between
records, since the rows of one record are not independent.
"""

from __future__ import annotations

import math
from typing import Any, NamedTuple

import numpy as np

from tfx_dataview.words import number

# How far the mean prediction may be from the mean label: for probabilities a factor of the odds,
# which suits rare labels and common ones, and for other numbers a share of the label's deviation.
ODDS_FACTOR = 2.0
DEVIATIONS = 0.5
# By what share the loss may exceed the served model's. Training twice differs by about that.
LOSS_SHARE = 0.01
# How many standard errors must lie beyond those. Chance gives as many on under 1% of days.
ERRORS = 2.5

_LEAST_PROBABILITY = 1e-7
_LOSSES = ("squared error", "cross-entropy", "own")
_TERMS = (
    *("weight", "label", "label squared", "gap", "variance", "improbable"),
    *_LOSSES,
    *(f"more {loss}" for loss in _LOSSES),
)


class Scores(NamedTuple):
    """A model's outputs for each row. One that is not judged is None."""

    prediction: np.ndarray | None = None
    loss: np.ndarray | None = None


class Tally(NamedTuple):
    """Sums of each record's terms, and of their products."""

    records: int = 0
    sums: np.ndarray = np.zeros(len(_TERMS))
    products: np.ndarray = np.zeros((len(_TERMS), len(_TERMS)))
    obstacle: str = ""  # Why the served model cannot be compared with.

    def merged(self, other: Tally) -> Tally:
        return Tally(
            self.records + other.records,
            self.sums + other.sums,
            self.products + other.products,
            self.obstacle or other.obstacle,
        )

    def mean(self, term: str) -> float:
        return float(self.sums[_TERMS.index(term)] / self.sums[0])

    def error(self, term: str) -> float:
        """Return the standard error of that mean, with records as the units that were drawn."""
        if self.records < 2:
            return math.inf
        at, mean, products = _TERMS.index(term), self.mean(term), self.products
        squares = products[at, at] - 2 * mean * products[at, 0] + mean**2 * products[0, 0]
        return math.sqrt(max(squares, 0) * self.records / (self.records - 1)) / self.sums[0]


def tally(
    records: np.ndarray, labels: np.ndarray, weights: np.ndarray, new: Scores, served: Scores | None
) -> Tally:
    """Return the tally of some whole records. `records` has the number of each row's record."""
    counts = np.isfinite(labels) & (weights > 0)
    if not counts.any():
        return Tally()
    predictions = labels if new.prediction is None else new.prediction
    with np.errstate(all="ignore"):
        losses = _losses(labels, new)
        terms = [
            *(np.ones(len(labels)), labels, labels**2, predictions - labels),
            weights * predictions * (1 - predictions),
            (np.minimum(labels, predictions) < 0) | (np.maximum(labels, predictions) > 1),
            *losses,
            *(losses - _losses(labels, served or new)),
        ]
        _, places = np.unique(records[counts], return_inverse=True)
        table = np.stack([np.bincount(places, (term * weights)[counts]) for term in terms], 1)
        return Tally(len(table), table.sum(0), table.T @ table)


def _losses(labels: np.ndarray, scores: Scores) -> np.ndarray:
    predictions = labels if scores.prediction is None else scores.prediction
    p = np.clip(predictions, _LEAST_PROBABILITY, 1 - _LEAST_PROBABILITY)
    entropy = -labels * np.log(p) - (1 - labels) * np.log1p(-p)
    own = np.zeros(len(labels)) if scores.loss is None else scores.loss
    return np.stack([(predictions - labels) ** 2, entropy, own])


class Judgement(NamedTuple):
    figures: dict[str, Any]
    faults: list[str]  # Each is a clause.


def judge(found: Tally, *, has_prediction: bool, has_loss: bool, has_served: bool) -> Judgement:
    """Judge the new model by the tally of all held-out records."""
    figures: dict[str, Any] = {"records": found.records}
    if not found.records:
        return Judgement(figures, ["no held-out record has a label"])
    if not math.isfinite(found.mean("squared error") + found.mean("own")):
        return Judgement(figures, ["some of its outputs are not finite"])

    faults = []
    is_probability = not found.mean("improbable")
    if has_prediction:
        label, gap = found.mean("label"), found.mean("gap")
        figures |= {"mean_label": label, "mean_prediction": label + gap}
        if not _is_calibrated(found, is_probability):
            mean = "rate" if is_probability else "mean"
            faults.append(
                f"it predicts {number(label + gap, 3)} where the {mean} is {number(label, 3)}"
            )
    kind = "own" if has_loss else "cross-entropy" if is_probability else "squared error"
    loss, more = found.mean(kind), found.mean(f"more {kind}")
    figures["loss"] = loss
    if found.obstacle:
        figures["not_compared"] = found.obstacle
    elif has_served:
        figures["served_loss"] = served = loss - more
        if more - ERRORS * found.error(f"more {kind}") > LOSS_SHARE * abs(served):
            faults.append(
                f"its loss is {number(loss, 3)} where the served model's is {number(served, 3)}"
            )
    return Judgement(figures, faults)


def _is_calibrated(found: Tally, is_probability: bool) -> bool:
    """Could chance have given this mean label, if the true one were near enough?"""
    label, error = found.mean("label"), found.error("gap")
    prediction = label + found.mean("gap")
    if is_probability:
        # A rare label may never occur, and then the records vary less than chance does.
        error = max(error, math.sqrt(found.mean("variance") / found.sums[0]))
        low, high = (
            prediction * factor / (prediction * factor + 1 - prediction)
            for factor in (1 / ODDS_FACTOR, ODDS_FACTOR)
        )
    else:
        room = DEVIATIONS * math.sqrt(max(found.mean("label squared") - label**2, 0))
        low, high = prediction - room, prediction + room
    return low - ERRORS * error <= label <= high + ERRORS * error
