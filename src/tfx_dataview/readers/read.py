"""`read` and `Records`: records as Arrow, pandas, NumPy, tf.data, statistics or a TFXIO."""

from __future__ import annotations

import copy
import functools
import numbers
import warnings
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple, TypedDict, cast

import numpy as np
import pyarrow as pa

from tfx_dataview.arguments import whole_number
from tfx_dataview.errors import (
    ArgumentError,
    DataViewWarning,
    RecordError,
    needing_tfx,
)
from tfx_dataview.files.filesystem import AnyPath
from tfx_dataview.files.partitions import partition_keys
from tfx_dataview.protos.descriptors import DescriptorSet
from tfx_dataview.readers.opening import (
    DecoderLike,
    Decoding,
    SourceLike,
    column_names,
    open_files,
    typed_decoder,
)
from tfx_dataview.readers.tables import frames
from tfx_dataview.readers.tables.c_stream import export_stream
from tfx_dataview.readers.tfdata.options import DatasetOptions
from tfx_dataview.records.arrow_decoder import Undecoded
from tfx_dataview.records.batches import BATCH_RECORDS
from tfx_dataview.records.containers.choosing import ContainerName
from tfx_dataview.records.examples.feature_decoder import RecordType
from tfx_dataview.records.origins import WithOrigin
from tfx_dataview.records.source import OnDamage, Source
from tfx_dataview.records.uniform import UniformSchema
from tfx_dataview.views.view_decoder import ViewDecoder
from tfx_dataview.wording import argument

if TYPE_CHECKING:
    import pandas as pd
    import tensorflow as tf
    from tensorflow_metadata.proto.v0.statistics_pb2 import DatasetFeatureStatisticsList

    from tfx_dataview.readers.tfdata.tfxio import ViewTFXIO
    from tfx_dataview.statistics.options import StatisticsOptions
    from tfx_dataview.statistics.profile import Profile
    from tfx_dataview.statistics.workers import Progress


class ReadOptions(TypedDict, total=False):
    """The arguments of `read`, for functions that pass them on."""

    decoder: DecoderLike | None
    split: str | None
    record_type: RecordType
    columns: Iterable[str] | None
    on_damage: OnDamage
    bytes_features: Iterable[str]
    descriptor_set: DescriptorSet | None
    message_type: str | None
    proto_path: Sequence[AnyPath]
    rows: str | None
    max_depth: int | None
    container: ContainerName
    record_column: str | None
    with_origin: bool


def read(
    source: SourceLike,
    decoder: DecoderLike | None = None,
    *,
    split: str | None = None,
    record_type: RecordType = "auto",
    columns: Iterable[str] | None = None,
    on_damage: OnDamage = "fail",
    bytes_features: Iterable[str] = (),
    descriptor_set: DescriptorSet | None = None,
    message_type: str | None = None,
    proto_path: Sequence[AnyPath] = (),
    rows: str | None = None,
    max_depth: int | None = None,
    container: ContainerName = "auto",
    record_column: str | None = None,
    with_origin: bool = False,
) -> Records:
    """Open records or a table. Only the first records are read until a result is asked for.

    Args:
        source: A file, folder, pattern or list of them, or Examples artifacts. Or a table: Parquet
            files, an Arrow table, or a data frame of pandas or Polars.
        decoder: The records' generated message class or its descriptor, for a typed table. Or a
            decoder, or the folder of a saved view. Examples, SequenceExamples and ranking lists
            need none, and an artifact that is bound to a view brings its own. BulkInferrer's output
            gives a row for each prediction, and this then describes the records in it.
        split: Which split to read, of the artifacts or of a folder that has several.
        record_type: "auto", "example", "sequence" or "example-list".
        columns: The features, outputs or paths to read, in this order. None is all of them.
        on_damage: "fail", or "skip" to carry on after damage and warn of what was lost.
        bytes_features: Columns that stay bytes, whatever they hold.
        descriptor_set: With no class: `protoc -o` output, a .proto file or a FileDescriptorSet.
        message_type: The name of the records' message in it.
        proto_path: More folders for the imports of a .proto file.
        rows: With a message type, the path of a repeated field. Each element becomes a row.
        max_depth: With a message type, how often a recursive one may occur along a path. Left out
            it is 2, with a warning if a record goes deeper.
        container: "auto", "tfrecord", "delimited" (varint lengths), "message" (one in each file)
            or "parquet". "auto" takes delimited files only if it is told the records' type.
        record_column: The column of Parquet files that holds serialized records.
        with_origin: Adds `_file`, `_record`, and a text column for each `key=value` folder.

    Returns:
        The records, to take as Arrow, pandas, NumPy, tf.data or statistics. Under "fail", each of
        those raises a RecordError, with the file and index, at a damaged record.

    Raises:
        FileError: No file matches, or the first is of another format.
        DecoderError: The first records are not of the decoder's type, or they need a decoder.
        ArgumentError: An argument cannot be used.
    """
    binary = column_names(bytes_features, "bytes_features") or []
    names = column_names(columns)
    chosen = {"columns": names, "rows": rows, "max_depth": max_depth, "bytes_features": binary}
    typed = typed_decoder(decoder, descriptor_set, message_type, proto_path, **chosen)
    files, decoding = open_files(
        source,
        Decoding(typed or decoder, record_type),
        split=split,
        on_damage=on_damage,
        container=container,
        record_column=record_column,
    )
    if binary and files.container.is_table:
        raise ArgumentError(
            "A table's columns keep their own types. Leave out " + argument("bytes_features") + "."
        )
    return Records(decoding.of(files, names), names, binary, with_origin, decoding)


