"""Measures how much of a label one field explains, to find those that give it away."""

from __future__ import annotations

import numpy as np

from tfx_dataview.templates.sample import SampledField

_MOST_BINS = 50
_ROWS_PER_BIN = 10


def explained_share(field: SampledField, label: SampledField, is_number: bool, rows: int) -> float:
    """Return the share of the label's variance that the field's first value, or its lack, removes.

    For classes, the variance is that of their one-hot vectors.
    """
    having, firsts = np.unique(field.rows, return_index=True)
    values = field.values[firsts]
    groups = np.zeros(rows, np.int64)
    groups[having] = 1 + _grouped(values)
    labels = label.values.astype(float) if is_number else _codes(label.values)
    total = _scatter(np.zeros(len(labels), np.int64), labels, is_number)[0]
    if total <= 0 or (labels == labels[0]).all():
        return 0.0

    groups = _codes(groups[label.rows])
    sizes = np.bincount(groups)
    # Unbiased, and a group of one row explains nothing. Or any id would explain everything.
    within = _scatter(groups, labels, is_number) * sizes / np.maximum(sizes - 1, 1)
    share = 1 - np.where(sizes > 1, within, total / len(labels)).sum() / total
    if is_number and not field.is_text:  # Bins blur a long tail, which a line follows.
        numbers = np.full(rows, np.nan)
        numbers[having] = values
        share = max(share, _of_a_line(numbers[label.rows], labels))
    return float(share)


def _codes(values: np.ndarray) -> np.ndarray:
    return np.unique(values, return_inverse=True)[1]


def _grouped(values: np.ndarray) -> np.ndarray:
    bins = min(_MOST_BINS, max(2, len(values) // _ROWS_PER_BIN))
    codes = _codes(values)
    if values.dtype == object or codes.max(initial=0) < bins:
        return codes
    return np.searchsorted(np.sort(codes), codes) * bins // len(codes)


def _scatter(groups: np.ndarray, labels: np.ndarray, is_number: bool) -> np.ndarray:
    """Return each group's sum of squared distances from its mean."""
    sizes = np.bincount(groups)
    if is_number:
        return np.bincount(groups, (labels - (np.bincount(groups, labels) / sizes)[groups]) ** 2)
    classes = labels.max() + 1
    pairs, counts = np.unique(groups * classes + labels, return_counts=True)
    return sizes - np.bincount(pairs // classes, counts**2) / sizes


def _of_a_line(numbers: np.ndarray, labels: np.ndarray) -> float:
    known = np.isfinite(numbers)
    if known.sum() < _ROWS_PER_BIN or not np.ptp(numbers[known]):
        return 0.0
    with np.errstate(all="ignore"):
        filled = np.where(known, numbers, numbers[known].mean())
        return float(np.nan_to_num(np.corrcoef(filled, labels)[0, 1]) ** 2)
