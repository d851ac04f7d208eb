"""Turns a chunk of rows into arrays that TensorFlow takes, and changes no value unasked."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from tfx_dataview.errors import ArgumentError, ArgumentTypeError, did_you_mean

_ROWS_COMPARED = 1000
_NESTED = (list, tuple, np.ndarray)
_FILL = "Fill or drop them first, for example with fillna() or dropna()"


class Uneven(NamedTuple):
    """Rows of different shapes: all their values end to end, and each row's shape."""

    values: np.ndarray
    shapes: np.ndarray


Cells = np.ndarray | Uneven


def convert(chunk: Any, dtype: Any, what: str) -> Cells | dict[str, Cells]:
    """Return the chunk's rows. `dtype` is a NumPy type, one for each column by name, or None."""
    if isinstance(chunk, pd.DataFrame):
        return _frame(chunk, dtype, what)
    if isinstance(dtype, Mapping):
        raise ArgumentError(f"output_types names columns, but {what} is not a DataFrame.")
    return cast(_column(chunk, dtype, what), dtype, what)


def _frame(frame: pd.DataFrame, dtype: Any, what: str) -> Cells | dict[str, Cells]:
    names = [str(name) for name in frame.columns]
    if not names:
        raise ArgumentError(f"{what} has no columns.")
    by_name = isinstance(dtype, Mapping)
    for name in dtype if by_name else ():
        if name not in names:
            raise ArgumentError(f"{what} has no column {name}{did_you_mean(name, names)}")
    places = [f"column {name} of {what}" for name in names]
    columns: list[Any] = [
        convert(frame.iloc[:, i], dtype.get(name) if by_name else dtype, places[i])
        for i, name in enumerate(names)
    ]
    flat = all(isinstance(column, np.ndarray) and column.ndim == 1 for column in columns)
    if flat and not by_name and len({column.dtype == object for column in columns}) == 1:
        common = np.result_type(*{column.dtype for column in columns})
        for column, place in zip(columns, places, strict=True):
            if common.kind == "f" and column.dtype.kind in "iu":
                _check_fits_float(column, common, place)
        return np.stack(columns, axis=1).astype(common, copy=False)
    if len(set(names)) < len(names):
        raise ArgumentError(f"{what} has two columns of one name; rename one.")
    return dict(zip(names, columns, strict=True))


def _check_fits_float(column: np.ndarray, common: np.dtype, what: str) -> None:
    limit = 2 ** (np.finfo(common).nmant + 1)
    if column.size and max(int(column.max()), -int(column.min())) > limit:
        raise ArgumentError(
            f"{what} has integers that {common}, the type of the whole row, would round. Pass "
            "output_types={} to keep each column in its own type, or a float type to round them."
        )


def _column(data: Any, dtype: Any, what: str) -> Cells:
    if isinstance(data, pd.Series):
        data = _series(data)
    elif isinstance(data, list | tuple):
        data = _list(data)
    if np.ma.is_masked(data):
        if np.dtype(dtype or data.dtype).kind != "f":
            raise ArgumentError(
                f"{what} has missing values, which only floats can hold. {_FILL}, "
                "or ask for a float type in output_types."
            )
        data = data.astype(dtype or data.dtype).filled(np.nan)
    data = np.asarray(data)
    if data.dtype.kind in "biufc":
        return data.astype(data.dtype.newbyteorder("="), copy=False)
    if data.dtype.kind in "SUT":
        return data.astype(object)
    if data.dtype.kind == "O":
        return _objects(data, dtype, what)
    raise ArgumentTypeError(
        f"{what} has type {data.dtype}, which TensorFlow lacks. Convert it to numbers or text."
    )


def _series(series: pd.Series) -> np.ndarray:
    plain = getattr(series.dtype, "numpy_dtype", None)  # Int64, boolean and their like.
    if plain is not None and plain.kind in "biuf":
        return np.ma.array(series.to_numpy(plain, na_value=plain.type(0)), mask=series.isna())
    return series.to_numpy()


