"""The options of every tf.data pipeline. They have the names that tfx-bsl gives them."""

from __future__ import annotations

import dataclasses
from collections.abc import Mapping
from typing import Any

from tfx_dataview.arguments import whole_number
from tfx_dataview.errors import ArgumentTypeError, did_you_mean

AUTOTUNE = -1


@dataclasses.dataclass(frozen=True, kw_only=True)
class DatasetOptions:
    """How to order, batch and decode records.

    Attributes:
        batch_size: Records in a batch.
        label_key: Give (features, label), with this output as the label.
        shuffle: Shuffle the files and the records, anew in each epoch.
        shuffle_buffer_size: Records in the shuffle buffer. None is all of them.
        shuffle_seed: Makes the order the same in every run.
        num_epochs: Passes over the files. None is for ever.
        drop_final_batch: Leave out a last batch that is not full.
        cache: Keep the serialized records in memory after the first pass.
        prefetch_buffer_size: Batches to prepare ahead.
        reader_num_threads: Files to read at once, taking a record from each in turn.
        parser_num_threads: Batches to decode at once.
        sloppy_ordering: Allows any order. The order is kept anyway, since that costs nothing.

    For the numbers of threads and of prefetched batches, None or tf.data.AUTOTUNE lets us choose.
    """

    batch_size: int = 128
    label_key: str | None = None
    shuffle: bool = False
    shuffle_buffer_size: int | None = 10_000
    shuffle_seed: int | None = None
    num_epochs: int | None = 1
    drop_final_batch: bool = False
    cache: bool = False
    prefetch_buffer_size: int | None = None
    reader_num_threads: int | None = None
    parser_num_threads: int | None = None
    sloppy_ordering: bool = False

    def __post_init__(self) -> None:
        whole_number("batch_size", self.batch_size)
        for name, least in (
            ("num_epochs", 0),
            ("shuffle_buffer_size", 1),
            ("prefetch_buffer_size", 0),
            ("reader_num_threads", 1),
            ("parser_num_threads", 1),
        ):
            if getattr(self, name) == AUTOTUNE:  # Also tf.data's way to say "for ever" and "all".
                object.__setattr__(self, name, None)
            elif getattr(self, name) is not None:
                whole_number(name, getattr(self, name), least)
        if self.shuffle_seed is not None:
            whole_number("The seed", self.shuffle_seed, -(2**63))
        if not isinstance(self.label_key, str | None):
            raise ArgumentTypeError(f"label_key must be an output's name, not {self.label_key!r}.")

    @classmethod
    def of(cls, options: Mapping[str, Any]) -> DatasetOptions:
        """Make options from a user's keyword arguments."""
        known = [field.name for field in dataclasses.fields(cls)]
        for name in options:
            if name not in known:
                hint = did_you_mean(name, known) or f". The options are {', '.join(known)}."
                raise ArgumentTypeError(f"{name} is not an option{hint}")
        return cls(**options)
