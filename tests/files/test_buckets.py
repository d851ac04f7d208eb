"""The file layer, views and statistics on object stores, through the real s3fs and gcsfs."""

import gzip
import itertools
import json
import random
from pathlib import Path

import pytest

import buckets
import file_cases
import tfx_dataview as dv
from containers import Format
from tfrecords import example, frame
from tfx_dataview.cli import main
from tfx_dataview.errors import FileError, RecordError
from tfx_dataview.files import filesystem, remote
from tfx_dataview.files.finding import find_files
from tfx_dataview.records.source import Source

pytestmark = [
    pytest.mark.slow,
    pytest.mark.filterwarnings("ignore::tfx_dataview.errors.DataViewWarning"),
]
STORED_VIEW = Path(__file__).parents[1] / "stored" / "view-v1"
_numbers = itertools.count()


@pytest.fixture(scope="module", params=["gs", "s3"])
def server(request):
    with buckets.serving(request.param) as store:
        yield store


@pytest.fixture
def store(server, monkeypatch):
    monkeypatch.setattr(remote, "_PAUSES", (0, 0, 0))
    server.faults, server.fetched, server.downloads = iter(()), 0, 0
    return server


@pytest.fixture
def key():
    """A folder of the test's own. Its brackets must never be taken for a pattern."""
    return f"run [{next(_numbers)}]"


def ids(source, **options):
    return sorted(dv.read(source, **options).to_pandas()["id"])


def noise(count):
    """Records of 1 kB that do not compress."""
    rng = random.Random(0)
    return b"".join(frame(example({"id": n, "noise": rng.randbytes(1000)})) for n in range(count))


def uploaded(case, store, folder):
    source = case.build(folder)
    store.put_folder(folder, folder.name)
    return source.replace(str(folder.parent), store.url)


@pytest.mark.parametrize("case", file_cases.READABLE, ids=str)
def test_reads(case, store, tmp_path):
    assert ids(uploaded(case, store, tmp_path)) == case.ids


@pytest.mark.parametrize("case", file_cases.DAMAGED, ids=str)
def test_damage_is_named_or_skipped(case, store, tmp_path):
    source = uploaded(case, store, tmp_path)
    with pytest.raises(RecordError) as caught:
        ids(source)
    assert [word for word in (store.url, *case.error) if word not in str(caught.value)] == []
    assert ids(source, on_damage="skip") == case.ids


@pytest.mark.parametrize("case", file_cases.REFUSED, ids=str)
def test_refuses(case, store, tmp_path):
    with pytest.raises(FileError) as caught:
        ids(uploaded(case, store, tmp_path), on_damage="skip")
    assert [word for word in case.error if word not in str(caught.value)] == []


def test_a_rewritten_file_and_a_new_one_are_seen(store, key):
    folder = f"{store.url}/{key}"
    store.put(f"{key}/a", file_cases.framed(range(10)))
    assert ids(folder) == list(range(10))
    store.put(f"{key}/a", file_cases.framed(range(30)))
    store.put(f"{key}/b", file_cases.framed([99]))
    assert (ids(f"{folder}/a"), ids(f"{folder}/b")) == (list(range(30)), [99])


def test_a_file_that_is_replaced_in_the_middle_of_a_read_is_an_error(store, key):
    store.put(key, noise(300))
    batches = Source(f"{store.url}/{key}", on_damage="skip").raw_batches(max_bytes=50_000)
    next(batches)
    store.put(key, file_cases.framed([1]) + noise(300))
    with pytest.raises(FileError, match="replaced or removed while it was read"):
        list(batches)


@pytest.mark.parametrize("compress", [bytes, gzip.compress])
@pytest.mark.parametrize("fault", ["drop", "short"])
def test_a_passing_failure_in_the_middle_of_a_read_loses_nothing(store, key, fault, compress):
    store.put(key, compress(noise(300)))
    store.faults, losses = iter([None, fault]), []
    batches = Source(f"{store.url}/{key}", on_damage="skip").raw_batches(losses=losses)
    assert (sum(map(len, batches)), losses, list(store.faults)) == (300, [], [])


@pytest.mark.parametrize("compress", [bytes, gzip.compress])
@pytest.mark.parametrize("fault", ["short", "refuse"])
def test_a_lasting_failure_is_neither_damage_nor_the_end(store, key, fault, compress):
    store.put(key, compress(noise(300)))
    store.faults, losses = itertools.chain([None], itertools.repeat(fault)), []
    with pytest.raises(FileError, match=f"Cannot read {store.url}/run"):
        list(Source(f"{store.url}/{key}", on_damage="skip").raw_batches(losses=losses))
    assert losses == []


