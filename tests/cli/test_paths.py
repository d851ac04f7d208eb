"""A path means one thing everywhere, and a folder gives the data that it holds."""

import codecs
import importlib.metadata
import shutil
import struct
from pathlib import Path

import pyarrow as pa
import pytest

import tfx_dataview as dv
from tfrecords import example, frame, write_records
from tfx_dataview.errors import ArgumentError, FileError
from tfx_dataview.files.names import identity

VIEW = Path(__file__).parents[1] / "stored" / "view-v1-plan"
SPELLINGS = ["{}", "./x/../{}", "~/{}", "file://HOME/{}", "file://localhostHOME/{}", "link/{}"]


def write(path, count=2):
    return write_records(path, [example({"x": number}) for number in range(count)])


def sizes(result):
    return {name: dataset["num_examples"] for name, dataset in result.datasets.items()}


@pytest.fixture(autouse=True)
def home(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("HOME", str(tmp_path))
    (tmp_path / "x").mkdir()
    (tmp_path / "link").symlink_to(tmp_path)


@pytest.fixture
def spellings(tmp_path):
    return lambda name: [each.replace("HOME", str(tmp_path)).format(name) for each in SPELLINGS]


def test_no_spelling_overwrites_an_input(cli, spellings):
    before = Path(write("data")).read_bytes()
    for read in spellings("data"):
        for written in spellings("data"):
            result = cli("stats", read, f"--output={written}")
            assert result.status == 1 and "would overwrite" in result.err, (read, written)
    assert Path("data").read_bytes() == before
    assert cli("stats", "data", "--output", "old/Split-a/FeatureStats.pb").status == 0
    shutil.copytree(VIEW, "view")
    for arguments in (
        ["old/", "--html", "old/Split-a/FeatureStats.pb"],
        ["data", "--view", "view/", "--output", "~/view/plan.json"],
    ):
        assert "would overwrite" in cli("stats", *arguments).err
    assert identity("gcs://bucket/a/") == identity("gs://bucket/a") != identity("s3://bucket/a")


def test_every_spelling_works_for_every_kind_of_file(cli, spellings, days):
    from events import events

    write("data")
    write_records("events", events(9))
    shutil.copytree(VIEW, "view")
    Path("schema").write_bytes(codecs.BOM_UTF8 + b'feature { name: "x" type: INT }')
    names = ("data", "schema", "page", "view/", "flights.desc")
    for data, schema, page, view, descriptors in zip(*map(spellings, names), strict=True):
        assert cli("stats", data, f"--schema={schema}", f"--html={page}").status == 0
        Path("page").unlink()
        assert cli("verify", "events", f"--view={view}").status == 0
        assert cli("head", "days", f"--descriptor-set={descriptors}", *days.options[2:]).status == 0
    assert not Path("~").exists() and not Path("file:").exists()
    result = cli("head", "data", "--view", "nosuch://v")
    assert result.status == 1 and "no file system for nosuch://" in result.err


def test_each_file_is_read_once(spellings):
    write("logs/day-1/part")
    Path("logs/latest").symlink_to("day-1")
    for source in "logs/*", ["logs/day-1/", *spellings("logs/day-1/part")]:
        with pytest.warns(dv.DataViewWarning, match="each is read once"):
            table = dv.read(source, with_origin=True).to_arrow()
        assert len(table) == 2 and table["_file"][0].as_py().endswith("logs/day-1/part")


@pytest.mark.filterwarnings("ignore::tfx_dataview.errors.DataViewWarning")
@pytest.mark.parametrize(
    ("records", "stored"), [("", ""), ("", "old"), ("Split-a", "Split-a"), ("day=1", "")]
)
def test_records_win_over_statistics_that_lie_beside_them(cli, records, stored):
    cli("stats", write("old", 1), "--output", Path("logs", stored, "FeatureStats.pb"))
    assert list(sizes(cli("stats", "logs", "--json")).values()) == [1]
    write(Path("logs", records, "part"), 3)
    assert list(sizes(cli("stats", "logs", "--json")).values()) == [3]


@pytest.mark.parametrize("name", ["Split-{}/part", "cats-{}.tfrecord-00000-of-00001"])
def test_a_folder_of_splits(cli, name):
    write(Path("set", name.format("val")), 1)
    write(Path("set", name.format("train")), 3)
    assert list(sizes(cli("stats", "set", "--json")).items()) == [("train", 3), ("val", 1)]
    assert len(dv.read("set", split="val").to_arrow()) == 1
    with pytest.warns(dv.DataViewWarning, match="as one. Pick one with split="):
        assert len(dv.read("set").to_arrow()) == 4
    with pytest.raises(ArgumentError, match=r"no split 'test'.*\['train', 'val'\]"):
        dv.read("set", split="test")


@pytest.mark.filterwarnings("error::tfx_dataview.errors.DataViewWarning")
@pytest.mark.parametrize("folder", ["day={}", "day-{}"])
def test_a_pattern_over_folders_and_a_marker(folder):
    for day in 1, 2:
        write(Path("out", folder.format(day), "part"), 1)
    Path("out/_SUCCESS").touch()
    assert len(dv.read("out/*").to_arrow()) == 2


@pytest.mark.parametrize("name", ["a.tfrecord.spec", "a.tfindex"])
def test_an_index_beside_the_data(name):
    write("out/a.tfrecord")
    Path("out", name).write_bytes(struct.pack("<4Q", 0, 30, 30, 30))
    with pytest.warns(dv.DataViewWarning, match="Skipped what is not data"):
        assert len(dv.read("out").to_arrow()) == 2


def hadoop_snappy(data):
    chunk = pa.compress(data, "snappy", asbytes=True)
    return struct.pack(">II", len(data), len(chunk)) + chunk


@pytest.mark.parametrize("kind", ["Snappy", "statistics", "not one record"])
def test_another_format_is_never_skipped_as_damage(cli, kind):
    content = {
        "Snappy": hadoop_snappy(Path(write("logs/a", 50)).read_bytes()),
        "statistics": dv.read("logs").statistics().SerializeToString(),
        "not one record": bytes(range(256)),
    }[kind]
    Path("logs/b").write_bytes(content)
    for source in "logs", "logs/b":
        with pytest.raises(FileError, match=f"logs/b .*{kind}"):
            dv.read(source, on_damage="skip").to_arrow()
    assert cli("stats", "logs", "--on-damage", "skip").status == 1
    assert sizes(cli("stats", "logs/a*", "--json")) == {"data": 50}  # The message's cure.


def test_skipping_all_there_is_is_no_success(cli):
    Path("cut").write_bytes(frame(example({"x": 1}))[:-3])
    for command in "head", "stats":
        result = cli(command, "cut", "--on-damage", "skip")
        assert result.status == 1 and "Not one record can be read. cut, record 0" in result.err


def test_the_version():
    assert dv.__version__ == importlib.metadata.version("tfx-dataview")
