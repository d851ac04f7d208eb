"""`validate`: checks records, or their statistics, against past periods and a schema."""

from __future__ import annotations

import os
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

from tensorflow_metadata.proto.v0.statistics_pb2 import DatasetFeatureStatisticsList

from tfx_dataview.errors import ArgumentError
from tfx_dataview.files.splits import splits_in
from tfx_dataview.readers.artifacts import split_names
from tfx_dataview.readers.read import Records, read
from tfx_dataview.records.containers.in_memory import TABLE_PATH, is_table
from tfx_dataview.records.schemas import load_schema
from tfx_dataview.statistics.options import StatisticsOptions
from tfx_dataview.statistics.storage import is_stored_statistics, join_statistics, load_statistics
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


def validate(
    data: Any,
    baseline: Any = None,
    schema: Schema | str | os.PathLike[str] | None = None,
    *,
    config: ConfigSource = None,
    environment: str | None = None,
    options: StatisticsOptions | None = None,
    **read_options: Any,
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
    statistics, records = _opened(data, options, read_options)
    past = []
    for name, period in _periods(baseline):
        before, theirs = _opened(period, options, read_options)
        refuse_own_baseline(_files(records), {name: _files(theirs)})
        past.append(Period(name, before))
    result = judge(Period("now", statistics), past, loaded, settings, environment)
    if result.passed:
        return result
    return name_records(result, {name: r._described() for name, r in records.items()}, options)


def _files(splits: Mapping[str, Records]) -> list[str]:
    """Shards share their files, and tables in memory have none."""
    whole = (each._source for each in splits.values() if not each._source.portion)
    return [path for source in whole for path in source.paths if path != TABLE_PATH]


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


def _opened(
    period: Any, options: StatisticsOptions, read_options: dict[str, Any]
) -> tuple[DatasetFeatureStatisticsList, dict[str, Records]]:
    """Return a period's statistics, and its records by split if it has any."""
    if isinstance(period, Validation):
        return period.statistics, {}
    if isinstance(period, DatasetFeatureStatisticsList):
        return period, {}
    if is_table(period):
        period = read(period, columns=read_options.get("columns"))
    is_path = isinstance(period, str | os.PathLike)
    kind = getattr(period, "type_name", None)
    if kind == "ExampleStatistics" or (is_path and is_stored_statistics(period)):
        return load_statistics(period), {}
    if isinstance(period, Records):
        splits = {"": period}
    elif read_options.get("split") is not None:
        splits = {"": read(period, **read_options)}
    elif kind == "Examples" and hasattr(period, "uri"):
        others = {name: value for name, value in read_options.items() if name != "split"}
        splits = {name: read(period, split=name, **others) for name in split_names([period])}
    else:
        folders = (splits_in(os.fspath(period)) if is_path else {}) or {"": period}
        splits = {name: read(folder, **read_options) for name, folder in folders.items()}
    return join_statistics(
        {name: each.statistics(options) for name, each in splits.items()}
    ), splits