def test_a_write_creates_no_bucket(store, key, capsys):
    store.put(key, file_cases.framed([1]))
    typo = store.url.replace(buckets.BUCKET, "typo")
    assert main(["stats", f"{store.url}/{key}", "--html", f"{typo}/r.html"]) == 1
    assert "typo does not exist" in capsys.readouterr().err
    assert filesystem.look_up(typo) is None


def test_little_more_is_fetched_than_is_read(store, key, capsys):
    data = noise(1000) * 6
    for name in "abcd":
        store.put(f"{key}/{name}", data)
    assert main(["head", "-n", "1", f"{store.url}/{key}"]) == 0
    assert store.fetched < 2 << 20

    store.put(f"{key}/zipped", gzip.compress(data, 1))
    for name in ("a", "zipped"):
        store.fetched = store.downloads = 0
        capsys.readouterr()
        assert main(["stats", f"{store.url}/{key}/{name}", "--workers", "2", "--json"]) == 0
        assert json.loads(capsys.readouterr().out)["datasets"][0]["num_examples"] == 6000
        assert store.fetched < 1.2 * len(data)
        assert store.downloads < 20


@pytest.mark.parametrize("form", [Format("delimited", "zstd"), Format("parquet")], ids=str)
def test_other_containers_in_partitions(form, store, key):
    rng = random.Random(0)
    data = form.encode([example({"id": n, "noise": rng.randbytes(4000)}) for n in range(1000)])
    store.put(f"{key}/day=1/part", data)
    store.put(f"{key}/day=1/", b"")
    store.put(f"{key}/_SUCCESS", b"")
    records = dv.read(f"{store.url}/{key}", columns=["id"], with_origin=True, **form.options)
    store.fetched = 0
    frame = records.to_pandas()
    assert (frame["id"].tolist(), set(frame["day"])) == (list(range(1000)), {"1"})
    assert store.fetched < 1.6 * len(data)


def test_statistics_go_to_a_bucket_and_back(store, key):
    folder = f"{store.url}/{key}"
    store.put(f"{key}/data", file_cases.framed(range(5)))
    for marker in ("out/", "out/Split-train/"):
        store.put(f"{key}/{marker}", b"")
    output = f"{folder}/out/Split-train/FeatureStats.pb"
    assert main(["stats", f"{folder}/data", "--output", output]) == 0
    (train,) = dv.load_statistics(f"{folder}/out/").datasets
    assert (train.name, train.features[0].num_stats.mean) == ("train", 2)


def test_a_folder_is_removed_alone_and_markers_without_their_files(store, key):
    names = ["a/", "a/b/", "a/b/file", "a/empty/", "ab/", "ab/file"]
    for name in names:
        store.put(f"{key}/{name}", b"" if name.endswith("/") else b"x")

    def left():
        return [name.removeprefix(f"{key}/") for name in store.names() if name.startswith(key)]

    filesystem.remove_markers(f"{store.url}/{key}/a")
    assert left() == ["a/b/file", "ab/", "ab/file"]
    filesystem.remove(f"{store.url}/{key}/ab")
    assert left() == ["a/b/file"]
    assert find_files(f"{store.url}/{key}/**") == [f"{store.url}/{key}/a/b/file"]


def test_the_provider_saves_into_a_folder_that_has_a_marker(store, key):
    from tfx_dataview.executors.provider import Executor

    store.put(f"{key}/view/", b"")
    store.put(f"{key}/data", frame(example({"x": 2.0})))
    view = dv.DataView()
    view.uri = f"{store.url}/{key}/view"
    Executor().Do({}, {"data_view": [view]}, {"create_decoder_func": "pipeline_modules.times_ten"})
    table = dv.read(f"{store.url}/{key}/data", view.uri).to_arrow()
    assert table.to_pydict() == {"scaled": [20]}


def test_a_view_with_markers_is_loaded_and_served(store, key):
    from types import SimpleNamespace

    import tensorflow as tf

    from tfx_dataview.views.store import load_view

    store.put_folder(STORED_VIEW, key)
    folder, records = f"{store.url}/{key}", tf.constant(["a b"])
    assert load_view(folder).decode_record(records)["word"].numpy().tolist() == [b"a", b"b"]
    signatures = dv.serving_signatures(
        tf.Module(),
        SimpleNamespace(transform_graph_path=None),
        predict=lambda features: features["word"],
        data_view=folder,
    )
    assert signatures["serving_default"](records)["outputs"].numpy().tolist() == [b"a", b"b"]


def test_the_binder_checks_examples_in_a_bucket_or_says_that_tfx_cannot_open_them(store):
    from tfx_dataview.stock.split_checks import check_stock_can_read

    store.put("split/", b"")
    store.put("split/part", gzip.compress(file_cases.framed([1])))
    words = r"Add \.gz" if store.url.startswith("gs") else "TensorFlow, which has no file system"
    with pytest.raises(FileError, match=words):
        check_stock_can_read(f"{store.url}/split")
