"""The executor of DataViewTransform."""

from __future__ import annotations

import contextlib
import copy
import os
import shutil
import sys
from collections.abc import Iterator
from typing import Any
from unittest import mock

import apache_beam as beam
from apache_beam.options.pipeline_options import SetupOptions
from tfx.components.transform import executor
from tfx.components.util import udf_utils
from tfx.dsl.io import fileio
from tfx.types import Artifact
from tfx.utils import io_utils

from tfx_dataview.readers.artifacts import PAYLOAD_FORMAT, bound_view
from tfx_dataview.signatures.making import VIEW_IN_TRANSFORM_GRAPH
from tfx_dataview.stock.execution import Artifacts, single
from tfx_dataview.stock.tensorflow_paths import require_tensorflow_opens
from tfx_dataview.stock.transform_reader import our_reader
from tfx_dataview.transform.processor import Processor
from tfx_dataview.views.manifest import view_fingerprint
from tfx_dataview.views.store import scratch_folder


class Executor(executor.Executor):
    """TFX's Transform, a batch at a time, with a cache for each view and the view in its graph."""

    def Do(
        self, input_dict: Artifacts, output_dict: Artifacts, exec_properties: dict[str, Any]
    ) -> None:
        module, wheels = udf_utils.decode_user_module_key(exec_properties.get("module_path"))
        self._wheels = [io_utils.ensure_local(wheel) for wheel in wheels]
        # TFX's executor finds the user's functions and the paths, and hands them to this class.
        with (
            _importable(self._wheels),
            mock.patch.object(executor, "TransformProcessor", Processor),
        ):
            self._transform(input_dict, output_dict, {**exec_properties, "module_path": module})

    def _make_beam_pipeline(self) -> beam.Pipeline:
        pipeline = super()._make_beam_pipeline()
        setup = pipeline.options.view_as(SetupOptions)
        setup.extra_packages = [*(setup.extra_packages or []), *self._wheels]
        return pipeline

    def _transform(
        self, input_dict: Artifacts, output_dict: Artifacts, exec_properties: dict[str, Any]
    ) -> None:
        view = bound_view(input_dict["examples"])
        if view is None:
            super().Do(input_dict, output_dict, exec_properties)
            return

        # TFX's own binder does not check these.
        require_tensorflow_opens(view, "the view")
        for examples in input_dict["examples"]:
            require_tensorflow_opens(examples.uri, "the examples")
        # TFX keys the cache on the data's path alone, which every view of the files shares.
        scope = f"view-{view_fingerprint(view)}"
        caches = [_inside(cache, scope) for cache in input_dict.get("analyzer_cache") or []]
        inputs = {
            **input_dict,
            "examples": [_as_protos(examples) for examples in input_dict["examples"]],
            "analyzer_cache": [cache for cache in caches if fileio.exists(cache.uri)],
        }
        updated = output_dict.get("updated_analyzer_cache") or []
        # In place, because TFX's executor also replaces entries, when there are several spans.
        output_dict["updated_analyzer_cache"] = [_inside(cache, scope) for cache in updated]
        try:
            with our_reader(view):
                super().Do(inputs, output_dict, exec_properties)
        finally:
            output_dict["updated_analyzer_cache"] = updated
            if not updated:
                del output_dict["updated_analyzer_cache"]

        graph = single(output_dict, "transform_graph")
        io_utils.copy_dir(view, os.path.join(graph.uri, VIEW_IN_TRANSFORM_GRAPH))


@contextlib.contextmanager
def _importable(wheels: list[str]) -> Iterator[None]:
    """Let this process and its children import the plain modules that TFX has put in `wheels`.

    TFX would run pip three times for that.
    """
    folder = str(scratch_folder())
    for wheel in wheels:
        shutil.unpack_archive(wheel, folder, "zip")
    paths = os.pathsep.join(filter(None, [os.environ.get("PYTHONPATH"), folder]))
    with (
        mock.patch.object(sys, "path", [*sys.path, folder]),
        mock.patch.dict(os.environ, PYTHONPATH=paths),
    ):
        yield


def _inside(artifact: Artifact, folder: str) -> Artifact:
    moved = copy.deepcopy(artifact)
    moved.uri = os.path.join(artifact.uri, folder)
    return moved


def _as_protos(examples: Artifact) -> Artifact:
    """TFX's own binder leaves the payload format as it was, and then the view is ignored."""
    protos = copy.deepcopy(examples)
    protos.set_string_custom_property(PAYLOAD_FORMAT, "FORMAT_PROTO")
    return protos
