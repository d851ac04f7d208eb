"""Vocabularies and counts per key: exact tallies in Arrow, ordered and written as TFT does."""

from __future__ import annotations

import dataclasses
import hashlib
import os
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from tfx_dataview import buffers
from tfx_dataview.files.filesystem import write_atomically
from tfx_dataview.kernel.hashing import hashes
from tfx_dataview.records.writing import write_tfrecord
from tfx_dataview.transform.analyzer import Analyzer, LeftToTFT, State

_WAITING_BYTES = 512 << 10
_EXACT = 2**53  # Up to here, a float64 holds every whole number.


class _Tally(Analyzer):
    """The total weight of each token. In a state, a token that is a number is its digits."""

    recipe = "Tally"

    def __init__(self) -> None:
        self._tokens: list[pa.Array] = []
        self._weights: list[np.ndarray] = []
        self._counted_bytes = 0
        self._pruned = 0  # How many tokens `prune` has dropped.

    def add(self, *values: Any) -> None:
        tokens = values[0]
        if isinstance(tokens, np.ndarray):
            tokens = pa.array(tokens, pa.large_binary() if tokens.dtype == object else None)
        weights = values[1].reshape(-1) if values[1:] else np.ones(len(tokens))
        if len(weights) != len(tokens):
            raise ValueError(f"a vocabulary has {len(tokens)} values, but {len(weights)} weights")
        self._take(tokens, weights.astype(np.float64, copy=False))

    def state(self) -> State:
        return _state(*self._totals(), self._pruned)

    def merge(self, state: State) -> None:
        offsets, text, weights, pruned = state
        self._pruned += int(pruned)
        self._take(buffers.binary_array(offsets, text), weights)

    def split(self, parts: int) -> Iterator[tuple[int, State]]:
        tokens, weights = self._totals()
        if parts == 1:
            yield 0, _state(tokens, weights)
            return
        codes = hashes(buffers.bytes_of(tokens), buffers.offsets_of(tokens), 2**64 - 1)
        numbers = (codes % np.uint64(parts)).astype(np.uint16)
        order, edges = np.argsort(numbers, kind="stable"), np.cumsum(np.bincount(numbers))
        for number, chosen in enumerate(np.split(order, edges[:-1])):
            if len(chosen):
                yield number, _state(_taken(tokens, chosen), weights[chosen])

    def _take(self, tokens: pa.Array, weights: np.ndarray) -> None:
        if not len(tokens):
            return
        self._tokens.append(tokens)
        self._weights.append(weights)
        self.nbytes += tokens.get_total_buffer_size() + weights.nbytes
        # Counting passes over the known tokens too, so it waits for twice as many new ones.
        if self.nbytes > 3 * self._counted_bytes + _WAITING_BYTES:
            self._count()

    def _count(self) -> None:
        if self.nbytes > self._counted_bytes:
            coded = pc.dictionary_encode(pa.concat_arrays(self._tokens))
            places, weights = buffers.to_numpy(coded.indices), np.concatenate(self._weights)
            self._keep(coded.dictionary, np.bincount(places, weights).astype(np.float64))

    def _keep(self, tokens: pa.Array, weights: np.ndarray) -> None:
        self._tokens, self._weights = [tokens], [weights]
        self.nbytes = self._counted_bytes = tokens.get_total_buffer_size() + weights.nbytes

    def _totals(self) -> tuple[pa.Array, np.ndarray]:
        self._count()
        if not self._tokens:
            return buffers.from_bytes([]), np.zeros(0)
        tokens = self._tokens[0]
        if pa.types.is_integer(tokens.type):
            tokens = tokens.cast(pa.large_string()).view(pa.large_binary())
        return tokens, self._weights[0]


class KeyCounts(_Tally):
    """`tft.count_per_key`: the keys in order, and their counts."""

    def results(self, folder: str) -> list[Any]:
        keys, counts = self._totals()
        order = buffers.to_numpy(pc.sort_indices(keys))
        return [np.array(buffers.to_bytes(_taken(keys, order)), object), counts[order].astype(int)]


