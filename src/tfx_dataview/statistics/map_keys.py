"""Describes each key of a map as a feature of its own, such as `features[ctr_7d]`.

Of each map, the first `MAX_KEYS` in sorted order are features. Unlike the most frequent or the
first seen, those are among the first in every part of the data that has them. So their counts are
complete, however the data is cut.
"""

from __future__ import annotations

import collections
import dataclasses
import warnings
from collections.abc import Iterable, Iterator, Mapping, Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from tfx_dataview.buffers import from_numpy, list_array, to_bytes, to_numpy
from tfx_dataview.errors import DataViewWarning
from tfx_dataview.records.columns import FeaturePath, Scattered
from tfx_dataview.records.declared import Declared, with_key
from tfx_dataview.records.nesting import elements, fields_of, leaf_type, rows_of, unnested

MAX_KEYS = 500

_STRUCT = pa.struct([]).id
_Ranked = tuple[list[bytes], np.ndarray, np.ndarray]


def all_features(columns: Sequence[Scattered]) -> Iterator[Scattered]:
    """Yield each column and each key of its maps, and after a struct its fields."""
    for column in (*columns, *_keys(columns)):
        yield column
        if leaf_type(column.array.type).id == _STRUCT and leaf_type(column.array.type).num_fields:
            yield from all_features(fields_of(column))


def past_the_limit(declared: Mapping[FeaturePath, Declared]) -> dict[FeaturePath, str]:
    """Return the features of keys that are not among the first, each with its map's name."""
    maps: dict[str, dict[str, list[FeaturePath]]] = collections.defaultdict(dict)
    for path, each in declared.items():
        if each.in_map and each.key is not None:
            name = ".".join((*path[:-1], each.in_map[0]))
            maps[name].setdefault(each.key, []).append(path)
    return {
        path: name
        for name, keys in maps.items()
        for key in sorted(keys)[MAX_KEYS:]
        for path in keys[key]
    }


def warn_of_crowded(maps: Iterable[str]) -> None:
    for name in sorted(maps):
        warnings.warn(
            f"The map {name} has over {MAX_KEYS} keys, and only the first {MAX_KEYS} in sorted "
            f"order are features of their own. Ask for another by name, as {name}[KEY].",
            DataViewWarning,
            stacklevel=4,
        )


def _keys(columns: Sequence[Scattered]) -> Iterator[Scattered]:
    """Yield a column for each key, with one list for each entry of its map's column that has it."""
    in_maps = [(c, c.declared.in_map) for c in columns if c.declared.in_map]
    by_name = {column.path[-1]: column for column in columns} if in_maps else {}
    ranked: dict[str, _Ranked] = {}
    for column, (name, depth) in in_maps:
        if name not in ranked:
            ranked[name] = _rank(by_name[f"{name}.key"])
        keys, ranks, owners = ranked[name]
        entries = column._replace(rows=None)
        for _ in range(depth):
            entries = elements(entries)
        values = unnested(entries._replace(rows=None))
        places = rows_of(values)
        for rank, lists, kept in _by_rank(values.array, ranks[places], owners[places], len(keys)):
            step = with_key(name, keys[rank].decode(errors="backslashreplace"))
            step += column.path[-1].removeprefix(f"{name}.value")
            if step not in by_name:  # Else it was asked for by name, and has a column already.
                # As Latin-1, so that keys sort as their bytes do.
                declared = dataclasses.replace(column.declared, key=keys[rank].decode("latin-1"))
                rows = kept if column.rows is None else column.rows[kept]
                yield Scattered((*column.path[:-1], step), lists, rows, declared)


def _rank(column: Scattered) -> _Ranked:
    """Return the first keys, and for each entry of the maps its place among them and its owner.

    There is one key too many, if there can be, so that the limit is seen to be passed.
    """
    keys = unnested(column._replace(rows=None))
    encoded = pc.dictionary_encode(keys.array)
    first = to_numpy(pc.sort_indices(encoded.dictionary))[: MAX_KEYS + 1]
    places = np.full(len(encoded.dictionary), len(first), np.int16)
    places[first] = np.arange(len(first))
    kept = to_bytes(pc.take(encoded.dictionary, from_numpy(first)))
    return kept, places[to_numpy(encoded.indices)], rows_of(keys)


def _by_rank(
    values: pa.Array, ranks: np.ndarray, owners: np.ndarray, count: int
) -> Iterator[tuple[int, pa.Array, np.ndarray]]:
    """Yield the values of each rank below `count`: a list for each owner of any, and the owners."""
    edges = np.concatenate([[0], np.bincount(ranks, minlength=count)[:count].cumsum()])
    order = np.argsort(ranks, kind="stable")[: edges[-1]]
    values, owners = pc.take(values, from_numpy(order)), owners[order]
    for rank in np.flatnonzero(np.diff(edges)).tolist():
        start, stop = edges[rank : rank + 2].tolist()
        own = owners[start:stop]
        firsts = np.flatnonzero(np.concatenate([[True], own[1:] != own[:-1], [True]]))
        yield rank, list_array(firsts, values[start:stop]), own[firsts[:-1]]
