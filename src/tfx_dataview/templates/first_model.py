"""Decides from a sample of records what a first model takes in, and what it predicts."""

from __future__ import annotations

import dataclasses
import re
import warnings
from collections.abc import Sequence
from typing import Literal

import numpy as np

from tfx_dataview.errors import ArgumentError, DataViewWarning, did_you_mean
from tfx_dataview.statistics.guesses import are_unique, ticks_per_second
from tfx_dataview.templates.leaks import explained_share
from tfx_dataview.templates.sample import MIN_RECORDS, SampledField, SampledRows

MAX_CLASSES = 1000

_GIVES_AWAY = 0.7
_USUAL_LENGTH = (
    0.95  # The share of lists that must have it. A few broken vectors are to be expected.
)
_WORD = re.compile(r"[A-Z]?[a-z]+|[A-Z]+s?(?![a-z])")
_ID_WORDS = {"id", "ids", "uid", "uuid", "guid"}

Task = Literal["yes_or_no", "class", "number"]


@dataclasses.dataclass(frozen=True)
class FirstModel:
    """Its inputs, by the names of the view's outputs."""

    label: str
    task: Task
    ranking: bool  # Whether the rows of a record compete.
    numbers: list[str]
    categories: list[str]
    vectors: dict[str, int]  # With the length of each.
    times: dict[str, int]  # With the ticks that each has in a second.
    left_out: dict[str, str]  # With the reason for each.

    @property
    def inputs(self) -> list[str]:
        return [*self.numbers, *self.categories, *self.vectors, *self.times]


def plan_first_model(
    table: SampledRows, excluded: Sequence[str] = (), ranking: bool = False
) -> FirstModel:
    """Check that the label can be learnt, sort the other fields by kind, and warn of leaks."""
    label = _known(table.label)
    model = FirstModel(
        label.name, _task(label, table), ranking, [], [], {}, {}, dict(table.left_out)
    )
    if ranking:
        _require_lists(model, table)
    unwanted = _named(excluded, [*(column.name for column in table.columns), *table.left_out])
    for column in table.columns:
        if reason := "excluded" if column.name in unwanted else _why_useless(column, table):
            model.left_out[column.name] = reason
        elif ranking and column.name == "record_index":
            model.left_out[column.name] = "has the name of the view's own index"
        elif ticks := _ticks_per_second(column):
            model.times[column.name] = ticks
        elif _is_id(column, table):
            model.left_out[column.name] = (
                "an id or free text that seldom recurs"
                if column.is_text
                else "an id that seldom recurs"
            )
        else:
            if _is_category(column):
                model.categories.append(column.name)
            elif length := _vector_length(column):
                model.vectors[column.name] = length
            else:
                model.numbers.append(column.name)
            _warn_of_leak(column, label, model.task, len(table.records))
    if not model.inputs:
        reasons = "".join(f"\n{name}: {why}" for name, why in [*model.left_out.items()][:10])
        raise ArgumentError(
            f"The records hold nothing besides {label.name} to predict it from. Check that they "
            f"are {table.described}.{reasons}"
        )
    return model


def _known(label: SampledField) -> SampledField:
    """An empty string is how proto3 leaves a label out."""
    known = label.values != b"" if label.is_text else slice(None)
    return dataclasses.replace(label, values=label.values[known], rows=label.rows[known])


def _task(label: SampledField, table: SampledRows) -> Task:
    if label.kind == "bytes":
        raise ArgumentError(
            f"The label {label.name} is bytes. Name a number, bool, enum or string."
        )
    distinct = np.unique(label.values)
    where = f"the {len(table.records):,} {'rows' if table.rows else 'records'} that were sampled"
    if not len(distinct):
        raise ArgumentError(f"The label {label.name} is not set in any of {where}. Name another.")
    if len(distinct) == 1:
        # A warning only, as a rare event may first come after the sample.
        _warn(
            f"The label {label.name} has one value in all of {where}. If that is so for the rest "
            "too, there is nothing to learn."
        )
    if not label.is_text:
        return "yes_or_no" if label.kind == "bool" or distinct.tolist() == [0, 1] else "number"
    if len(distinct) > MAX_CLASSES or len(distinct) == len(label.values) >= MIN_RECORDS:
        raise ArgumentError(
            f"The label {label.name} has {len(distinct):,} different values in {where}, so it "
            "looks like an id or free text. Name a number, or a field with a few classes."
        )
    return "class"


