"""Protos as tf.data, decoded by the kernel. The graph only cuts their columns into batches."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator
from typing import Any

import numpy as np
import pyarrow as pa
import tensorflow as tf

from tfx_dataview.buffers import bytes_of, offsets_of, to_numpy
from tfx_dataview.errors import UndecodableError
from tfx_dataview.protos.flat import FlatDecoder
from tfx_dataview.protos.table import SoundRecordError
from tfx_dataview.readers.tfdata.feed import Feed
from tfx_dataview.readers.tfdata.options import DatasetOptions
from tfx_dataview.readers.tfdata.stream import RecordStream, with_label
from tfx_dataview.records.batches import RawBatch
from tfx_dataview.records.source import Source

_INTEGERS = tf.TensorSpec([None], tf.int64)
# Fields that no record has share their zeros in Arrow, but each takes its own room as a tensor.
_CHUNK_BYTES = 256 << 20


def kernel_dataset(source: Source, kernel: FlatDecoder, options: DatasetOptions) -> tf.data.Dataset:
    """Return the batches that `record_dataset` gives with the graph of the same plan."""
    return _KernelBatches(source.with_decoder(kernel), kernel, options).dataset()


class _KernelBatches:
    """A chunk is some vectors, and a table of where each batch starts and stops in each of them."""

    def __init__(self, source: Source, kernel: FlatDecoder, options: DatasetOptions) -> None:
        self._source = source
        self._kernel = kernel
        self._options = options
        self._stream = RecordStream(source, options, trial=kernel)
        self._types = {field.name: _value_type(field.type) for field in kernel.schema}
        # Outputs with the same dimension share its row splits. Values go by their output's name.
        self._dimensions = {name: kernel.ragged_dimensions(name) for name in self._types}
        splits = {("splits", key): _INTEGERS for keys in self._dimensions.values() for key in keys}
        self._vectors = splits | {
            ("values", name): _INTEGERS if dtype == tf.string else tf.TensorSpec([None], dtype)
            for name, dtype in self._types.items()
        }
        self._strings = [name for name, dtype in self._types.items() if dtype == tf.string]

    def dataset(self) -> tf.data.Dataset:
        table = tf.TensorSpec([None, 2 * len(self._vectors)], tf.int64)
        texts = (tf.TensorSpec([], tf.string),) * len(self._strings)
        feed = Feed(self._chunks, (table, *self._vectors.values(), *texts))
        return self._stream.dataset(feed, self._cut)

    def _chunks(self) -> Iterator[tuple[Any, ...]]:
        for raw in self._stream.raw_chunks():
            for columns, count in self._decoded(raw):
                yield self._taken_apart(columns, count)

    def _decoded(self, raw: RawBatch) -> Iterator[tuple[pa.RecordBatch, int]]:
        """Yield whole batches, as many at once as decode together, and their number of records."""
        size, columns = self._options.batch_size, None
        with contextlib.suppress(UndecodableError, SoundRecordError):
            columns = self._kernel(raw)
        if len(raw) <= size:
            yield self._in_parts(raw) if columns is None else columns, len(raw)
        elif columns is not None and columns.nbytes <= _CHUNK_BYTES:
            yield columns, len(raw)
        else:
            del columns
            half = max(len(raw) // size // 2, 1) * size
            yield from self._decoded(raw.slice(0, half))
            yield from self._decoded(raw.slice(half, len(raw)))

    def _in_parts(self, raw: RawBatch) -> pa.RecordBatch:
        """Decode one batch that is too large to decode at once, or name the record to blame."""
        parts = list(self._source.numbered(self._stream.decode(raw)))
        joined = [pa.concat_arrays(each) for each in zip(*(p.columns for p in parts), strict=True)]
        return pa.RecordBatch.from_arrays(joined, schema=parts[0].schema)

    def _taken_apart(self, columns: pa.RecordBatch, count: int) -> tuple[Any, ...]:
        size, index_name = self._options.batch_size, self._kernel.record_index_column
        rows = np.append(np.arange(0, count, size), count)
        if index_name:
            rows = to_numpy(columns.column(index_name).values).searchsorted(rows)
        vectors, cuts, texts = {}, {}, []
        for name, column in zip(columns.schema.names, columns.columns, strict=True):
            bounds = rows
            for key in self._dimensions[name]:
                offsets = vectors["splits", key] = offsets_of(column)
                cuts["splits", key] = bounds[:-1], np.diff(bounds) + 1
                bounds, column = offsets[bounds], column.values
            values = column if self._dimensions[name] else column.values
            is_text = self._types[name] == tf.string
            cuts["values", name] = bounds[:-1], np.diff(bounds) + is_text
            vectors["values", name] = offsets_of(values) if is_text else to_numpy(values)
            if is_text:
                texts.append(bytes_of(values).tobytes())
        if index_name:
            vectors["values", index_name] = vectors["values", index_name] % size
        table = np.stack([each for key in self._vectors for each in cuts[key]], axis=1)
        return table, *(vectors[key] for key in self._vectors), *texts

    def _cut(self, table: tf.Tensor, *rest: tf.Tensor) -> tf.data.Dataset:
        texts = dict(zip(self._strings, rest[len(self._vectors) :], strict=True))

        def batch(cuts: tf.Tensor) -> Any:
            each = iter(tf.split(cuts, 2 * len(self._vectors)))
            parts = {
                key: tf.slice(vector, next(each), next(each))
                for key, vector in zip(self._vectors, rest, strict=False)
            }
            splits = {
                key: part - part[0] for (kind, key), part in parts.items() if kind == "splits"
            }
            outputs = {}
            for name, keys in self._dimensions.items():
                values = parts["values", name]
                if name in texts:
                    values = tf.strings.substr(texts[name], values[:-1], values[1:] - values[:-1])
                outputs[name] = tf.RaggedTensor.from_nested_row_splits(
                    tf.ensure_shape(values, [None]), [splits[key] for key in keys], validate=False
                )
            return with_label(outputs, self._options.label_key)

        return tf.data.Dataset.from_tensor_slices(table).map(batch)


def _value_type(kind: pa.DataType) -> tf.DType:
    while pa.types.is_large_list(kind):
        kind = kind.value_type
    return tf.string if kind == pa.large_binary() else tf.as_dtype(kind.to_pandas_dtype())
