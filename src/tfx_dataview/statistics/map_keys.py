"""Describes each key of a map as a feature of its own, such as `features[ctr_7d]`."""

from __future__ import annotations

import dataclasses
import warnings
from collections.abc import Iterable, Iterator, Sequence

import numpy as np
import pyarrow.compute as pc

from tfx_dataview.buffers import from_numpy, to_numpy
from tfx_dataview.errors import DataViewWarning
from tfx_dataview.records.declared import with_key
from tfx_dataview.statistics.nesting import Column, Lists, Path, spread

MAX_KEYS = 500


class MapKeys:
    """The keys that are features: of each map, the first `MAX_KEYS` in sorted order.

    Unlike the most frequent or the first seen, those are among the first in every part of the data
    that has them. So their counts are complete, however the data is cut.
    """

    def __init__(self) -> None:
        self._features: dict[str, dict[bytes, set[Path]]] = {}  # By map, and by key.
        self._crowded: set[str] = set()
        self._dropped: set[Path] = set()

    def columns(self, columns: Sequence[Column], num_rows: int) -> Iterator[Column]:
        """Yield a column for each key of each map among `columns`, with the rows that have it."""
        by_path = {column.path: column for column in columns}
        ranked: dict[str, tuple[list[bytes], np.ndarray, np.ndarray]] = {}
        for column in columns:
            if not column.declared.in_map or not len(column.values):
                continue
            name, depth = column.declared.in_map
            if name not in ranked:
                ranked[name] = self._rank(name, by_path[f"{name}.key",], num_rows)
            keys, ranks, rows = ranked[name]
            inner = column.levels[depth:]
            declared = dataclasses.replace(column.declared, in_map=None)
            for rank, part in _by_rank(
                column, spread(ranks, inner), spread(rows, inner), len(keys)
            ):
                spelling = keys[rank].decode(errors="backslashreplace")
                path = (with_key(name, spelling) + column.path[0].removeprefix(f"{name}.value"),)
                if path not in by_path:  # Else it was asked for by name, and has a column already.
                    self._features[name][keys[rank]].add(path)
                    yield part._replace(path=path, declared=declared)

    def merge(self, other: MapKeys) -> None:
        self._crowded |= other._crowded
        for name, keys in other._features.items():
            for key, paths in keys.items():
                self._features.setdefault(name, {}).setdefault(key, set()).update(paths)
            self._admit(name, ())

    def take_dropped(self) -> set[Path]:
        """Return the features whose keys have been pushed out since the last call."""
        dropped, self._dropped = self._dropped, set()
        return dropped

    def warn_of_crowded_maps(self) -> None:
        for name in sorted(self._crowded):
            warnings.warn(
                f"The map {name} has over {MAX_KEYS} keys, and only the first {MAX_KEYS} in sorted "
                f"order are features of their own. Ask for another by name, as {name}[KEY].",
                DataViewWarning,
                stacklevel=3,
            )

    def _rank(
        self, name: str, keys: Column, num_rows: int
    ) -> tuple[list[bytes], np.ndarray, np.ndarray]:
        """Return the keys that are features, and each entry's place among them and its row."""
        encoded = pc.dictionary_encode(keys.values)
        first = to_numpy(pc.sort_indices(encoded.dictionary))[: MAX_KEYS + 1]
        candidates = pc.take(encoded.dictionary, from_numpy(first)).to_pylist()
        self._admit(name, candidates)
        kept = [key for key in candidates if key in self._features[name]]
        places = np.full(len(encoded.dictionary), len(kept), np.int16)
        places[first[: len(kept)]] = np.arange(len(kept))
        return kept, places[to_numpy(encoded.indices)], keys.rows(num_rows)

    def _admit(self, name: str, keys: Iterable[bytes]) -> None:
        features = self._features.setdefault(name, {})
        features.update({key: set() for key in keys if key not in features})
        for key in sorted(features)[MAX_KEYS:]:
            self._crowded.add(name)
            self._dropped |= features.pop(key)


def _by_rank(
    column: Column, ranks: np.ndarray, rows: np.ndarray, count: int
) -> Iterator[tuple[int, Column]]:
    """Yield the values of each rank below `count`, as one list for each row that has any."""
    edges = np.concatenate([[0], np.bincount(ranks, minlength=count)[:count].cumsum()])
    order = np.argsort(ranks, kind="stable")[: edges[-1]]
    values, rows = pc.take(column.values, from_numpy(order)), rows[order]
    for rank in np.flatnonzero(np.diff(edges)).tolist():
        start, stop = edges[rank : rank + 2].tolist()
        own = rows[start:stop]
        firsts = np.flatnonzero(np.concatenate([[True], own[1:] != own[:-1], [True]]))
        lists = Lists(firsts[1:] - firsts[:-1], stop - start, 0, None)
        yield rank, Column((), (), (lists,), values[start:stop], only_rows=own[firsts[:-1]])
