"""DataViewStatisticsGen: statistics of Examples, bound to a view or not."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, ClassVar

from tfx import types
from tfx.dsl.components.base import base_beam_component, executor_spec
from tfx.types import standard_artifacts
from tfx.types.component_spec import ChannelParameter, ExecutionParameter

from tfx_dataview.components.parameters import json_property, known_at_run_time
from tfx_dataview.errors import ArgumentError, ArgumentTypeError
from tfx_dataview.executors import statistics
from tfx_dataview.statistics.options import StatisticsOptions

if TYPE_CHECKING:
    from tensorflow_data_validation import StatsOptions
    from tfx.orchestration.data_types import RuntimeParameter


class DataViewStatisticsGenSpec(types.ComponentSpec):
    PARAMETERS: ClassVar = {
        "options": ExecutionParameter(type=str, optional=True),
        "exclude_splits": ExecutionParameter(type=str, optional=True),
    }
    INPUTS: ClassVar = {
        "examples": ChannelParameter(type=standard_artifacts.Examples),
        "schema": ChannelParameter(type=standard_artifacts.Schema, optional=True),
    }
    OUTPUTS: ClassVar = {"statistics": ChannelParameter(type=standard_artifacts.ExampleStatistics)}


class DataViewStatisticsGen(base_beam_component.BaseBeamComponent):
    """Computes statistics for each split, in place of TFX's StatisticsGen.

    The output `statistics` is the standard artifact, with a `report.html` beside the splits.

    Args:
        examples: Records, read through their view if they have one. Without one, protos are read
            whole, by the definition that DataViewExampleGen kept. Several spans count together.
        schema: Says which integer features are categorical.
        options: `StatisticsOptions`, or TFDV's `StatsOptions`.
        exclude_splits: Names of splits to leave out.
        stats_options: `options`, under the name that StatisticsGen has for them.
    """

    SPEC_CLASS = DataViewStatisticsGenSpec
    EXECUTOR_SPEC = executor_spec.BeamExecutorSpec(statistics.Executor)

    def __init__(
        self,
        examples: types.BaseChannel,
        schema: types.BaseChannel | None = None,
        options: StatisticsOptions | StatsOptions | RuntimeParameter | None = None,
        exclude_splits: Sequence[str] | None = None,
        stats_options: StatisticsOptions | StatsOptions | RuntimeParameter | None = None,
    ) -> None:
        if options is not None and stats_options is not None:
            raise ArgumentError("`stats_options` is another name for `options`. Pass one of them.")
        if isinstance(exclude_splits, str):
            raise ArgumentTypeError(f"`exclude_splits` must be a list: use [{exclude_splits!r}].")
        super().__init__(
            DataViewStatisticsGenSpec(
                examples=examples,
                schema=schema,
                options=_options_property(stats_options if options is None else options),
                exclude_splits=json_property("exclude_splits", exclude_splits),
                statistics=types.Channel(type=standard_artifacts.ExampleStatistics),
            )
        )


def _options_property(options: Any) -> Any:
    if options is None or known_at_run_time(options):
        return options
    if not isinstance(options, StatisticsOptions):
        options = StatisticsOptions.from_tfdv(options)
    return options.to_json()
