import os
import sys
import warnings

import fsspec
import pytest

import file_cases
from tfrecords import write_records
from tfx_dataview.errors import (
    ArgumentError,
    ArgumentTypeError,
    DataViewWarning,
    FileError,
    MissingExtraError,
)
from tfx_dataview.files.filesystem import open_file, write_atomically
from tfx_dataview.files.finding import find_files
from tfx_dataview.records import sharding
from tfx_dataview.records.examples.feature_decoder import FeatureDecoder, example_decoder
from tfx_dataview.records.source import Source


@pytest.fixture
def make(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return lambda *names: [write_records(name, file_cases.records([1])) for name in names]


@pytest.fixture
def bucket():
    yield "memory://bucket"
    fsspec.filesystem("memory").rm("/bucket", recursive=True)


def ids(source, parts=1, losses=None):
    batches = (batch for shard in source.shards(parts) for batch in source.batches(shard, losses))
    return sorted(n for batch in batches for (n,) in batch.columns.column("id").to_pylist())


@pytest.mark.parametrize(
    "name",
    ["a b", "é", "e\u0301", "[1]", "*", "a?", "me@2", "a,b", "a::b", "-n", "%20", "a\nb", "\udcff"],
)
def test_an_odd_name_means_itself(make, name):
    make(f"{name}/{name}", "1/1", "ab/ab")
    for source in (name, f"{name}/{name}", f"{name}/*"):
        assert find_files(source) == [f"{name}/{name}"]
    assert ids(Source(find_files(name), FeatureDecoder())) == [1]


@pytest.mark.parametrize(
    ("source", "expected"),
    [
        ("d/*/x", ["d/a/x", "d/b/x"]),
        ("d/[a]", ["d/a/x"]),
        ("d/**/x", ["d/a/x", "d/b/c/x", "d/b/x"]),
        (["d/b/x", "d/a/"], ["d/a/x", "d/b/x"]),
        ("s@2.gz", ["s-00000-of-00002.gz", "s-00001-of-00002.gz"]),
        ("s@*", ["s-00000-of-00002.gz", "s-00001-of-00002.gz"]),
    ],
)
def test_patterns(make, source, expected):
    make("d/a/x", "d/b/x", "d/b/c/x", "d/b/_temporary/x")
    make("s-00000-of-00002.gz", "s-00001-of-00002.gz")
    assert find_files(source) == expected


def test_data_with_the_name_of_a_side_file_is_read(make):
    names = make("d/data.csv", "d/player_stats.pb", "d/stats", "d/x.json")
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        assert find_files("d") == names
        assert find_files(make("_named")) == ["_named"]


@pytest.mark.parametrize(
    ("source", "words"),
    [
        (["d/x", "./d/x"], "more than once"),
        ("parts", "1 of 2 shards"),
        ("d", "d/inner/"),
    ],
)
def test_warns(make, source, words):
    make("d/x", "d/inner/y", "parts/p-00000-of-00002")
    with pytest.warns(DataViewWarning, match=words):
        assert len(find_files(source)) == 1


@pytest.mark.parametrize(
    ("source", "error", "words"),
    [
        ("splits/trian", FileError, "did you mean splits/train"),
        ("splits", FileError, "Name a folder, such as splits/train"),
        ("empty", FileError, "is empty"),
        ("pipe", FileError, "pipe"),
        ("nosuch://bucket/x", FileError, "no file system for nosuch://"),
        ([], ArgumentError, "empty"),
        ("", ArgumentError, "not a path"),
        (None, ArgumentTypeError, "NoneType"),
    ],
)
def test_refuses(make, source, error, words):
    make("splits/train/x")
    os.mkdir("empty")
    os.mkfifo("pipe")
    with pytest.raises(error, match=words):
        find_files(source)


def test_a_broken_link_is_not_passed_over(make):
    make("d/a")
    os.symlink("gone", "d/b")
    with pytest.raises(FileError, match="d/b"):
        ids(Source(find_files("d"), FeatureDecoder()))


@pytest.mark.filterwarnings("ignore::tfx_dataview.errors.DataViewWarning")
@pytest.mark.parametrize("case", file_cases.READABLE + file_cases.DAMAGED, ids=str)
def test_a_url_reads_like_a_local_path(case, bucket, tmp_path, monkeypatch):
    monkeypatch.setattr(sharding, "MIN_SHARD_BYTES", 5000)
    source = case.build(tmp_path).replace(str(tmp_path), bucket)
    for path in filter(os.path.isfile, tmp_path.rglob("*")):
        write_atomically(f"{bucket}/{path.relative_to(tmp_path)}", path.read_bytes())
    paths, losses = find_files(source), []
    assert ids(Source(paths, example_decoder(paths), "skip"), 3, losses) == case.ids
    assert [loss.path.startswith(bucket) for loss in losses] == [True] * bool(case.error)


def test_a_failure_of_the_store_is_never_skipped_as_damage(bucket, monkeypatch):
    write_atomically(f"{bucket}/data", file_cases.framed([1]))

    def fail(self, target):
        raise RuntimeError("connection reset")

    monkeypatch.setattr(fsspec.implementations.memory.MemoryFile, "readinto", fail, raising=False)
    with pytest.raises(FileError, match=r"Cannot read memory://bucket/data: .*connection reset"):
        ids(Source(f"{bucket}/data", FeatureDecoder(), "skip"))


@pytest.mark.parametrize(("scheme", "extra"), [("gs", "gcs"), ("s3", "s3")])
def test_a_missing_client_names_the_extra(scheme, extra, monkeypatch):
    # With the package out of reach, no request can be made.
    monkeypatch.setitem(sys.modules, f"{extra}fs", None)
    monkeypatch.delitem(sys.modules["fsspec.registry"]._registry, scheme, raising=False)
    with pytest.raises(MissingExtraError, match=rf"{extra}fs is not installed.*\[{extra}\]"):
        find_files(f"{scheme}://bucket/data")


def test_a_write_makes_folders_and_leaves_nothing_else(tmp_path):
    write_atomically(tmp_path / "new" / "file", b"old")
    write_atomically(tmp_path / "new" / "file", b"new")
    with open_file(tmp_path / "new" / "file") as file:
        assert (file.read(), os.listdir(tmp_path / "new")) == (b"new", ["file"])
    with pytest.raises(FileError, match="Cannot write"):
        write_atomically(tmp_path / "new" / "file" / "inside", b"")