class Records:
    """Files and their decoder, as `read` returns them. Each method reads the files anew."""

    def __init__(
        self,
        source: Source,
        columns: list[str] | None = None,
        bytes_features: Sequence[str] = (),
        with_origin: bool = False,
        reopen: Decoding | None = None,
    ) -> None:
        self._source = WithOrigin.around(source) if with_origin else source
        self._choice = _Choice(columns, bytes_features, reopen if columns else None)
        self._whole = self  # Of a shard: all the records, which set its columns and types.
        self._scanned: tuple[UniformSchema, list[RecordError]] | None = None

    def __getstate__(self) -> dict[str, Any]:
        return self.__dict__ | {
            "_choice": self._choice._replace(decoding=None)
        }  # It may not pickle.

    def __repr__(self) -> str:
        first, *others = self._source.paths or ["no file"]
        return f"<Records of {first}{f' and {len(others):,} more files' if others else ''}>"

    @property
    def schema(self) -> pa.Schema:
        """The Arrow schema. Without a message type it depends on every record, and takes a pass."""
        return (
            decoder.schema
            if (decoder := self._source.decoder).is_fixed
            else self._whole._scan()[0].schema
        )

    @property
    def losses(self) -> list[RecordError]:
        """What on_damage="skip" leaves out: each has a `path`, an `index` and a `reason`."""
        return list(self._scan()[1])

    def batches(
        self,
        batch_size: int = BATCH_RECORDS,
        *,
        uniform: bool = True,
        shuffle: bool = False,
        seed: int | None = None,
    ) -> Iterator[pa.RecordBatch]:
        """Stream Arrow batches of at most `batch_size` records, in bounded memory.

        All have the one `schema`. With `uniform=False` there is no pass to find it first, and
        each batch has the columns and types that suit its own records.

        With `shuffle`, each batch but the last has `batch_size` rows, or 128 MB of them, drawn from
        a pool that is filled from all over the files. A `seed` gives the same order every time.
        """
        whole_number("batch_size", batch_size)
        if not shuffle:
            decoded = functools.partial(self._decoded, batch_size=batch_size)
            return self._uniform_batches(decoded) if uniform else self._own_batches(batch_size)
        if not uniform:
            raise ArgumentError("Shuffled batches all have one schema. Leave out uniform=False.")
        from tfx_dataview.readers.tables.shuffled import from_all_over, shuffled

        random = np.random.default_rng(None if seed is None else int(seed) % 2**64)
        rows = self._rows
        mixed = self._uniform_batches(lambda lost: rows.numbered(from_all_over(rows, lost, random)))
        return shuffled(mixed, batch_size, random)

    def shard(self, index: int, count: int, *, equal: bool = False) -> Records:
        """Return part `index`, from 0, of `count` disjoint parts that together hold all records.

        The parts are even, also within one file. Each has the columns and types of the whole.

        With `equal`, all have exactly as many records, and the last few records may be in none.
        That takes a pass to count them. Parts of such parts are cut by count too.

        Raises:
            ArgumentError: `index` is not one of 0 to `count - 1`.
        """
        whole_number("count", count)
        if not isinstance(index, numbers.Integral) or not 0 <= index < count:
            raise ArgumentError(f"index must be one of 0 to {count - 1}, not {index!r}.")
        part = copy.copy(self)
        source = self._counted if equal and not self._source.portion else self._source
        part._source = source.part(int(index), int(count), equal=equal)
        part._scanned = None
        return part

    def to_arrow(self) -> pa.Table:
        """Return all rows as a table."""
        kept: list[pa.RecordBatch] = []
        fitted, losses = self._scan(kept)
        _warn_of(losses)
        kept.reverse()  # Each batch is dropped as soon as it is conformed.
        batches = [fitted.conform(kept.pop()) for _ in range(len(kept))]
        return pa.Table.from_batches(batches, fitted.schema)

    def to_pandas(self) -> pd.DataFrame:
        """Return all rows as a DataFrame. Integers with nulls are nullable, never floats.

        A message that is not repeated is spread into dotted columns.
        """
        return frames.to_pandas(self.to_arrow())

    def to_numpy(self) -> dict[str, np.ndarray]:
        """Return an array for each column. Numbers with nulls are masked arrays."""
        return frames.to_numpy(self.to_arrow())

    @needing_tfx("to_tf_dataset")
    def to_tf_dataset(
        self,
        batch_size: int = 128,
        label_key: str | None = None,
        shuffle: bool = False,
        **options: Any,
    ) -> tf.data.Dataset:
        """Return batches of tensors: a dict, or (dict, label) given a `label_key`.

        The other options are shuffle_buffer_size, shuffle_seed, num_epochs, drop_final_batch,
        cache, prefetch_buffer_size, reader_num_threads and parser_num_threads.
        """
        named = {"batch_size": batch_size, "label_key": label_key, "shuffle": shuffle}
        checked = DatasetOptions.of(named | options)
        view = self._view
        from tfx_dataview.readers.tfdata.from_kernel import kernel_dataset
        from tfx_dataview.readers.tfdata.pipeline import record_dataset

        if view.kernel:
            return kernel_dataset(self._source, view.kernel, checked)
        return record_dataset(self._source.with_decoder(view), checked, view.decode_record)

    @needing_tfx("tfxio")
    def tfxio(self, raw_record_column_name: str | None = None) -> ViewTFXIO:
        """Return a tfx-bsl TFXIO, which may also give each record's bytes in a column."""
        from tfx_dataview.readers.tfdata.tfxio import ViewTFXIO

        return ViewTFXIO(self._source, self._view, raw_record_column_name)

    def profile(self, options: StatisticsOptions | None = None) -> Profile:
        """Return the profile of all records, which can be saved, added to others and checked."""
        return profile_of(self, options, checked_by=())

    def statistics(self, options: StatisticsOptions | None = None) -> DatasetFeatureStatisticsList:
        """Return the statistics of all records, in TFDV's format."""
        return profile_of(self, options, checked_by=None).statistics()

    def __arrow_c_stream__(self, requested_schema: Any = None) -> Any:
        """Stream the batches to DuckDB, Polars or any other reader of this protocol."""
        reader = pa.RecordBatchReader.from_batches(self.schema, self.batches())
        return export_stream(reader, requested_schema)

    @property
    def _rows(self) -> Source:
        return self._source.with_decoder(self._source.decoder.for_tables())

    def _require_columns(self) -> None:
        self._source.decoder.require(self._choice.columns or (), self._whole._source)

    def _decoded(
        self, losses: list[RecordError] | None, batch_size: int = BATCH_RECORDS
    ) -> Iterator[pa.RecordBatch]:
        return self._rows.numbered(self._rows.batches(losses=losses, max_records=batch_size))

    def _new_schema(self) -> UniformSchema:
        return self._rows.decoder.fitting(self._choice.columns, self._choice.bytes_features)

    def _scan(
        self, kept: list[pa.RecordBatch] | None = None
    ) -> tuple[UniformSchema, list[RecordError]]:
        if self._scanned is None or kept is not None:
            self._require_columns()
            is_part = self._whole is not self and not self._source.decoder.is_fixed
            fitted = copy.deepcopy(self._whole._scan()[0]) if is_part else self._new_schema()
            losses: list[RecordError] = []
            for batch in self._decoded(losses):
                fitted.observe(batch)
                if kept is not None:
                    kept.append(batch)
            fitted.warn_of_unknown_names()
            self._scanned = fitted, losses
        return self._scanned

    def _uniform_batches(
        self, decoded: Callable[[list[RecordError] | None], Iterator[pa.RecordBatch]]
    ) -> Iterator[pa.RecordBatch]:
        if self._source.decoder.is_fixed:
            yield from decoded(None)
            return
        scanned, losses = self._whole._scan()
        _warn_of(losses)
        found: list[RecordError] = []
        changed = f"The files of {self!r} have changed. Call dv.read again."
        yield from copy.deepcopy(scanned).conforming(decoded(found), changed)
        if len(found) > len(losses):
            _warn_of(found)

    def _own_batches(self, batch_size: int) -> Iterator[pa.RecordBatch]:
        for batch in self._decoded(None, batch_size):
            fitted = self._new_schema()
            fitted.observe(batch)
            yield fitted.conform(batch)

    @functools.cached_property
    def _counted(self) -> Source:
        return self._source.counted()

    @functools.cached_property
    def _view(self) -> ViewDecoder:
        """A decoder that gives tensors."""
        decoder = self._source.decoder
        if decoder.no_tensors:
            raise ArgumentError(decoder.no_tensors)
        if (view := decoder.as_view()) is not None:
            return cast(ViewDecoder, view) if view is decoder else ViewDecoder(view)
        from tfx_dataview.readers.tfdata.inferred import inferred_view

        self._require_columns()
        return inferred_view(self._whole._source)