def _list(values: list[Any] | tuple[Any, ...]) -> np.ndarray:
    first: Any = values
    while isinstance(first, _NESTED) and len(first):
        first = first[0]
    # NumPy's fixed-width strings would drop trailing zero bytes, and turn numbers into text.
    if not isinstance(first, str | bytes):
        # Older NumPy only warns of uneven rows, and a filter for that would reach other threads.
        lengths = {len(row) if isinstance(row, _NESTED) else -1 for row in values[:_ROWS_COMPARED]}
        try:
            array = np.array(values if len(lengths) < 2 else None)
        except (ValueError, Warning):
            array = np.array(None)
        # Python integers on both sides of 2**63 come out as floats.
        if array.dtype.kind in "biuc" or (array.dtype.kind == "f" and not isinstance(first, int)):
            return array
    return np.fromiter(values, object, len(values))


def _objects(data: np.ndarray, dtype: Any, what: str) -> Cells:
    flat = data.ravel()
    if data.ndim == 1 and len(data) and isinstance(data[0], _NESTED):
        return _nested(data, dtype, what)
    kind = pd.api.types.infer_dtype(flat, skipna=False)
    if kind in ("string", "bytes", "empty"):
        return data
    if kind == "boolean":
        return data.astype(bool)
    if kind in ("floating", "mixed-integer-float"):
        return data.astype(np.float64)
    if kind == "integer":
        low, high = flat.min(), flat.max()
        for candidate in (np.int64, np.uint64):
            if np.iinfo(candidate).min <= low and high <= np.iinfo(candidate).max:
                return data.astype(candidate)
        raise ArgumentError(f"{what} has integers from {low} to {high}, which 64 bits cannot hold.")
    missing = pd.isna(data)
    if missing.any():
        present = _column(data[~missing], None, what)
        if not isinstance(present, np.ndarray) or present.dtype == object or present.ndim > 1:
            raise ArgumentError(f"{what} has missing values, which a tensor cannot hold. {_FILL}.")
        masked = np.ma.masked_all(data.shape, present.dtype)
        masked[~missing] = present
        return _column(masked, dtype, what)
    types = ", ".join(sorted({t.__name__ for t in set(map(type, flat))}))
    raise ArgumentTypeError(f"{what} holds {types}; a tensor holds either numbers or text.")


def _nested(data: np.ndarray, dtype: Any, what: str) -> Cells:
    rows: list[Any] = [_column(r, dtype, what) if isinstance(r, _NESTED) else None for r in data]
    if not all(isinstance(row, np.ndarray) and row.ndim == rows[0].ndim for row in rows):
        raise ArgumentError(f"Each row of {what} must be a full array, and all of the same rank.")
    filled = [row.ravel() for row in rows if row.size] or [rows[0].ravel()]
    if len({row.dtype == object for row in filled}) > 1:
        raise ArgumentTypeError(f"{what} has rows of numbers and rows of text.")
    values, shapes = np.concatenate(filled), np.array([row.shape for row in rows], np.int64)
    if (shapes == shapes[0]).all():
        return values.reshape(len(rows), *shapes[0])
    return Uneven(values, shapes)


def cast(column: Cells, dtype: Any, what: str) -> Cells:
    """Return `column` in the NumPy type `dtype`, or say which value that type cannot hold."""
    if isinstance(column, Uneven):
        return Uneven(np.asarray(cast(column.values, dtype, what)), column.shapes)
    if dtype is None or column.dtype == dtype:
        return column
    target = np.dtype(dtype)
    if column.size and (column.dtype == object) != (target.kind == "O"):
        held, wanted = ("numbers", "text") if target.kind == "O" else ("text", target)
        raise ArgumentTypeError(f"{what} holds {held}, but its output type is {wanted}.")
    with np.errstate(all="ignore"):
        result = column.astype(target)
    # Rounding to a float is what was asked for. Wrapping around and overflowing are not.
    if target.kind in "biu":
        changed = result != column
    elif column.dtype.kind in "biufc" and target.kind != "O":
        changed = np.isinf(result) & ~np.isinf(column)
    else:
        return result
    if changed.any():
        raise ArgumentError(
            f"{what} has the value {column[changed][0]}, which {target} cannot hold. "
            "Give a wider type in output_types."
        )
    return result
