"""A daily DAG under Airflow's own scheduler, with two runs at once and a worker that dies."""

import sys
from pathlib import Path

import pytest

from airflow_scheduler import DOCUMENTED, Airflow
from tfrecords import example, write_records

DOCS = (Path(__file__).parents[2] / "docs" / "orchestrators.md").read_text()
DAG = """
import datetime
from pathlib import Path

from tfx import v1 as tfx

import tfx_dataview as dv
from pipelines import Workspace

home = Path(__file__).parents[1]
DATA = str(home / "days")
DOCUMENTED_EXAMPLE_GEN
provider = dv.DataViewProvider(create_decoder_func="pipeline_modules.times_ten")
binder = dv.DataViewBinder(records.outputs["examples"], provider.outputs["data_view"])
examples = binder.outputs["output_examples"]
statistics = dv.DataViewStatisticsGen(examples)
gate = dv.DataViewValidator(statistics.outputs["statistics"], examples=examples)
window = dv.training_window(gate, 1)
trainer = tfx.components.Trainer(
    examples=window.outputs["examples"],
    run_fn="pipeline_modules.centre_after_one_death",
    custom_config={"has_died": str(home / "has died")},
)
serving = tfx.proto.PushDestination(filesystem={"base_directory": str(home / "serving")})
pusher = dv.DataViewPusher(trainer.outputs["model"], push_destination=serving)
nodes = [records, provider, binder, statistics, gate, window, trainer, pusher]
dag = dv.airflow_dag(
    Workspace(home).pipeline(nodes, cache=True),
    schedule="@daily",
    start_date=datetime.datetime(2024, 1, 2),
    end_date=datetime.datetime(2024, 1, 3),
    max_active_runs=2,
    default_args={"retries": 1, "retry_delay": 0},
)
"""


def test_the_docs_give_the_settings_that_the_scheduler_is_tested_with():
    assert [name for name, value in DOCUMENTED.items() if f"{name}={value}" not in DOCS] == []


@pytest.mark.one_line("1.21")
@pytest.mark.slow
@pytest.mark.skipif(sys.version_info >= (3, 13), reason="Airflow 2 does not run on Python 3.13")
def test_a_killed_task_is_retried_and_each_run_takes_its_own_day(tmp_path):
    import tensorflow as tf

    airflow = Airflow(tmp_path)
    for day in (1, 2, 3, 4):
        # Distinct records, so that both splits get some.
        records = [example({"x": float(day), "id": number}) for number in range(30)]
        write_records(tmp_path / "days" / f"2024-01-0{day}" / "part", records)
    (documented,) = (block for block in DOCS.split("```") if '"{{ ds }}"' in block)
    (airflow.dags / "daily.py").write_text(
        DAG.replace("DOCUMENTED_EXAMPLE_GEN", documented.removeprefix("py"))
    )

    assert airflow.schedule("test", runs=2) == ["success"] * 2, airflow.logs()
    # By hand, in the afternoon of the 2nd, when the last whole day is the 1st.
    airflow.python("-m", "airflow", "dags", "trigger", "test", "-e", "2024-01-02T15:04:05")
    assert airflow.schedule("test", runs=3) == ["success"] * 3, airflow.logs()

    retried = [task for run in airflow.tasks("test") for task, (_, n) in run.items() if n > 1]
    assert retried == ["Trainer"]
    assert len(list(tmp_path.glob("root/Trainer/model/*/Format-Serving/half-written"))) == 1
    assert not list(tmp_path.glob("serving/*/half-written"))
    request = tf.constant([example({"x": 5.0})])

    def day_of(model):
        answer = tf.saved_model.load(str(model)).signatures["serving_default"](request)["outputs"]
        return (50 - answer.numpy().item()) / 10

    trained = tmp_path.glob("root/Trainer/model/*/Format-Serving/saved_model.pb")
    assert sorted(day_of(graph.parent) for graph in trained) == [1, 2, 3]
    # The run of the 2nd may have ended after that of the 3rd.
    assert list(map(day_of, sorted(tmp_path.glob("serving/[0-9]*")))) in ([2, 3], [3])
    (log,) = tmp_path.glob("logs/dag_id=test/run_id=manual*/task_id=DataViewPusher/*.log")
    assert "not pushed: its newest data is of 2024-01-01" in log.read_text()
