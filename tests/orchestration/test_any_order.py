"""Runs of random days take turns, die, are retried and cleared, and models are rolled back.

What should happen is worked out beside them, from the days alone.
"""

import dataclasses
import json
import random
import shutil

import pytest
from ml_metadata import MetadataStore
from ml_metadata.proto import Event
from tfx import v1 as tfx

import tfx_dataview as dv
from cheap_days import SETTINGS, Airflow, Local, deliver
from serving_folders import loaded, numbered
from tfx_dataview.errors import ValidationError
from tfx_dataview.executors.window import PassedSpansStrategy
from tfx_dataview.serving.changes import roll_back

pytestmark = [pytest.mark.slow, pytest.mark.usefixtures("airflow_here")]

DAYS = range(1, 7)
DYING = {"DataViewExampleGen": "Take", "DataViewBinder": "Bind", "Trainer": "Train"}


@pytest.fixture(autouse=True)
def executors():
    yield
    SETTINGS.dies, SETTINGS.is_deterministic, SETTINGS.is_blessed = None, True, True


def as_released(validator, spans):
    """The Resolver that 20ffee8 made, which a program may also have put together itself."""
    given = {
        "examples": validator.inputs["examples"],
        "checked": validator.outputs["checked_statistics"],
    }
    channels = {
        key: tfx.dsl.Channel(
            each.type, producer_component_id=each.producer_component_id, output_key=each.output_key
        )
        for key, each in given.items()
    }
    node = tfx.dsl.Resolver(PassedSpansStrategy, {"spans": spans}, **channels)
    node.add_upstream_node(validator)
    return node.with_id("TrainingWindow")


def last_output(runner, key, name):
    """A custom property of what the last execution gave under `key`."""
    store = MetadataStore(runner.workspace.metadata)
    events = store.get_events_by_execution_ids([max(each.id for each in store.get_executions())])
    (event,) = (e for e in events if e.type == Event.OUTPUT and e.path.steps[0].key == key)
    return store.get_artifacts_by_id([event.artifact_id])[0].custom_properties[name].string_value


@dataclasses.dataclass
class Run:
    name: str
    day: int
    to_do: list
    word: str = ""
    window: list = None
    baseline: str = None
    model: str = None


