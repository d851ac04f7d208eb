"""A daily DAG under Airflow's own scheduler, with a worker that dies."""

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
trainer = tfx.components.Trainer(
    examples=binder.outputs["output_examples"],
    run_fn="pipeline_modules.centre_after_one_death",
    custom_config={"has_died": str(home / "has died")},
)
serving = tfx.proto.PushDestination(filesystem={"base_directory": str(home / "serving")})
pusher = tfx.components.Pusher(trainer.outputs["model"], push_destination=serving)
dag = dv.airflow_dag(
    Workspace(home).pipeline([records, provider, binder, trainer, pusher], cache=True),
    schedule="@daily",
    start_date=datetime.datetime(2024, 1, 1),
    end_date=datetime.datetime(2024, 1, 2),
    max_active_runs=1,
    default_args={"retries": 1, "retry_delay": 0},
)
"""
TASKS = ["ImportExampleGen", "DataViewProvider", "DataViewBinder", "Trainer", "Pusher"]


def test_the_docs_give_the_settings_that_the_scheduler_is_tested_with():
    assert [name for name, value in DOCUMENTED.items() if f"{name}={value}" not in DOCS] == []


@pytest.mark.one_line("1.21")
@pytest.mark.slow
@pytest.mark.skipif(sys.version_info >= (3, 13), reason="Airflow 2 does not run on Python 3.13")
def test_a_killed_task_is_retried_and_each_run_takes_its_own_day(tmp_path):
    import tensorflow as tf

    airflow = Airflow(tmp_path)
    for day in (1, 2, 3):
        # Distinct records, so that both splits get some.
        records = [example({"x": float(day), "id": number}) for number in range(30)]
        write_records(tmp_path / "days" / f"2024-01-0{day}" / "part", records)
    (documented,) = (block for block in DOCS.split("```") if "staticRange" in block)
    (airflow.dags / "daily.py").write_text(
        DAG.replace("DOCUMENTED_EXAMPLE_GEN", documented.removeprefix("py"))
    )

    assert airflow.schedule("test", runs=2) == ["success"] * 2, airflow.logs()

    at_once = dict.fromkeys(TASKS, ("success", 1))
    assert airflow.tasks("test") == [at_once | {"Trainer": ("success", 2)}, at_once]
    assert len(list(tmp_path.glob("root/Trainer/model/*/Format-Serving/half-written"))) == 1
    assert not list(tmp_path.glob("serving/*/half-written"))
    models = [tf.saved_model.load(str(path)) for path in sorted(tmp_path.glob("serving/*"))]
    request = tf.constant([example({"x": 5.0})])
    answers = [m.signatures["serving_default"](request)["outputs"].numpy() for m in models]
    assert answers == [50 - 10, 50 - 20]
