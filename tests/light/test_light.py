"""What the light install does and refuses. `scripts/test-light` runs these in one."""

import importlib.util
import json
import subprocess
import sys
from pathlib import Path

import pyarrow as pa
import pytest

import tfx_dataview as dv
from tfrecords import example, write_records
from tfx_dataview import module_files
from tfx_dataview.errors import MissingExtraError, missing_extra
from tfx_dataview.module_files.flights_pb2 import AircraftDay

pytestmark = pytest.mark.skipif(bool(importlib.util.find_spec("tfx")), reason="TFX is installed")

STORED = Path(__file__).parents[1] / "stored"
CURE = "To get them, run `pip install -c constraints/pip.txt .`"
COUNT = 50_000  # Past `max_distinct`.


@pytest.fixture(scope="module")
def examples(tmp_path_factory):
    records = (example({"id": f"user{n}", "x": n % 5 if n % 2 else None}) for n in range(COUNT))
    return write_records(tmp_path_factory.mktemp("light") / "examples.gz", records, "gzip")


def command(*arguments):
    program = Path(sys.executable).with_name("tfx-dataview")
    return subprocess.run([program, *map(str, arguments)], capture_output=True, text=True)


def test_nothing_heavy_is_installed():
    assert not any(map(importlib.util.find_spec, ["tensorflow", "apache_beam", "tfx_bsl"]))


def test_examples_and_protos_open(examples, tmp_path):
    frame = dv.read(examples).to_pandas()
    assert (frame["id"][3], frame["x"].sum(), frame["x"].count()) == ("user3", COUNT, COUNT // 2)
    assert dv.read(examples).to_numpy()["x"].sum() == COUNT
    assert pa.table(dv.read(examples)).num_rows == COUNT
    days = write_records(tmp_path / "days", [AircraftDay(legs=[{"carrier": "UA"}, {}])])
    legs = dv.read(days, AircraftDay, rows="legs", columns=["legs.carrier"]).to_pandas()
    assert (len(legs), legs["legs.carrier"][0]) == (2, "UA")


def test_statistics_validation_and_the_report(examples, tmp_path):
    statistics = dv.read(examples).statistics()
    ids, x = statistics.datasets[0].features
    assert (ids.string_stats.unique, x.num_stats.mean) == (pytest.approx(COUNT, rel=0.03), 2)
    assert "<html" in dv.render_report(statistics).html
    assert dv.validate(examples, baseline=statistics).passed
    lost = write_records(tmp_path / "lost", [example({"id": f"user{n}"}) for n in range(COUNT)])
    assert not dv.validate(lost, baseline=statistics).passed


def test_the_commands(examples, tmp_path):
    assert json.loads(command("head", examples, "-n1", "--json").stdout) == {"id": ["user0"]}
    assert command("verify", examples).stdout.startswith("OK: 50,000 records")
    assert "50,000 examples" in command("stats", examples, "--html", tmp_path / "a.html").stdout
    assert (tmp_path / "a.html").stat().st_size
    days = [tmp_path / "days" / f"2026-03-0{day}" for day in (2, 3)]
    for day, folder in enumerate(days):
        records = (example({"id": f"user{2 * n + day}", "x": n % 5}) for n in range(1000))
        write_records(folder / "part", records)
    assert command("validate", days[1], "--baseline", days[0]).returncode == 0
    periods = json.loads(command("backtest", tmp_path / "days", "--json").stdout)["periods"]
    assert [period["passed"] for period in periods] == [True, True]
    for name in ("models", "rollback"):
        assert CURE not in (error := command(name, tmp_path / "serving").stderr)
        assert error.startswith("error: ") and "serving" in error


def test_each_public_name_loads_or_says_how_to_get_tfx():
    refused = set()
    for name in dv.__all__:
        try:
            getattr(dv, name)
        except MissingExtraError as error:
            assert str(error).startswith(f"dv.{name} needs") and CURE in str(error)
            refused.add(name)
    assert {"ProtoDecoder", "DataViewBinder"} <= refused
    with pytest.raises(MissingExtraError, match=r"-c constraints/pip.txt '\.\[airflow]'"):
        dv.airflow_dag(None)


def test_tensors_and_graphs_say_how_to_get_tfx(examples):
    records = dv.read(examples)
    for call in records.to_tf_dataset, records.tfxio, lambda: dv.read(examples, STORED / "view-v1"):
        with pytest.raises(MissingExtraError, match=CURE):
            call()


def test_commands_say_how_to_get_tfx(examples, tmp_path):
    decoder = Path(module_files.__file__).with_name("flights_decoder.py")
    for arguments in (
        ["init", tmp_path / "project"],
        ["head", examples, "--module-file", decoder],
        ["stats", examples, "--view", STORED / "view-v1"],
    ):
        result = command(*arguments)
        assert result.returncode == 1 and result.stderr.startswith("error: "), result.stderr
        assert CURE in result.stderr
    demo = command("demo", "--out", tmp_path / "demo")
    assert demo.returncode == 1 and "-c constraints/pip.txt '.[demo]'" in demo.stderr
    assert not list(tmp_path.iterdir())


def test_an_extra_does_not_bring_tfx():
    assert "pip install './light[s3]'" in str(missing_extra("s3fs", "s3"))
