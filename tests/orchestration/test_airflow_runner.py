import importlib.util
import json

import pytest

import shop
import tfx_dataview as dv
from airflow_scheduler import Airflow
from tfrecords import write_records
from tfx_dataview.views.manifest import read_manifest

pytestmark = pytest.mark.slow

TASKS = {
    "DataViewExampleGen",
    "DataViewProvider",
    "DataViewBinder",
    "DataViewStatisticsGen",
    "SchemaGen",
    "DataViewValidator",
    "TrainingWindow",
    "DataViewTransform",
    "Trainer",
    "ServedModel",
    "DataViewEvaluator",
    "DataViewPusher",
}
# Parses the DAGs folder as the scheduler does, and reports what that started and imported.
PARSE = """
import json, sys
from airflow.models import DagBag
import tfx.components, airflow.operators.python

before, started = set(sys.modules), []
sys.addaudithook(lambda event, args: event == "subprocess.Popen" and started.append(str(args[1])))
bag = DagBag()
json.dump({
    "errors": bag.import_errors,
    "tasks": {name: dag.task_ids for name, dag in bag.dags.items()},
    "started": started,
    "imported": sorted(set(sys.modules) - before),
}, open(sys.argv[1], "w"))
"""
WITH_PARAMETER = """
import datetime
from tfx import v1 as tfx
import tfx_dataview as dv

field = tfx.dsl.experimental.RuntimeParameter("fields", ptype=str)
provider = dv.DataViewProvider(descriptor_set={descriptors!r}, message_type="Order", fields=field)
store = tfx.orchestration.metadata.sqlite_metadata_connection_config({root!r} + "/store.sqlite")
records = tfx.components.ImportExampleGen({root!r} + "/data", payload_format=11)  # FORMAT_PROTO
records.with_beam_pipeline_args(["--runner=FnApiRunner", "--sdk_container_image=unused"])
pipeline = tfx.dsl.Pipeline(
    "parameter", {root!r}, store, [records, provider], beam_pipeline_args=["--runner=NoSuchRunner"]
)
dag = dv.airflow_dag(pipeline, schedule=None, start_date=datetime.datetime(2024, 1, 1))
"""


@pytest.fixture(scope="module")
def airflow(tmp_path_factory):
    if not importlib.util.find_spec("airflow"):
        pytest.skip("Airflow 2 does not run on Python 3.13")
    return Airflow(tmp_path_factory.mktemp("airflow"))


@pytest.fixture
def project(airflow, tmp_path):
    # Airflow would take the braces for a template.
    data = tmp_path / "orders {{ ds }}"
    shop.write_orders(data / "2024-01-30")
    shop.write_orders(data / "2024-01-31", 20)  # Not the run's day.
    folder = tmp_path / "Returns {{ ds }}"
    assert shop.init(folder, data, "items.returned", "--orchestrator", "airflow") == 0
    link = airflow.dags / "returns_dag.py"
    link.symlink_to(folder / "airflow_dag.py")
    yield folder
    link.unlink()


def test_parsing_the_dag_packages_and_runs_nothing(project, airflow, tmp_path):
    airflow.python("-c", PARSE, tmp_path / "parsed.json")

    parsed = json.loads((tmp_path / "parsed.json").read_text())
    assert parsed["errors"] == {}
    assert {name: set(tasks) for name, tasks in parsed["tasks"].items()} == {"returns-ds": TASKS}
    assert parsed["started"] == []
    assert not [path for path in project.glob("output/**/*") if path.is_file()]
    heavy = {"record_decoder", "preprocessing", "training", "tfx_dataview.decoders.proto", "tfx.v1"}
    assert not heavy.intersection(parsed["imported"])


@pytest.mark.one_line("1.16")
def test_the_dag_runs_from_raw_protos_to_a_pushed_model(project, airflow):
    airflow.python("-m", "airflow", "dags", "test", "returns-ds", "2024-01-30")

    assert airflow.tasks("returns-ds") == [dict.fromkeys(TASKS, ("success", 1))]
    output = project / "output" / "airflow"
    assert not [path for path in output.glob("artifacts/DataViewBinder/**/*") if path.is_file()]

    orders = [shop.order_class().FromString(r) for seed in (0, 1) for r in shop.orders(120, seed)]
    prices = [item.price for order in orders for item in order.items]
    (folder,) = output.glob("artifacts/DataViewStatisticsGen/statistics/*")
    splits = dv.load_statistics(folder).datasets
    found = [f.num_stats for s in splits for f in s.features if f.path.step == ["items.price"]]
    assert sum(split.num_examples for split in splits) == len(orders)
    assert [path.name for path in output.glob("history/*")] == ["2024-01-30.period"]
    assert max(stats.max for stats in found) == max(prices)

    request = shop.order_class()(items=[{"price": 5}, {"price": 95}])
    request.MergeFrom(next(order for order in orders if not order.items))
    answers = shop.predict(output / "serving", [shop.order_class()(), request])
    assert answers["record_index"] == [1, 1]
    assert answers["probability"] == pytest.approx([0, 1], abs=0.1)


def test_runtime_parameters_and_own_beam_arguments_reach_a_task(airflow, tmp_path):
    write_records(tmp_path / "data" / "part", shop.orders(20))
    descriptors = tmp_path / "shop.desc"
    descriptors.write_bytes(shop.descriptors().SerializeToString())
    dag = tmp_path / "parameter_dag.py"
    dag.write_text(WITH_PARAMETER.format(descriptors=str(descriptors), root=str(tmp_path)))

    conf = json.dumps({"fields": '["customer.age"]'})
    airflow.python("-m", "airflow", "dags", "test", "parameter", "--subdir", dag, "--conf", conf)

    (view,) = tmp_path.glob("DataViewProvider/data_view/*")
    assert list(read_manifest(str(view)).outputs) == ["customer.age"]
    assert list(tmp_path.glob("ImportExampleGen/examples/*/Split-train/*.gz"))
