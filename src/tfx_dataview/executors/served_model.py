"""The executor of `served_model`, and the driver that makes the cache follow the folder."""

from __future__ import annotations

from typing import Any

from absl import logging
from tfx.dsl.components.base import base_executor
from tfx.utils import path_utils

from tfx_dataview.errors import FileError
from tfx_dataview.kubeflow.absent import ABSENT
from tfx_dataview.serving.folder import ServingFolder, Version
from tfx_dataview.serving.model_files import copy_model, fingerprint_of
from tfx_dataview.stock.drivers import KeyedDriver
from tfx_dataview.stock.execution import Artifacts

# The served version's name, or "". An execution property, and a custom property of the output.
VERSION = "dataview_version"


class Driver(KeyedDriver):
    """The cache gives an earlier result only while the same model is served."""

    def key(self, properties: dict[str, Any]) -> dict[str, str]:
        served = ServingFolder(properties["folder"]).served
        if served is None:
            return {VERSION: ""}
        return {VERSION: served.name, "dataview_fingerprint": fingerprint_of(served.path)}

    def has_outputs(self, key: dict[str, str]) -> bool:
        return bool(key[VERSION])


class Executor(base_executor.BaseExecutor):
    """Copies the served version, so that it lasts through a rollback or a clean-up."""

    def Do(
        self, input_dict: Artifacts, output_dict: Artifacts, exec_properties: dict[str, Any]
    ) -> None:
        folder = ServingFolder(exec_properties["folder"])
        name = exec_properties.get(VERSION, folder.served and folder.served.name)
        outputs = output_dict.get("model") or []
        if not name:
            logging.warning("%s serves no model, so there is none to compare with.", folder.path)
            if VERSION in exec_properties:
                outputs.clear()
            for output in outputs:  # Kubeflow, which runs no driver, must be given an artifact.
                output.set_int_custom_property(ABSENT, 1)
            return
        (output,) = outputs
        copy_model(Version(folder, name).path, path_utils.serving_model_dir(output.uri))
        if not Version(ServingFolder(folder.path), name).is_whole:
            raise FileError(f"Version {name} left {folder.path} while it was read. Try again.")
        output.set_string_custom_property(VERSION, name)
