"""DataViewJoin: attaches the records of a second log to those of a first."""

from __future__ import annotations

from collections.abc import Sequence
from typing import ClassVar

from tfx import types
from tfx.dsl.components.base import base_beam_component, executor_spec
from tfx.orchestration.data_types import RuntimeParameter
from tfx.types import standard_artifacts
from tfx.types.component_spec import ChannelParameter, ExecutionParameter

from tfx_dataview.errors import ArgumentError
from tfx_dataview.executors import join

_EXAMPLES = ChannelParameter(type=standard_artifacts.Examples)


class DataViewJoinSpec(types.ComponentSpec):
    PARAMETERS: ClassVar = {
        "on": ExecutionParameter(type=str),
        "other_on": ExecutionParameter(type=str, optional=True),
        "into": ExecutionParameter(type=str),
    }
    INPUTS: ClassVar = {"examples": _EXAMPLES, "other": _EXAMPLES}
    OUTPUTS: ClassVar = {"output_examples": _EXAMPLES}


class DataViewJoin(base_beam_component.BaseBeamComponent):
    """Gives each record the records of another log that share its key, as one of its fields.

    The output `output_examples` has every record of `examples` once, in its split and its order,
    with the same span and message type. Its custom properties `matched`, `unmatched`,
    `other_matched` and `other_unmatched` count the records. The task fails if nothing matches.

    Args:
        examples: One span, from a DataViewExampleGen that was given the message type.
        other: The second log: a channel of one or more spans, or a list of such channels. All
            their splits are read. Of a span that a channel has twice, the last run counts.
        on: The path of the key: one integer, string or enum. Where it is not set, nothing matches.
        into: The path of a field whose type is the other log's message. It must be repeated if
            a record can have several matches.
        other_on: The key's path in the other log, if it is not `on`.
    """

    SPEC_CLASS = DataViewJoinSpec
    EXECUTOR_SPEC = executor_spec.BeamExecutorSpec(join.Executor)

    def __init__(
        self,
        examples: types.BaseChannel,
        other: types.BaseChannel | Sequence[types.BaseChannel],
        *,
        on: str | RuntimeParameter,
        into: str | RuntimeParameter,
        other_on: str | RuntimeParameter | None = None,
    ) -> None:
        channels = other if isinstance(other, Sequence) else [other]
        if not channels:
            raise ArgumentError("`other` is empty. Give it the examples of the second log.")
        # An input for each, since only TFX's local runner takes a union of channels.
        others = {f"other_{n}" if n else "other": each for n, each in enumerate(channels)}

        class Spec(DataViewJoinSpec):
            INPUTS: ClassVar = dict.fromkeys(["examples", *others], _EXAMPLES)

        output = types.Channel(type=standard_artifacts.Examples)
        super().__init__(
            Spec(
                examples=examples,
                on=on,
                other_on=other_on,
                into=into,
                output_examples=output,
                **others,
            )
        )
