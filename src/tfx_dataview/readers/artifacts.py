"""What Examples artifacts hold: their splits, their files, their definitions and their view."""

from __future__ import annotations

import functools
import json
import os
import warnings
from collections.abc import Sequence
from typing import TYPE_CHECKING

from tfx_dataview.errors import ArgumentError, DataViewWarning, DecoderError, did_you_mean
from tfx_dataview.files.dates import span_name
from tfx_dataview.files.finding import find_files
from tfx_dataview.protos.definition import definition_in
from tfx_dataview.readers.agreement import Agreement, Decodes, Span, agreements, require_agreement
from tfx_dataview.records.examples.feature_decoder import RecordType, detect_record_type
from tfx_dataview.records.source import Source
from tfx_dataview.views.manifest import read_plan

if TYPE_CHECKING:
    from tfx.types import Artifact

    from tfx_dataview.protos.message_types import MessageTypes
    from tfx_dataview.records.arrow_decoder import ArrowDecoder

# TFX's names for these custom properties. Its own constants come with an import of TensorFlow.
VIEW_URI = "data_view_uri"
VIEW_TIME = "data_view_create_time_since_epoch"
PAYLOAD_FORMAT = "payload_format"
_FILE_FORMAT = "file_format"
_SPLIT_PATTERNS = "custom_split_pattern"
_FEATURE_MAPS = (
    "tensorflow.Example",
    "tensorflow.SequenceExample",
    "tensorflow.serving.ExampleListWithContext",
)

COMPONENT_CURE = (
    "import the source files with dv.DataViewExampleGen. Given their message type, it finds such "
    "a record there, and drops up to max_damaged of them"
)


def split_names(examples: Sequence[Artifact]) -> list[str]:
    """Return the name of each split that any of the artifacts has, in their order."""
    return list(dict.fromkeys(name for artifact in examples for name in _splits(artifact)))


def split_locations(examples: Sequence[Artifact], split: str) -> list[str]:
    """Return the folder or pattern of `split` in each artifact that has it, as TFRecord files."""
    for artifact in filter(_is_table, examples):
        raise ArgumentError(
            f"The examples at {artifact.uri} are Parquet tables, not TFRecord files. They take no "
            "view: give them to DataViewStatisticsGen or to TFX's own components."
        )
    return _locations(examples, split)


def _locations(examples: Sequence[Artifact], split: str) -> list[str]:
    names = split_names(examples)
    if split not in names:
        raise ArgumentError(
            f"The examples have no split named {split!r}, only {names}"
            f"{did_you_mean(split, names) or '.'}"
        )
    return [_splits(artifact)[split] for artifact in examples if split in _splits(artifact)]


def split_files(examples: Sequence[Artifact], split: str) -> list[str]:
    """Return the data files of `split`, over all the artifacts."""
    return find_files(split_locations(examples, split))


def split_source(examples: Sequence[Artifact], split: str) -> Source:
    """Return the records of `split` for a component, which has no way to skip damage."""
    return Source(split_files(examples, split), cure=COMPONENT_CURE)


def table_files(examples: Sequence[Artifact], split: str) -> list[str] | None:
    """Return the files of `split` if the examples are Parquet tables."""
    return find_files(_locations(examples, split)) if all(map(_is_table, examples)) else None


def span_of(examples: Artifact) -> int:
    """Return the span of Examples. TFX's ExampleGen sets only the custom property."""
    return int(examples.span or examples.get_int_custom_property("span"))


def bound_view(examples: Sequence[Artifact]) -> str | None:
    """Return the folder of the view to read the artifacts through, if they have one.

    Raises:
        DecoderError: A span disagrees with that view.
    """
    if view := newest_view(examples):
        require_agreement(compare_spans(examples, view))
    return view


def compare_spans(examples: Sequence[Artifact], view: str | None = None) -> list[Agreement]:
    """Tell for each artifact, in order, whether it can be read through the view in a folder.

    Without `view` it is the one that components will choose, so that they take those that agree.
    """
    chosen = view or newest_view(examples)
    plan = read_plan(chosen) if chosen else None
    found = agreements(_spans(examples), Decodes(plan.types, plan.paths) if plan else None)
    kept = [at for at, each in enumerate(found) if each.agrees]
    rest = [examples[at] for at in kept]
    if view is None and rest and newest_view(rest) != chosen:  # It went with its span.
        for at, again in zip(kept, compare_spans(rest), strict=True):
            found[at] = again
    return found


