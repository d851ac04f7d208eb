"""Local, Dask and Mars arrays and frames, all as runs of rows in local memory."""

from __future__ import annotations

import itertools
import math
import sys
from collections.abc import Callable, Iterator, Mapping
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from tfx_dataview.errors import ArgumentError, ArgumentTypeError

_LOCAL_CHUNK_BYTES = 16 << 20


class Chunked(NamedTuple):
    """Rows in order. `fetch` gives at least one chunk: an array, frame, series or list."""

    fetch: Callable[[], Iterator[Any]]
    length: int | None  # None where it takes a computation, which is `measure`.
    measure: Callable[[], int] | None = None


def chunked(data: Any, fetch_kwargs: Mapping[str, Any]) -> Chunked:
    """Return how to go through `data`. A Mars object is executed, but nothing is fetched."""
    if getattr(data, "ndim", None) == 0 and not isinstance(data, np.generic):
        raise ArgumentError("An array with no dimensions has no rows; reshape it to (1,).")
    if isinstance(data, np.ndarray):
        # In pieces, so that a memory-mapped array is never loaded whole.
        step = max(1, _LOCAL_CHUNK_BYTES // max(1, data[:1].nbytes))
        starts = range(0, max(1, len(data)), step)
        if data.dtype == object:  # Its type shows only in all of its values.
            return Chunked(lambda: iter([data]), len(data))
        return Chunked(lambda: (data[start : start + step] for start in starts), len(data))
    if isinstance(data, list | pd.DataFrame | pd.Series):
        return Chunked(lambda: iter([data]), len(data))
    if _is_instance(data, "dask.array", "Array"):
        return _dask_array(data, fetch_kwargs)
    if _is_instance(data, "dask.dataframe", "DataFrame", "Series"):
        return _dask_frame(data, fetch_kwargs)
    if _is_instance(data, "mars.tensor.core", "TENSOR_TYPE"):
        return _mars(data, data, fetch_kwargs)
    if _is_instance(data, "mars.dataframe.core", "DATAFRAME_TYPE", "SERIES_TYPE"):
        return _mars(data, data.iloc, fetch_kwargs)
    raise ArgumentTypeError(
        f"Unexpected dataset type: {type(data)}. Pass a NumPy array, a list, a pandas DataFrame "
        "or Series, a Dask or Mars array, DataFrame or Series, or one tuple of these."
    )


def _is_instance(data: Any, module: str, *names: str) -> bool:
    # A library that is not imported has made no objects, so we need not import it.
    loaded = sys.modules.get(module)
    return loaded is not None and isinstance(data, tuple(getattr(loaded, n) for n in names))


def _dask_array(array: Any, kwargs: Mapping[str, Any]) -> Chunked:
    def fetch() -> Iterator[Any]:
        for block in range(array.numblocks[0]):
            yield array.blocks[block].compute(**kwargs)

    def count() -> int:
        import dask

        first_blocks = (slice(None), *[0] * (array.ndim - 1))
        corner = array.blocks[first_blocks]
        return sum(dask.compute(*map(dask.delayed(len), corner.to_delayed().ravel()), **kwargs))

    return Chunked(fetch, None if math.isnan(array.shape[0]) else array.shape[0], count)


def _dask_frame(frame: Any, kwargs: Mapping[str, Any]) -> Chunked:
    def fetch() -> Iterator[Any]:
        # Planned once: the optimiser may give the frame other partitions than it reports.
        for partition in frame.to_delayed():
            yield partition.compute(**kwargs)

    return Chunked(fetch, None, lambda: int(frame.map_partitions(len).compute(**kwargs).sum()))


def _mars(data: Any, rows: Any, kwargs: Mapping[str, Any]) -> Chunked:
    from mars.core import enter_mode
    from mars.core.entity.executable import _get_session

    data.execute(session=kwargs.get("session"), show_progress=False)
    session = _get_session(data.data, kwargs.get("session"))
    # Mars has no public way to the bounds of executed chunks: only the session knows them.
    with enter_mode(build=True):  # Otherwise its look-up compares tensors by their values.
        stored, _ = getattr(session, "_isolated_session", session)._get_to_fetch_tileable(data)
    bounds = sorted({0, *itertools.accumulate(stored.nsplits[0])})

    def fetch() -> Iterator[Any]:
        if not bounds[-1]:
            yield data.fetch(**kwargs)
        for start, stop in itertools.pairwise(bounds):
            yield rows[start:stop].fetch(**kwargs)

    return Chunked(fetch, bounds[-1])
