import json
import shutil
from pathlib import Path

import pytest

import shop
from tfx_dataview.module_files.flights_pb2 import AircraftDay


@pytest.mark.slow
def test_a_project_learns_a_string_label_from_records_as_they_are(tmp_path):
    data = shop.write_orders(tmp_path / 'it\'s [1] "däta" 100% {{ x }}')
    project = tmp_path / 'Bob\'s "new" prøject @ 100% {x} #1'
    assert shop.init(project, data, "carrier") == 0

    printed = shop.run_python(project / "run_local.py", cwd="/")

    output = project / "output" / "local"
    (scores,) = output.glob("artifacts/Trainer/model_run/*/scores.json")
    score = json.loads(scores.read_text())
    assert score["accuracy"] > 0.9 > score["baseline_accuracy"] >= 1 / len(shop.CARRIERS)
    assert "On held-out records" in printed
    requests = [shop.order_class()(customer={"country": country}) for country in shop.CARRIERS]
    answers = shop.predict(output / "serving", requests)
    assert [name.decode() for name in answers["class"]] == list(shop.CARRIERS.values())


@pytest.mark.slow
def test_a_project_from_the_first_release_still_runs(tmp_path):
    project = shutil.copytree(Path(__file__).parents[1] / "stored/project-0.1", tmp_path / "old")

    assert "On held-out records" in shop.run_python(project / "run_local.py")

    request = AircraftDay(legs=[{"carrier": "UA"}, {"carrier": "AA", "distance": 700}])
    answers = shop.predict(project / "output/local/serving", [AircraftDay(), request])
    assert answers["record_index"] == [1, 1]
