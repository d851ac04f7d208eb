"""The executor of DataViewExampleGen, and the driver that finds its span and fingerprint."""

from __future__ import annotations

import contextlib
import glob
import hashlib
import os
import re
import warnings
from typing import Any

from tfx.components.example_gen import driver, utils
from tfx.components.util import examples_utils
from tfx.dsl.components.base import base_beam_executor
from tfx.dsl.io import fileio
from tfx.proto import example_gen_pb2
from tfx.types import artifact_utils
from tfx.utils import io_utils, proto_utils

from tfx_dataview.arguments import whole_number
from tfx_dataview.beam.counts import read_counts
from tfx_dataview.beam.damage_list import DAMAGE_FILE, read_damage
from tfx_dataview.beam.hash_splits import HashSplits, check_key_type
from tfx_dataview.beam.import_records import ImportRecords, InputSplit, RecordCheck
from tfx_dataview.beam.record_choice import RecordChoice, columns_of
from tfx_dataview.beam.user_module import UserModule
from tfx_dataview.errors import ArgumentError, DataViewWarning, DecoderError, FileError
from tfx_dataview.files.finding import find_files
from tfx_dataview.protos.comparison import compare
from tfx_dataview.protos.definition import Definition, definition_in
from tfx_dataview.protos.descriptors import types_in
from tfx_dataview.protos.first_definitions import FirstDefinition
from tfx_dataview.protos.message_types import MessageTypes
from tfx_dataview.protos.typed import Selection, TypedDecoder
from tfx_dataview.protos.whole import WholeRecords
from tfx_dataview.records.arrow_decoder import ArrowDecoder, Undecoded
from tfx_dataview.records.containers.choosing import choose_container
from tfx_dataview.records.examples.feature_decoder import (
    FeatureDecoder,
    detect_record_type,
    example_decoder,
)
from tfx_dataview.records.source import Source
from tfx_dataview.stock.execution import Artifacts, single

# The end of a pattern that we know and TensorFlow does not: `**` and what follows it, or `@N`.
_OWN_ENDING = re.compile(r"(?<=/)\*\*(/[^{}]*)?$|@(\d+|\*)(\.[^/{}]*)?$")


class Driver(driver.FileBasedDriver):
    """TFX's own, for our patterns, with a fingerprint of all the files that will be read."""

    def resolve_exec_properties(
        self, exec_properties: dict[str, Any], *args: Any, **kwargs: Any
    ) -> dict[str, Any]:
        config = _input_config(exec_properties)
        endings = {}
        for split in config.splits:  # TFX looks for spans with a wildcard in place of such an end.
            if "{" in split.pattern and (ending := _OWN_ENDING.search(split.pattern)):
                split.pattern, endings[split.name] = (
                    f"{split.pattern[: ending.start()]}*",
                    ending[0],
                )
        plain = exec_properties | {"input_config": proto_utils.proto_to_json(config)}
        properties = super().resolve_exec_properties(plain, *args, **kwargs)
        config = _input_config(properties)
        for split in config.splits:
            if split.name in endings:
                split.pattern = split.pattern[:-1] + endings[split.name]
        properties["input_config"] = proto_utils.proto_to_json(config)

        lines = list(map(_unseen_files, _patterns(properties).values()))
        first = _first_definition(properties, properties[utils.SPAN_PROPERTY_NAME]).load()
        if first and first.is_trusted:  # Or the cache would bring back what the user has overruled.
            lines.append(f"\ntrusted:{hashlib.sha256(first.types.descriptor_set).hexdigest()}")
        if properties.get("module_file"):  # As a runtime parameter, its path says nothing of edits.
            lines.append(f"\nmodule:{UserModule.read(properties['module_file']).digest}")
        properties[utils.FINGERPRINT_PROPERTY_NAME] += "".join(lines)
        return properties


