"""From what a user names, files or an artifact and perhaps a decoder, to a Source."""

from __future__ import annotations

import dataclasses
import warnings
from collections.abc import Iterable, Iterator, Sequence
from typing import TYPE_CHECKING, Any, TypeAlias, cast

from tfx_dataview.errors import (
    ArgumentError,
    ArgumentTypeError,
    DataViewWarning,
    DecoderError,
)
from tfx_dataview.files.filesystem import AnyPath
from tfx_dataview.files.finding import Files
from tfx_dataview.files.splits import files_of
from tfx_dataview.protos.descriptors import (
    DescriptorSet,
    MessageType,
    is_message_type,
    types_in,
    types_of,
)
from tfx_dataview.protos.message_types import MessageTypes
from tfx_dataview.protos.paths import DEFAULT_DEPTH
from tfx_dataview.protos.typed import Selection, TypedDecoder
from tfx_dataview.readers import artifacts
from tfx_dataview.readers.predictions.logs import is_log_type
from tfx_dataview.readers.predictions.prediction_decoder import (
    Predictions,
    are_predictions,
    records_in,
)
from tfx_dataview.records.arrow_decoder import ArrowDecoder
from tfx_dataview.records.containers.choosing import (
    ContainerName,
    check_container,
    choose_container,
)
from tfx_dataview.records.containers.container import TableContainer
from tfx_dataview.records.containers.in_memory import TABLE_PATH, InMemory, as_table, is_table
from tfx_dataview.records.containers.parquet import ParquetRows
from tfx_dataview.records.examples.feature_decoder import (
    RecordType,
    detect_record_type,
    example_decoder,
)
from tfx_dataview.records.source import OnDamage, Source
from tfx_dataview.records.tables import TableDecoder
from tfx_dataview.views.view_decoder import ViewDecoder

if TYPE_CHECKING:
    import pandas as pd
    import pyarrow as pa
    from tfx.types import Artifact, Channel
    from tfx_bsl.coders.tf_graph_record_decoder import TFGraphRecordDecoder

# Files; Examples artifacts (one, several, or a channel that holds them); or a table in memory.
SourceLike: TypeAlias = "Files | Artifact | Iterable[Artifact] | Channel | pa.Table | pd.DataFrame"
# A decoder, the folder of a saved view, or a generated message class or its descriptor.
DecoderLike: TypeAlias = "TFGraphRecordDecoder | AnyPath | MessageType"


@dataclasses.dataclass(frozen=True)
class Decoding:
    """What a user has said of the records' type, which may be nothing."""

    decoder: DecoderLike | ArrowDecoder | None = None
    record_type: RecordType = "auto"

    @property
    def has_type(self) -> bool:
        return self.decoder is not None or self.record_type != "auto"

    @property
    def types(self) -> MessageTypes | None:
        """The message type that the decoder reads. A graph does not say."""
        return None if self.decoder is None else self._chosen(None).types

    def of(self, files: Source, names: Sequence[str] | None = None) -> Source:
        """Return the files with a decoder of these columns, after a look at their first records."""
        if files.container.is_table:
            table = cast(TableContainer, files.container.of_columns(names))
            table.schema(files.paths[0])  # Refuses another file format.
            return files.with_decoder(TableDecoder(files.paths, table, names))
        files.require_a_record()
        if self.has_type and not are_predictions(files.sample()):
            return self._of_records(files, names)
        if not self.has_type:
            try:
                return self._of_records(files, names)
            except DecoderError:
                if not are_predictions(files.sample()):
                    raise
        return self._of_predictions(files, names)

    def required(self, files: Source, names: Sequence[str] | None) -> Source:
        """As `of`, and refuse now a name that no record has."""
        source = self.of(files, names)
        source.decoder.require(names or (), source)
        return source

    def has(self, files: Source, name: str) -> bool:
        """Tell whether the records have a column of this name."""
        try:
            self.required(files, [name])
        except (ArgumentError, DecoderError):
            return False
        return True

    def _of_records(self, files: Source, names: Sequence[str] | None) -> Source:
        if self.decoder is None:
            found = example_decoder(files.paths, self.record_type, names, files.container)
            return files.with_decoder(found)
        if self.record_type != "auto":
            raise ArgumentError(
                "Pass a decoder or a record_type, not both: a decoder knows its type."
            )
        sample = files.sample()  # Refuses another file format before TensorFlow is imported.
        chosen = self._chosen(names)
        for batch in sample[:1]:
            chosen.check(batch)
        return files.with_decoder(chosen)

    def _of_predictions(self, logs: Source, names: Sequence[str] | None) -> Source:
        """This describes the records inside the logs, unless it can be meant for the logs."""
        records = records_in(logs)
        if self.decoder is None:
            if not (self.has_type or names or detect_record_type(records.paths, records.container)):
                return logs.with_decoder(Predictions.beside(None))
        elif (types := self.types) is None:
            warnings.warn(
                f"{logs.paths[0]} holds PredictionLogs, and this decoder is given each log whole. "
                "For a row for each prediction, give the message type of the records in them, or "
                "none.",
                DataViewWarning,
                stacklevel=4,
            )
            return self._of_records(logs, names)
        elif is_log_type(types):
            return self._of_records(logs, names)
        return logs.with_decoder(Predictions.beside(self._of_records(records, names).decoder))

    def _chosen(self, names: Sequence[str] | None) -> ArrowDecoder:
        if not isinstance(self.decoder, ArrowDecoder):
            return ViewDecoder(self.decoder, names)
        return self.decoder.project(names) if names else self.decoder


