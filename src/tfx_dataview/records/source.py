"""The one way from files to Arrow."""

from __future__ import annotations

import contextlib
import dataclasses
import itertools
import os
import warnings
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Literal, NamedTuple, TypeVar

import pyarrow as pa

from tfx_dataview.buffers import from_numpy, list_array, offsets_of, to_numpy
from tfx_dataview.errors import ArgumentError, DataViewWarning, FileError, RecordError
from tfx_dataview.records.arrow_decoder import ArrowDecoder, Undecoded
from tfx_dataview.records.batches import BATCH_BYTES, BATCH_RECORDS, RawBatch, Shard
from tfx_dataview.records.containers.container import Batches, Container, Report
from tfx_dataview.records.containers.tfrecord import TFRecord
from tfx_dataview.records.halving import Failure, in_halves
from tfx_dataview.records.kinds import Kinds
from tfx_dataview.records.limits import UnskippableError
from tfx_dataview.records.portions import CountedPortion, Portion
from tfx_dataview.records.sharding import plan_shards
from tfx_dataview.wording import argument, setting

T = TypeVar("T")
OnDamage = Literal["fail", "skip"]
# Where what "skip" loses goes: to a list, to a function, or with None to warnings.
Losses = list[RecordError] | Report | None

_WARNINGS_PER_PASS = 10
_SKIP = setting("on_damage", "skip")


class Decoded(NamedTuple):
    """A batch of columns, and exactly the records that they came from."""

    columns: pa.RecordBatch
    raw: RawBatch


