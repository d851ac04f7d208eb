"""`validate`: checks records, or their profile, against past periods and a schema."""

from __future__ import annotations

import datetime
import os
from collections.abc import Iterable, Mapping
from typing import TYPE_CHECKING, Any, TypeAlias

from tfx_dataview.errors import ArgumentError
from tfx_dataview.files.dates import date_in, date_of_span
from tfx_dataview.files.filesystem import AnyPath
from tfx_dataview.readers.inputs import DataLike, Inputs
from tfx_dataview.readers.read import ReadOptions
from tfx_dataview.records.containers.in_memory import is_table
from tfx_dataview.records.schemas import load_schema
from tfx_dataview.statistics.options import StatisticsOptions
from tfx_dataview.validation.config import Config, ConfigSource
from tfx_dataview.validation.culprits import name_records
from tfx_dataview.validation.gate import Given, check
from tfx_dataview.validation.periods import DateLike, as_date, date_of_files, period_names
from tfx_dataview.validation.verdict import Validation, refuse_own_baseline

if TYPE_CHECKING:
    from tensorflow_metadata.proto.v0.schema_pb2 import Schema
    from typing_extensions import Unpack

PeriodLike: TypeAlias = "DataLike | Validation"


def validate(
    data: DataLike,
    baseline: PeriodLike | Iterable[PeriodLike] | Mapping[Any, PeriodLike] | None = None,
    schema: Schema | AnyPath | None = None,
    *,
    history: AnyPath | None = None,
    period: DateLike | None = None,
    config: ConfigSource = None,
    environment: str | None = None,
    options: StatisticsOptions | None = None,
    **read_options: Unpack[ReadOptions],
) -> Validation:
    """Check data against past periods, a schema, or both.

    Args:
        data: What `read` takes or returns. Or a profile or statistics, or their path or artifact.
        baseline: One past period in any of those forms, a list of periods with the oldest first,
            or a dict of them by name or date. A period of several files is a list within the list.
        schema: A TensorFlow Metadata schema, or its path. It needs TensorFlow, and is slower.
        history: A folder or URL. The data is compared with the earlier periods that are kept there,
            and is then kept there too, whether or not it passes.
        period: The data's date, where its path or its span does not give it.
        config: A TOML file, or a dict, of the label, what to ignore or accept, and thresholds.
        environment: Which of the schema's environments the data is in.
        options: How to compute statistics, where they are not given.
        read_options: Passed to `read` for the data and the baseline, such as `decoder`.

    Returns:
        The result, with `passed`, `findings` and `anomalies`. Failing data raises no error.

    Raises:
        ArgumentError: There is nothing to check against, or a history and no date.
        FileError: A file cannot be read, or one of the history's is damaged.
    """
    if baseline is None and schema is None and history is None:
        raise ArgumentError(
            "Give a history, or else a baseline, a schema or both. If there is no past period yet, "
            "pass baseline=[]."
        )
    settings = Config.of(config)
    loaded = None if schema is None else load_schema(schema)
    chosen = StatisticsOptions.of(options).with_schema(loaded)
    split = read_options.get("split")
    now = Inputs.of(data, split)
    date = date_of(now, data) if period is None else as_date(period)
    past = {
        name: (each, Inputs.of(each.profile if isinstance(each, Validation) else each, split))
        for name, each in _periods(baseline)
    }
    refuse_own_baseline(
        now.data_files, {name: inputs.data_files for name, (_, inputs) in past.items()}
    )

    def given(name: str, each: Any, inputs: Inputs) -> Given:
        profile = inputs.profile(chosen, read_options, settings.slices)
        if isinstance(each, Validation):
            return Given(name, date_in(name) or each.data.date, profile, each.data.failures)
        return Given(name, date_in(name) or date_of(inputs, each), profile)

    result = check(
        lambda: now.profile(chosen, read_options, settings.slices),
        date,
        [given(name, *each) for name, each in past.items()],
        history,
        loaded,
        settings,
        environment,
    )
    return name_records(result, now.sources, chosen)


def date_of(inputs: Inputs, given: Any = None) -> datetime.date | None:
    """Return the date that an artifact's span gives, or the paths of the data."""
    if hasattr(given, "mlmd_artifact"):
        span = (
            given.get_int_custom_property("span")
            if given.has_custom_property("span")
            else given.span
        )
        return date_of_span(span)
    return date_of_files(inputs.given_paths, inputs.data_files or inputs.stored_files)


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
