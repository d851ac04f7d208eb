"""`gen_tensorflow_dataset`: arrays and frames, local or distributed, as a tf.data.Dataset."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np
import tensorflow as tf

from tfx_dataview.compat.arrays.cells import Cells, Uneven, cast, convert
from tfx_dataview.compat.arrays.chunks import Chunked, chunked
from tfx_dataview.errors import ArgumentError, ArgumentTypeError
from tfx_dataview.readers.tfdata.feed import FedDataset, Feed


def gen_tensorflow_dataset(
    tensors: Any,
    output_shapes: Any = None,
    output_types: Any = None,
    fetch_kwargs: Mapping[str, Any] | None = None,
) -> tf.data.Dataset:
    """Return a dataset with one element for each row of `tensors`.

    A frame of numbers, or of text, gives a vector for each row. Any other frame gives a dict by
    column name, and so does one whose output type is a dict.

    Args:
        tensors: A NumPy array, a list, a pandas DataFrame or Series, a Dask or Mars array,
            DataFrame or Series, or a tuple of these with equal lengths.
        output_shapes: The shape of a row, or a tuple with one for each input. Inferred if None.
        output_types: The type of a row, or a tuple with one for each input. Inferred if None.
        fetch_kwargs: Passed to Mars's `fetch` or Dask's `compute`, for each chunk.

    Raises:
        ArgumentError: The inputs differ in length, or do not fit the shapes or types.
    """
    data = tensors if isinstance(tensors, tuple) else (tensors,)
    if not data:
        raise ArgumentError("The tuple is empty; pass at least one array.")
    sources = [chunked(item, dict(fetch_kwargs or {})) for item in data]
    length = _common_length(sources)
    shapes = _one_each(output_shapes, len(data), "output_shapes")
    types = _one_each(output_types, len(data), "output_types")
    inputs = [
        _ChunkedArray(source, shape, dtype, f"input {i}" if len(data) > 1 else "the input")
        for i, (source, shape, dtype) in enumerate(zip(sources, shapes, types, strict=True))
    ]
    return _RowDataset(inputs, length)


def _common_length(sources: Sequence[Chunked]) -> int | None:
    if len(sources) == 1:
        return sources[0].length
    lengths = [s.measure() if s.length is None and s.measure else s.length for s in sources]
    if len(set(lengths)) > 1:
        raise ArgumentError(f"The inputs must have equal lengths, but they have {lengths} rows.")
    return lengths[0]


def _one_each(given: Any, count: int, name: str) -> Sequence[Any]:
    if given is None:
        return [None] * count
    several = isinstance(given, tuple | list)
    if count == 1:
        # (3,) is a shape, but ((3,),) and (tf.int64,) are tuples of one.
        wrapped = several and len(given) == 1 and not isinstance(given[0], int | np.integer | None)
        return given if wrapped else [given]
    if not several or len(given) != count:
        raise ArgumentError(f"{name} needs one entry for each of the {count} inputs: {given!r}")
    return given


class _ChunkedArray:
    """One input: the spec of its rows, and its chunks as arrays that fit the spec."""

    def __init__(self, source: Chunked, shape: Any, dtype: Any, what: str) -> None:
        self._source, self._what = source, what
        self._dtype = _numpy_type(dtype)
        chunks = source.fetch()
        head = next(chunks)
        while not len(head):  # An empty chunk does not show what its objects are.
            following = next(chunks, None)
            if following is None:
                break
            head = following
        self._whole = source.length == len(head)
        self._head = convert(head, self._dtype, what)
        self.spec: Any
        if isinstance(self._head, dict):
            if shape is not None and not isinstance(shape, Mapping):
                raise ArgumentError(f"A row of {what} is a dict, so its shape must be one too.")
            self.spec = {
                name: _row_spec(column, (shape or {}).get(name), f"column {name} of {what}")
                for name, column in self._head.items()
            }
        else:
            self.spec = _row_spec(self._head, shape, what)
        if not self._whole:
            self._head = {}

    def chunks(self) -> Iterator[list[Cells]]:
        """Yield the chunks that have rows, each in the order of `tf.nest.flatten(self.spec)`."""
        specs = tf.nest.flatten(self.spec)
        fetched = (convert(c, self._dtype, self._what) for c in self._source.fetch() if len(c))
        for chunk in [self._head] if self._whole else fetched:
            columns = [chunk[n] for n in sorted(chunk)] if isinstance(chunk, dict) else [chunk]
            if len(columns) != len(specs):
                raise ArgumentError(f"The chunks of {self._what} have different columns.")
            if _length(columns[0]):
                yield [self._fit(c, spec) for c, spec in zip(columns, specs, strict=True)]

    def _fit(self, column: Cells, spec: tf.TensorSpec) -> Cells:
        _row_spec(column, spec.shape, self._what)  # Raises for a row of another shape.
        column = cast(column, spec.dtype.as_numpy_dtype, self._what)
        if spec.shape.is_fully_defined() or isinstance(column, Uneven):
            return column
        shape = np.array(column.shape[1:], np.int64)
        return Uneven(column.ravel(), np.tile(shape, (len(column), 1)))


def _numpy_type(dtype: Any) -> Any:
    if isinstance(dtype, Mapping):
        return {str(name): _numpy_type(value) for name, value in dtype.items()}
    try:
        return None if dtype is None else tf.as_dtype(dtype).as_numpy_dtype
    except TypeError as error:
        raise ArgumentTypeError(f"{dtype!r} in output_types is not a TensorFlow type.") from error


def _row_spec(column: Cells, given: Any, what: str) -> tf.TensorSpec:
    if isinstance(column, Uneven):
        dtype, shapes = column.values.dtype, np.unique(column.shapes, axis=0).tolist()
        shape = tf.TensorShape([None] * column.shapes.shape[1])
    else:
        dtype, shapes = column.dtype, [column.shape[1:]]
        shape = tf.TensorShape(shapes[0])
    try:
        shape = shape if given is None else tf.TensorShape(given)
    except (TypeError, ValueError) as error:
        raise ArgumentTypeError(f"{given!r} in output_shapes is not a shape.") from error
    for found in shapes:
        if not shape.is_compatible_with(found):
            raise ArgumentError(
                f"{what} has a row of shape {tuple(found)}, where {shape} is expected. "
                "In output_shapes, give None for a dimension that varies."
            )
    return tf.TensorSpec(shape, tf.as_dtype(dtype))


def _length(column: Cells) -> int:
    return len(column.shapes if isinstance(column, Uneven) else column)


def _split(column: Cells, rows: int) -> tuple[Cells, Cells]:
    if isinstance(column, Uneven):
        cut = column.shapes[:rows].prod(axis=1).sum()
        values, shapes = column
        return Uneven(values[:cut], shapes[:rows]), Uneven(values[cut:], shapes[rows:])
    return column[:rows], column[rows:]


def _aligned(inputs: Sequence[_ChunkedArray]) -> Iterator[tuple[Cells, ...]]:
    """Yield the same rows of every input, whatever the bounds of their chunks."""
    streams = [item.chunks() for item in inputs]
    held: list[list[Cells]] = [[] for _ in inputs]
    while True:
        held = [
            columns if columns and _length(columns[0]) else next(stream, [])
            for columns, stream in zip(held, streams, strict=True)
        ]
        if not any(held):
            return
        if not all(held):
            raise ArgumentError("The inputs must have equal lengths, but one has ended early.")
        rows = min(_length(columns[0]) for columns in held)
        parts = [[_split(column, rows) for column in columns] for columns in held]
        yield tuple(first for columns in parts for first, _ in columns)
        held = [[rest for _, rest in columns] for columns in parts]


def _chunk_spec(row: tf.TensorSpec) -> Any:
    if row.shape.is_fully_defined():
        return tf.TensorSpec([None, *row.shape], row.dtype)
    return Uneven(tf.TensorSpec([None], row.dtype), tf.TensorSpec([None, None], tf.int64))


def _by_row(column: Any) -> Any:
    if not isinstance(column, Uneven):
        return column
    sizes = tf.reduce_prod(column.shapes, axis=1)
    return Uneven(tf.RaggedTensor.from_row_lengths(column.values, sizes), column.shapes)


def _reshaped(row: Any, spec: tf.TensorSpec) -> tf.Tensor:
    if not isinstance(row, Uneven):
        return row
    return tf.ensure_shape(tf.reshape(row.values, row.shapes), spec.shape)


class _RowDataset(FedDataset):
    """Rows whose `batch` cuts the chunks directly, instead of splitting and joining each row."""

    def __init__(self, inputs: Sequence[_ChunkedArray], length: int | None) -> None:
        structure = inputs[0].spec if len(inputs) == 1 else tuple(item.spec for item in inputs)
        specs = tf.nest.flatten(structure)
        feed = Feed(lambda: _aligned(inputs), tuple(map(_chunk_spec, specs)))

        def pack(*columns: Any) -> Any:
            return tf.nest.pack_sequence_as(structure, list(map(_reshaped, columns, specs)))

        if all(spec.shape.is_fully_defined() for spec in specs):
            chunks = feed.dataset.map(pack).prefetch(1)
            rows = chunks.unbatch()
        else:
            chunks = None
            rows = feed.dataset.map(lambda *c: tuple(map(_by_row, c))).unbatch().map(pack)
        super().__init__(_with_length(rows, length), feed)
        self._feed, self._chunks, self._length = feed, chunks, length

    def batch(
        self, batch_size: Any, drop_remainder: Any = False, *args: Any, **kwargs: Any
    ) -> tf.data.Dataset:
        plain = isinstance(batch_size, int) and batch_size > 0 and isinstance(drop_remainder, bool)
        if self._chunks is None or not plain:
            return super().batch(batch_size, drop_remainder, *args, **kwargs)
        count = self._length
        if count is not None:
            count = count // batch_size if drop_remainder else -(-count // batch_size)
        batches = self._chunks.rebatch(batch_size, drop_remainder)
        return FedDataset(_with_length(batches, count), self._feed)


def _with_length(dataset: tf.data.Dataset, length: int | None) -> tf.data.Dataset:
    if length is None:
        return dataset
    return dataset.apply(tf.data.experimental.assert_cardinality(length))
