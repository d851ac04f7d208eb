"""The executor of DataViewBinder."""

from __future__ import annotations

from typing import Any

from tfx.dsl.components.base import base_executor
from tfx.types import Artifact

from tfx_dataview.readers import artifacts
from tfx_dataview.readers.agreement import require_agreement
from tfx_dataview.stock.execution import Artifacts, single
from tfx_dataview.stock.split_checks import check_stock_can_read
from tfx_dataview.stock.tensorflow_paths import require_tensorflow_opens
from tfx_dataview.views.manifest import read_manifest, view_fingerprint

# The orchestrator's record of where an artifact came from, which stays the output's own.
_LINEAGE = ("name", "pipeline_name", "producer_component", "state")


class Executor(base_executor.BaseExecutor):
    """Publishes the input's files again, with a view attached."""

    def Do(
        self, input_dict: Artifacts, output_dict: Artifacts, exec_properties: dict[str, Any]
    ) -> None:
        cure = "Bind each span as it arrives, and resolve spans from the binder's output."
        examples = single(input_dict, "input_examples", cure)
        view = single(input_dict, "data_view")
        require_tensorflow_opens(view.uri, "the view")
        for split in artifacts.split_names([examples]):
            check_stock_can_read(*artifacts.split_locations([examples], split))
        require_agreement(artifacts.compare_spans([examples], view.uri))

        properties = {
            # TFX applies a view to this payload format alone, and ignores it in silence otherwise.
            artifacts.PAYLOAD_FORMAT: "FORMAT_PROTO",
            artifacts.VIEW_URI: view.uri,
            artifacts.VIEW_TIME: str(_created_ms(view)),
            "data_view_fingerprint": view_fingerprint(view.uri),
        }
        # Last, since a runner deletes the outputs of a failed task, and now they are the source.
        _share_files(examples, single(output_dict, "output_examples"), properties)


def _share_files(examples: Artifact, bound: Artifact, properties: dict[str, str]) -> None:
    own = {
        name: bound.get_string_custom_property(name)
        for name in _LINEAGE
        if bound.has_custom_property(name)
    }
    bound.copy_from(examples)
    if examples.is_external and not examples.has_custom_property(artifacts.VIEW_URI):
        # An Importer reuses the newest artifact with its uri, which from the second run on would
        # be this one, view and all. So the same folder is spelled another way.
        uri = examples.uri
        bound.uri = uri.rstrip("/") if uri.endswith("/") else f"{uri}/"
    for name, value in (own | properties).items():
        bound.set_string_custom_property(name, value)


def _created_ms(view: Artifact) -> int:
    # On Kubeflow an artifact's own creation time is 0. Only a stock view has no manifest.
    manifest = read_manifest(view.uri)
    return manifest.created_ms if manifest else view.mlmd_artifact.create_time_since_epoch
