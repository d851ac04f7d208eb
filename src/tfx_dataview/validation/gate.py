"""The one way from profiles to a verdict, for the command, the function and the component."""

from __future__ import annotations

import dataclasses
import datetime
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from tensorflow_metadata.proto.v0.schema_pb2 import Schema

from tfx_dataview.errors import ArgumentError
from tfx_dataview.escaping import printable
from tfx_dataview.files.filesystem import AnyPath
from tfx_dataview.statistics.profile import Profile, is_coarse
from tfx_dataview.validation.baseline import recent
from tfx_dataview.validation.config import Config
from tfx_dataview.validation.findings import Finding
from tfx_dataview.validation.history import History
from tfx_dataview.validation.periods import Failure, Period
from tfx_dataview.validation.renaming import as_named_now
from tfx_dataview.validation.splitting import period_of
from tfx_dataview.validation.verdict import Validation, judge
from tfx_dataview.wording import argument


class Given(NamedTuple):
    """A past period that the caller names."""

    name: str
    date: datetime.date | None
    profile: Profile
    failures: Sequence[Failure] = ()


def check(
    profile: Callable[[], Profile],
    date: datetime.date | None,
    baseline: Sequence[Given],
    history: AnyPath | None,
    schema: Schema | None,
    config: Config,
    environment: str | None = None,
    **view: Any,
) -> Validation:
    """Judge a period, and keep it in the history. `profile` is called once all else is in order.

    `view` says how the data relates to a pipeline's view, as attributes of `Period`.
    """
    folder, past = None if history is None else History(history), []
    if folder and date is None:
        raise ArgumentError(
            "A history needs the date of each period, and nothing in the data's path or span gives "
            "one. Name it with " + argument("period") + "."
        )
    if folder and date:
        past = recent(folder.before(date))
    elif date and len({each.date for each in baseline} - {date}) == 0 and baseline:
        date = None  # A date that all the paths share is their folder's, and no period's.
    data = profile()
    # Figures of a coarse profile are off in their own way, so it is compared with its like.
    coarsens = not folder and any(map(is_coarse, [data, *(each.profile for each in baseline)]))
    given = [
        _period(each, coarsens) for each in baseline if each.date not in {p.date for p in past}
    ]
    past = [*given, *past]
    if all(period.date for period in past):
        past.sort(key=lambda period: period.date or datetime.date.min)
    now = period_of(data, date.isoformat() if date else "now", date, coarsens)
    now = dataclasses.replace(now, **view)
    past = [as_named_now(period, now.identities) for period in past]
    result = judge(now, past, schema, config, environment)
    if folder:
        folder.keep(result.data)
    return result


class Replay:
    """Judges dated periods in order, each as if it had come with a history of the earlier ones."""

    def __init__(self, config: Config) -> None:
        self.results: list[Validation] = []  # They keep no profiles.
        self._config = config

    def judge(self, period: Period) -> Validation:
        past = recent(result.data for result in reversed(self.results))
        result = judge(period, past, None, self._config)
        light = dataclasses.replace(result.data, profile=None)
        self.results.append(dataclasses.replace(result, data=light))
        return result

    def stop(self, period: Period, error: Exception) -> None:
        """Record that a period could not be read."""
        found = [Finding("damaged", (), 0, printable(str(error)), fails=True)]
        self.results.append(Validation(found, period, (), None, {}, self._config))


def _period(given: Given, coarsens: bool) -> Period:
    period = period_of(given.profile, given.name, given.date, coarsens)
    if not period.digest.examples:
        raise ArgumentError(f"The baseline {given.name} has no examples. Leave it out.")
    return dataclasses.replace(period, failures=given.failures)
