"""The executor of DataViewJoin."""

from __future__ import annotations

import warnings
from collections.abc import Iterator, Sequence
from typing import Any

from absl import logging
from tfx.components.example_gen import utils
from tfx.components.util import examples_utils
from tfx.dsl.components.base import base_beam_executor
from tfx.proto import example_gen_pb2
from tfx.types import Artifact, artifact_utils

from tfx_dataview.beam.counts import read_counts
from tfx_dataview.beam.join_fields import Into, Key
from tfx_dataview.beam.join_records import JoinFields, JoinRecords
from tfx_dataview.errors import ArgumentError, DataViewWarning, DecoderError
from tfx_dataview.files.dates import span_name
from tfx_dataview.protos.comparison import compare
from tfx_dataview.protos.definition import Definition, definition_in
from tfx_dataview.protos.survey import Survey, numbers_of
from tfx_dataview.protos.whole import WholeRecords
from tfx_dataview.readers.artifacts import split_names, split_source
from tfx_dataview.stock.execution import Artifacts, single, span_of

_FINGERPRINT = utils.FINGERPRINT_PROPERTY_NAME


class Executor(base_beam_executor.BaseBeamExecutor):
    """Writes each split again, with the other log's records appended to its own."""

    def Do(
        self, input_dict: Artifacts, output_dict: Artifacts, exec_properties: dict[str, Any]
    ) -> None:
        cure = "Join each span as it arrives, and resolve spans from the binder's output."
        examples, output = (
            single(input_dict, "examples", cure),
            single(output_dict, "output_examples"),
        )
        others = _others(input_dict)
        definition = definition_in(examples.uri)
        if definition is None:
            raise ArgumentError(
                f"The examples at {examples.uri} do not say their message type. Take them in with "
                "dv.DataViewExampleGen, and give it descriptor_set and message_type."
            )
        fields = _fields(definition, exec_properties)
        splits = {name: split_source([examples], name) for name in split_names([examples])}
        sources = [split_source([each], name) for each in others for name in split_names([each])]
        joined = _joined_definition(definition, others, fields.into)
        with self._make_beam_pipeline() as pipeline:
            pipeline | JoinRecords(splits, sources, fields, joined, output.uri)

        output.split_names = artifact_utils.encode_split_names(list(splits))
        output.span, output.version = span_of(examples), examples.version
        output.set_int_custom_property(utils.SPAN_PROPERTY_NAME, output.span)
        # The pusher tells by this whether a model is of new data.
        origins = (e.get_string_custom_property(_FINGERPRINT) or e.uri for e in [examples, *others])
        output.set_string_custom_property(_FINGERPRINT, "\n".join(origins))
        examples_utils.set_payload_format(output, example_gen_pb2.FORMAT_PROTO)
        examples_utils.set_file_format(output, "tfrecords_gzip")
        counts = read_counts(output.uri)
        for name, count in counts.items():
            output.set_int_custom_property(name, count)
        logging.info("Joined: %s.", ", ".join(f"{n:,} {name}" for name, n in counts.items()))


def _others(inputs: Artifacts) -> list[Artifact]:
    """Return the second log, oldest span first, with no record twice."""
    channels = (_last_runs(inputs[key]) for key in sorted(inputs) if key.startswith("other"))
    found: dict[str, Artifact] = {}
    for each in (artifact for channel in channels for artifact in channel):
        found.setdefault(each.uri.rstrip("/"), each)
    if not found:
        raise ArgumentError("`other` holds no examples. Take in a span of the other log first.")
    origins = [(span_of(e), e.get_string_custom_property(_FINGERPRINT)) for e in found.values()]
    for span, _ in {each for each in origins if each[1] and origins.count(each) > 1}:
        warnings.warn(
            f"Two channels of `other` have {span_name(span)}, and seem to be the same files. Their "
            "records are attached twice. Give each ExampleGen its own range_config.",
            DataViewWarning,
            stacklevel=2,
        )
    return sorted(found.values(), key=span_of)


def _last_runs(channel: Sequence[Artifact]) -> Iterator[Artifact]:
    """A resolver gives every run of a span, and each would attach its records again."""
    runs: dict[object, list[Artifact]] = {}
    for each in sorted(channel, key=lambda each: (each.version, each.id)):
        has_span = each.span or each.has_custom_property(utils.SPAN_PROPERTY_NAME)
        runs.setdefault(span_of(each) if has_span else each.uri, []).append(each)
    for *earlier, last in runs.values():
        if any(each.uri != last.uri for each in earlier):
            logging.warning(
                "`other` has %d runs of %s, and only the last is joined: %s.",
                len(earlier) + 1,
                span_name(span_of(last)),
                last.uri,
            )
        yield last


def _fields(definition: Definition, properties: dict[str, Any]) -> JoinFields:
    try:
        into = Into(definition.types, properties["into"])
        key = Key(definition.types, properties["on"])
    except DecoderError as error:
        raise DecoderError(
            f"{error} A span keeps the definition of its first run. If the field was added since, "
            "run its ExampleGen once with trust_definition=True."
        ) from error
    other_key = Key(into.types, properties.get("other_on") or properties["on"])
    if key.is_number != other_key.is_number:
        raise ArgumentError(
            f"Of {key.name} and {other_key.name}, one is a number and one is text, so nothing "
            "could match."
        )
    if numbers_of(into.steps) in definition.survey.written:
        raise ArgumentError(
            f"Some of the records have {into.name} already, and the join would add to it. Give "
            "`into` a field that is not logged."
        )
    return JoinFields(key, other_key, into)


def _joined_definition(first: Definition, others: Sequence[Artifact], into: Into) -> Definition:
    """Return the output's definition, with an empty survey, if `into` can hold the other log."""
    written, is_trusted = first.ever_written, first.is_trusted
    for each in others:
        definition = definition_in(each.uri)
        is_trusted = is_trusted and definition is not None and definition.is_trusted
        if definition is None:
            for batch in split_source([each], split_names([each])[0]).sample()[:1]:
                WholeRecords(into.types).check(batch)
            continue
        sides = f"{span_name(span_of(each))} of `other`", into.name
        comparison = compare(definition.types, into.types, names=sides)
        if reasons := [found.reason for found in comparison.disagreements if not found.is_new]:
            raise DecoderError(f"The other log would be misread: {'; '.join(reasons)}.")
        for note in comparison.notes:
            warnings.warn(f"In {into.types.root}, {note}.", DataViewWarning, stacklevel=2)
        # A field that the other log has is not new, even if no record that matched has it.
        written |= {numbers_of(into.steps) + numbers for numbers in definition.ever_written}
    return Definition(first.types, Survey(), written, is_trusted)
