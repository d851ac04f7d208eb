"""Arrow's times in NumPy, pandas and text. Arrow's own ways fail, or wrap, at far values."""

from __future__ import annotations

import contextlib
import datetime
from typing import Any

import numpy as np
import pyarrow as pa

from tfx_dataview.buffers import validity_of
from tfx_dataview.records.times import PER_DAY, is_moment, ticks_of, unit_of

_YEAR_1, _YEAR_10000, _DAY = -62_135_596_800, 253_402_300_800, 86_400
_NANOSECONDS_REACH = 9_223_372_036  # Seconds, either way.


def times_for_numpy(times: pa.Array) -> np.ndarray:
    """Return datetime64 or timedelta64 of the same unit. Times of day are Python's, if they fit."""
    if pa.types.is_time(times.type) and _are_python_times(times):
        return times.to_numpy(zero_copy_only=False)
    return _counted(times)


def times_for_pandas(times: pa.Array) -> Any:
    """Return a Series: of pandas' own type if that holds all the values, and else of objects."""
    import pandas as pd

    kind, zone = times.type, getattr(times.type, "tz", None)
    if pa.types.is_time(kind):
        return pd.Series(times_for_numpy(times))
    has_units = not pd.__version__.startswith("1.") and int(pa.__version__.partition(".")[0]) >= 13
    margin = _DAY if zone and zone != "UTC" else 0  # The local time has to fit too.
    if pa.types.is_date(kind):
        fits = _all_within(times, _YEAR_1, _YEAR_10000)
    elif not zone and (has_units or unit_of(kind) == "ns"):
        fits = True
    elif unit_of(kind) == "ns" or not has_units:
        reach = _NANOSECONDS_REACH - margin + (unit_of(kind) == "ns")
        fits = _all_within(times, -reach, reach)
    else:  # Pandas needs Python's dates to show a time in a zone.
        fits = _all_within(times, _YEAR_1 + margin, _YEAR_10000 - margin)
    if fits:
        with contextlib.suppress(LookupError, pa.ArrowInvalid):  # This system may lack the zone.
            return times.to_pandas()
    return pd.Series(_objects(times), dtype=object)


def times_as_text(times: pa.Array) -> list[str | None]:
    """Return ISO 8601, or for a duration what Python prints."""
    return [
        _text(scalar, counted) if scalar.is_valid else None
        for scalar, counted in zip(times, _counted(times), strict=True)
    ]


def _counted(times: pa.Array) -> np.ndarray:
    values = ticks_of(times).astype(
        f"{'M' if is_moment(times.type) else 'm'}8[{unit_of(times.type)}]"
    )
    values[~validity_of(times)] = "NaT"
    return values


def _all_within(times: pa.Array, low: int, high: int) -> bool:
    """The bounds are in seconds."""
    ticks, per_day = ticks_of(times)[validity_of(times)], PER_DAY[unit_of(times.type)]
    if not len(ticks):
        return True
    return low * per_day <= int(ticks.min()) * _DAY and int(ticks.max()) * _DAY < high * per_day


def _are_python_times(times: pa.Array) -> bool:
    has_nanos = unit_of(times.type) == "ns" and (ticks_of(times) % 1000)[validity_of(times)].any()
    return not has_nanos and _all_within(times, 0, _DAY)


def _objects(times: pa.Array) -> np.ndarray:
    """Return Python's dates, datetimes in UTC or timedeltas, and NumPy's where those end."""
    counted = _counted(times)
    is_zoned = bool(getattr(times.type, "tz", None))

    def one(python: Any, numpy: Any) -> Any:
        if isinstance(python, int):
            return numpy
        if python is not None and pa.types.is_date64(times.type):
            return python.date()
        return python and python.replace(tzinfo=datetime.timezone.utc) if is_zoned else python

    return np.fromiter(map(one, counted.tolist(), counted), object, len(times))


def _text(scalar: pa.Scalar, counted: Any) -> str:
    kind, ticks = scalar.type, int(counted.astype(np.int64))
    if pa.types.is_time(kind):
        nanos = ticks * (PER_DAY["ns"] // PER_DAY[unit_of(kind)])
        seconds, fraction = divmod(abs(nanos), 10**9)
        digits = f".{fraction:09}".removesuffix("000") if fraction else ""
        clock = f"{seconds // 3600:02}:{seconds // 60 % 60:02}:{seconds % 60:02}"
        return "-" * (nanos < 0) + clock + digits
    with contextlib.suppress(OverflowError, ValueError, LookupError):
        value = scalar.as_py()
        return value.isoformat() if is_moment(kind) else str(value)
    if is_moment(kind) and abs(ticks) == 2 ** (kind.bit_width - 1) - 1:
        return "infinity" if ticks > 0 else "-infinity"  # As DuckDB writes them.
    return str(counted) + ("+00:00" if getattr(kind, "tz", None) else "")