def check_decoder(examples: Sequence[Artifact], decoder: ArrowDecoder) -> None:
    """Raise DecoderError if a span disagrees with a decoder that is not the bound view."""
    types = decoder.types
    decodes = Decodes(types, getattr(decoder, "paths", ())) if types else None
    require_agreement(agreements(_spans(examples), decodes))


def unbound_types(examples: Sequence[Artifact]) -> MessageTypes | None:
    """Return the newest span's message type, for records that nothing else says how to read."""
    definition = None if newest_view(examples) else definition_in(max(examples, key=span_of).uri)
    return definition.types if definition and definition.types.root not in _FEATURE_MAPS else None


def _spans(examples: Sequence[Artifact]) -> list[Span]:
    return [
        Span(
            span_name(span_of(each)) if span_of(each) else each.uri,
            span_of(each),
            definition_in(each.uri),
            functools.partial(_all_splits, each),
        )
        for each in examples
    ]


def _all_splits(examples: Artifact) -> Source:
    return Source(find_files(_splits(examples).values()))


def newest_view(examples: Sequence[Artifact]) -> str | None:
    """Return the newest view that is bound to the artifacts, as TFX picks it, with no check."""
    unbound = [artifact.uri for artifact in examples if not _text(artifact, VIEW_URI)]
    if len(unbound) == len(examples):
        return None
    if unbound:
        raise ArgumentError(
            f"Some of the examples have a view, and these have none: {unbound}. "
            "Pass the output of DataViewBinder for every span."
        )
    newest = max(examples, key=lambda artifact: int(artifact.get_custom_property(VIEW_TIME) or 0))
    return _text(newest, VIEW_URI)


def decoding_of(examples: Sequence[Artifact], files: Source) -> tuple[str | None, RecordType]:
    """Return the view or else the record type for a component. Warn where TFX's would differ."""
    formats = {_text(artifact, PAYLOAD_FORMAT) or "FORMAT_TF_EXAMPLE" for artifact in examples}
    view = bound_view(examples)
    if view is None:
        return None, _record_type(files, formats)
    if formats != {"FORMAT_PROTO"}:
        warnings.warn(
            f"The view {view} is applied here, but TFX's own components will ignore it, because "
            "the payload format is not FORMAT_PROTO. Bind it with dv.DataViewBinder.",
            DataViewWarning,
            stacklevel=2,
        )
    return view, "auto"


def _record_type(files: Source, formats: set[str]) -> RecordType:
    paths = files.paths
    if formats == {"FORMAT_TF_SEQUENCE_EXAMPLE"}:
        return "sequence"
    found = detect_record_type(paths, files.container)
    if found is None:
        raise DecoderError(
            f"The records of {paths[0]} are not Examples, SequenceExamples or ranking lists, and "
            "have no view. Pass the `output_examples` of dv.DataViewBinder."
        )
    # ExampleGen declares Examples unless it is told otherwise, whatever the records are.
    if formats == {"FORMAT_TF_EXAMPLE"} and found == "sequence":
        warnings.warn(
            f"The records of {paths[0]} are declared as Examples, but are SequenceExamples. They "
            "are read whole here, but TFX's own components will leave out their feature lists. "
            "Give ExampleGen payload_format=FORMAT_TF_SEQUENCE_EXAMPLE.",
            DataViewWarning,
            stacklevel=3,
        )
    return "auto"


def _splits(artifact: Artifact) -> dict[str, str]:
    from tfx.types import artifact_utils

    if patterns := _text(artifact, _SPLIT_PATTERNS):
        return {name: os.path.join(artifact.uri, p) for name, p in json.loads(patterns).items()}
    names = artifact_utils.decode_split_names(artifact.split_names)
    return {name: artifact_utils.get_split_uri([artifact], name) for name in names}


def _is_table(artifact: Artifact) -> bool:
    return "PARQUET" in _text(artifact, _FILE_FORMAT) + _text(artifact, PAYLOAD_FORMAT)


def _text(artifact: Artifact, name: str) -> str:
    return artifact.get_string_custom_property(name)
