"""Arrow's times as counts of a unit, which hold every value where Python's and pandas' do not."""

from __future__ import annotations

import numpy as np
import pyarrow as pa

from tfx_dataview.buffers import to_numpy

# From the coarsest unit to the finest, as NumPy spells them.
PER_DAY = {"D": 1, "s": 86_400, "ms": 86_400_000, "us": 86_400 * 10**6, "ns": 86_400 * 10**9}


def is_time(kind: pa.DataType) -> bool:
    """Tell whether this is a timestamp, a date, a time of day or a duration."""
    return pa.types.is_temporal(kind) and not pa.types.is_interval(kind)


def is_moment(kind: pa.DataType) -> bool:
    """Tell whether this is a timestamp or a date."""
    return pa.types.is_timestamp(kind) or pa.types.is_date(kind)


def unit_of(kind: pa.DataType) -> str:
    """Return the unit of a type of time. In pyarrow 10 not all of them have `unit`."""
    unit = str(kind).partition("[")[2].partition(",")[0].rstrip("]")
    return "D" if unit == "day" else unit


def ticks_of(times: pa.Array) -> np.ndarray:
    """Return the counts of the unit. A null is any value."""
    return to_numpy(times.view(pa.int64() if times.type.bit_width == 64 else pa.int32()))


def seconds_of(times: pa.Array) -> np.ndarray:
    """Return the seconds since 1970, since midnight, or that a duration lasts."""
    ticks, unit = ticks_of(times), unit_of(times.type)
    return ticks * 86_400.0 if unit == "D" else ticks / (PER_DAY[unit] // 86_400)
