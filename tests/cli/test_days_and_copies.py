"""Folders of days: their partitions, their profiles, and copies that must not count twice."""

import os

import pytest

import tfx_dataview as dv
from containers import parquet
from tfrecords import example, write_records


@pytest.fixture(autouse=True)
def logs(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for day in (1, 2):
        write_records(f"logs/day={day}/a.tfrecord", [example({"id": day})] * day)


def ids(source):
    return sorted(dv.read(source).to_numpy()["id"].tolist())


def features(statistics):
    return {d.name: [f.path.step[0] for f in d.features] for d in statistics.datasets}


@pytest.mark.parametrize("to", ["tfrecord", "parquet"])
@pytest.mark.parametrize(
    ("source", "out"),
    [
        ("logs/day=*", "logs"),
        ("logs/day=1", "logs"),
        ("logs", "logs/day=3"),
        ("logs/*/*.tfrecord", "./logs/"),
        ("logs/**/a.*", "logs/copy"),
        ("logs/*", "logs/copy"),
    ],
)
def test_convert_does_not_write_among_its_input(source, out, to, cli):
    result = cli("convert", source, "--to", to, "--out", out, "--overwrite")
    assert (result.status, "read twice. Give --out another" in result.err) == (1, True)
    assert ids("logs/**") == [1, 2, 2]


def test_convert_writes_near_its_input_where_that_is_safe(cli):
    assert cli("convert", "logs/day=*", "--to=tfrecord", "--out", "logs/copy").status == 0
    assert cli("convert", "logs/day=1/a.tfrecord", "--to=parquet", "--out=logs/day=1").status == 0
    assert cli("convert", "logs/day=2/a.tfrecord", "--to=tfrecord", "--out=logs/day=2").status == 1


@pytest.mark.parametrize("to", ["tfrecord", "parquet"])
def test_convert_again_gives_each_record_once(to, cli):
    command = ["convert", "logs", "--to", to, "--out", "out", "--overwrite"]
    cli(*command)
    write_records("logs/day=1/a.tfrecord.gz", [example({"id": 3})], "gzip")
    assert cli(*command).err == ""
    assert ids("out") == [1, 2, 2, 3]
    os.rename("logs/day=2/a.tfrecord", "logs/day=2/b.tfrecord")
    assert "did not write, such as out/day=2/a." in cli(*command).err


@pytest.mark.parametrize(
    ("first", "second"),
    [
        (["logs"], ["logs", "--compression=none"]),
        (["logs/day=1"], ["logs/day=1", "logs/day=2"]),
        (["logs"], ["logs/day=1"]),
    ],
)
def test_convert_does_not_write_a_file_under_a_second_name(first, second, cli):
    assert cli("convert", *first, "--to=tfrecord", "--out=out").status == 0
    result = cli("convert", *second, "--to=tfrecord", "--out=out", "--overwrite")
    assert (result.status, "an earlier copy" in result.err) == (1, True)


@pytest.mark.parametrize("to", ["tfrecord", "parquet"])
@pytest.mark.parametrize(
    ("old", "new"),
    [("a", "b"), ("x/a", "y/a"), ("day=1/a", "day=01/a"), ("a", "day=1/b"), ("day=1/a", "b")],
)
def test_convert_warns_of_the_copy_of_a_renamed_file(old, new, to, cli):
    command = ["convert", "in/**", f"--to={to}", "--out=out"]
    write_records(f"in/{old}", [example({"id": 1})])
    assert cli(*command).err == ""
    os.renames(f"in/{old}", f"in/{new}")
    result = cli(*command)
    assert (result.status, f"did not write, such as out/{old}.{to}" in result.err) == (0, True)


def test_a_partition_slices_and_is_no_feature():
    by_day = dv.StatisticsOptions(slice_by=["day"])
    expected = {"All Examples": ["id"], "day_1": ["id"], "day_2": ["id"]}
    assert features(dv.read("logs").statistics(by_day)) == expected
    assert features(dv.read("logs", columns=["id"]).profile(by_day).statistics()) == expected
    assert features(dv.read("logs/day=2").profile().statistics()) == {"": ["id"]}
    assert {f.kind for f in dv.validate("logs/day=2", baseline="logs/day=1").findings} <= {"volume"}


def test_a_column_wins_over_a_partition_of_its_name(tmp_path):
    (tmp_path / "t/day=1").mkdir(parents=True)
    (tmp_path / "t/day=1/a").write_bytes(parquet({"day": ["Mon"], "x": [1]}))
    for columns in (None, ["x"]):
        found = dv.read("t", columns=columns).statistics(dv.StatisticsOptions(slice_by=["day"]))
        assert list(features(found)) == ["All Examples", "day_Mon"]


def test_a_quoted_pattern_of_profiles_adds_them_up(cli):
    paths = [f"logs/day={day}/all.profile" for day in (1, 2)]
    for path in paths:
        cli("stats", os.path.dirname(path), "--profile", path)
    expanded = cli("stats", *paths, "--json")
    assert expanded.datasets["data"]["num_examples"] == 3
    assert cli("stats", "logs/*/*.profile", "--json") == expanded
    os.chdir("logs")
    assert cli("stats", "day=*/*.profile", "day=1/all.profile", "--json") == expanded
    assert (
        cli("stats", "old=*/*.profile", "new=day=1", "--json").datasets["old"]["num_examples"] == 3
    )
    assert cli("stats", "*/*", "--json").datasets["data"]["num_examples"] == 3  # The data alone.