def open_files(
    source: SourceLike,
    decoding: Decoding,
    *,
    split: str | None = None,
    on_damage: OnDamage = "fail",
    container: ContainerName = "auto",
    record_column: str | None = None,
) -> tuple[Source, Decoding]:
    """Find the files and their container. Also return `decoding`, or else an artifact's view."""
    check_container(container, record_column)
    has_type = decoding.has_type
    if is_table(source):
        if has_type or record_column or container != "auto" or split is not None:
            raise ArgumentError(
                "A table in memory is decoded already, and takes no decoder, type, container, "
                "record column or split. Leave that out."
            )
        return Source(
            [TABLE_PATH], on_damage=on_damage, container=InMemory(as_table(source))
        ), decoding
    given = list(source) if isinstance(source, Iterator) else source
    if getattr(given, "type_name", None) == "InferenceResult":
        given = [artifact.uri for artifact in _held(given)]
    if examples := _artifacts(given):
        split = _split(examples, split)
        paths = artifacts.table_files(examples, split) or artifacts.split_files(examples, split)
        if not has_type:
            decoding = Decoding(artifacts.bound_view(examples))
    else:
        paths = files_of(given, split, warns=True)
    chosen = choose_container(paths, container, record_column, has_type=has_type)
    return Source(paths, on_damage=on_damage, container=chosen), decoding


def open_source(
    source: SourceLike, *, record_type: RecordType = "auto", on_damage: OnDamage = "fail"
) -> Source:
    """Return records that need no decoder, after a look at the first ones."""
    files, decoding = open_files(source, Decoding(record_type=record_type), on_damage=on_damage)
    return decoding.of(files)


def examples_source(examples: Sequence[Artifact], split: str) -> Source:
    """Return one split's records, decoded by the bound view, their definition or their format."""
    if paths := artifacts.table_files(examples, split):
        return Decoding().of(Source(paths, container=ParquetRows(), cure="run ExampleGen again"))
    files = artifacts.split_source(examples, split)
    if types := artifacts.unbound_types(examples):
        decoder = TypedDecoder(Selection(types, max_depth=DEFAULT_DEPTH))
        artifacts.check_decoder(examples, decoder)
        return files.with_decoder(decoder)
    return Decoding(*artifacts.decoding_of(examples, files))._of_records(files, None)


def typed_decoder(
    decoder: DecoderLike | None,
    descriptor_set: DescriptorSet | None,
    message_type: str | None,
    proto_path: Sequence[AnyPath],
    **selection: Any,
) -> TypedDecoder | None:
    """Return the decoder of a typed table, if the arguments of `read` name a message type."""
    if descriptor_set is not None and message_type is not None and decoder is None:
        return TypedDecoder(
            Selection(types_in(descriptor_set, message_type, proto_path), **selection)
        )
    if descriptor_set is not None or message_type is not None or proto_path:
        raise ArgumentError(
            "Pass descriptor_set and message_type together, and no decoder with them."
        )
    if is_message_type(decoder):
        return TypedDecoder(Selection(types_of(decoder), **selection))
    for name in ("rows", "max_depth"):
        if selection[name] is not None:
            raise ArgumentError(
                f"{name} needs a message type, as in dv.read(files, Event, {name}=...). "
                "A decoder takes such options itself."
            )
    return None


def column_names(columns: Iterable[str] | None, argument: str = "columns") -> list[str] | None:
    """Return `columns` as a list without repeats. One name stands for a list of it."""
    if columns is None:
        return None
    is_many = isinstance(columns, Iterable) and not isinstance(columns, str)
    names = list(columns) if is_many else [columns]
    if not names and argument == "columns":
        raise ArgumentError("columns is empty. Name at least one, or leave it out to read all.")
    if not all(isinstance(name, str) for name in names):
        raise ArgumentTypeError(f"{argument} must be a list of names, not {columns!r}.")
    return list(dict.fromkeys(map(str, names)))


def _held(source: Any) -> list[Any]:
    """Return the artifacts of a channel, or else `source` as a list."""
    # By their attributes, since an import of TFX's classes brings TensorFlow.
    if hasattr(source, "type_name") and not hasattr(source, "uri"):
        if not (found := list(source.get())):
            raise ArgumentError(
                "The channel holds no artifact yet. Run its component in an InteractiveContext, "
                "or take the artifact from the metadata store."
            )
        source = found
    return list(source) if isinstance(source, Iterable) else [source]


def _artifacts(source: Any) -> list[Any]:
    items = _held(source)
    if not all(hasattr(item, "mlmd_artifact") for item in items):
        return []
    for item in items:
        if item.type_name != "Examples":
            raise ArgumentTypeError(f"Expected an Examples artifact, not a {item.type_name}.")
    return items


def _split(examples: list[Any], split: str | None) -> str:
    names = artifacts.split_names(examples)
    if split is None and len(names) != 1:
        raise ArgumentError(f"Say which split to read, with split=. The examples have {names}.")
    return names[0] if split is None else split
