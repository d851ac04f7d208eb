"""The one way from files to Arrow."""

from __future__ import annotations

import dataclasses
import os
import warnings
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple, Protocol

import pyarrow as pa

from tfx_dataview.errors import (
    ArgumentError,
    DataViewWarning,
    RecordError,
    UndecodableError,
)
from tfx_dataview.records.batches import BATCH_BYTES, BATCH_RECORDS, RawBatch, Shard
from tfx_dataview.records.containers.tfrecord import read_raw
from tfx_dataview.records.kinds import Kinds
from tfx_dataview.records.sharding import plan_shards

_OnDamage = Callable[[RecordError], object] | None

_WARNINGS_PER_PASS = 10


class ArrowDecoder(Protocol):
    """Turns bytes into Arrow. It must pickle.

    A RecordError or an UndecodableError means that some record of the batch does not decode. Any
    other exception is a fault of the decoder, and is never skipped.
    """

    @property
    def record_index_column(self) -> str | None:
        """Where one record gives many rows: the column of its position in the RawBatch."""

    @property
    def from_tensors(self) -> bool:
        """True for a view, in which an empty list cannot be told from a missing one."""

    def __call__(self, batch: RawBatch) -> pa.RecordBatch: ...


class Decoded(NamedTuple):
    """A batch of columns, and exactly the records that they came from."""

    columns: pa.RecordBatch
    raw: RawBatch


@dataclasses.dataclass(frozen=True)
class Source:
    """Data files, as `find_files` gives them, and how to decode them."""

    paths: Sequence[str]
    decoder: ArrowDecoder
    on_damage: str = "fail"

    def __post_init__(self) -> None:
        if self.on_damage not in ("fail", "skip"):
            raise ArgumentError(f"on_damage must be 'fail' or 'skip', not {self.on_damage!r}.")
        paths = [self.paths] if isinstance(self.paths, str | os.PathLike) else self.paths
        object.__setattr__(self, "paths", tuple(map(os.fspath, paths)))

    def shards(self, parts: int = 1) -> list[Shard]:
        """Split the work: into at least `parts` shards, where large plain files allow."""
        return plan_shards(self.paths, parts)

    def raw_batches(
        self,
        shard: Shard | None = None,
        losses: list[RecordError] | None = None,
        *,
        max_records: int = BATCH_RECORDS,
        max_bytes: int = BATCH_BYTES,
    ) -> Iterator[RawBatch]:
        """Yield the records of one shard, or of all files, without decoding them."""
        with _Losses(losses) as lose:
            on_damage = lose if self.on_damage == "skip" else None
            yield from self._read(shard, on_damage, max_records, max_bytes)

    def batches(
        self,
        shard: Shard | None = None,
        losses: list[RecordError] | None = None,
        *,
        keep: Callable[[RawBatch], Any] | None = None,
        max_records: int = BATCH_RECORDS,
        max_bytes: int = BATCH_BYTES,
    ) -> Iterator[Decoded]:
        """Yield the decoded records of one shard, or of all files, in order.

        What "skip" loses is appended to `losses`, or else warned about. `keep` returns a boolean
        mask of the records to decode, or None for all. A feature that changes its type is an
        error even under "skip", since nothing says which of the types is the damage.
        """
        kinds = Kinds()
        with _Losses(losses) as lose:
            on_damage = lose if self.on_damage == "skip" else None
            for raw in self._read(shard, on_damage, max_records, max_bytes):
                mask = keep(raw) if keep else None
                for decoded in self._decode(raw if mask is None else raw.filter(mask), on_damage):
                    kinds.check(*decoded)
                    yield decoded

    def decode(self, raw: RawBatch, losses: list[RecordError] | None = None) -> Iterator[Decoded]:
        """Decode one of `raw_batches`, on any thread. Types are not compared with other batches."""
        kinds = Kinds()
        with _Losses(losses) as lose:
            for decoded in self._decode(raw, lose if self.on_damage == "skip" else None):
                kinds.check(*decoded)
                yield decoded

    def _read(
        self, shard: Shard | None, on_damage: _OnDamage, max_records: int, max_bytes: int
    ) -> Iterator[RawBatch]:
        for each in [shard] if shard else self.shards():
            yield from read_raw(each, on_damage, max_records=max_records, max_bytes=max_bytes)

    def _decode(self, raw: RawBatch, on_damage: _OnDamage) -> Iterator[Decoded]:
        """Decode a batch. Decoders fail a batch as a whole, so halve it to find the record."""
        if not len(raw):
            return
        try:
            columns = self.decoder(raw)
        except (RecordError, UndecodableError) as error:
            if len(raw) == 1:
                advice = "" if on_damage else " Check the record type, or set on_damage to 'skip'."
                loss = (
                    error
                    if isinstance(error, RecordError)
                    else raw.error(0, _reason(error) + advice)
                )
                if on_damage is None:
                    raise loss from (None if loss is error else error)
                on_damage(loss)
                return
        else:
            yield Decoded(columns, raw)
            return
        yield from self._decode(raw.slice(0, len(raw) // 2), on_damage)
        yield from self._decode(raw.slice(len(raw) // 2, len(raw)), on_damage)


def _reason(error: Exception) -> str:
    detail = " ".join(str(error).split()).rstrip(".") or type(error).__name__
    return f"the record does not decode: {detail if len(detail) < 500 else '...' + detail[-500:]}."


class _Losses:
    """Hands each loss to a list, or warns of the first few and then counts the rest."""

    def __init__(self, losses: list[RecordError] | None) -> None:
        self._losses = losses
        self._count = 0

    def __enter__(self) -> Callable[[RecordError], None]:
        return self._add

    def __exit__(self, *exception: object) -> None:
        if self._count > _WARNINGS_PER_PASS:
            more = self._count - _WARNINGS_PER_PASS
            warnings.warn(f"Skipped damage in {more:,} more places.", DataViewWarning, stacklevel=2)

    def _add(self, loss: RecordError) -> None:
        if self._losses is not None:
            self._losses.append(loss)
            return
        self._count += 1
        if self._count <= _WARNINGS_PER_PASS:
            warnings.warn(f"Skipped damage in {loss}", DataViewWarning, stacklevel=2)