class World:
    def __init__(self, folder, runner, rng):
        self.folder, self.runner, self.rng = folder, runner, rng
        self.deliveries = {day: [] for day in DAYS}
        self.runs, self.passed = [], {}
        self.stack, self.ever = [], {}  # The folder's models; each that it ever had, with its day.
        self.outcomes = set()

    def start(self):
        day = min(len(self.runs) // 2 + self.rng.randint(1, 3), DAYS[-1])
        day = self.rng.choice([day, day, self.rng.randint(1, day)])
        if not self.deliveries[day] or self.rng.random() < 0.3:
            word = f"{day}-{len(self.deliveries[day])}" + "-bad" * (self.rng.random() < 0.15)
            self.deliveries[day].append(word)
            deliver(self.folder, day, word)
        self.runs.append(Run(f"run {len(self.runs)}", day, list(self.runner.tasks)))

    def clear(self, run):
        """As in Airflow's UI: a task, and all that come after it."""
        first = self.rng.choice(["DataViewExampleGen", "DataViewBinder", *["TrainingWindow"] * 2])
        if "bad" not in run.word:
            run.to_do = self.runner.tasks[self.runner.tasks.index(first) :]

    def go_back(self):
        if len(self.stack) > 1:
            self.stack.pop()
            if self.rng.random() < 0.5:
                roll_back(self.folder / "serving")
            else:
                shutil.rmtree(numbered(self.folder / "serving")[-1].path)

    def step(self, run):
        task = run.to_do.pop(0)
        SETTINGS.dies = DYING.get(task) if self.rng.random() < 0.1 else None
        try:
            self.runner.run(task, run.name, run.day)
        except ValidationError:
            assert "bad" in run.word
            self.passed.pop(run.name, None)
            run.to_do = []
        except RuntimeError as error:
            assert str(error) == "evicted"
            run.to_do = [task, *run.to_do] if isinstance(self.runner, Airflow) else []
        else:
            self.follow(task, run)
        assert loaded(self.folder / "serving") == (self.stack[-1] if self.stack else None)

    def follow(self, task, run):
        if task == "DataViewExampleGen":
            run.word = self.deliveries[run.day][-1]
        elif task == "DataViewValidator":
            self.passed[run.name] = run.word
        elif task == "TrainingWindow":
            words = [
                [word for word in self.deliveries.get(day, []) if word in self.passed.values()]
                for day in (run.day - 2, run.day - 1)
            ]
            run.window = [each[-1] for each in words if each] + [run.word]
        elif task == "ServedModel":
            run.baseline = self.stack[-1:]
        elif task == "Evaluator":
            run.model, *baseline = json.loads(last_output(self.runner, "blessing", "compared"))
            assert (json.loads(run.model)[0], baseline) == (run.window, run.baseline)
        elif task == "DataViewPusher":
            newest = max(self.ever.values(), default=0)
            is_held = bool(self.stack) and self.stack[-1] != list(self.ever)[-1]
            is_due = run.model not in self.ever and run.day >= newest + is_held
            outcome = last_output(self.runner, "pushed_model", "dataview_outcome")
            assert outcome.startswith("The model was pushed") == is_due, outcome
            self.outcomes.add(is_due)
            if is_due:
                self.stack.append(run.model)
                self.ever[run.model] = run.day


@pytest.mark.parametrize(
    ("kind", "cache", "window", "seed"),
    [
        (Local, True, dv.training_window, 0),
        (Local, False, dv.training_window, 1),
        (Airflow, True, dv.training_window, 2),
        (Airflow, False, as_released, 3),
    ],
)
def test_any_order_of_runs(tmp_path, kind, cache, window, seed, runs=9):
    rng = random.Random(seed)
    SETTINGS.is_deterministic = cache
    world = World(tmp_path, kind(tmp_path, cache, window=window), rng)
    clearings = 3 if kind is Airflow else 0
    while (active := [run for run in world.runs if run.to_do]) or len(world.runs) < runs:
        ended, chance = [run for run in world.runs if not run.to_do], rng.random()
        if len(world.runs) < runs and (not active or (len(active) < 3 and chance < 0.25)):
            world.start()
        elif ended and clearings and chance > 0.9:
            clearings -= 1
            world.clear(rng.choice(ended))
        elif 0.8 < chance < 0.88:
            world.go_back()
        else:
            run = rng.choice(active)
            for _ in range(min(rng.randint(1, 5), len(run.to_do))):
                if run.to_do:
                    world.step(run)
    assert world.outcomes == {True, False}


def run_whole(runner, name, day, tasks=None):
    for task in tasks or runner.tasks:
        runner.run(task, name, day)
    return json.loads(loaded(runner.workspace.folder / "serving"))[0]


def test_a_failed_day_that_goes_on_is_left_out_of_later_windows(tmp_path, caplog):
    runner = Local(tmp_path, True, window=as_released, on_failure="warn")
    for day, word in [(1, "1"), (2, "2-bad"), (4, "4")]:
        deliver(tmp_path, day, word)
        window = run_whole(runner, word, day)
    assert window == ["4"]
    assert "leaves out 2026-03-02: it failed its check" in caplog.text
    assert "leaves out 2026-03-03: no check has passed" in caplog.text


def test_checking_an_old_delivery_again_does_not_bring_it_back(tmp_path):
    runner = Airflow(tmp_path, False)
    checking = runner.tasks[: runner.tasks.index("TrainingWindow")]
    for word in ("1-old", "1-mended"):
        deliver(tmp_path, 1, word)
        for task in checking:
            runner.run(task, word, 1)
    for task in checking[2:]:
        runner.run(task, "1-old", 1)
    runner.run("DataViewBinder", "1-mended", 1)  # Cleared, without the tasks after it.
    deliver(tmp_path, 2, "2")
    assert run_whole(runner, "2", 2) == ["1-mended", "2"]

    with pytest.raises(dv.DataViewError, match="has not checked this run's examples"):
        runner.run("TrainingWindow", "a run whose check was marked as a success", 2)