@dataclasses.dataclass(frozen=True)
class VocabularySettings:
    """The arguments of `tft.vocabulary`, and what TFT derives from them."""

    filename: str
    file_format: str
    top_k: int | None
    frequency_threshold: float
    store_frequency: bool
    fingerprint_shuffle: bool
    reserved_tokens: Sequence[bytes]
    whole_weights: bool
    only_lines: bool  # Whether to drop the tokens that cannot be a line of text.
    stand_in: bytes  # TensorFlow cannot load an empty vocabulary.


class Vocabulary(_Tally):
    """`tft.vocabulary`: the file, and its size before and after `top_k` and the threshold."""

    def __init__(self, settings: VocabularySettings) -> None:
        super().__init__()
        self.settings = settings

    def prune(self) -> None:
        settings, (tokens, weights) = self.settings, self._totals()
        if settings.only_lines:
            lines = np.flatnonzero(_is_a_line(tokens))
            tokens, weights = _taken(tokens, lines), weights[lines]
        if not self._is_exact(weights):
            self._keep(tokens, weights)
            return
        # A threshold of 0 is none: TFT then keeps negative weights.
        least = settings.frequency_threshold or -np.inf
        if settings.top_k is not None and settings.top_k < len(weights):
            least = max(least, np.partition(weights, -settings.top_k)[-settings.top_k])
        heavy = np.flatnonzero(weights >= least)
        table = pa.table({"weight": weights[heavy], "token": _taken(tokens, heavy)})
        order = pc.sort_indices(table, [("weight", "descending"), ("token", "descending")])
        kept = heavy[buffers.to_numpy(order)[: settings.top_k]]
        self._pruned += len(weights) - len(kept)
        self._keep(_taken(tokens, kept), weights[kept])

    def results(self, folder: str) -> list[Any]:
        self.prune()
        settings, (tokens, weights) = self.settings, self._totals()
        if not self._is_exact(weights):
            raise LeftToTFT(f"the weights of {settings.filename}, which sum to NaN or over 2^53")
        path = os.path.join(folder, settings.filename)
        lines = self._lines(tokens, weights.astype(int) if settings.whole_weights else weights)
        if settings.file_format == "text":
            write_atomically(path, b"\n".join([*lines, b""]))
        else:
            path += ".tfrecord.gz"
            write_tfrecord(path, [buffers.from_bytes(lines)], gzip=True)
        return [path, max(len(tokens) + self._pruned, 1), max(len(tokens), 1)]

    def _is_exact(self, weights: np.ndarray) -> bool:
        most = np.abs(weights).max(initial=0)
        return bool(most < _EXACT if self.settings.whole_weights else not np.isnan(most))

    def _lines(self, tokens: pa.Array, weights: np.ndarray) -> list[bytes]:
        settings, lines = self.settings, buffers.to_bytes(tokens)
        reserved = settings.reserved_tokens
        if not lines and (settings.top_k is not None or not reserved):
            lines, weights = [settings.stand_in], np.ones(1, int)
        if not (reserved or settings.fingerprint_shuffle or settings.store_frequency):
            return lines
        taken = set(reserved)
        pairs = [pair for pair in zip(weights.tolist(), lines, strict=True) if pair[1] not in taken]
        if settings.fingerprint_shuffle:
            pairs.sort(key=lambda pair: hashlib.sha1(pair[1], usedforsecurity=False).digest())
        pairs[:0] = ((-1, token) for token in reserved)
        return [b"%a %b" % pair if settings.store_frequency else pair[1] for pair in pairs]


def _state(tokens: pa.Array, weights: np.ndarray, pruned: int = 0) -> State:
    offsets = buffers.offsets_of(tokens)
    return [offsets, buffers.bytes_of(tokens)[: offsets[-1]], weights, np.array(pruned)]


def _taken(tokens: pa.Array, places: np.ndarray) -> pa.Array:
    return pc.take(tokens, buffers.from_numpy(places))


def _is_a_line(tokens: pa.Array) -> np.ndarray:
    offsets = buffers.offsets_of(tokens)
    text = buffers.bytes_of(tokens)[: offsets[-1]]
    is_a_line = np.diff(offsets) > 0
    breaks = np.flatnonzero((text == ord("\n")) | (text == ord("\r")))
    is_a_line[np.searchsorted(offsets, breaks, "right") - 1] = False
    return is_a_line
