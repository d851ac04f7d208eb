"""The spans to train on: the last few that passed the check."""

from __future__ import annotations

from typing import Any

from tfx import types
from tfx.dsl.components.common import resolver

from tfx_dataview.arguments import whole_number
from tfx_dataview.components.validator import DataViewValidator
from tfx_dataview.errors import ArgumentError
from tfx_dataview.executors.window import PassedSpansStrategy


def training_window(validator: DataViewValidator, spans: int = 7) -> Any:
    """Return a Resolver whose output `examples` is this run's span, and those before it.

    Unlike with TFX's SpanRangeStrategy, a span that failed is left out, one that was run twice
    counts once, and a backfill gets no later spans. It does not matter which run was last. The
    Resolver waits for the validator. Put it among the pipeline's components.

    Args:
        validator: It must have been given `examples`, which are what the window holds.
        spans: How many span numbers the window covers. With a span a day, these are days.
    """
    examples = validator.inputs.get("examples")
    if examples is None:
        raise ArgumentError(f"A window holds what was checked, so give {validator.id} `examples`.")
    checked = validator.outputs["checked_statistics"]
    config: dict[str, Any] = {"spans": whole_number("spans", spans, 1)}
    if isinstance(history := validator.exec_properties.get("history"), str):
        config["history"] = history
    node = resolver.Resolver(
        strategy_class=PassedSpansStrategy,
        config=config,
        examples=_of_all_runs(examples),
        checked=checked,
        # With the output's key too, TFX's compiler would take this for the channel above.
        earlier=types.Channel(type=checked.type, producer_component_id=validator.id),
    ).with_id("TrainingWindow")
    node.add_upstream_node(validator)
    return node


def _of_all_runs(output: Any) -> types.Channel:
    return types.Channel(
        type=output.type,
        producer_component_id=output.producer_component_id,
        output_key=output.output_key,
    )
