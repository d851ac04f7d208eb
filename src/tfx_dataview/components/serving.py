"""DataViewPusher, which writes to a serving folder, and `served_model`, which reads one."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any, ClassVar

from tfx import components, types
from tfx.dsl.components.base import base_component, executor_spec
from tfx.orchestration.data_types import RuntimeParameter
from tfx.proto.pusher_pb2 import PushDestination
from tfx.types import standard_artifacts
from tfx.types.component_spec import ChannelParameter, ExecutionParameter
from tfx.types.standard_component_specs import PusherSpec
from tfx.utils import json_utils

from tfx_dataview.components.parameters import path_property
from tfx_dataview.components.validator import DataViewValidator
from tfx_dataview.errors import ArgumentError
from tfx_dataview.executors import pusher
from tfx_dataview.executors import served_model as served
from tfx_dataview.files.filesystem import AnyPath
from tfx_dataview.stock.drivers import UncachedDriver


class DataViewPusherSpec(types.ComponentSpec):
    PARAMETERS: ClassVar = PusherSpec.PARAMETERS
    INPUTS: ClassVar = {
        **PusherSpec.INPUTS,
        "examples": ChannelParameter(type=standard_artifacts.Examples, optional=True),
        "evaluation": ChannelParameter(type=standard_artifacts.ModelEvaluation, optional=True),
        "anomalies": ChannelParameter(type=standard_artifacts.ExampleAnomalies, optional=True),
    }
    OUTPUTS: ClassVar = PusherSpec.OUTPUTS
    TYPE_ANNOTATION = PusherSpec.TYPE_ANNOTATION


class DataViewPusher(components.Pusher):
    """TFX's Pusher, but no model is replaced by one of older data, the same, or one rolled back.

    A pushed model has its days, record counts, view, metrics and the gate's notes in
    `assets.extra/dataview.json`. Whether or not it is pushed, the custom property
    `dataview_outcome` of the output `pushed_model` says what happened, in one sentence.

    Args:
        model, model_blessing, infra_blessing, push_destination, custom_config: As in TFX.
        custom_executor_spec: Refused, since another executor would keep none of the rules.
        examples: What the model was trained on. By default, what its Trainer was given.
        evaluation: By default, that of the Evaluator that gives `model_blessing`.
        anomalies: By default, those of the nearest DataViewValidator that the model waits for.
    """

    SPEC_CLASS = DataViewPusherSpec
    EXECUTOR_SPEC = executor_spec.ExecutorClassSpec(pusher.Executor)
    DRIVER_CLASS = UncachedDriver  # Or a model would be said to be pushed after its rollback.

    def __init__(
        self,
        model: types.BaseChannel | None = None,
        model_blessing: types.BaseChannel | None = None,
        infra_blessing: types.BaseChannel | None = None,
        push_destination: PushDestination | RuntimeParameter | None = None,
        custom_config: dict[str, Any] | None = None,
        custom_executor_spec: None = None,
        *,
        examples: types.BaseChannel | None = None,
        evaluation: types.BaseChannel | None = None,
        anomalies: types.BaseChannel | None = None,
    ) -> None:
        if custom_executor_spec is not None:
            raise ArgumentError("DataViewPusher has its own executor. Give yours to TFX's Pusher.")
        if push_destination is None or (model is None and infra_blessing is None):
            raise ArgumentError("Give push_destination, and either model or infra_blessing.")
        trainer = _producer(model or _input(_producer(infra_blessing), "model"))
        evaluator = _producer(model_blessing)
        gates = (n for n in _upstream_of(trainer, evaluator) if isinstance(n, DataViewValidator))
        spec = DataViewPusherSpec(
            model=model,
            model_blessing=model_blessing,
            infra_blessing=infra_blessing,
            push_destination=push_destination,
            custom_config=json_utils.dumps(custom_config),
            examples=examples or _raw(_input(trainer, "examples")),
            evaluation=evaluation or _output(evaluator, "evaluation"),
            anomalies=anomalies or _output(next(gates, None), "anomalies"),
            pushed_model=types.Channel(type=standard_artifacts.PushedModel),
        )
        base_component.BaseComponent.__init__(self, spec)  # The parent's own takes no spec.


def _producer(channel: Any) -> Any:
    return getattr(channel, "producer_component", None)


def _input(node: Any, key: str) -> Any:
    """A Resolver's inputs are not what its outputs were made from."""
    return node.inputs.get(key) if isinstance(node, base_component.BaseComponent) else None


def _output(node: Any, key: str) -> Any:
    return node.outputs.get(key) if isinstance(node, base_component.BaseComponent) else None


def _raw(examples: Any) -> Any:
    """Transform's materialised output has lost the spans and the view."""
    source = _producer(examples)
    return (
        _raw(_input(source, "examples")) if isinstance(source, components.Transform) else examples
    )


def _upstream_of(*last: Any) -> Iterator[Any]:
    """Yield all nodes that these wait for, the nearest first."""
    nodes = [node for node in last if node is not None]
    for node in nodes:
        yield node
        before = {*map(_producer, node.inputs.values()), *node.upstream_nodes} - {None, *nodes}
        nodes += sorted(before, key=lambda each: each.id)


class ServedModelSpec(types.ComponentSpec):
    PARAMETERS: ClassVar = {"folder": ExecutionParameter(type=str)}
    INPUTS: ClassVar[dict[str, Any]] = {}
    OUTPUTS: ClassVar = {"model": ChannelParameter(type=standard_artifacts.Model)}


class ServedModel(base_component.BaseComponent):
    """The node that `served_model` returns."""

    SPEC_CLASS = ServedModelSpec
    EXECUTOR_SPEC = executor_spec.ExecutorClassSpec(served.Executor)
    DRIVER_CLASS = served.Driver


def served_model(folder: AnyPath | RuntimeParameter) -> ServedModel:
    """Return a node whose output `model` is what `folder` serves when the node runs.

    Put it among the pipeline's components, and give its output to Evaluator as `baseline_model`.
    While the folder is empty or absent, Evaluator gets no baseline.
    """
    model = types.Channel(type=standard_artifacts.Model)
    return ServedModel(ServedModelSpec(folder=path_property(folder), model=model))
