"""Projects that earlier releases wrote run unchanged, and go on from those releases' runs."""

import json
import runpy
import shutil

import pytest
import yaml
from google.protobuf import descriptor_pool

import projects
import shop
from pipelines import records_in, resolved
from projects import STORED, run
from random_protos import message_class
from tfrecords import write_records
from tfx_dataview.module_files.flights_pb2 import AircraftDay
from tfx_dataview.protos.descriptors import load_descriptor_set

pytestmark = pytest.mark.slow

MARCH_2 = 20514  # Its span.


@pytest.fixture(autouse=True)
def forget_the_project():
    yield
    projects.forget()


def order_class(project):
    pool = descriptor_pool.DescriptorPool()
    for file in load_descriptor_set(project / "records.desc").file:
        pool.AddSerializedFile(file.SerializeToString())
    return message_class(pool.FindMessageTypeByName("shop.Order"))


@pytest.mark.one_line("1.16")
def test_a_project_from_the_first_release_still_runs(tmp_path, capfd):
    project = shutil.copytree(STORED / "project-0.1", tmp_path / "old")

    assert run(project / "run_local.py") is None

    assert "On held-out records" in capfd.readouterr().out
    request = AircraftDay(legs=[{"carrier": "UA"}, {"carrier": "AA", "distance": 700}])
    answers = shop.predict(project / "output/local/serving", [AircraftDay(), request])
    assert answers["record_index"] == [1, 1]


@pytest.mark.one_line("1.21")
def test_a_daily_project_goes_on_from_the_days_that_its_release_checked(tmp_path, capfd):
    project = projects.with_its_runs(tmp_path / "orders")
    script, output, order = project / "run_local.py", project / "output/local", order_class(project)

    def chosen(node, key):
        store = runpy.run_path(str(script))["STORE"]
        return [each.span - MARCH_2 + 2 for each in resolved(store, f"orders.{node}", key)]

    assert run(script, "--day", "2026-03-04") is None

    printed = capfd.readouterr().out
    assert printed.count("Checking") == 1 and "The model was pushed" in printed
    assert chosen("DataViewValidatorHistory", "baseline") == [2, 3]
    assert chosen("TrainingWindow", "examples") == [2, 3, 4]
    request = order(country="DE", items=[{"price": 5}, {"price": 95}])
    cheap, dear = shop.predict(output / "serving", [request])["probability"]
    assert cheap < 0.5 < dear

    # The next day comes in cents. It stops, and is run again when it has been mended.
    day = project / "logs/2026-03-05/part-0.gz"
    sound, in_cents = records_in(day), list(map(order.FromString, records_in(day)))
    for item in (item for each in in_cents for item in each.items):
        item.price *= 100
    write_records(day, [each.SerializeToString() for each in in_cents], "gzip")
    message = run(script)
    assert message.startswith("Stopped.") and "items.price" in message
    (findings,) = output.glob("artifacts/DataViewValidator/anomalies/*-failed/findings.json")
    assert not json.loads(findings.read_text())["passed"]
    assert len(list((output / "serving").iterdir())) == 1

    write_records(day, sound, "gzip")
    assert run(script) is None

    printed = capfd.readouterr().out
    assert "the last model's loss" in printed
    assert chosen("TrainingWindow", "examples") == [2, 3, 4, 5]
    assert len(list((output / "serving").iterdir())) == 1 + ("The model was pushed" in printed)


def test_a_daily_project_still_gives_its_dag_and_its_kubeflow_spec(tmp_path, airflow_here):
    project = shutil.copytree(STORED / "project-20ffee8", tmp_path / "orders")
    steps = {"DataViewExampleGen", "DataViewValidator", "Trainer", "DataViewEvaluator", "Pusher"}

    assert run(project / "compile_kubeflow.py") is None
    assert steps < yaml.safe_load((project / "pipeline.yaml").read_text())["components"].keys()

    dag = runpy.run_path(str(project / "airflow_dag.py"))["dag"]
    assert steps | {"TrainingWindow", "LastModel"} < set(dag.task_ids)
