"""From what a user names, files or an artifact and perhaps a decoder, to a Source."""

from __future__ import annotations

import dataclasses
import itertools
import warnings
from collections.abc import Iterable, Iterator, Sequence
from typing import TYPE_CHECKING, Any, TypeAlias

from tfx_dataview.errors import (
    ArgumentError,
    ArgumentTypeError,
    DataViewWarning,
    DecoderError,
    did_you_mean,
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
from tfx_dataview.protos.flat import FlatDecoder
from tfx_dataview.protos.message_types import MessageTypes
from tfx_dataview.protos.typed import Selection, TypedDecoder
from tfx_dataview.readers import artifacts
from tfx_dataview.readers.predictions.logs import is_log_type
from tfx_dataview.readers.predictions.prediction_decoder import (
    Predictions,
    are_predictions,
    records_in,
)
from tfx_dataview.records.columns import leaves, spellings
from tfx_dataview.records.containers.choosing import (
    ContainerName,
    check_container,
    choose_container,
)
from tfx_dataview.records.containers.container import TableContainer
from tfx_dataview.records.containers.in_memory import TABLE_PATH, InMemory, as_table, is_table
from tfx_dataview.records.containers.parquet import ParquetRows
from tfx_dataview.records.examples.feature_decoder import (
    FeatureDecoder,
    RecordType,
    detect_record_type,
    example_decoder,
)
from tfx_dataview.records.source import OnDamage, Source
from tfx_dataview.records.tables import TableDecoder
from tfx_dataview.statistics.table_columns import describable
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


def open_source(
    source: SourceLike,
    decoder: DecoderLike | None = None,
    *,
    split: str | None = None,
    record_type: RecordType = "auto",
    columns: Iterable[str] | None = None,
    on_damage: OnDamage = "fail",
    container: ContainerName = "auto",
    record_column: str | None = None,
) -> Source:
    """Find the files and their decoder, and look at the first records. See `read`."""
    names = column_names(columns)
    check_container(container, record_column)
    has_type = decoder is not None or record_type != "auto"
    if is_table(source):
        if has_type or record_column or container != "auto" or split is not None:
            raise ArgumentError(
                "A table in memory is decoded already, and takes no decoder, type, container, "
                "record column or split. Leave that out."
            )
        return _table([TABLE_PATH], InMemory(as_table(source)), names, on_damage)
    given = replayable(source)
    if getattr(given, "type_name", None) == "InferenceResult":
        given = [artifact.uri for artifact in _held(given)]
    if examples := _artifacts(given):
        split = _split(examples, split)
        paths = artifacts.table_files(examples, split) or artifacts.split_files(examples, split)
        if not has_type:
            decoder = artifacts.bound_view(examples)
    else:
        paths = files_of(given, split, warns=True)
    chosen = choose_container(paths, container, record_column, has_type=has_type)
    if isinstance(chosen, ParquetRows):
        return _table(paths, ParquetRows(names), names, on_damage)
    files = Source(paths, on_damage=on_damage, container=chosen)
    files.require_a_record()
    if decoder is None and record_type == "auto":
        try:
            return _decoded(files, None, record_type, names)
        except DecoderError:
            if not are_predictions(files.sample()):
                raise
    elif not are_predictions(files.sample()):
        return _decoded(files, decoder, record_type, names)
    return _predictions(files, decoder, record_type, names)


def _predictions(
    logs: Source, decoder: DecoderLike | None, record_type: RecordType, names: list[str] | None
) -> Source:
    """The arguments describe the records inside the logs, unless they can be meant for the logs."""
    records = records_in(logs)
    if decoder is None:
        is_known = record_type != "auto" or detect_record_type(records.paths, records.container)
        if not is_known and not names:
            return logs.with_decoder(Predictions.beside(None))
    elif (types := _types_read_by(decoder)) is None:
        warnings.warn(
            f"{logs.paths[0]} holds PredictionLogs, and this decoder is given each log whole. For "
            "a row for each prediction, give the message type of the records in them, or none.",
            DataViewWarning,
            stacklevel=5,
        )
        return _decoded(logs, decoder, record_type, names)
    elif is_log_type(types):
        return _decoded(logs, decoder, record_type, names)
    fields = _decoded(records, decoder, record_type, names).decoder
    return logs.with_decoder(Predictions.beside(fields))


def _types_read_by(decoder: DecoderLike) -> MessageTypes | None:
    """Return None for a graph, which does not say what it reads."""
    if isinstance(decoder, TypedDecoder):
        return decoder.selection.types
    flat = decoder if isinstance(decoder, FlatDecoder) else ViewDecoder(decoder).kernel
    return flat.plan.types if flat else None


def replayable(source: SourceLike) -> Any:
    """Return `source` in a form that can be read again, which an iterator or a stream cannot."""
    if is_table(source):
        return as_table(source)
    return list(source) if isinstance(source, Iterator) else source


def examples_source(examples: Sequence[Artifact], split: str) -> Source:
    """Return one split's records, decoded by the bound view or else as their payload format."""
    if paths := artifacts.table_files(examples, split):
        table = describable(_table(paths, ParquetRows(), None, "fail"))
        return dataclasses.replace(table, cure="run ExampleGen again")
    files = artifacts.split_source(examples, split)
    return _decoded(files, *artifacts.decoding_of(examples, files), None)


def _table(
    paths: list[str], container: TableContainer, names: list[str] | None, on_damage: OnDamage
) -> Source:
    container.schema(paths[0])  # Refuses another file format.
    return Source(paths, TableDecoder(paths, container, names), on_damage, container)


def _decoded(
    files: Source, decoder: DecoderLike | None, record_type: RecordType, names: list[str] | None
) -> Source:
    if decoder is None:
        return files.with_decoder(example_decoder(files.paths, record_type, names, files.container))
    if record_type != "auto":
        raise ArgumentError("Pass a decoder or a record_type, not both: a decoder knows its type.")
    sample = files.sample()  # Refuses another file format before TensorFlow is imported.
    chosen = (
        decoder if isinstance(decoder, TypedDecoder | FlatDecoder) else ViewDecoder(decoder, names)
    )
    for batch in sample[:1]:
        chosen.check(batch)
    return files.with_decoder(chosen)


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


def require_columns(source: Source, names: list[str] | None) -> None:
    """Refuse a feature that no record has. This reads only until each has been seen."""
    if isinstance(source.decoder, Predictions) and source.decoder.record:
        source = records_in(source).with_decoder(source.decoder.record)
    if not names or not isinstance(source.decoder, FeatureDecoder):
        return
    unseen, has_records = set(names), False
    for batch, _ in source.batches(losses=[]):
        has_records = True
        unseen -= {name for path, _ in leaves(batch) for name in (path[0], *spellings(path))}
        if not unseen:
            return
    if has_records:
        decoder = dataclasses.replace(source.decoder, projections=())
        whole = dataclasses.replace(source, decoder=decoder, on_damage="skip")
        first = itertools.islice(whole.batches(losses=[]), 1)
        known = [path[-1] for batch, _ in first for path, _ in leaves(batch)]
        name = min(unseen)
        raise ArgumentError(f"No record has a feature {name!r}{did_you_mean(name, known) or '.'}")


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