def _require_lists(model: FirstModel, table: SampledRows) -> None:
    if table.rows is None:
        raise ArgumentError(
            f"--task ranking needs a label for each item of a list, but {model.label} has one "
            "value in a record. Name a field of a repeated message, of the steps or of the items."
        )
    if model.task == "class":
        raise ArgumentError(
            f"--task ranking needs a label that says how good an item is, but {model.label} has "
            "classes, with no order. Name a number or a bool."
        )
    if np.bincount(table.records).max() < 2:
        raise ArgumentError(
            f"--task ranking has nothing to order: no sampled record has two of {table.rows}."
        )


def _named(paths: Sequence[str], names: list[str]) -> set[str]:
    """Return the names that the paths give. That of a message or a map gives all inside it."""
    found: set[str] = set()
    for path in paths:
        under = {
            name for name in names if name == path or name.startswith((f"{path}.", f"{path}["))
        }
        if not under:
            hint = did_you_mean(path, names) or "."
            raise ArgumentError(f"--exclude names {path}, which is not among the inputs{hint}")
        found |= under
    return found


def _why_useless(column: SampledField, table: SampledRows) -> str | None:
    if column.kind == "bytes":
        return "bytes"
    if not column.values.astype(bool).any():
        return "zero or absent throughout the sample"
    is_in_each_row = np.array_equal(column.rows, np.arange(len(table.records)))
    if is_in_each_row and (column.values == column.values[0]).all():
        return "the same throughout the sample"
    return None


def _ticks_per_second(column: SampledField) -> int | None:
    if column.kind == "timestamp":
        return 1
    if column.kind != "number" or _is_named_id(column):
        return None
    low, high = np.quantile(column.values[column.values != 0].astype(float), [0.01, 0.99])
    return ticks_per_second(low, high)


def _is_named_id(column: SampledField) -> bool:
    """Only the name tells `item_id` from an amount, since both are small integers that recur."""
    last = [word.lower() for word in _WORD.findall(column.name)[-1:]]
    return column.values.dtype.kind != "f" and not _ID_WORDS.isdisjoint(last)


def _is_category(column: SampledField) -> bool:
    if column.is_text or _is_named_id(column):
        return True
    sizes = np.abs(column.values[column.values != 0].astype(float))
    return column.values.dtype.kind in "iu" and bool(np.median(sizes) > 2**50)  # Hashes.


def _is_id(column: SampledField, table: SampledRows) -> bool:
    """Tell whether the values name things that a later record will not have."""
    if column.kind not in ("number", "text") or column.values.dtype.kind == "f":
        return False
    is_set = column.values.astype(bool)  # Proto3 gives a zero for what is absent.
    values, codes = np.unique(column.values[is_set], return_inverse=True)
    # A record's id is repeated on each of its rows, so a value counts once in a record.
    uses = len(np.unique(table.records[column.rows[is_set]] * len(values) + codes))
    if not (are_unique(len(values), uses) or len(values) == uses >= MIN_RECORDS):
        return False
    # Amounts collide if they lie close, as row numbers never do.
    return _is_category(column) or uses**2 > 10 * (int(values[-1]) - int(values[0]))


def _vector_length(column: SampledField) -> int | None:
    lengths = np.unique(column.rows, return_counts=True)[1]
    usual = int(np.median(lengths))
    is_usual = np.count_nonzero(lengths == usual) >= max(_USUAL_LENGTH * len(lengths), MIN_RECORDS)
    return usual if usual > 1 and is_usual else None


def _warn_of_leak(column: SampledField, label: SampledField, task: Task, rows: int) -> None:
    share = explained_share(column, label, task == "number", rows)
    if share >= _GIVES_AWAY:
        _warn(
            f"{column.name} all but gives the label away: alone, it explains {share:.0%} of "
            f"{label.name}. If it is not known when you predict, take it out of "
            "modules/preprocessing.py, or start again with --exclude."
        )


def _warn(message: str) -> None:
    warnings.warn(message, DataViewWarning, stacklevel=3)
