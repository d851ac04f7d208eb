"""A tf.data.Dataset that Python code feeds, and that raises this package's errors."""

from __future__ import annotations

import contextlib
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
import tensorflow as tf

# TensorFlow has no public way to change how a dataset iterates or batches.
from tensorflow.python.data.ops import dataset_ops, iterator_ops


class Feed:
    """Python chunks as a dataset, remembering the error that ended them.

    TensorFlow turns whatever Python code raises into an OpError that keeps only the text.
    """

    def __init__(self, chunks: Callable[[], Iterator[Any]], signature: Any) -> None:
        def generate() -> Iterator[Any]:
            with self.remembering():
                for chunk in chunks():
                    yield tf.nest.map_structure(_own_copy, chunk)

        self._failure: Exception | None = None
        self.dataset = tf.data.Dataset.from_generator(generate, output_signature=signature)

    @contextlib.contextmanager
    def remembering(self) -> Iterator[None]:
        """Keep the error of Python code that the dataset runs."""
        try:
            yield
        except Exception as error:
            self._failure = error
            raise

    def explain(self, error: tf.errors.OpError) -> None:
        """Raise the Python error behind `error`, if there is one."""
        if self._failure and type(self._failure).__name__ in error.message:
            raise self._failure from None


def _own_copy(value: Any) -> Any:
    """TensorFlow borrows an array of numbers, and an op may write its result over a slice of it."""
    return value.copy() if isinstance(value, np.ndarray) and value.dtype != object else value


class FedDataset(dataset_ops.UnaryUnchangedStructureDataset):
    """`dataset`, which was built on `feed`. Iterating it raises the feed's own errors."""

    def __init__(self, dataset: tf.data.Dataset, feed: Feed) -> None:
        super().__init__(dataset, dataset._variant_tensor)
        # A bound method, as tf.data would otherwise track the feed's attributes for checkpoints.
        self._explain = feed.explain

    def __iter__(self) -> Any:
        if not tf.executing_eagerly():
            return super().__iter__()
        with tf.device(self._variant_tensor.device):
            return _ExplainingIterator(self, self._explain)


class _ExplainingIterator(iterator_ops.OwnedIterator):
    def __init__(self, dataset: tf.data.Dataset, explain: Callable[[Any], None]) -> None:
        super().__init__(dataset)
        self._explain = explain

    def __next__(self) -> Any:
        try:
            return super().__next__()
        except tf.errors.OpError as error:
            self._explain(error)
            raise
