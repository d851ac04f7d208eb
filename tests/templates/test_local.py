"""New projects train and push with no edit: one of each kind of record, on the flights."""

import re
import shlex
import sys
from pathlib import Path

import numpy as np
import pytest

import containers
import projects
import shop
import tfx_dataview as dv
from projects import run
from tfrecords import write_records
from tfx_dataview.cli import main
from tfx_dataview.demo import flights

pytestmark = pytest.mark.slow

WALKTHROUGH = Path(__file__).parents[2] / "docs" / "walkthrough.md"


@pytest.fixture(autouse=True)
def forget_the_project():
    yield
    projects.forget()


@pytest.fixture(scope="module")
def days():
    """Two days of flights: one to learn from, and one to be asked about."""
    table = flights.load_flights(every_nth_day=150)
    return [day for _, day in table.groupby("day_of_year")]


def trained(project, data, label, capfd):
    """Return the scores that a new project prints."""
    assert main(["init", str(project), "--data", str(data), "--label", label]) == 0
    assert run(project / "run_local.py") is None
    printed = capfd.readouterr().out
    assert "The model was pushed" in printed
    return {name: float(score) for name, score in re.findall(r"(?m)^  (.*?) +([\d.]+)$", printed)}


def answers(project, records):
    return shop.predict(project / "output/local/serving", records)


def failures(project, records):
    """Return the scores by which a project's Evaluator refuses its model on other records."""
    import tensorflow_model_analysis as tfma
    from tfx import v1 as tfx

    from pipelines import Workspace, imported

    def stored(folder, kind):
        (uri,) = project.glob(f"output/local/artifacts/{folder}/*")
        return tfx.dsl.Importer(str(uri), kind).with_id(kind.__name__)

    inputs = [
        imported(records),
        stored("DataViewProvider/data_view", dv.DataView),
        stored("Trainer/model", tfx.types.standard_artifacts.Model),
    ]
    examples, view, model = (each.outputs["result"] for each in inputs)
    binder = dv.DataViewBinder(examples, view)
    config = sys.modules["pipeline"].eval_config()
    evaluator = dv.DataViewEvaluator(binder.outputs["output_examples"], model, eval_config=config)
    workspace = Workspace(records.parent / "evaluation").run(*inputs, binder, evaluator)
    result = tfma.load_validation_result(workspace.output(evaluator, "evaluation").uri)
    found = [failure for each in result.metric_validations_per_slice for failure in each.failures]
    return [failure.metric_key.output_name for failure in found]


@pytest.mark.one_line("1.21")
def test_the_walkthrough_goes_from_daily_protos_to_a_request(tmp_path, monkeypatch, capfd):
    monkeypatch.chdir(tmp_path)
    namespace, failed = {}, []
    for language, code in re.findall(r"(?ms)^```(py|console)\n(.*?)^```", WALKTHROUGH.read_text()):
        if language == "py":
            exec(code, namespace)
            continue
        command, *shown = code.replace("\\\n", "").splitlines()
        _, program, *arguments = shlex.split(command)
        status = run(*arguments) if program == "python" else main(arguments)
        failed.append(bool(status))
        printed = "".join(capfd.readouterr()) + str(status)
        assert [line for line in shown if line.removesuffix("...") not in printed] == [], printed

    assert failed == [False, False, False, False, True]
    assert len(list(Path("delays/output/local/serving").glob("[0-9]*"))) == 1
    (rounds,) = Path("delays/output/local/artifacts/Trainer/model_run").glob("*/rounds.csv")
    assert 4 < len(rounds.read_text().splitlines()) < 100


@pytest.mark.one_line("1.16")
def test_examples_in_odd_folders_learn_a_class(tmp_path, days, capfd):
    past, new = (day[["carrier", "origin", "distance", "tailnum"]] for day in days)
    data = tmp_path / 'it\'s [1] "däta" 100% {{ x }}'
    write_records(data / "part-0", flights.flat_examples(past), "gzip")
    (data / "_SUCCESS").write_text("done")
    project = tmp_path / 'Bob\'s "new" prøject @ 100% {x} #1'

    scores = trained(project, data, "origin", capfd)

    assert scores["loss"] < scores["a constant guess's loss"]
    guesses = answers(project, flights.flat_examples(new.drop(columns="origin")))["class"]
    right = (new.origin == [guess.decode() for guess in guesses]).mean()
    assert right > new.origin.value_counts(normalize=True).max() + 0.15
    assert scores["accuracy"] == pytest.approx(right, abs=0.15)

    shuffled = new.assign(origin=new.origin.sample(frac=1, random_state=0).to_numpy())
    write_records(tmp_path / "shuffled/Split-eval/part", flights.flat_examples(shuffled))
    assert failures(project, tmp_path / "shuffled") == ["lead"]


@pytest.mark.one_line("1.21")
def test_delimited_sequences_learn_a_number_for_each_step(tmp_path, days, capfd):
    past, new = days[0], days[1].dropna(subset=["arr_delay"]).drop_duplicates("tailnum")
    (tmp_path / "data").write_bytes(containers.delimited(flights.aircraft_sequences(past)))

    trained(tmp_path / "new", tmp_path / "data", "arr_delay", capfd)

    unlabelled = flights.aircraft_sequences(new.assign(arr_delay=float("nan")))
    errors = new.arr_delay - answers(tmp_path / "new", unlabelled)["value"]
    assert (errors**2).mean() < new.arr_delay.var() * 0.8


@pytest.mark.one_line("1.16")
def test_ranking_lists_in_parquet_learn_yes_or_no_for_each_item(tmp_path, days, capfd):
    from tensorflow_serving.apis.input_pb2 import ExampleListWithContext

    past, new = (day.assign(arr_delay=(day.arr_delay > 15).astype(int)) for day in days)
    lists = list(flights.departure_lists(past))
    (tmp_path / "data").write_bytes(containers.parquet({"list": lists}))
    project = tmp_path / "new"

    assert trained(project, tmp_path / "data", "arr_delay", capfd)["AUC"] > 0.7

    requests = list(flights.departure_lists(new))
    items = [item for each in requests for item in ExampleListWithContext.FromString(each).examples]
    labels = np.array([item.features.feature["arr_delay"].int64_list.value[0] for item in items])
    assert ((labels - answers(project, requests)["probability"]) ** 2).mean() < labels.var()

    # With no days, the second run finds the first one's statistics by a resolver, and its model.
    (project / "checks.toml").touch()
    assert run(project / "run_local.py") is None
    assert re.search("served model's is.*\n.*not pushed: it is the same", capfd.readouterr().out)
