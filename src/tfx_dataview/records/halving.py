"""Find the record to blame. Decoders and models fail a batch as a whole, so it is halved."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from typing import NamedTuple, TypeVar

from tfx_dataview.errors import RecordError, UndecodableError
from tfx_dataview.records.batches import RawBatch

T = TypeVar("T")
Errors = tuple[type[Exception], ...]

# Any other exception is a fault of the code, and never of a record.
DAMAGE: Errors = (RecordError, UndecodableError)


class Failure(NamedTuple):
    """A batch of one record, and what that raises on its own."""

    record: RawBatch
    error: Exception


def in_halves(
    function: Callable[[RawBatch], T], batch: RawBatch, errors: Errors = DAMAGE
) -> Iterator[tuple[T, RawBatch] | Failure]:
    """Yield, in order, the result of each part that `function` takes, and each record it fails."""
    if not len(batch):
        return
    try:
        result = function(batch)
    except errors as error:
        if len(batch) == 1:
            yield Failure(batch, error)
            return
        size = (len(batch) + 1) // 2
        if isinstance(error, UndecodableError) and error.part_size:
            size = min(size, error.part_size)
    else:
        yield result, batch
        return
    for start in range(0, len(batch), size):
        yield from in_halves(function, batch.slice(start, start + size), errors)


def first_failure(
    function: Callable[[RawBatch], object], batch: RawBatch, errors: Errors = DAMAGE
) -> Failure | None:
    """Return the first record that fails alone, or None if it takes several to fail."""
    outcomes = in_halves(function, batch, errors)
    return next((outcome for outcome in outcomes if isinstance(outcome, Failure)), None)
