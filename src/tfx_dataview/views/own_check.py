"""Lets a decoder, or a plan, judge whether a sample is of its type."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Protocol, runtime_checkable

from tfx_dataview.errors import DecoderError
from tfx_dataview.records.batches import RawBatch


@runtime_checkable
class ChecksRecords(Protocol):
    """A decoder that can tell records of another type."""

    def check_records(self, records: Sequence[bytes]) -> None:
        """Raise DecoderError if a sample is not of the decoder's type."""


def run_own_check(decoder: object, sample: Sequence[RawBatch]) -> None:
    """Run the decoder's `check_records`, if it has one, and name the file that fails."""
    if not isinstance(decoder, ChecksRecords):
        return
    for batch in sample:
        try:
            decoder.check_records(batch.to_list())
        except DecoderError as error:
            raise DecoderError(f"{batch.path}: {error}") from error