@dataclasses.dataclass(frozen=True)
class Source:
    """Data files, as `find_files` gives them, and how to read and decode them."""

    paths: Sequence[str]
    decoder: ArrowDecoder = dataclasses.field(default_factory=Undecoded)
    on_damage: OnDamage = "fail"
    container: Container = dataclasses.field(default_factory=TFRecord)
    # How whoever reads can get past damage. It completes "Restore the file, or ...".
    cure: str = _SKIP
    # Which records of the files to read, if not all.
    portion: Portion | CountedPortion | None = None

    def __post_init__(self) -> None:
        if self.on_damage not in ("fail", "skip"):
            raise ArgumentError(
                argument("on_damage") + f" must be 'fail' or 'skip', not {self.on_damage!r}."
            )
        paths = [self.paths] if isinstance(self.paths, str | os.PathLike) else self.paths
        object.__setattr__(self, "paths", tuple(map(os.fspath, paths)))

    def with_decoder(self, decoder: ArrowDecoder) -> Source:
        """Return the same files with another decoder."""
        return dataclasses.replace(self, decoder=decoder, container=decoder.tuned(self.container))

    def described(self) -> Source:
        """Return the same records, in the columns that statistics describe."""
        return self.with_decoder(self.decoder.described())

    def counted(self) -> Source:
        """Return all the records, after a pass that counts them, so that parts can be equal."""
        bare = dataclasses.replace(self, container=self.container.of_columns([]))
        last = {raw.path: int(raw.indices[-1]) for raw in bare.raw_batches(losses=[])}
        ranges = {path: range(index + 1) for path, index in last.items()}
        return dataclasses.replace(self, portion=CountedPortion(ranges))

    def part(self, index: int, count: int, *, equal: bool = False) -> Source:
        """Return one of `count` even parts. Only the files at its two ends are shared."""
        whole = self.portion or Portion.whole(self.paths, count)
        portion: Portion | CountedPortion
        if isinstance(whole, CountedPortion):
            portion = whole.part(index, count, equal=equal)
        elif equal:
            raise ArgumentError("To get equal parts of a shard, make that shard with equal=True.")
        else:
            portion = whole.part(index, count, self.container.size)
        return dataclasses.replace(self, paths=list(portion.ranges), portion=portion)

    def shards(self, parts: int = 1) -> list[Shard]:
        """Split the work: into at least `parts` shards, where the files allow."""
        return plan_shards(self.paths, parts, self.container)

    def raw_batches(
        self,
        shard: Shard | None = None,
        losses: Losses = None,
        *,
        max_records: int = BATCH_RECORDS,
        max_bytes: int = BATCH_BYTES,
    ) -> Batches:
        """Yield the records of one shard, or of all files, without decoding them.

        No batch is empty. A record larger than `max_bytes` is a batch of its own.
        """
        with self._reporting(losses) as report:
            yield from self._read(shard, report, max_records, max_bytes)

    def map(
        self,
        function: Callable[[RawBatch], T],
        shard: Shard | None = None,
        losses: Losses = None,
        *,
        max_records: int = BATCH_RECORDS,
        max_bytes: int = BATCH_BYTES,
    ) -> Iterator[tuple[T, RawBatch]]:
        """Yield what `function` makes of each batch, with exactly the records that it took.

        If it raises RecordError or UndecodableError, it is run again on smaller parts, and each
        record that fails alone is damage. Any other exception comes through, even under "skip".
        """
        with self._reporting(losses) as report:
            for raw in self._read(shard, report, max_records, max_bytes):
                yield from _apply(function, raw, report, self.cure)

    def batches(
        self,
        shard: Shard | None = None,
        losses: Losses = None,
        *,
        max_records: int = BATCH_RECORDS,
        max_bytes: int = BATCH_BYTES,
    ) -> Iterator[Decoded]:
        """Yield the decoded records of one shard, or of all files, in order.

        A feature that changes its type is an error even under "skip", since nothing says which
        of the types is the damage.
        """
        limits = {"max_records": max_records, "max_bytes": max_bytes}
        return _of_one_kind(self.map(self.decoder, shard, losses, **limits))

    def decode(self, raw: RawBatch, losses: Losses = None) -> Iterator[Decoded]:
        """Decode one of `raw_batches`, on any thread. Types are not compared with other batches."""
        return _of_one_kind(self.apply(self.decoder, raw, losses))

    def apply(
        self, function: Callable[[RawBatch], T], raw: RawBatch, losses: Losses = None
    ) -> Iterator[tuple[T, RawBatch]]:
        """As `map`, for one of `raw_batches`, on any thread."""
        with self._reporting(losses) as report:
            yield from _apply(function, raw, report, self.cure)

    def numbered(self, batches: Iterable[Decoded], seen: int = 0) -> Iterator[pa.RecordBatch]:
        """Yield the columns, with a record index that counts on from `seen`, batch by batch."""
        index_name = self.decoder.record_index_column
        for batch, raw in batches:
            if index_name is not None:
                columns, place = batch.columns, batch.schema.get_field_index(index_name)
                columns[place] = _raised_by(columns[place], seen)
                batch = pa.RecordBatch.from_arrays(columns, schema=batch.schema)
            seen += len(raw)
            yield batch

    def sample(
        self, files: int = 1, records: int = 100, size: int = 256 << 10, *, strict: bool = False
    ) -> list[RawBatch]:
        """Return the first `records`, or about `size` bytes, of each of some `files`.

        They come from all over the list, as data is often sorted. Unless `strict`, damage is
        left for the pass that reads the data to report.
        """
        stride = max(1, len(self.paths) // files)
        spread = (path for start in range(stride) for path in self.paths[start::stride])
        report = None if strict else lambda loss: None
        starts = (list(self._start_of(path, report, records, size)) for path in spread)
        return [batch for start in itertools.islice(filter(None, starts), files) for batch in start]

    def require_a_record(self) -> None:
        """Refuse to skip damage if nothing would be left."""
        if self.on_damage == "skip" and not self.sample(records=1, size=1):
            losses: list[RecordError] = []
            if not list(itertools.islice(self.raw_batches(losses=losses), 1)) and losses:
                raise FileError(f"Not one record can be read. {losses[0]} Restore the files.")

    def _start_of(self, path: str, report: Report | None, records: int, size: int) -> Batches:
        with contextlib.closing(self._read_shard(Shard(path), report, size)) as batches:
            while records > 0 and size > 0 and (batch := next(batches, None)):
                yield batch.slice(0, records)
                records, size = records - len(batch), size - batch.records.nbytes

    def _read(
        self, shard: Shard | None, report: Report | None, max_records: int, max_bytes: int
    ) -> Batches:
        if max_records < 1 or max_bytes < 1:
            raise ArgumentError(
                f"Batch limits must be positive, not {max_records} and {max_bytes}."
            )
        for each in [shard] if shard else self.shards():
            for read in self._read_shard(each, report, max_bytes):
                batch = self.portion.of(read) if self.portion else read
                for start in range(0, len(batch), max_records):
                    yield batch.slice(start, start + max_records)

    def _read_shard(self, shard: Shard, report: Report | None, max_bytes: int) -> Batches:
        try:
            yield from self.container.read(shard, report, max_bytes)
        except RecordError as error:
            if report or isinstance(error, UnskippableError):
                raise  # It is the report's own, or has its own cure.
            reason = f"{error.reason}. Restore the file, or " + self.cure + "."
            raise RecordError(error.path, error.index, reason) from None

    def _reporting(self, losses: Losses) -> contextlib.AbstractContextManager[Report | None]:
        if self.on_damage == "fail":
            return contextlib.nullcontext()
        if losses is None:
            return _warning_of_losses()
        return contextlib.nullcontext(losses.append if isinstance(losses, list) else losses)


def _apply(
    function: Callable[[RawBatch], T], raw: RawBatch, report: Report | None, cure: str
) -> Iterator[tuple[T, RawBatch]]:
    for outcome in in_halves(function, raw):
        if not isinstance(outcome, Failure):
            yield outcome
            continue
        record, error = outcome
        advice = "" if report else " Check the record type, or " + cure + "."
        loss = error if isinstance(error, RecordError) else record.error(0, _reason(error) + advice)
        if report is None or isinstance(loss, UnskippableError):
            raise loss from (None if loss is error else error)
        report(loss)


def _of_one_kind(results: Iterable[tuple[pa.RecordBatch, RawBatch]]) -> Iterator[Decoded]:
    kinds = Kinds()
    for columns, raw in results:
        kinds.check(columns, raw)
        yield Decoded(columns, raw)


def _raised_by(index: pa.Array, count: int) -> pa.Array:
    if pa.types.is_large_list(index.type):
        return list_array(offsets_of(index), _raised_by(index.values, count))
    return from_numpy(to_numpy(index) + count)


def _reason(error: Exception) -> str:
    detail = " ".join(str(error).split()).rstrip(".") or type(error).__name__
    return f"the record does not decode: {detail if len(detail) < 500 else '...' + detail[-500:]}."


@contextlib.contextmanager
def _warning_of_losses() -> Iterator[Report]:
    """Warn of the first few losses, and count the rest."""
    count = 0

    def warn(loss: RecordError) -> None:
        nonlocal count
        count += 1
        if count <= _WARNINGS_PER_PASS:
            warnings.warn(f"Skipped damage in {loss}", DataViewWarning, stacklevel=2)

    try:
        yield warn
    finally:
        if (more := count - _WARNINGS_PER_PASS) > 0:
            warnings.warn(f"Skipped damage in {more:,} more places.", DataViewWarning, stacklevel=2)
