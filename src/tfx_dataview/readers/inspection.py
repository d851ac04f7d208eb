"""Looks at records whole, whether or not their type is known, to print or to verify them."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import NamedTuple

from tfx_dataview.protos.message_types import MessageTypes
from tfx_dataview.protos.whole import WholeRecords
from tfx_dataview.readers.opening import Decoding
from tfx_dataview.readers.predictions.logs import is_log_type
from tfx_dataview.readers.predictions.prediction_decoder import are_predictions
from tfx_dataview.records.batches import RawBatch
from tfx_dataview.records.examples.feature_decoder import detect_record_type
from tfx_dataview.records.source import Source


class Inspection(NamedTuple):
    """How to look at some files. With neither `whole` nor `decoded`, their type is unknown."""

    whole: WholeRecords | None = None  # Every field of a message type, at whatever depth.
    decoded: Source | None = None

    @classmethod
    def of(cls, files: Source, decoding: Decoding, columns: Sequence[str] | None) -> Inspection:
        """Decode as `read` does, if anything says what the records are."""
        is_known = decoding.has_type or columns or files.container.is_table
        if (
            is_known
            or detect_record_type(files.paths, files.container)
            or are_predictions(files.sample())
        ):
            return cls(decoded=decoding.required(files, columns))
        return cls()

    @classmethod
    def of_type(
        cls, files: Source, types: MessageTypes, max_depth: int | None
    ) -> Inspection | None:
        """Return None if the type is that of the records inside logs of predictions."""
        sample = files.sample()
        if are_predictions(sample) and not is_log_type(types):
            return None
        whole = WholeRecords(types, max_depth)
        for batch in sample[:1]:
            whole.check(batch)
        return cls(whole=whole)

    @property
    def check(self) -> Callable[[RawBatch], object] | None:
        """A function that refuses records that do not decode, if their type is known."""
        if self.whole:
            return self.whole.survey
        return self.decoded.decoder if self.decoded else None
