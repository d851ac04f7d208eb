"""The executor of DataViewProvider."""

from __future__ import annotations

import os
import tempfile
import zipfile
from typing import Any

from tfx.components.util import udf_utils
from tfx.dsl.components.base import base_executor
from tfx.types import Artifact

from tfx_dataview.errors import ArgumentError
from tfx_dataview.files.filesystem import open_file
from tfx_dataview.readers.artifacts import split_names, split_source
from tfx_dataview.records.batches import RawBatch
from tfx_dataview.stock.execution import Artifacts, json_argument, single

DEFAULT_FUNCTION = "create_decoder_func"


class Executor(base_executor.BaseExecutor):
    """Builds the user's decoder, checks it and saves it as a DataView."""

    def Do(
        self, input_dict: Artifacts, output_dict: Artifacts, exec_properties: dict[str, Any]
    ) -> None:
        view = single(output_dict, "data_view")
        sample = _sample(input_dict.get("examples") or [])
        save = _save_described if exec_properties.get("message_type") else _save_from_module
        save(exec_properties, view.uri, sample)


def _save_described(properties: dict[str, Any], folder: str, sample: list[RawBatch]) -> None:
    from tfx_dataview.decoders.proto.proto_decoder import ProtoDecoder
    from tfx_dataview.views.store import save_view

    decoder = ProtoDecoder.from_descriptor_set(
        properties["descriptor_set"],
        properties["message_type"],
        json_argument(properties, "fields"),
        defaults=json_argument(properties, "defaults"),
        rows=properties.get("rows") or None,
        enum_names=json_argument(properties, "enum_names") or False,
        max_depth=json_argument(properties, "max_depth"),
    )
    save_view(decoder, folder, sample)


def _save_from_module(properties: dict[str, Any], folder: str, sample: list[RawBatch]) -> None:
    from tfx_dataview.views.modules.loading import save_view_from

    function = properties.get("create_decoder_func") or DEFAULT_FUNCTION
    module_file = properties.get("module_file") or None
    module, wheels = udf_utils.decode_user_module_key(properties.get("module_path"))
    config = json_argument(properties, "custom_config")
    if descriptors := properties.get("descriptor_set"):
        if not isinstance(config, dict | None):
            raise ArgumentError("Beside descriptor_set, custom_config must be a dict.")
        config = {**(config or {}), "descriptor_set": descriptors}
    with tempfile.TemporaryDirectory() as unpacked:
        if wheels:
            # The wheel holds plain modules only, so unzipping does what pip would, at once.
            with open_file(wheels[0]) as wheel, zipfile.ZipFile(wheel) as archive:
                archive.extractall(unpacked)
            module_file = os.path.join(unpacked, f"{module}.py")
        save_view_from(module_file, function, config, folder, sample)


def _sample(examples: list[Artifact]) -> list[RawBatch]:
    """Return the first records of a few files of each span and split."""
    splits = (split_source([each], split) for each in examples for split in split_names([each]))
    samples = (split.sample(files=4, records=256, size=1 << 20, strict=True) for split in splits)
    return [batch for sample in samples for batch in sample]
