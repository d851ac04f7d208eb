"""Which day a run takes on Airflow and on Kubeflow, and a sequence of days on Kubeflow."""

import datetime
import json
import re
from pathlib import Path
from types import SimpleNamespace

import pytest
import yaml
from tfx import v1 as tfx

import buckets
import tfx_dataview as dv
from cheap_days import SETTINGS, daily, deliver, take_in
from kubeflow_backend import Run, in_process
from pipelines import Workspace
from serving_folders import loaded, march, numbered
from tfx_dataview.serving.changes import roll_back
from tfx_dataview.stock.ranges import with_range

# As in the DAG that 20ffee8 wrote.
RELEASED = "{{ logical_date.int_timestamp // 86400 }}"


@pytest.mark.slow
@pytest.mark.parametrize(
    ("schedule", "run_type", "logical_date", "day"),
    [
        ("@daily", "scheduled", "2026-03-09T00:00:00", 9),
        ("@daily", "manual", "2026-03-09T15:04:05", 8),
        ("@daily", "manual", "2026-03-09T00:00:00", 9),  # `airflow dags trigger -e 2026-03-09`
        ("0 6 * * *", "manual", "2026-03-09T15:04:05", 8),
        ("0 6 * * *", "manual", "2026-03-09T05:04:05", 7),
        ("0 6 * * *", "manual", "2026-03-09T06:00:00", 9),
        (datetime.timedelta(days=1), "manual", "2026-03-09T15:04:05", 8),
        (None, "manual", "2026-03-09T15:04:05", 9),
    ],
)
def test_a_manual_trigger_takes_the_last_whole_day(
    tmp_path, airflow_here, schedule, run_type, logical_date, day
):
    import pendulum

    date = pendulum.parse(logical_date)
    for template in (RELEASED, "{{ ds }}"):
        records = take_in(tmp_path, tfx.dsl.experimental.RuntimeParameter("day", str, template))
        pipeline = Workspace(tmp_path).pipeline([records])
        dag = dv.airflow_dag(pipeline, schedule=schedule, start_date=datetime.datetime(2026, 1, 1))
        interval = dag.timetable.infer_manual_data_interval(run_after=date)
        context = {
            "dag_run": SimpleNamespace(run_type=run_type),
            "logical_date": date,
            "ds": logical_date[:10],
            "data_interval_start": interval.start if run_type == "manual" else date,
        }
        dag.tasks[0].render_template_fields(context)
        given = with_range(dag.tasks[0].op_kwargs["rendered"])["range_config"]
        assert set(json.loads(given)["staticRange"].values()) == {march(day)}
        assert context["logical_date"] == date


@pytest.mark.parametrize("text", ["2026-02-30", "9 March", "-1", "2026-03-09T10:00"])
def test_a_day_that_is_none_is_refused(text):
    with pytest.raises(dv.DataViewError, match="such as 2026-03-09"):
        with_range({"range_config": text})


def compiled(folder, nodes, cache=False):
    dv.compile_for_kubeflow(Workspace(folder).pipeline(nodes, cache), "image", folder / "spec.yaml")
    return folder / "spec.yaml"


def test_every_task_gets_a_name_that_argo_accepts(tmp_path):
    nodes = daily(tmp_path, window=None)
    ids = ["daily_logs", "daily-logs", "daily.logs", "7 days", "é", "x" * 200, "daily_logs_driver"]
    for node, id_ in zip(nodes, ids, strict=False):
        node.with_id(id_)
    tasks = yaml.safe_load(compiled(tmp_path, nodes).read_text())["root"]["dag"]["tasks"]

    in_argo = [name + suffix for name in tasks for suffix in ("", "-driver")]
    assert len(set(in_argo)) == 2 * len(nodes)
    assert all(re.fullmatch("[a-zA-Z][-a-zA-Z0-9]{0,127}", name) for name in in_argo)
    for name, task in tasks.items():
        inputs = task.get("inputs", {}).get("artifacts", {}).values()
        producers = {each["taskOutputArtifact"]["producerTask"] for each in inputs}
        assert producers <= set(task.get("dependentTasks", [])) <= tasks.keys()
        assert task["taskInfo"]["name"] == name
    assert {"daily-logs", "DataViewPusher"} < tasks.keys()
    assert [node.id for node in nodes[: len(ids)]] == ids


