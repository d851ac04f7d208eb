"""A tf.data.Dataset that Python code feeds, and that raises this package's errors."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from typing import Any

import tensorflow as tf

# TensorFlow has no public way to change how a dataset iterates or batches.
from tensorflow.python.data.ops import dataset_ops, iterator_ops

from tfx_dataview.errors import DataViewError


class Feed:
    """Python chunks as a dataset, remembering the error that ended them.

    TensorFlow turns whatever a generator raises into an OpError that keeps only the text.
    `diagnose` is called after any other OpError, to raise a better one if it can.
    """

    def __init__(
        self,
        chunks: Callable[[], Iterator[Any]],
        signature: Any,
        diagnose: Callable[[], None] | None = None,
    ) -> None:
        failures: list[DataViewError] = []

        def generate() -> Iterator[Any]:
            try:
                yield from chunks()
            except DataViewError as error:
                failures[:] = [error]
                raise

        self._failures = failures
        self._diagnose = diagnose
        self.dataset = tf.data.Dataset.from_generator(generate, output_signature=signature)

    def explain(self, error: tf.errors.OpError) -> None:
        """Raise the DataViewError behind `error`, if there is one."""
        for failure in self._failures:
            if type(failure).__name__ in error.message:
                raise failure from None
        if self._diagnose and isinstance(
            error, tf.errors.InvalidArgumentError | tf.errors.DataLossError
        ):
            self._diagnose()


class FedDataset(dataset_ops.UnaryUnchangedStructureDataset):
    """`dataset`, which was built on `feed`. Iterating it raises the feed's own errors."""

    def __init__(self, dataset: tf.data.Dataset, feed: Feed) -> None:
        super().__init__(dataset, dataset._variant_tensor)
        # A bound method, as tf.data would otherwise track the feed's attributes for checkpoints.
        self._explain = feed.explain

    def __iter__(self) -> Any:
        if not tf.executing_eagerly():
            return super().__iter__()
        with tf.compat.v1.colocate_with(self._variant_tensor):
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
