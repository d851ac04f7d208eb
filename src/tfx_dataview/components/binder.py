"""DataViewBinder: attaches a view to Examples."""

from __future__ import annotations

from collections.abc import Iterator
from typing import ClassVar

from tfx import types
from tfx.dsl.components.base import base_component, base_node, executor_spec
from tfx.types import standard_artifacts, standard_component_specs
from tfx.types.component_spec import ChannelParameter

from tfx_dataview.errors import ArgumentError
from tfx_dataview.executors import binder
from tfx_dataview.executors.artifact import DataView
from tfx_dataview.stock.tensorflow_paths import check_pipeline_paths


class DataViewBinderSpec(types.ComponentSpec):
    PARAMETERS: ClassVar[dict[str, object]] = {}
    INPUTS: ClassVar = {
        "input_examples": ChannelParameter(type=standard_artifacts.Examples),
        # TFX compares channel types by class name, so the stock provider's DataView fits too.
        "data_view": ChannelParameter(type=DataView),
    }
    OUTPUTS: ClassVar = {"output_examples": ChannelParameter(type=standard_artifacts.Examples)}


class DataViewBinder(base_component.BaseComponent):
    """Attaches a view to Examples of any payload format.

    The output `output_examples` has the input's files, splits, span and version, with no copy.
    Our components and TFX's own read it through the view.

    Args:
        input_examples: One span of records.
        data_view: The output of our provider, or of TFX's.
    """

    SPEC_CLASS = DataViewBinderSpec
    EXECUTOR_SPEC = executor_spec.ExecutorClassSpec(binder.Executor)

    def __init__(self, input_examples: types.BaseChannel, data_view: types.BaseChannel) -> None:
        super().__init__(
            DataViewBinderSpec(
                input_examples=input_examples,
                data_view=data_view,
                output_examples=types.Channel(type=standard_artifacts.Examples),
            )
        )

    def _resolve_pip_dependencies(self, pipeline_root: str) -> None:
        """Every runner calls this once the pipeline is whole, and before anything runs."""
        check_pipeline_paths(pipeline_root, self.upstream_nodes)
        super()._resolve_pip_dependencies(pipeline_root)
        for node in _readers(self):
            if (
                isinstance(node.spec, standard_component_specs.TransformSpec)
                and "analyzer_cache" in node.inputs
                and not getattr(node, "CACHES_BY_VIEW", False)
            ):
                raise ArgumentError(
                    f"{node.id} has an `analyzer_cache` and reads through a view. TFX keys that "
                    "cache on the files alone, so it would reuse results from another view. "
                    "Use dv.DataViewTransform, which takes the same arguments."
                )


def _readers(node: base_node.BaseNode) -> Iterator[base_component.BaseComponent]:
    """Yield the components that read a node's output, directly or through resolvers."""
    for reader in node.downstream_nodes:
        if isinstance(reader, base_component.BaseComponent):
            yield reader
        else:
            yield from _readers(reader)
