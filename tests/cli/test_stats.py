import dataclasses
import os

import numpy as np
import pyarrow as pa
import pytest
from google.protobuf import text_format
from rich.cells import cell_len
from tensorflow_metadata.proto.v0.schema_pb2 import Schema
from tensorflow_metadata.proto.v0.statistics_pb2 import DatasetFeatureStatisticsList

import tfx_dataview as dv
from containers import parquet
from tfrecords import example, write_records


def write_trips(path, count=100, offset=0):
    rows = [{"x": float(offset + i), "n": i % 3, "city": "aab"[i % 3]} for i in range(count)]
    return write_records(path, map(example, rows))


@pytest.fixture(autouse=True)
def trips(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_trips(tmp_path / "trips")


def sizes(result):
    return {name: dataset["num_examples"] for name, dataset in result.datasets.items()}


def test_table(cli):
    lines = [" ".join(line.split()) for line in cli("stats", "trips").out.splitlines()]
    assert lines[:3] == ["3 features · 100 examples", "", "feature type missing values histogram"]
    assert lines[3] == "city string 0% 2 unique: a 67%, b 33% █▄"
    assert lines[4] == "n int 0% 0 to 2, mean 0.99 ███"
    assert lines[5].startswith("x float 0% 0 to 99, mean 49.5 ███")


@pytest.mark.parametrize("width", [30, 45, 60, 80, 200])
def test_table_fits_the_terminal(width, cli, monkeypatch):
    row = {"名前" * 30: "値" * 100, "stamp": 1_432_075_500_000, "a.long.dotted.name" * 3: 1.5}
    write_records("wide", [example(row), example(row | {"stamp": 1})])
    monkeypatch.setenv("COLUMNS", str(width))
    result = cli("stats", "a=wide", "b=trips")
    assert result.status == 0 and "stamp" in result.out
    assert max(map(cell_len, result.out.splitlines())) <= width


def test_json(cli):
    x = cli("stats", "trips", "--json").datasets["data"]["features"]["x"]
    values = np.arange(100)
    assert (x["mean"], x["std_dev"]) == pytest.approx((values.mean(), values.std()))
    assert (x["min"], x["max"], x["num_zeros"], x["num_missing"], x["unique"]) == (0, 99, 1, 0, 100)
    assert [bucket["count"] for bucket in x["histogram"]] == np.histogram(values)[0].tolist()


def test_outputs(cli, tmp_path):
    result = cli("stats", "trips", "--output", "new/stats.pb", "--html", "new/report.html")
    assert result.status == 0 and "100 examples" in result.out
    stored = DatasetFeatureStatisticsList.FromString((tmp_path / "new/stats.pb").read_bytes())
    assert stored == dv.read("trips").statistics()
    assert (tmp_path / "new/report.html").read_text() == dv.render_report(stored, "trips").html
    assert cli("stats", "new/stats.pb").out == result.out


def test_a_failure_leaves_outputs_as_they_were(cli, tmp_path):
    (tmp_path / "cut").write_bytes((tmp_path / "trips").read_bytes()[:-5])
    (tmp_path / "old.pb").write_text("old")
    assert cli("stats", "cut", "--output", "old.pb", "--html", "report.html").status == 1
    assert sorted(os.listdir()) == ["cut", "old.pb", "trips"]
    assert (tmp_path / "old.pb").read_text() == "old"


def test_names_make_data_sets(cli):
    write_trips("more", 50, offset=1000)
    assert sizes(cli("stats", "trips", "more", "--json")) == {"data": 150}
    result = cli("stats", "fit=trips", "--json", "val=more", "all=trips", "all=more", "more")
    assert list(sizes(result).items()) == [("fit", 100), ("val", 50), ("all", 150), ("data", 50)]
    assert "Shifted (largest gap in share, 0 to 1)\n  x: 1.00 in eval" in (
        cli("stats", "train=trips", "eval=more").out
    )


def test_a_path_may_hold_an_equals_sign(cli):
    write_trips("day=1/part", 3)
    write_trips("day=2/part", 4)
    assert sizes(cli("stats", "day=1", "--json")) == {"data": 3}
    assert sizes(cli("stats", "day=*/part", "--json")) == {"data": 7}
    assert sizes(cli("stats", "old=day=1", "new=day=2", "--json")) == {"old": 3, "new": 4}


def test_a_folder_of_splits(cli):
    write_trips("examples/Split-eval/part", 3)
    write_trips("examples/Split-train/part", 4)
    assert list(sizes(cli("stats", "examples", "--json")).items()) == [("train", 4), ("eval", 3)]
    assert sizes(cli("stats", "both=examples", "--json")) == {"both": 7}
    assert len(cli("head", "examples", "--json", "-n", "all").lines) == 7
    assert cli("verify", "examples").out.startswith("OK: 7 records in 2 files")


def test_stored_statistics_compare_with_data(cli):
    cli("stats", "trips", "--max-records", 7, "--output", "old.pb")
    assert sizes(cli("stats", "old=old.pb", "new=trips", "--json")) == {"old": 7, "new": 100}


def test_an_artifact_of_statistics(cli):
    for split in ("train", "eval"):
        cli("stats", "trips", "--output", f"artifact/Split-{split}/FeatureStats.pb")
    assert sizes(cli("stats", "artifact", "--json")) == {"train": 100, "eval": 100}


@pytest.mark.parametrize(
    "path, count", [("iris/train/_stats.pb", 130), ("scio/eval/stats.pb", 208)]
)
def test_statistics_that_tfdv_stored(path, count, cli, shared_data):
    (theirs,) = cli("stats", shared_data / path, "--json").datasets.values()
    (ours,) = cli("stats", (shared_data / path).parent, "--json").datasets.values()
    assert theirs["num_examples"] == ours["num_examples"] == count
    assert theirs["features"].keys() == ours["features"].keys()


OPTIONS = {
    "feature_allowlist": ("--feature x --feature city", ["x", "city"]),
    "max_records": ("--max-records 60", 60),
    "sample_rate": ("--sample-rate 0.5", 0.5),
    "seed": ("--seed 3", 3),
    "slice_by": ("--slice-by city --slice-by city,n", ["city", ("city", "n")]),
    "weight_feature": ("--weight-feature x", "x"),
    "categorical_features": ("--categorical-feature n", ["n"]),
    "bytes_features": ("--bytes-feature city", ["city"]),
    "num_histogram_buckets": ("--num-histogram-buckets 3", 3),
    "num_quantiles_histogram_buckets": ("--num-quantiles-histogram-buckets 4", 4),
    "num_values_histogram_buckets": ("--num-values-histogram-buckets 5", 5),
    "num_top_values": ("--num-top-values 1", 1),
    "num_rank_histogram_buckets": ("--num-rank-histogram-buckets 1", 1),
    "max_distinct": ("--max-distinct 16", 16),
    "empty_is_missing": ("--empty-is-missing", True),
    "workers": ("--workers 2", 2),
}


@pytest.mark.parametrize("name", [f.name for f in dataclasses.fields(dv.StatisticsOptions)])
def test_every_option_has_a_flag(name, cli):
    flags, value = OPTIONS[name]
    write_records("more", [example({"x": 1.0, "list": []})])
    sampled = {"sample_rate": 0.5} if name == "seed" else {}
    flags += " --sample-rate 0.5" * bool(sampled)
    assert cli("stats", "trips", "more", "--output", "s.pb", *flags.split()).status == 0
    options = dv.StatisticsOptions(**{name: value}, **sampled)
    assert dv.load_statistics("s.pb") == dv.read(["trips", "more"]).statistics(options)


def test_slices_of_splits_are_not_shifts(cli):
    result = cli("stats", "a=trips", "b=trips", "--slice-by", "city", "--json")
    assert list(sizes(result)) == ["a", "b", "a: city_a", "a: city_b", "b: city_a", "b: city_b"]
    assert result.lines[0]["attention"] == []


def test_json_lists_as_many_top_values_as_asked_for(cli):
    write_records("words", [example({"w": str(i)}) for i in range(40)])
    for flags, count in ([], 20), (["--num-top-values", 30], 30), (["--num-top-values", 0], 0):
        feature = cli("stats", "words", "--json", *flags).datasets["data"]["features"]["w"]
        assert len(feature["top_values"]) == count


def test_schema_as_text_or_serialized(cli, tmp_path):
    text = 'feature { name: "n" type: INT int_domain { is_categorical: true } }'
    for content in (text.encode(), text_format.Parse(text, Schema()).SerializeToString()):
        (tmp_path / "schema").write_bytes(content)
        features = cli("stats", "trips", "--json", "--schema", "schema").datasets["data"][
            "features"
        ]
        assert features["n"]["top_values"][0] == {"value": "0", "count": 34}


@pytest.mark.parametrize(
    "arguments, words",
    [
        ("trips --output ./trips", "--output would overwrite ./trips"),
        ("stored.pb --html stored.pb", "--html would overwrite stored.pb"),
        ("trips --output a --html a", "which --output writes"),
        ("trips --html .", "is a folder"),
        ("trips --html trips/report.html", "Cannot write trips/report.html"),
        ("trips --title T", "--title needs --html"),
        ("trips --sample-rate 2", "--sample-rate must be above 0"),
        ("trips --workers 0", "--workers must be at least 1"),
        ("trips --slice-by x", "--slice-by names 'x'"),
        ("trips --schema trips", "trips is not a Schema"),
        ("train=trip", "did you mean trips?"),
        ("trips data=trips", "called 'data'"),
        ("stored.pb --slice-by city", "--slice-by applies to data"),
        ("stored.pb trips", "old=stored.pb new=PATH"),
    ],
)
def test_refusals(arguments, words, cli, tmp_path):
    (tmp_path / "stored.pb").write_bytes(dv.read("trips").statistics().SerializeToString())
    before = {path: path.read_bytes() for path in tmp_path.iterdir()}
    result = cli("stats", *arguments.split())
    assert (result.status, result.out) == (1, "")
    assert words in result.err
    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == before


def test_no_records(cli):
    result = cli("stats", write_records("empty", []), "--html", "report.html")
    assert result.status == 0 and "data has no examples" in result.out


def test_columns_with_no_values_keep_their_types(cli, tmp_path):
    kinds = {"bool": pa.bool_(), "timestamp": pa.timestamp("us"), "float": pa.float64()}
    (tmp_path / "t").write_bytes(parquet({name: pa.nulls(2, kind) for name, kind in kinds.items()}))
    kept = ["--profile", tmp_path / "p", "--output", tmp_path / "s", "--html", tmp_path / "h"]
    assert cli("stats", tmp_path / "t", *kept).status == 0
    for source in "tp":
        found = cli("stats", tmp_path / source, "--json").datasets["data"]["features"]
        assert {name: each["declared_type"] for name, each in found.items()} == {
            k: k for k in kinds
        }
        assert "named_values" not in found["bool"]