class Executor(base_beam_executor.BaseBeamExecutor):
    """Writes each split as gzip TFRecord files, their definition, and what it dropped."""

    def Do(
        self, input_dict: Artifacts, output_dict: Artifacts, exec_properties: dict[str, Any]
    ) -> None:
        max_damaged = whole_number("max_damaged", exec_properties.get("max_damaged") or 0, 0)
        examples = single(output_dict, "examples")
        # TFX's driver sets only custom properties of these names.
        examples.span = examples.get_int_custom_property(utils.SPAN_PROPERTY_NAME)
        examples.version = examples.get_int_custom_property(utils.VERSION_PROPERTY_NAME)
        first = _first_definition(exec_properties, examples.span)
        inputs, definition = _inputs(exec_properties, max_damaged, first)
        with self._make_beam_pipeline() as pipeline:
            pipeline | ImportRecords(inputs, examples.uri, max_damaged, definition=definition)

        if definition and (surveyed := definition_in(examples.uri)):
            first.keep(surveyed)
            for note in surveyed.survey.notes():
                warnings.warn(f"In {surveyed.types.root}, {note}.", DataViewWarning, stacklevel=2)
        names = [name for each in inputs for name in each.splits.buckets]
        examples.split_names = artifact_utils.encode_split_names(names)
        examples_utils.set_payload_format(examples, exec_properties["output_data_format"])
        examples_utils.set_file_format(examples, "tfrecords_gzip")
        for name, count in read_counts(examples.uri).items():
            examples.set_int_custom_property(name, count)
        damaged = sum(damage.records for damage in read_damage(examples.uri))
        examples.set_int_custom_property("damaged", damaged)
        if damaged:
            listed = os.path.join(examples.uri, DAMAGE_FILE)
            message = (
                f"Damaged records were dropped, which count as at least {damaged:,}. "
                f"{listed} lists them."
            )
            warnings.warn(message, DataViewWarning, stacklevel=2)


def _input_config(properties: dict[str, Any]) -> example_gen_pb2.Input:
    return proto_utils.json_to_proto(properties["input_config"], example_gen_pb2.Input())


def _patterns(properties: dict[str, Any]) -> dict[str, str]:
    splits = _input_config(properties).splits
    return {split.name: os.path.join(properties["input_base"], split.pattern) for split in splits}


def _unseen_files(pattern: str) -> str:
    """Return a line for the fingerprint, unless TensorFlow's glob finds all of our files."""
    files = []
    with warnings.catch_warnings(), contextlib.suppress(FileError):  # The executor gives both.
        warnings.simplefilter("ignore", DataViewWarning)
        files = find_files(pattern)
    if set(files) <= set(fileio.glob(pattern)) and not _OWN_ENDING.search(pattern):
        return ""
    parts = [io_utils.generate_fingerprint(file, glob.escape(file)) for file in files]
    return f"\nfiles_in_folders:{hashlib.sha256(os.fsencode(''.join(parts))).hexdigest()}"


def _first_definition(properties: dict[str, Any], span: int) -> FirstDefinition:
    patterns = [split.pattern for split in _input_config(properties).splits]
    folder = properties.get("first_definitions")
    return FirstDefinition(folder, span, properties["input_base"], patterns)


def _inputs(
    properties: dict[str, Any], max_damaged: int, first: FirstDefinition
) -> tuple[list[InputSplit], Definition | None]:
    given = _input_config(properties)
    output = proto_utils.json_to_proto(properties["output_config"], example_gen_pb2.Output())
    try:
        utils.generate_output_split_names(given, output)
    except RuntimeError as error:
        raise ArgumentError(f"input_config and output_config do not fit: {error}") from error
    buckets = {split.name: split.hash_buckets for split in output.split_config.splits}
    keys = {properties.get("split_by"), output.split_config.partition_feature_name} - {None, ""}
    if len(keys) > 1:
        raise ArgumentError("split_by and partition_feature_name differ. Give one of them.")
    if keys and not buckets:
        raise ArgumentError("The splits of input_config are kept as they are. Leave out split_by.")
    key = keys.pop() if keys else None

    sources = {n: _files(p, properties, max_damaged) for n, p in _patterns(properties).items()}
    definition = None
    if properties.get("descriptor_set"):
        types = types_in(properties["descriptor_set"], properties["message_type"])
        is_trusted = bool(properties.get("trust_definition"))
        definition = first.definition(types, is_trusted, list(sources.values()))
    module = UserModule.read(properties["module_file"]) if properties.get("module_file") else None
    inputs = []
    for name, files in sources.items():
        if definition:
            check, of_key = _of_protos(files, definition.types), _key_of_protos(types, key)
        else:
            check, of_key = _of_examples(files, properties, key)
        splits, choice = HashSplits(buckets or {name: 1}, key, of_key), None
        if module and definition:
            choice = RecordChoice(module, files, _columns_of_protos(module, types, definition))
        elif module:
            choice = RecordChoice(module, files, decoder := _columns_of_examples(module, files))
            check = Undecoded() if decoder else check  # Decoding any feature checks the record.
        if not (choice and choice.splits):
            splits = splits.fitted_to(files)
        elif key or not buckets:
            other = "split_by" if key else "input_config, whose splits are kept as they are,"
            raise ArgumentError(f"Both {other} and split_fn say how to split. Give one of them.")
        inputs.append(InputSplit(files, check, splits, choice))
    return inputs, definition


