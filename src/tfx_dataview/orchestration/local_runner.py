"""The command line of a project's `run_local.py`. It imports TFX only when there is work to do."""

from __future__ import annotations

import argparse
import atexit
import contextlib
import dataclasses
import datetime
import gc
import glob
import os
import warnings
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

from tfx_dataview.errors import (
    DataViewError,
    DataViewWarning,
    DecoderError,
    FileError,
    RecordError,
    ValidationError,
)
from tfx_dataview.files.dates import span_of_day
from tfx_dataview.files.filesystem import AnyPath
from tfx_dataview.files.finding import children_of, find_files
from tfx_dataview.orchestration import local_memory
from tfx_dataview.orchestration.local_memory import Memory, digest_of, state_of
from tfx_dataview.orchestration.local_terminal import Say, only_our_lines
from tfx_dataview.serving.locking import locked

if TYPE_CHECKING:
    from tfx_dataview.orchestration.local_results import LocalRun

# A day that has passed is not checked again for an edit of this.
_TRAINING = "training.py"
# Nor of these, unless it has notes: they say which faults are accepted, or are in no input.
_EXCUSES = ("preprocessing.py", "checks.toml")
# Nor for this, since a day keeps its definition, unless its records have fields that that lacks.
_DEFINITION = "records.desc"
# The same files give these again. Any other error may be the machine's.
_OF_THE_DATA = (ValidationError, DecoderError, RecordError)


def run_project(
    create_pipeline: Callable[..., Any],
    folder: AnyPath,
    data: str,
    patterns: Iterable[str] = ("*",),
    *,
    day_folder: str | None = None,
    window: int = 1,
    titles: Mapping[str, str] | None = None,
) -> str | None:
    """Run a project from `tfx-dataview init` as its command line says, and print what happened.

    Args:
        create_pipeline: Takes the output folder, `train`, `push`, options for TFX's `Pipeline`
            and, where there are days, `day`.
        folder: The project. The run writes to `output/local` within it.
        data: The folder of the records.
        patterns: Their files, within that or within a day's folder.
        day_folder: A day's folder within `data`, such as "{YYYY}-{MM}-{DD}".
        window: How many days are trained on. The earlier ones are checked first.
        titles: What to call Evaluator's figures, such as "prediction/auc".

    Returns:
        Why the run stopped, if it did, for `sys.exit`.
    """
    parser = argparse.ArgumentParser(description="Check the data, train a model, and push it.")
    if day_folder:
        kind = datetime.date.fromisoformat
        parser.add_argument("--day", type=kind, help="as 2024-01-31 (default: the newest)")
    parser.add_argument("--no-train", action="store_true", help="only check the data")
    parser.add_argument("--no-push", action="store_true", help="leave the serving folder as it is")
    args = parser.parse_args()

    root = Path(folder).resolve()
    project = _Project(create_pipeline, root, data, list(patterns), titles or {}, window)
    # A second run waits here, so that what the metadata store holds last is this run's.
    with locked(str(project.output)), only_our_lines(project.output / "run.log") as say:
        try:
            days = project.days(day_folder, args.day) if day_folder else {None: data}
            project.run(days, not args.no_train, not args.no_push, say)
        except DataViewError as error:
            return f"Stopped. {error}"
    return None


