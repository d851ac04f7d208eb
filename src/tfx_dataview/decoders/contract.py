"""What all decoders have in common: their input, their faults and the names of their outputs."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import Protocol, runtime_checkable

import tensorflow as tf

from tfx_dataview.errors import DecoderError, did_you_mean

RECORDS_SPEC = tf.TensorSpec([None], tf.string)
FAULT = "Fault: "  # Starts a message that our own graphs pass through one of TensorFlow's.


@runtime_checkable
class ChecksRecords(Protocol):
    """A decoder that can tell records of another type."""

    def check_records(self, records: Sequence[bytes]) -> None:
        """Raise DecoderError if a sample is not of the decoder's type."""


def require_outputs(names: Iterable[str], outputs: Iterable[str], what: str) -> None:
    """Raise unless each of `names`, which the user gave as `what`, is one of `outputs`."""
    known = sorted(outputs)
    for name in names:
        if name not in known:
            hint = did_you_mean(name, known) or f", whose outputs are {', '.join(known)}."
            raise DecoderError(f"{what} {name!r} is not an output of the decoder{hint}")
