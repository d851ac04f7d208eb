"""Which files of a folder are data, and of which split."""

import json
import os
import warnings

import pytest
from google.protobuf.descriptor_pb2 import FileDescriptorSet
from tensorflow_metadata.proto.v0 import schema_pb2

import buckets
import tfx_dataview as dv
from containers import delimited, parquet
from file_cases import framed
from tfrecords import example, field, frame
from tfx_dataview.errors import FileError
from tfx_dataview.files.finding import find_files
from tfx_dataview.files.splits import paths_by_split
from tfx_dataview.readers.inputs import Inputs

TABLE, RECORDS, BARE = parquet({"id": [1]}), framed([1]), example({"id": 1})
SCHEMA = schema_pb2.Schema(feature=[{"name": "id", "type": "INT"}]).SerializeToString()
DESCRIPTORS = FileDescriptorSet(file=[{"name": "event.proto"}]).SerializeToString()


@pytest.fixture
def make(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def write(files):
        for name, data in files.items():
            (tmp_path / "d" / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / "d" / name).write_bytes(data)

    return write


def splits():
    return {name: list(map(os.path.basename, files)) for name, files in paths_by_split("d").items()}


@pytest.mark.parametrize(
    ("data", "side"),
    [
        ({"a.parquet": TABLE, "000000_0": TABLE, "user_stats": TABLE, "x.log": TABLE}, {}),
        ({"a": RECORDS}, {"labels.parquet": TABLE}),
        ({"a.tfrecord": RECORDS}, {"a.tfrecord.spec": frame(field(54, field(1, b"Trajectory")))}),
        ({"a": RECORDS, "b.spec": RECORDS}, {"schema.pb": BARE, "x.desc": b"\1\2\3"}),
        ({"a.pb": BARE, "user_profile.pb": BARE}, {"schema.pb": SCHEMA, "e.desc": DESCRIPTORS}),
        ({"a": delimited([BARE]), "match_stats": delimited([b"\x08\x01" * 5] * 3)}, {}),
        ({"_date=1/a": RECORDS, "_date=2/a": RECORDS}, {}),
    ],
    ids=lambda files: ",".join(files),
)
def test_a_side_file_is_told_by_its_bytes_too(data, side, make):
    make(data | side)
    with warnings.catch_warnings(record=True) as said:
        warnings.simplefilter("always")
        assert find_files("d") == sorted(f"d/{name}" for name in data)
    assert all(name in str(said[0].message) for name in side) if side else not said


def test_profiles_beside_data_are_side_files(make):
    make({"a": delimited([BARE])})
    for name in ("day.profile", "profile.arrow"):
        dv.read("d/a", record_type="example").profile().save(f"d/{name}")
    with pytest.warns(dv.DataViewWarning, match="day.profile"):
        assert find_files("d") == ["d/a"]


@pytest.mark.parametrize(
    ("name", "log", "files", "sources"),
    [
        ("an Iceberg", "metadata/v1.metadata.json", ["data/a=1/x"], ["", "data", "data/a=1"]),
        ("an Iceberg", "metadata/0-f.metadata.json", ["data/0101/11/x"], ["**/*.parquet"]),
        ("a Hudi", ".hoodie/hoodie.properties", ["2026/03/01/x"], ["", "2026/03/01", "*/*/*"]),
        ("a Hudi", ".hoodie/hoodie.properties", ["x"], [""]),
        ("a Delta", "_delta_log/0.json", ["x"], ["", "*.parquet"]),
        ("a Delta", "_delta_log/0.json", ["Xq/x"], ["", "Xq"]),
        ("a Paimon", "snapshot/snapshot-1", ["a=1/bucket-0/x"], ["a=1/bucket-0", "**/*.parquet"]),
        ("a Paimon", "snapshot/snapshot-1", ["bucket-0/x"], ["", "bucket-*"]),
    ],
)
def test_a_table_that_keeps_a_log_is_refused(name, log, files, sources, make):
    make({log: b"{}"} | {f"{file}.parquet": TABLE for file in files})
    for source in sources:
        with pytest.raises(FileError, match=f"d is {name} table.*Export it"):
            find_files(f"d/{source}")


@pytest.mark.parametrize("source", ["d", "d/day=1", "d/day=*/*"])
def test_a_delta_table_whose_files_have_no_suffix(source, make):
    make({"_delta_log/0.json": b"{}", "day=1/20260301_00012_abcde": TABLE})
    with pytest.raises(FileError, match="d is a Delta table"):
        find_files(source)


def test_plain_tables_near_one_are_read(make):
    make({"_delta_log/0.json": b"{}", "metadata/notes.json": b"{}", "data/a.parquet": TABLE})
    assert find_files("d/data") == ["d/data/a.parquet"]


@pytest.mark.parametrize("has_info", [False, True])
def test_the_splits_of_tfds(has_info, make):
    names = ["train", "extra-train", "test-dev", "dev"]
    files = {name: [f"cats-{name}.tfrecord-00000-of-00001"] for name in names}
    info = {"name": "cats", "splits": [{"name": name} for name in names]}
    make({file: RECORDS for (file,) in files.values()})
    make({"dataset_info.json": json.dumps(info).encode()} if has_info else {})
    assert splits() == files
    assert len(dv.read("d", split="train").to_arrow()) == 1


def test_tfds_says_what_names_cannot(make):
    template = {"filepathTemplate": "{SPLIT}_{SHARD_INDEX}.{FILEFORMAT}"}
    info = {"name": "coco", "splits": [{"name": n} | template for n in ("test-dev", "test-2")]}
    make({"dataset_info.json": json.dumps(info).encode(), "test-dev_0.tfrecord": RECORDS})
    assert len(dv.read("d", split="test-dev").to_arrow()) == 1
    make({"test-2_0.tfrecord": RECORDS})
    assert splits() == {"test-2": ["test-2_0.tfrecord"], "test-dev": ["test-dev_0.tfrecord"]}


@pytest.mark.parametrize(
    "form",
    [
        "{}-00000-of-00001.parquet",
        "{}-00000-of-00001-5e3bf1a2c4d6e7f8.parquet",
        "{}.parquet",
        "my-data_{}-0.snappy.parquet",
        "cats-{}.tfrecord-00000-of-00001.parquet",
    ],
)
def test_files_that_are_named_for_their_splits(form, make):
    make({form.format(name): TABLE for name in ("test", "train", "unsupervised")})
    assert splits() == {name: [form.format(name)] for name in ("train", "test", "unsupervised")}
    with pytest.warns(dv.DataViewWarning, match="Reading the splits"):
        assert len(dv.read("d").to_arrow()) == 3


@pytest.mark.parametrize(
    "names",
    [("test", "validation"), ("test_sft", "train_sft"), ("training", "val"), ("Test", "Train")],
)
def test_splits_with_no_plain_train(names, make):
    files = {name: [f"{name}-00000-of-00001.parquet"] for name in names}
    make({file: TABLE for (file,) in files.values()})
    assert splits() == files


@pytest.mark.parametrize(
    ("names", "source"),
    [
        (("train.parquet", "test.parquet"), "d/*.parquet"),
        (("train00-2071.parquet", "test00-687.parquet"), "d"),
        (("2026-03-01_train_a.parquet", "2026-03-02_test_a.parquet"), "d"),
        (("train/0.parquet", "test/0.parquet"), "d/*"),
        (("split=train/0.parquet", "split=test/0.parquet"), "d"),
    ],
)
def test_splits_are_never_pooled_in_silence(names, source, make):
    make(dict.fromkeys(names, TABLE))
    for take in (dv.read, Inputs.of):
        with pytest.warns(dv.DataViewWarning, match=r"named for the splits \['test', 'train'\]"):
            take(source)
        with warnings.catch_warnings():
            warnings.simplefilter("error")
            take([f"d/{name}" for name in names])  # Whoever names each file means it.


@pytest.mark.filterwarnings("error")
def test_folders_of_splits_that_are_named_outright_are_pooled(make):
    make({"train/0.parquet": TABLE, "test/0.parquet": TABLE})
    assert dv.read(["d/train/", "d/test"]).to_arrow().num_rows == 2


def test_the_shards_of_two_runs_are_not_pooled_in_silence(make):
    make(dict.fromkeys(["a-00000-of-00001", "a-00000-of-00002", "a-00001-of-00002"], RECORDS))
    with pytest.warns(dv.DataViewWarning, match="d/a@1 and d/a@2 are both read"):
        assert len(find_files("d")) == 3


def test_a_stray_file_does_not_push_a_table_aside(make):
    make({"a.parquet": TABLE, "notes": b"Written on Monday.\n"})
    with pytest.raises(FileError, match="d/notes is not a Parquet file"):
        dv.read("d").to_arrow()


@pytest.mark.parametrize("names", [("bus", "train"), ("train-0", "train-1"), ("strain", "test")])
def test_names_that_are_no_splits(names, make):
    make(dict.fromkeys(names, RECORDS))
    assert splits() == {}


def test_a_file_in_no_split_is_said(make):
    make(dict.fromkeys(["a-train-0", "a-test-0", "other"], RECORDS))
    with pytest.warns(dv.DataViewWarning, match="d/other is in none"):
        assert splits() == {}


def test_an_object_with_a_content_encoding(monkeypatch):
    pytest.importorskip("gcsfs")
    with buckets.serving("gs") as store:
        described = store._described
        monkeypatch.setattr(
            store, "_described", lambda k: described(k) | {"contentEncoding": "gzip"}
        )
        store.put("a", RECORDS)
        with pytest.raises(FileError, match=r"Content-Encoding: gzip.*--clear-content-encoding"):
            dv.read(f"{store.url}/a", on_damage="skip")
        assert store.downloads == 0