class _Choice(NamedTuple):
    """Which columns were asked for, and what gives the same records with other ones."""

    columns: list[str] | None
    bytes_features: Sequence[str]
    decoding: Decoding | None


def source_of(records: Records) -> Source:
    return records._source


def profile_of(
    records: Records,
    options: StatisticsOptions | None,
    checked_by: Sequence[str] | None,
    progress: Progress | None = None,
) -> Profile:
    """As `Records.profile`. The other arguments are those of `compute_profile`."""
    from tfx_dataview.statistics.engine import compute_profile
    from tfx_dataview.statistics.options import StatisticsOptions

    records._require_columns()
    options, source = StatisticsOptions.of(options), records._source
    columns, _, decoding = records._choice
    hidden: list[str] = []
    if columns and decoding:
        # The features that slice and weigh need not be among those to describe.
        needed = (n for o, n in options.named_features() if o in ("slice_by", "weight_feature"))
        hidden = [
            n for n in dict.fromkeys(needed) if n not in columns and not source.decoder.owns(n)
        ]
        files = source.with_decoder(Undecoded())
        keys = partition_keys(source.paths) if hidden else []
        hidden = [name for name in hidden if name not in keys or decoding.has(files, name)]
        if hidden:
            wider = decoding.of(files, [*columns, *hidden])
            source = WithOrigin.around(wider) if source.decoder.names_files else wider
    return compute_profile(source, options, progress=progress, checked_by=checked_by, hidden=hidden)


def _warn_of(losses: list[RecordError]) -> None:
    if losses:
        more = f" And in {len(losses) - 1:,} more places: see .losses." if losses[1:] else ""
        warnings.warn(f"Skipped damage in {losses[0]}{more}", DataViewWarning, stacklevel=3)
