"""`validate`: checks records, or their statistics, against past periods and a schema."""

from __future__ import annotations

import os
from collections.abc import Iterable, Mapping
from typing import TYPE_CHECKING, Any, TypeAlias

from tfx_dataview.errors import ArgumentError
from tfx_dataview.files.filesystem import AnyPath
from tfx_dataview.readers.inputs import DataLike, Inputs
from tfx_dataview.readers.read import ReadOptions
from tfx_dataview.records.containers.in_memory import is_table
from tfx_dataview.records.schemas import load_schema
from tfx_dataview.statistics.options import StatisticsOptions
from tfx_dataview.validation.config import Config, ConfigSource
from tfx_dataview.validation.culprits import name_records
from tfx_dataview.validation.verdict import (
    Period,
    Validation,
    judge,
    period_names,
    refuse_own_baseline,
)

if TYPE_CHECKING:
    from tensorflow_metadata.proto.v0.schema_pb2 import Schema
    from typing_extensions import Unpack

PeriodLike: TypeAlias = "DataLike | Validation"


def validate(
    data: DataLike,
    baseline: PeriodLike | Iterable[PeriodLike] | Mapping[str, PeriodLike] | None = None,
    schema: Schema | AnyPath | None = None,
    *,
    config: ConfigSource = None,
    environment: str | None = None,
    options: StatisticsOptions | None = None,
    **read_options: Unpack[ReadOptions],
) -> Validation:
    """Check data against past periods, a schema, or both.

    Args:
        data: What `read` takes or returns, or statistics: a proto, a path or an artifact.
        baseline: One past period in any of those forms, a list of periods with the oldest first,
            or a dict of them by name. A period of several files is a list within the list.
        schema: A TensorFlow Metadata schema, or its path. It needs TensorFlow, and is slower.
        config: A TOML file, or a dict, of features to ignore, thresholds and accepted changes.
        environment: Which of the schema's environments the data is in.
        options: How to compute statistics, where they are not given.
        read_options: Passed to `read` for the data and the baseline, such as `decoder`.

    Returns:
        The result, with `passed`, `findings` and `anomalies`. Failing data raises no error.
    """
    if baseline is None and schema is None:
        raise ArgumentError(
            "Give a baseline, a schema or both. If there is no history yet, pass baseline=[]."
        )
    settings = Config.of(config)
    loaded = None if schema is None else load_schema(schema)
    options = StatisticsOptions.of(options).with_schema(loaded)
    split = read_options.get("split")
    now = Inputs.of(data, split)
    past = {name: _inputs(period, split) for name, period in _periods(baseline)}
    refuse_own_baseline(now.data_files, {name: each.data_files for name, each in past.items()})
    checked, *periods = (
        Period(name, each.profile(options, read_options, None).statistics())
        for name, each in (("now", now), *past.items())
    )
    result = judge(checked, periods, loaded, settings, environment)
    return name_records(result, now.sources, options)


def _inputs(period: Any, split: str | None) -> Inputs:
    return Inputs.of(period.statistics if isinstance(period, Validation) else period, split)


def _periods(baseline: Any) -> list[tuple[str, Any]]:
    if baseline is None:
        return []
    if isinstance(baseline, Mapping):
        return [(str(name), period) for name, period in baseline.items()]
    is_one = (
        isinstance(baseline, str | bytes) or is_table(baseline) or not hasattr(baseline, "__iter__")
    )
    periods = [baseline] if is_one else list(baseline)
    paths = [os.fspath(each) if isinstance(each, str | os.PathLike) else "" for each in periods]
    return list(zip(period_names(paths), periods, strict=True))
