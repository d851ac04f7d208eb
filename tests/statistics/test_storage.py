import types
from pathlib import Path

import pytest
from google.protobuf import text_format
from tensorflow_metadata.proto.v0.statistics_pb2 import DatasetFeatureStatisticsList

from statistics_runs import features_of, statistics_of
from tfrecords import example, write_records
from tfx_dataview.errors import DataViewError, FileError
from tfx_dataview.files.filesystem import write_atomically
from tfx_dataview.statistics import custom_stats
from tfx_dataview.statistics.storage import is_stored_statistics, load_statistics

WRITERS = {
    "bare": lambda path, stats: path.write_bytes(stats.SerializeToString()),
    "wrapped": lambda path, stats: write_records(path, [stats]),
    "wrapped in gzip": lambda path, stats: write_records(path, [stats], "gzip"),
    "text": lambda path, stats: path.write_text(text_format.MessageToString(stats)),
    "commented": lambda path, stats: path.write_text(
        f"\n# Ours\n{text_format.MessageToString(stats)}"
    ),
}


@pytest.fixture(scope="module")
def data(tmp_path_factory):
    rows = [{"k": "é", "x": 1.5}, {"k": "b"}]
    return write_records(tmp_path_factory.mktemp("data") / "data", map(example, rows))


@pytest.mark.parametrize("form", WRITERS)
def test_each_form_loads(form, data, tmp_path):
    statistics = statistics_of(data)
    WRITERS[form](tmp_path / "file", statistics)
    assert load_statistics(tmp_path / "file") == statistics
    assert is_stored_statistics(tmp_path / "file")


@pytest.mark.parametrize("form", ["bare", "wrapped"])
def test_the_first_bytes_never_mislead(form, tmp_path):
    """A wrapped proto of 10 or 266 bytes starts like a bare one, and one of 35 like a comment."""
    for size in range(300):
        statistics = DatasetFeatureStatisticsList(
            datasets=[{"name": "n" * size, "num_examples": 1}]
        )
        WRITERS[form](tmp_path / "file", statistics)
        assert load_statistics(tmp_path / "file") == statistics


def test_the_statistics_of_no_records_load(tmp_path):
    statistics = DatasetFeatureStatisticsList(datasets=[{}])
    WRITERS["bare"](tmp_path / "file", statistics)
    assert load_statistics(tmp_path / "file") == statistics


def test_an_artifact_of_the_first_release_keeps_its_marks():
    whole, part = load_statistics(Path(__file__).parents[1] / "stored/statistics-v1").datasets
    ids, x = features_of(whole)["id"], features_of(whole)["x"]
    assert (
        custom_stats.is_slice(whole),
        custom_stats.is_slice(part),
        custom_stats.sample_rate(whole),
    ) == (
        False,
        True,
        1,
    )
    assert (custom_stats.is_estimate(ids), custom_stats.is_estimate(x)) == (True, False)
    assert (custom_stats.num_distinct(x), custom_stats.num_infinities(x)) == (1, 40)


def test_files_that_others_wrote(shared_data):
    assert load_statistics(shared_data / "iris/train/_stats.pb").datasets[0].num_examples == 130
    assert load_statistics(shared_data / "scio/train/stats.pb").datasets[0].num_examples == 792


@pytest.mark.parametrize("is_url", [False, True])
def test_an_artifact_gives_its_splits_and_their_slices(data, tmp_path, is_url):
    folder = f"memory://{tmp_path}" if is_url else tmp_path
    whole, sliced = statistics_of(data), statistics_of(data, slice_by=["k"])
    write_atomically(f"{folder}/Split-eval/FeatureStats.pb", whole.SerializeToString())
    write_atomically(f"{folder}/Split-train/FeatureStats.pb", sliced.SerializeToString())
    write_atomically(f"{folder}/report.html", b"")
    loaded = load_statistics(folder)
    assert [d.name for d in loaded.datasets] == ["train", "train: k_b", "train: k_é", "eval"]
    assert loaded.datasets[3].features == whole.datasets[0].features
    assert load_statistics(types.SimpleNamespace(uri=folder)) == loaded
    assert load_statistics(f"{folder}/Split-eval") == whole
    assert is_stored_statistics(folder)


def test_what_is_not_statistics_is_refused(data, tmp_path):
    whole = statistics_of(data).SerializeToString()
    contents = {"empty": b"", "cut": whole[:-9], "csv": b"a,b\n1,2\n", "example": example({"x": 1})}
    contents |= {"schema": b'feature { name: "x" }', "comment": b"# Nothing\n"}
    for name, content in contents.items():
        (tmp_path / name).write_bytes(content)
    for path in [*tmp_path.iterdir(), tmp_path, tmp_path / "absent", data]:
        with pytest.raises(FileError, match=str(path)):
            load_statistics(path)
        assert not is_stored_statistics(path)
    with pytest.raises(DataViewError, match="a path or an artifact"):
        load_statistics(None)
