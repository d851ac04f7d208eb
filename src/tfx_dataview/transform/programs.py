"""A part of the traced `preprocessing_fn`, as Beam's workers run it."""

from __future__ import annotations

import contextlib
import functools
import importlib
import math
import threading
import uuid
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np
import tensorflow as tf

from tfx_dataview.transform.subgraphs import Feed
from tfx_dataview.transform.traces import Trace

_BATCH_RECORDS = 4096
_BATCH_VALUES = 4 << 20  # Wide outputs, such as one-hot ones, get fewer records to a batch.

_here: dict[str, Any] = {}  # The functions that this process has traced, by folder.
_loading = threading.Lock()


class Program:
    """Gives some tensors of a trace for a batch. A pickle holds only where to find the function."""

    def __init__(self, folder: str, feeds: list[Feed], batch_records: int, module: str) -> None:
        self._folder = folder
        self._feeds = feeds
        self._module = module
        self.batch_records = batch_records
        self.inputs = sorted({name for name, _ in feeds})

    def __call__(self, tensors: Mapping[str, Sequence[np.ndarray]]) -> list[Any]:
        """Take the parts of each input. Return NumPy arrays, and flat Arrow ones for strings."""
        with _loading:
            function = _here.get(self._folder) or _loaded(self._folder, self._module).program
        results = function(*(tf.constant(tensors[name][place]) for name, place in self._feeds))
        return [np.asarray(each) for each in results]


@contextlib.contextmanager
def program_of(
    trace: Trace, fetches: Sequence[tf.Tensor], effects: Sequence[str], *, save: bool
) -> Iterator[Program]:
    """Within this, the program runs in this process and, with `save`, in any other."""
    function, feeds = trace.graph.extract(fetches, effects)
    folder = f"{trace.folder}/program-{uuid.uuid4().hex}"
    if save:
        module = trace.module if function.captured_inputs else tf.Module()
        module.program = function
        tf.saved_model.save(module, folder)
    width = sum(math.prod(size or 1 for size in each.shape[1:]) for each in fetches if each.shape)
    records = max(1, min(_BATCH_RECORDS, _BATCH_VALUES // max(width, 1)))
    _here[folder] = function
    try:
        yield Program(folder, feeds, records, trace.user_module)
    finally:
        del _here[folder]


@functools.lru_cache(1)
def _loaded(folder: str, user_module: str) -> Any:
    # What it imports may register ops, as TensorFlow Text does.
    with contextlib.suppress(ImportError):
        importlib.import_module(user_module)
    return tf.saved_model.load(folder)