def _files(pattern: str, properties: dict[str, Any], max_damaged: int) -> Source:
    paths = find_files(pattern)
    is_proto = properties["output_data_format"] == example_gen_pb2.FORMAT_PROTO
    container = choose_container(
        paths,
        properties.get("container") or "auto",
        properties.get("record_column") or None,
        has_type=bool(properties.get("descriptor_set")) or not is_proto,
    )
    if container.is_table:
        raise FileError(f"{paths[0]} is a Parquet file. Name its column of records: record_column.")
    cure = "set max_damaged to drop such records"
    return Source(paths, Undecoded(), "skip" if max_damaged else "fail", container, cure)


def _of_examples(
    files: Source, properties: dict[str, Any], key: str | None
) -> tuple[RecordCheck, ArrowDecoder | None]:
    """Return the check of each record, and the decoder of its key, with no message type."""
    if properties["output_data_format"] == example_gen_pb2.FORMAT_PROTO and key is None:
        return Undecoded(), None
    found = detect_record_type(files.paths, files.container)
    if found is None:
        other = "" if key else ", or else payload_format=FORMAT_PROTO to take them unchecked"
        raise DecoderError(
            f"The records of {files.paths[0]} are not Examples, SequenceExamples or ranking "
            f"lists. Give descriptor_set and message_type{other}."
        )
    decoder = FeatureDecoder(is_ranking=found == "example-list")
    return decoder.project([]), decoder.project([key]) if key else None


def _of_protos(files: Source, types: MessageTypes) -> RecordCheck:
    whole = WholeRecords(types)
    for batch in files.sample()[:1]:
        whole.check(batch)  # Or a wrong type would be dropped as damage, or pass unnoticed.
    return whole.survey


def _key_of_protos(types: MessageTypes, key: str | None) -> ArrowDecoder | None:
    if key is None:
        return None
    of_key = TypedDecoder(Selection(types, [key]))
    check_key_type(key, of_key.schema.field(key).type)
    return of_key


def _columns_of_protos(
    module: UserModule, types: MessageTypes, definition: Definition
) -> ArrowDecoder | None:
    """The module names the fields as `types` does, which may be newer than the span."""
    if (names := columns_of(module)) == []:
        return None
    decoder = TypedDecoder(Selection(types, names))
    sides = "the span", "descriptor_set"
    for each in compare(definition.types, types, decoder.paths, sides).disagreements:
        if not each.is_new:
            raise ArgumentError(
                f"{module.name} would misread these records: {each.reason}. Leave that field out "
                "of COLUMNS, or run this span with its own descriptor_set."
            )
    return decoder


def _columns_of_examples(module: UserModule, files: Source) -> ArrowDecoder | None:
    """Records of an unknown type are one column of their bytes."""
    if (names := columns_of(module)) == []:
        return None
    if detect_record_type(files.paths, files.container):
        return example_decoder(files.paths, columns=names, container=files.container)
    if names not in (None, Undecoded.schema.names):
        raise ArgumentError(
            f"Records of an unknown type have only the column `record`. For the COLUMNS of "
            f"{module.name}, give descriptor_set and message_type."
        )
    return Undecoded()
