"""Decides from a sample of records what a first model takes in, and what it predicts."""

from __future__ import annotations

import dataclasses
import re
import warnings
from collections.abc import Sequence
from typing import Literal

import numpy as np

from tfx_dataview.errors import ArgumentError, DataViewWarning, did_you_mean
from tfx_dataview.templates.leaks import explained_share
from tfx_dataview.templates.sample import MIN_RECORDS, SampledField, SampledRows

MAX_CLASSES = 1000

_GIVES_AWAY = 0.7
_MOST_CODES = 30  # With more values, `store_id` names single things, and not kinds of them.
_WORD = re.compile(r"[A-Z]?[a-z]+|[A-Z]+s?(?![a-z])")
_ID_WORDS = {"id", "ids", "uid", "uuid", "guid"}
_TIME_WORDS = {"time", "timestamp", "ts", "at", "date", "epoch", "created", "updated"}
_TIME_WORDS |= {"seconds", "ms", "millis", "us", "usec", "micros", "ns", "nanos"}

Task = Literal["yes_or_no", "class", "number"]


@dataclasses.dataclass(frozen=True)
class FirstModel:
    """Its inputs, by the names of the view's outputs."""

    label: str
    task: Task
    numbers: list[str]
    categories: list[str]
    times: dict[str, int]  # With the ticks that each has in a second.
    left_out: dict[str, str]  # With the reason for each.

    @property
    def inputs(self) -> list[str]:
        return [*self.numbers, *self.categories, *self.times]


def plan_first_model(table: SampledRows, excluded: Sequence[str] = ()) -> FirstModel:
    """Check that the label can be learnt, sort the other fields by kind, and warn of leaks."""
    label = _known(table.label)
    model = FirstModel(label.name, _task(label, table), [], [], {}, dict(table.left_out))
    unwanted = _named(excluded, [*(column.name for column in table.columns), *table.left_out])
    for column in table.columns:
        if reason := "excluded" if column.name in unwanted else _why_useless(column, table):
            model.left_out[column.name] = reason
        elif ticks := _ticks_per_second(column):
            model.times[column.name] = ticks
        elif _is_id(column, table):
            model.left_out[column.name] = "an id or free text" if column.is_text else "an id"
        else:
            is_category = column.is_text or _is_named_id(column)
            (model.categories if is_category else model.numbers).append(column.name)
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


def _words(name: str) -> list[str]:
    return [word.lower() for word in _WORD.findall(name)]


def _ticks_per_second(column: SampledField) -> int | None:
    """Recognise a Timestamp, and a number that its name and size show to count from 1970."""
    if column.kind == "timestamp":
        return 1
    if column.kind != "number" or _TIME_WORDS.isdisjoint(_words(column.name)):
        return None
    low, high = np.quantile(column.values[column.values != 0].astype(float), [0.01, 0.99])
    return next((t for t in (1, 10**3, 10**6, 10**9) if 1e9 * t <= low <= high <= 4e9 * t), None)


def _is_named_id(column: SampledField) -> bool:
    return column.values.dtype.kind != "f" and not _ID_WORDS.isdisjoint(_words(column.name)[-1:])


def _is_id(column: SampledField, table: SampledRows) -> bool:
    if column.kind not in ("number", "text") or column.values.dtype.kind == "f":
        return False
    is_set = column.values.astype(bool)  # Proto3 gives a zero for what is absent.
    values, codes = np.unique(column.values[is_set], return_inverse=True)
    # A record's id is repeated on each of its rows, so a value counts once in a record.
    uses = len(np.unique(table.records[column.rows[is_set]] * len(values) + codes))
    novelty = len(values) / uses
    if _is_named_id(column):
        return len(values) > _MOST_CODES or novelty > 0.5
    if uses < MIN_RECORDS:
        return False
    if column.is_text:
        return novelty > (0.2 if len(values) > 1000 else 0.5)
    # Amounts collide if they lie close, as row numbers never do, and are smaller than hashes.
    is_counter = novelty > 0.95 and uses**2 > 10 * (int(values[-1]) - int(values[0]))
    return is_counter or bool(np.median(np.abs(values.astype(float))) > 2**50)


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