def test_kubeflow_caches_nothing_that_reads_the_serving_folder(tmp_path):
    with pytest.warns(dv.DataViewWarning):
        spec = yaml.safe_load(compiled(tmp_path, daily(tmp_path, window=None), True).read_text())
    tasks = spec["root"]["dag"]["tasks"]
    fresh = {name for name, task in tasks.items() if not task["cachingOptions"]["enableCache"]}
    assert fresh == {"ServedModel", "DataViewPusher"}


def test_kubeflow_refuses_a_window(tmp_path):
    with pytest.raises(dv.DataViewError, match="TrainingWindow is a resolver"):
        compiled(tmp_path, daily(tmp_path))


@pytest.mark.slow
def test_days_on_kubeflow(tmp_path, monkeypatch):
    nodes, serving = daily(tmp_path, window=None), tmp_path / "serving"
    nodes[0].with_id("daily_logs")
    spec, names = compiled(tmp_path, nodes), iter(range(99))
    for day in (6, 8, 9):
        deliver(tmp_path, day, f"day {day}")

    def run(store, **parameters):
        """Return the days of the models that Evaluator saw, and the Pusher's sentence."""
        started = Run(spec, store, f"run-{next(names)}", parameters)
        started.run_all(in_process)
        compared = json.loads(started.outputs["Evaluator"]["blessing"]["metadata"]["compared"])
        outcome = started.outputs["DataViewPusher"]["pushed_model"]["metadata"]["dataview_outcome"]
        return [json.loads(model)[0][0] for model in compared], outcome

    with buckets.serving("gs") as store:
        assert run(store, day="2026-03-08")[0] == ["day 8"]
        assert run(store)[0] == ["day 9", "day 8"]
        manifest = json.loads(
            Path(numbered(serving)[-1].path, "assets.extra/dataview.json").read_text()
        )
        assert [(day["date"], day["records"]) for day in manifest["days"]] == [
            ("2026-03-09", {"train": 4})
        ]
        assert manifest["notes"] == [
            {"kind": "shift", "feature": "x", "split": None, "text": "day 9"}
        ]

        roll_back(serving)
        monkeypatch.setattr(SETTINGS, "is_blessed", False)
        compared, outcome = run(store, day=" 2026-03-06")
        assert compared == ["day 6", "day 8"] and "newest data is of 2026-03-06" in outcome
    assert "day 8" in loaded(serving)


@pytest.mark.slow
def test_the_hook_that_vertex_calls_takes_the_day_too(tmp_path):
    for day in (8, 9):
        deliver(tmp_path, day, f"day {day}")
    spec = compiled(tmp_path, [take_in(tmp_path / "days")])
    (executor,) = yaml.safe_load(spec.read_text())["deploymentSpec"]["executors"].values()
    hook = executor["container"]["lifecycle"]["preCacheCheck"]

    def with_hook(flag, module, *arguments, cwd):
        task = json.loads(arguments[3])
        del task["outputs"]["artifacts"]["executor-logs"]
        given = [json.dumps(task) if each == "{{$}}" else each for each in hook["args"]]
        in_process(*hook["command"][1:], *given, cwd=cwd)
        picked = json.loads(Path(task["outputs"]["outputFile"]).read_text())
        assert picked["parameterValues"]["span"] == march(8)
        in_process(flag, module, *arguments, cwd=cwd)

    with buckets.serving("gs") as store:
        Run(spec, store, "run", {"day": "2026-03-08"}).run_task("DataViewExampleGen", with_hook)
    assert [path.stem for path in tmp_path.glob("root/**/*.word")] == ["day 8"]
