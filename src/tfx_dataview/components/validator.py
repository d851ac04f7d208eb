"""DataViewValidator: stops a pipeline on bad data. And the history that it compares with."""

from __future__ import annotations

import os
from typing import Any, ClassVar, Literal

from tfx import types
from tfx.dsl.components.base import base_component, executor_spec
from tfx.dsl.components.common import resolver
from tfx.types import standard_artifacts
from tfx.types.component_spec import ChannelParameter, ExecutionParameter

from tfx_dataview.arguments import whole_number
from tfx_dataview.components.parameters import json_property, known_at_run_time
from tfx_dataview.executors import validator
from tfx_dataview.executors.artifact import DataView
from tfx_dataview.files.filesystem import is_url
from tfx_dataview.stock.drivers import UncachedDriver
from tfx_dataview.validation.config import Config
from tfx_dataview.validation.periods import as_date


class DataViewValidatorSpec(types.ComponentSpec):
    PARAMETERS: ClassVar = {
        "on_failure": ExecutionParameter(type=str),
        "config": ExecutionParameter(type=str, optional=True),
        "config_name": ExecutionParameter(type=str, optional=True),
        "history": ExecutionParameter(type=str, optional=True),
        "period": ExecutionParameter(type=str, optional=True),
    }
    INPUTS: ClassVar = {
        "statistics": ChannelParameter(type=standard_artifacts.ExampleStatistics),
        "baseline": ChannelParameter(type=standard_artifacts.ExampleStatistics, optional=True),
        "schema": ChannelParameter(type=standard_artifacts.Schema, optional=True),
        "examples": ChannelParameter(type=standard_artifacts.Examples, optional=True),
        "data_view": ChannelParameter(type=DataView, optional=True),
    }
    OUTPUTS: ClassVar = {
        "anomalies": ChannelParameter(type=standard_artifacts.ExampleAnomalies),
        "checked_statistics": ChannelParameter(type=standard_artifacts.ExampleStatistics),
    }


class DataViewValidator(base_component.BaseComponent):
    """Checks a span against past periods and a schema, and fails its task on bad data.

    Make a component wait for it with `trainer.add_upstream_node(validator)`. The output
    `anomalies` is the standard artifact, with `findings.json` and `report.html` beside the splits.
    `checked_statistics` is a copy of the statistics, for `validation_history`.

    Args:
        statistics: The statistics to check.
        baseline: Past periods: the output of `validation_history`, or of an Importer.
        schema: A schema for TFDV to judge by. One inferred from the same data finds nothing.
        examples: The records of `statistics`. With them, a failure names the first to blame.
        on_failure: "fail", or "warn" to log the findings and go on.
        config: A TOML file or a dict, as for `dv.validate`. It is read now, and not by the task.
        history: A folder or URL that keeps each span, passed or not, for the checks of later ones.
            It needs no resolver, and so works on Kubeflow too.
        period: The span's date, if the span is no date itself.
        data_view: The model's view, if `statistics` are of the records before it is bound. Then
            all fields are checked, and only those that the view decodes can fail.
    """

    SPEC_CLASS = DataViewValidatorSpec
    EXECUTOR_SPEC = executor_spec.ExecutorClassSpec(validator.Executor)

    def __init__(
        self,
        statistics: types.BaseChannel,
        baseline: types.BaseChannel | None = None,
        schema: types.BaseChannel | None = None,
        examples: types.BaseChannel | None = None,
        on_failure: Literal["fail", "warn"] = "fail",
        config: Any = None,
        *,
        history: Any = None,
        period: Any = None,
        data_view: types.BaseChannel | None = None,
    ) -> None:
        if not known_at_run_time(on_failure):
            validator.check_on_failure(on_failure)
        name = os.path.basename(config) if isinstance(config, str | os.PathLike) else None
        if history is not None and not known_at_run_time(history):
            history = history if is_url(history := os.fspath(history)) else os.path.abspath(history)
        if period is not None and not known_at_run_time(period):
            period = as_date(period).isoformat()
        if config is not None and not known_at_run_time(config):
            config = Config.of(config).settings
        super().__init__(
            DataViewValidatorSpec(
                statistics=statistics,
                baseline=baseline,
                schema=schema,
                examples=examples,
                on_failure=on_failure,
                config=json_property("config", config),
                config_name=name,
                history=history,
                period=period,
                data_view=data_view,
                anomalies=types.Channel(type=standard_artifacts.ExampleAnomalies),
                checked_statistics=types.Channel(type=standard_artifacts.ExampleStatistics),
            )
        )
        if history is not None:  # The cache cannot see that earlier days have come since.
            self.driver_class = UncachedDriver


def validation_history(periods: int = 14, validator_id: str = "DataViewValidator") -> Any:
    """Return a Resolver whose output `baseline` is the last `periods` spans that passed.

    Put it among the pipeline's components. The validator's `history` is better where the spans are
    dates: it learns from days that failed too, reaches back for a backfill, and works on Kubeflow.

    Args:
        periods: How many at most. Fourteen days hold each day of the week twice.
        validator_id: The id of the DataViewValidator whose past runs count.
    """
    checked = types.Channel(
        type=standard_artifacts.ExampleStatistics,
        producer_component_id=validator_id,
        output_key="checked_statistics",
    )
    return resolver.Resolver(
        strategy_class=validator.LatestPassedStrategy,
        config={"periods": whole_number("periods", periods, 1)},
        baseline=checked,
    ).with_id(f"{validator_id}History")