@dataclasses.dataclass
class _Project:
    create_pipeline: Callable[..., Any]
    folder: Path
    data: str
    patterns: list[str]
    titles: Mapping[str, str]
    window: int

    @property
    def output(self) -> Path:
        return self.folder / "output" / "local"

    def days(self, day_folder: str, last: datetime.date | None) -> dict[Any, str]:
        """Return the folder of each day of the window that has one, the oldest first."""
        layout, names, found = day_folder.format(YYYY="%Y", MM="%m", DD="%d"), [""], {}
        for _ in layout.split("/"):
            inside = ((name, children_of(os.path.join(self.data, name))) for name in names)
            names = [
                os.path.join(n, e.name) for n, entries in inside for e in entries if e.is_folder
            ]
        for name in names:
            with contextlib.suppress(ValueError):  # Not a date.
                day = datetime.datetime.strptime(name, layout).date()
                if day.strftime(layout) == name:
                    found[day] = os.path.join(self.data, name)
        last = last or max(found, default=None)
        if last is None or last not in found or not children_of(found[last]):
            place = os.path.join(self.data, day_folder)
            raise FileError(f"There are no files for {last or 'any day'} in {place}.")
        return {day: found[day] for day in sorted(found) if 0 <= (last - day).days < self.window}

    def run(self, days: dict[Any, str], trains: bool, pushes: bool, say: Say) -> None:
        """Check the earlier days that are new, changed or bad, and then run the last."""
        skipped = {self.output.parent.resolve(), Path(self.data).resolve()}
        files = list(local_memory.project_files(self.folder, skipped))
        later = {_TRAINING, *_EXCUSES, _DEFINITION}
        intake = state_of(file for file in files if os.path.basename(file) not in later)
        states = {str(day): digest_of(intake, self._state_of(days[day])) for day in days}
        definition = state_of([str(self.folder / _DEFINITION)])
        excuses = state_of(file for file in files if os.path.basename(file) in _EXCUSES)
        given = digest_of(
            states, state_of(files), trains, pushes, local_memory.installed_packages()
        )
        path = self.output / "last_run.json"
        memory = Memory.load(path)
        if memory.run == given:
            say(f"Nothing has changed since the last run, which ended:\n{memory.ending}")
            return

        os.truncate(self.output / "run.log", 0)
        say(f"What the steps print goes to {self.output / 'run.log'}")
        gc.set_threshold(100_000)  # Or Python keeps searching TensorFlow's millions of objects.
        atexit.register(gc.freeze)  # Freeing them one by one would take seconds.
        *earlier, last = days
        memory.run, is_settled = "", True

        def run(day: datetime.date | None, prepared: LocalRun) -> None:
            memory.stores, memory.serving = prepared.stores, prepared.serving
            memory.days.pop(str(day), None)
            prepared.run(self._bad_spans(day, set(days), memory) if day else ())
            also = definition * prepared.has_unknown_fields() + excuses * prepared.has_findings()
            memory.days[str(day)] = states[str(day)] + also
            for line in prepared.notes():
                say(line)

        try:
            for day in earlier:
                passed = memory.days.get(str(day), "")
                if passed.removesuffix(excuses).removesuffix(definition) == states[str(day)]:
                    continue
                say(f"Checking {day}")
                checking = self._prepared(day, train=False, push=False)
                try:
                    run(day, checking)
                except DataViewError as error:
                    is_settled &= isinstance(error, _OF_THE_DATA)
                    cause = "\n".join(str(error).splitlines()[:2])
                    rest = f"\n  To see more, run with --day {day}." * (cause != str(error))
                    say(f"{day} did not pass. {cause}{rest}")
            say(f"Checking {last or 'the data'}{', and training' if trains else ''}")
            run(last, ended := self._prepared(last, train=trains, push=trains and pushes))
            for line in ended.scores(self.titles):
                say(line)
            memory.ending = ended.outcome(self.titles) if trains else f"{last or 'It'} passed."
            say(memory.ending)
            if is_settled and set(ended.sources) <= set(map(Path, files)):
                memory.run = given
        finally:
            memory.save(path)

    def _bad_spans(self, last: datetime.date, present: set[Any], memory: Memory) -> set[int]:
        """Return the window's earlier spans that have no folder now, or did not pass this time."""
        passed = {span_of_day(day) for day in present if str(day) in memory.days}
        return set(range(span_of_day(last) - self.window + 1, span_of_day(last))) - passed

    def _state_of(self, folder: str) -> list[str]:
        """The pipeline says what is wrong with the files, if anything is."""
        states = []
        for pattern in self.patterns:
            with warnings.catch_warnings(), contextlib.suppress(FileError):
                warnings.simplefilter("ignore", DataViewWarning)
                states.append(state_of(find_files(os.path.join(glob.escape(folder), pattern))))
        return states

    def _prepared(self, day: datetime.date | None, **arguments: Any) -> LocalRun:
        from tfx.orchestration.metadata import sqlite_metadata_connection_config
        from tfx.proto.range_config_pb2 import RangeConfig

        from tfx_dataview.orchestration.local_results import LocalRun

        if day:
            span = span_of_day(day)
            only = {"start_span_number": span, "end_span_number": span}
            arguments["day"] = RangeConfig(static_range=only)
        store = sqlite_metadata_connection_config(str(self.output / "metadata.sqlite"))
        options = {"metadata_connection_config": store, "enable_cache": True}
        return LocalRun(self.create_pipeline(str(self.output), **arguments, **options))
