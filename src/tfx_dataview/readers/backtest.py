"""Replays past days through the gate: from folders and files with dates, or from a history."""

from __future__ import annotations

import collections
import datetime
import os
from collections.abc import Iterator, Mapping, Sequence

from tfx_dataview.errors import ArgumentError, FileError, RecordError
from tfx_dataview.files.dates import date_in
from tfx_dataview.files.filesystem import list_folder, look_up
from tfx_dataview.files.side_files import is_marker
from tfx_dataview.readers.inputs import Inputs
from tfx_dataview.readers.read import ReadOptions
from tfx_dataview.statistics.options import StatisticsOptions
from tfx_dataview.statistics.profile import Profile
from tfx_dataview.statistics.summaries.splits import SplitSummary
from tfx_dataview.statistics.workers import Progress
from tfx_dataview.validation.config import Config
from tfx_dataview.validation.gate import Replay
from tfx_dataview.validation.history import SUFFIX, History
from tfx_dataview.validation.splitting import period_of
from tfx_dataview.validation.verdict import Validation

Days = Mapping[datetime.date, Inputs | FileError]

_DEEPEST = 3  # As in year=2026/month=03/day=09.


def history_in(paths: Sequence[str]) -> History | None:
    """Return the history, if the one path is one."""
    entry = look_up(paths[0]) if len(paths) == 1 else None
    history = History(paths[0])
    return history if entry and entry.is_folder and history.dates() else None


def find_days(paths: Sequence[str]) -> Days:
    """Return each day's data in order, or why it has none. A path is a day, or a folder of days."""
    found = collections.defaultdict(list)
    for path in paths:
        if look_up(path) is None:
            raise FileError(f"{path} does not exist.")
        for date, own in _dated(path.rstrip("/"), "", len(paths) > 1):
            found[date].append(own)
    if not found:
        raise ArgumentError(
            f"{paths[0]} is no history, and nothing in it has a date in its name, as 2026-03-09, "
            "day=20260309 and 2026/03/09 have. Give a folder with a folder or a file for each day."
        )
    days: dict[datetime.date, Inputs | FileError] = {}
    for date in sorted(found):
        try:
            days[date] = Inputs.of(found[date])
        except FileError as error:
            days[date] = error
    return days


def replay_history(history: History, config: Config) -> list[Validation]:
    """Judge each period that is kept, as if `config` had been in force from the first."""
    replay = Replay(config)
    for date in history.dates():
        replay.judge(history.read(date))
    return replay.results


def replay_days(
    days: Days,
    config: Config,
    options: StatisticsOptions,
    reading: ReadOptions,
    progress: Progress | None = None,
) -> list[Validation]:
    """Judge each day. One that cannot be read would have stopped too, unless none can be."""
    replay, errors = Replay(config), []
    for date, inputs in days.items():
        try:
            if isinstance(inputs, FileError):
                raise inputs
            inputs.progress = progress
            profile = inputs.profile(options, reading, config.slices)
        except (FileError, RecordError) as error:
            errors.append(error)
            replay.stop(period_of(Profile({"": SplitSummary(options)}), str(date), date), error)
        else:
            replay.judge(period_of(profile, str(date), date))
    if len(errors) == len(days):
        raise errors[0]
    return replay.results


def _dated(path: str, name: str, is_a_day: bool) -> Iterator[tuple[datetime.date, str]]:
    """`name` is the path below the given folder, whose own date may be that of an export."""
    entry = look_up(path)
    assert entry
    if path.endswith(SUFFIX):
        return  # The history may be kept beside the days.
    if date := date_in(path if is_a_day else name):
        yield date, path
    elif entry.is_folder and name.count("/") < _DEEPEST:
        for child in (each for each in list_folder(path) if not is_marker(each)):
            yield from _dated(child.path, os.path.join(name, child.name), False)
