"""Bad data stops a pipeline on Airflow, and on Kubeflow."""

import json
import sys
from pathlib import Path

import pytest

import buckets
import tfx_dataview as dv
from airflow_scheduler import Airflow
from kubeflow_backend import Run, in_process
from shop_days import every, with_faults, write
from tfx_dataview.errors import ValidationError

pytestmark = pytest.mark.slow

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
examples = records.outputs["examples"]
statistics = dv.DataViewStatisticsGen(examples)
history = dv.validation_history()
validator = dv.DataViewValidator(
    statistics.outputs["statistics"], history.outputs["baseline"], examples=examples
)
window = dv.training_window(validator)
trainer = tfx.components.Trainer(
    examples=window.outputs["examples"], run_fn="pipeline_modules.record_files"
)
serving = tfx.proto.PushDestination(filesystem={"base_directory": str(home / "serving")})
pusher = tfx.components.Pusher(trainer.outputs["model"], push_destination=serving)
nodes = [records, statistics, history, validator, window, trainer, pusher]
dag = dv.airflow_dag(
    Workspace(home).pipeline(nodes, cache=True),
    schedule="@daily",
    start_date=datetime.datetime(2024, 1, 1),
    end_date=datetime.datetime(2024, 1, 3),
    max_active_runs=1,
)
"""


def day(number, is_bad=False):
    columns = {"id": [number * 300 + n for n in range(300)], "fare": [4.0, 12.2, 50.0] * 100}
    return with_faults(columns, fare=every(2, None)) if is_bad else columns


@pytest.mark.one_line("1.16")
@pytest.mark.skipif(sys.version_info >= (3, 13), reason="Airflow 2 does not run on Python 3.13")
def test_on_airflow_a_bad_day_stops_and_the_next_good_day_runs(tmp_path):
    airflow = Airflow(tmp_path)
    for number in (1, 2, 3):
        write(tmp_path / "days" / f"2024-01-0{number}" / "part", day(number, is_bad=number == 2))
    (documented,) = (block for block in DOCS.split("```") if '"{{ ds }}"' in block)
    (airflow.dags / "daily.py").write_text(
        DAG.replace("DOCUMENTED_EXAMPLE_GEN", documented.removeprefix("py"))
    )

    assert airflow.schedule("test", runs=3) == ["success", "failed", "success"], airflow.logs()

    states = {task: state for task, (state, _) in airflow.tasks("test")[1].items()}
    assert (states["DataViewValidator"], states["Trainer"]) == ("failed", "upstream_failed")
    windows = [path.read_text().splitlines() for path in tmp_path.glob("serving/*/files.txt")]
    assert sorted(map(len, windows)) == [1, 2]
    logs = sorted(tmp_path.glob("logs/dag_id=test/*/task_id=DataViewValidator/*.log"))
    first, bad, last = (log.read_text() for log in logs)
    assert "There is no history yet" in first
    assert "fare: missing 0% in the baseline, " in bad
    assert Path(bad.split("The report is ")[1].split()[0]).exists()
    assert "Passed against 1 past period" in last


def test_on_kubeflow_the_past_is_imported_or_kept_in_a_bucket(tmp_path):
    from tfx import v1 as tfx

    def run(store, name, baseline=None, **arguments):
        records = tfx.components.ImportExampleGen(str(tmp_path / name))
        statistics = dv.DataViewStatisticsGen(records.outputs["examples"])
        stored = tfx.types.standard_artifacts.ExampleStatistics
        importers = [tfx.dsl.Importer(baseline, stored).with_id("Baseline")] if baseline else []
        validator = dv.DataViewValidator(
            statistics.outputs["statistics"],
            importers[0].outputs["result"] if importers else None,
            examples=records.outputs["examples"],
            **arguments,
        )
        pipeline = tfx.dsl.Pipeline(
            "gate",
            str(tmp_path / "root"),
            components=[records, statistics, *importers, validator],
            beam_pipeline_args=["--runner=FnApiRunner", "--sdk_container_image=unused"],
        )
        dv.compile_for_kubeflow(pipeline, "image", tmp_path / "spec.yaml")
        started = Run(tmp_path / "spec.yaml", store, name)
        started.run_all(in_process)
        return started.outputs

    for number, name in enumerate(["first", "bad", "good"]):
        write(tmp_path / name / "part", day(number, is_bad=name == "bad"))
    with buckets.serving("gs") as store:
        history = f"{store.url}/history"
        first = run(store, "first", history=history, period="2024-01-01")
        baseline = first["DataViewStatisticsGen"]["statistics"]["uri"]
        with pytest.raises(ValidationError, match="fare: missing 0% in the baseline"):
            run(store, "bad", baseline)
        (findings,) = tmp_path.glob("root/gate/bad/DataViewValidator/*/*-failed/findings.json")
        assert json.loads(findings.read_text())["findings"][0]["records"]

        good = run(store, "good", history=history, period="2024-01-03")
        page = good["DataViewValidator"]["anomalies_page"]["uri"]
        assert b"Passed against 1 past period" in store.objects[page.removeprefix(f"{store.url}/")]


def test_kubeflow_refuses_a_history_and_names_the_cure(tmp_path):
    from tfx import v1 as tfx

    pipeline = tfx.dsl.Pipeline("gate", str(tmp_path), components=[dv.validation_history()])
    with pytest.raises(dv.DataViewError, match=r"history=.*Importer"):
        dv.compile_for_kubeflow(pipeline, "image", tmp_path / "spec.yaml")
