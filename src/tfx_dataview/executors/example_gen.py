"""The executor of DataViewExampleGen, and the driver that finds its span and fingerprint."""

from __future__ import annotations

import glob
import hashlib
import os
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
from tfx_dataview.beam.damage_list import DAMAGE_FILE, read_damage
from tfx_dataview.beam.hash_splits import HashSplits, check_key_type
from tfx_dataview.beam.import_records import ImportRecords, InputSplit, RecordCheck
from tfx_dataview.errors import ArgumentError, DataViewWarning, DecoderError, FileError
from tfx_dataview.files.finding import find_files
from tfx_dataview.protos.descriptors import types_in
from tfx_dataview.protos.typed import Selection, TypedDecoder
from tfx_dataview.protos.whole import WholeRecords
from tfx_dataview.records.arrow_decoder import ArrowDecoder, Undecoded
from tfx_dataview.records.containers.choosing import choose_container
from tfx_dataview.records.examples.feature_decoder import FeatureDecoder, detect_record_type
from tfx_dataview.records.source import Source
from tfx_dataview.stock.execution import Artifacts, single


class Driver(driver.FileBasedDriver):
    """TFX's own, with a fingerprint that also covers the files inside partitions."""

    def resolve_exec_properties(self, *args: Any, **kwargs: Any) -> dict[str, Any]:
        properties = super().resolve_exec_properties(*args, **kwargs)
        for pattern in _patterns(properties).values():
            if any(map(fileio.isdir, fileio.glob(pattern))):
                with warnings.catch_warnings():
                    warnings.simplefilter("ignore", DataViewWarning)  # The executor gives them.
                    files = find_files(pattern)
                parts = [io_utils.generate_fingerprint(file, glob.escape(file)) for file in files]
                digest = hashlib.sha256(os.fsencode("".join(parts))).hexdigest()
                properties[utils.FINGERPRINT_PROPERTY_NAME] += f"\nfiles_in_folders:{digest}"
        return properties


class Executor(base_beam_executor.BaseBeamExecutor):
    """Writes each split as gzip TFRecord files, and a list of the records that it dropped."""

    def Do(
        self, input_dict: Artifacts, output_dict: Artifacts, exec_properties: dict[str, Any]
    ) -> None:
        max_damaged = whole_number("max_damaged", exec_properties.get("max_damaged") or 0, 0)
        inputs = _inputs(exec_properties, max_damaged)
        examples = single(output_dict, "examples")
        with self._make_beam_pipeline() as pipeline:
            pipeline | ImportRecords(inputs, examples.uri, max_damaged)

        names = [name for each in inputs for name in each.splits.buckets]
        examples.split_names = artifact_utils.encode_split_names(names)
        # TFX's driver sets only custom properties of these names.
        examples.span = examples.get_int_custom_property(utils.SPAN_PROPERTY_NAME)
        examples.version = examples.get_int_custom_property(utils.VERSION_PROPERTY_NAME)
        examples_utils.set_payload_format(examples, exec_properties["output_data_format"])
        examples_utils.set_file_format(examples, "tfrecords_gzip")
        damaged = sum(damage.records for damage in read_damage(examples.uri))
        examples.set_int_custom_property("damaged", damaged)
        if damaged:
            listed = os.path.join(examples.uri, DAMAGE_FILE)
            message = f"Damaged records were dropped: at least {damaged:,}. {listed} lists them."
            warnings.warn(message, DataViewWarning, stacklevel=2)


def _patterns(properties: dict[str, Any]) -> dict[str, str]:
    config = proto_utils.json_to_proto(properties["input_config"], example_gen_pb2.Input())
    return {s.name: os.path.join(properties["input_base"], s.pattern) for s in config.splits}


def _inputs(properties: dict[str, Any], max_damaged: int) -> list[InputSplit]:
    given = proto_utils.json_to_proto(properties["input_config"], example_gen_pb2.Input())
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

    inputs = []
    for name, pattern in _patterns(properties).items():
        files = _files(pattern, properties, max_damaged)
        decoders = _of_protos if properties.get("descriptor_set") else _of_examples
        check, of_key = decoders(files, properties, key)
        inputs.append(InputSplit(files, check, HashSplits(buckets or {name: 1}, key, of_key)))
    return inputs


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


def _of_protos(
    files: Source, properties: dict[str, Any], key: str | None
) -> tuple[RecordCheck, ArrowDecoder | None]:
    types = types_in(properties["descriptor_set"], properties["message_type"])
    whole = WholeRecords(types)
    for batch in files.sample()[:1]:
        whole.check(batch)  # Or a wrong type would be dropped as damage, or pass unnoticed.
    if key is None:
        return whole.decode, None
    of_key = TypedDecoder(Selection(types, [key]))
    check_key_type(key, of_key.schema.field(key).type)
    return whole.decode, of_key
