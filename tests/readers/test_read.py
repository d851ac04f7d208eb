import gc
import subprocess
import sys
import tracemalloc
import weakref

import duckdb
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import tensorflow as tf
from hypothesis import given, settings
from hypothesis import strategies as st

import tfx_dataview as dv
from tfrecords import example, example_list, sequence_example, write_records
from tfx_dataview.module_files.flights_pb2 import AircraftDay
from tfx_dataview.views.store import save_view

BIG = 2**62 + 1
DAYS = [
    AircraftDay(tailnum="a", legs=[{"arr_delay": 3}, {"arr_delay": 4}, {}]),
    AircraftDay(tailnum="b"),
    AircraftDay(tailnum="c", legs=[{"arr_delay": 5}]),
]


@pytest.fixture
def shards(tmp_path):
    def write(*files):
        for number, records in enumerate(files):
            write_records(tmp_path / "data" / f"part-{number}", records)
        return tmp_path / "data"

    return write


@pytest.fixture
def mixed(shards):
    return shards(
        [
            example({"id": 1, "tags": ["a", "b"], "name": "é", "raw": b"ok", "x": 0.5}),
            example({"id": 2, "name": "b", "raw": b"\xff"}),
        ],
        [example({"id": 3, "tags": ["c"], "late": BIG, "counts": []})],
    )


MIXED = {
    "counts": [None, None, []],
    "id": [1, 2, 3],
    "late": [None, None, BIG],
    "name": ["é", "b", None],
    "raw": [b"ok", b"\xff", None],
    "tags": [["a", "b"], None, ["c"]],
    "x": [0.5, None, None],
}


def test_arrow_has_plain_columns_lists_nulls_and_late_features(mixed):
    records = dv.read(mixed)
    assert list(records.to_arrow().to_pydict().items()) == list(MIXED.items())
    batches = list(records.batches(1))
    assert [batch.schema for batch in batches] == [records.schema] * 3
    assert pa.Table.from_batches(batches).to_pydict() == MIXED


def test_pandas_keeps_integers_exact_and_gives_text(mixed):
    frame = dv.read(mixed).to_pandas()
    assert frame.dtypes[["id", "late", "x"]].tolist() == ["int64", "Int64", "float32"]
    assert frame.late.tolist() == [pd.NA, pd.NA, BIG]
    for name in ("counts", "name", "raw", "tags"):
        assert frame[name].tolist() == MIXED[name]
    frame.loc[0, "id"] = 7  # Not a read-only view of Arrow's memory.
    assert frame.id.tolist() == [7, 2, 3]


def test_numpy_masks_what_is_missing_and_stacks_equal_lists(mixed, tmp_path):
    arrays = dv.read(mixed).to_numpy()
    assert arrays["late"].tolist() == MIXED["late"]
    assert 0 not in np.asarray(arrays["late"])
    assert [row if row is None else row.tolist() for row in arrays["tags"]] == MIXED["tags"]
    path = write_records(tmp_path / "vectors", [example({"v": [1.0, 2.0]})] * 3)
    np.testing.assert_array_equal(dv.read(path).to_numpy()["v"], np.float32([[1, 2]] * 3))


def test_duckdb_and_polars_read_it_directly(mixed):
    records = dv.read(mixed)
    query = "select sum(id), max(late), count(name), sum(len(tags)) from records"
    for _ in range(2):
        assert duckdb.sql(query).fetchall() == [(6, BIG, 2, 3)]
    assert pl.DataFrame(records).to_dict(as_series=False) == MIXED


def test_a_stream_that_is_dropped_in_an_error_is_freed(mixed):
    records = dv.read(mixed)
    alive = weakref.ref(records)
    with pytest.raises(ZeroDivisionError):
        print(records.__arrow_c_stream__(), 1 / 0)
    del records
    assert len(pl.DataFrame(dv.read(mixed))) == 3
    gc.collect()
    assert alive() is None


def test_an_empty_list_is_not_a_missing_one(shards):
    tags = [["a", "b"], [], ["c"]]
    records = [tf.train.Example() for _ in tags]
    for record, values in zip(records, tags, strict=True):
        record.features.feature["tags"].bytes_list.value[:] = map(str.encode, values)
    assert dv.read(shards(records)).to_pandas().tags.tolist() == tags


def test_sequences_are_recognised_and_stay_ragged(shards):
    folder = shards(
        [sequence_example({"clicks": 9}, {"clicks": [[1], [2, 3]], "t": [0.5, None, 1.5]})],
        [sequence_example({}, {"clicks": [[4]]})],
    )
    assert dv.read(folder).to_arrow().to_pydict() == {
        "context.clicks": [9, None],
        "clicks": [[[1], [2, 3]], [[4]]],
        "t": [[0.5, None, 1.5], None],
    }
    [batch] = dv.read(folder).to_tf_dataset()
    assert batch["clicks"].to_list() == [[[1], [2, 3]], [[4]]]
    assert batch["context.clicks"].to_list() == [[9], []]
    with pytest.warns(dv.DataViewWarning, match="feature lists are left out"):
        assert dv.read(folder, record_type="example").schema.names == ["clicks"]


def test_ranking_lists_by_list_and_by_item(shards):
    folder = shards(
        [example_list({"q": "x"}, [{"label": 1}, {"label": 0}, {"label": 0}])],
        [example_list({"q": "y"}, [{"label": 2}])],
    )
    assert dv.read(folder).to_arrow().to_pydict() == {"q": ["x", "y"], "label": [[1, 0, 0], [2]]}
    [batch] = dv.read(folder).to_tf_dataset()
    assert batch["label"].to_list() == [[1, 0, 0], [2]]
    items = dv.read(folder, dv.ExampleListDecoder.infer(folder, rows="items")).to_arrow()
    assert items.to_pydict() == {
        "q": list("xxxy"),
        "label": [1, 0, 0, 2],
        "record_index": [0, 0, 0, 1],
    }


def test_an_unknown_message_needs_a_decoder_or_a_view(shards, tmp_path):
    folder = shards(DAYS)
    with pytest.raises(dv.DataViewError, match=r"dv\.ProtoDecoder"):
        dv.read(folder)
    decoder = dv.ProtoDecoder(AircraftDay, ["tailnum", "legs.arr_delay"])
    save_view(decoder, tmp_path / "view")
    expected = {"tailnum": list("abc"), "legs.arr_delay": [[3, 4, None], [], [5]]}
    assert dv.read(folder, decoder).to_pandas().to_dict("list") == expected
    assert dv.read(folder, tmp_path / "view", columns="tailnum").schema.names == ["tailnum"]


def test_a_decoder_of_another_message_is_refused(mixed):
    with pytest.raises(dv.DataViewError, match=r"part-0.*do not look like flights\.AircraftDay"):
        dv.read(mixed, dv.ProtoDecoder(AircraftDay))


def test_no_records_give_an_empty_table(tmp_path):
    path = write_records(tmp_path / "empty", [], "gzip")
    assert dv.read(path).to_pandas().shape == (0, 0)
    records = dv.read(path, dv.ProtoDecoder(AircraftDay, ["tailnum"]))
    assert records.to_arrow().to_pydict() == {"tailnum": []}
    assert list(records.to_tf_dataset(num_epochs=None)) == []
    assert len(dv.read(write_records(tmp_path / "blank", [b""] * 2)).to_pandas()) == 2


def test_an_artifact_brings_its_view(tmp_path):
    from tfx.types import channel_utils, standard_artifacts

    examples = standard_artifacts.Examples()
    examples.uri, examples.split_names = str(tmp_path / "examples"), '["fit", "val"]'
    write_records(tmp_path / "examples" / "Split-fit" / "part.gz", DAYS[:2], "gzip")
    write_records(tmp_path / "examples" / "Split-val" / "part.gz", DAYS[2:], "gzip")
    save_view(dv.ProtoDecoder(AircraftDay, ["tailnum"]), tmp_path / "view")
    examples.set_string_custom_property("data_view_uri", str(tmp_path / "view"))
    for source in (examples, [examples], channel_utils.as_channel([examples])):
        assert dv.read(source, split="fit").to_arrow().to_pydict() == {"tailnum": ["a", "b"]}
    with pytest.raises(ValueError, match=r"split=.*'fit', 'val'"):
        dv.read(examples)
    with pytest.raises(TypeError, match="not a Schema"):
        dv.read(standard_artifacts.Schema())


def test_columns_are_chosen_in_order_for_every_result(mixed):
    records = dv.read(mixed, columns=["late", "id"])
    assert records.to_pandas().columns.tolist() == ["late", "id"]
    [(features, label)] = records.to_tf_dataset(label_key="id")
    assert {name: t.to_list() for name, t in features.items()} == {"late": [[], [], [BIG]]}
    assert label.numpy().tolist() == [1, 2, 3]
    [dataset] = records.statistics().datasets
    assert (dataset.num_examples, len(dataset.features)) == (3, 2)


@pytest.mark.parametrize(
    ("call", "kind", "message"),
    [
        (lambda f: dv.read(f, columns=["nane"]).to_arrow(), ValueError, "did you mean name"),
        (lambda f: dv.read(f, columns=["id", "y"]).statistics(), ValueError, "feature 'y'"),
        (lambda f: dv.read(f, columns=[]), ValueError, "empty"),
        (lambda f: dv.read(f, columns=3), TypeError, "list of names"),
        (lambda f: dv.read(f, split="train"), ValueError, "no splits. Leave out split"),
        (lambda f: dv.read(f, on_damage="ignore"), ValueError, "'skip'"),
        (lambda f: dv.read(f, "view", record_type="example"), ValueError, "not both"),
        (lambda f: dv.read(f, AircraftDay), ValueError, "do not look like flights.AircraftDay"),
        (lambda f: dv.read(None), TypeError, "file, folder"),
        (lambda f: dv.read([]), ValueError, "empty"),
        (lambda f: dv.read(f).batches(0), ValueError, "batch_size"),
        (lambda f: dv.read(f).to_tf_dataset(shufle_seed=1), TypeError, "shuffle_seed"),
        (lambda f: dv.read(f).to_tf_dataset(label_key="tag"), ValueError, "did you mean tags"),
    ],
)
def test_bad_arguments_are_explained(mixed, call, kind, message):
    with pytest.raises(kind, match=message) as raised:
        call(mixed)
    assert isinstance(raised.value, dv.DataViewError)


def test_losses_are_listed(shards):
    folder = shards([example({"id": 1})] * 3 + [b"\x0a\x7f"] * 2)
    losses = dv.read(folder, on_damage="skip").losses
    assert [(loss.path, loss.index) for loss in losses] == [(f"{folder}/part-0", n) for n in (3, 4)]


def test_files_that_outgrow_the_schema_are_noticed(shards):
    records = dv.read(shards([example({"n": 1})]))
    assert records.schema.field("n").type == pa.int64()
    shards([example({"n": [1, 2]})])
    with pytest.raises(dv.DataViewError, match="have changed"):
        list(records.batches())


def test_batches_of_their_own_need_no_pass_first(shards):
    batches = dv.read(shards([example({"a": 1})] * 3, [b"\x0a\x7f"])).batches(uniform=False)
    assert next(batches).to_pydict() == {"a": [1, 1, 1]}


def test_batches_stream_in_bounded_memory(tmp_path):
    path = tmp_path / "large.gz"
    write_records(path, [example({"blob": bytes(1 << 20)})] * 10, "gzip")
    path.write_bytes(path.read_bytes() * 30)
    records, held = dv.read(path), []
    before = pa.total_allocated_bytes()
    tracemalloc.start()
    try:
        for batch in records.batches():
            held += [tracemalloc.get_traced_memory()[0] + pa.total_allocated_bytes()] * len(batch)
    finally:
        tracemalloc.stop()
    assert len(held) == 300
    assert max(held) - before < 120 << 20


def test_examples_are_read_without_tensorflow(mixed):
    code = (
        "import sys, tfx_dataview as dv; records = dv.read(sys.argv[1]); records.to_arrow();"
        "before = 'pandas' in sys.modules; records.to_pandas(); records.to_numpy();"
        "print(before, {'tensorflow', 'apache_beam', 'tfx'} & set(sys.modules))"
    )
    done = subprocess.run([sys.executable, "-c", code, mixed], capture_output=True, text=True)
    assert done.stdout == "False set()\n", done.stderr


def test_real_examples_agree_with_protobuf(shared_data):
    paths = sorted(map(str, (shared_data / "taxi" / "Split-eval").iterdir()))
    [raw] = tf.data.TFRecordDataset(paths, "GZIP").batch(10_000).as_numpy_iterator()
    table = dv.read(paths).to_arrow().to_pydict()
    for name, column in table.items():
        for record, cell in zip(raw[::20], column[::20], strict=True):
            feature = tf.train.Example.FromString(record).features.feature[name]
            kind = feature.WhichOneof("kind")
            values = list(getattr(feature, kind).value) if kind else []
            cells = cell if isinstance(cell, list) else [] if cell is None else [cell]
            assert [c.encode() if isinstance(c, str) else c for c in cells] == values
    assert len(table) == 18


STEP = st.none() | st.lists(st.integers(-(2**63), 2**63 - 1), max_size=2)
RECORD = st.tuples(
    st.dictionaries(st.sampled_from("ab"), STEP),
    st.dictionaries(st.just("s"), st.lists(STEP, max_size=2)),
)


@settings(max_examples=60)
@given(st.lists(RECORD, min_size=1, max_size=5), st.integers(1, 3))
def test_any_batching_gives_the_values_that_were_written(tmp_path_factory, rows, size):
    path = tmp_path_factory.mktemp("random") / "data"
    write_records(path, [sequence_example(*row) for row in rows])
    expected = {}
    for name in {name for context, _ in rows for name in context}:
        cells = [context.get(name) for context, _ in rows]
        is_plain = {len(cell) for cell in cells if cell is not None} == {1}
        expected[name] = [cell[0] if cell and is_plain else cell for cell in cells]
    if any(lists for _, lists in rows):
        cells = [lists.get("s") for _, lists in rows]
        is_plain = {len(step) for c in cells for step in c or () if step is not None} == {1}
        expected["s"] = [c and [s[0] if s and is_plain else s for s in c] for c in cells]
    records = dv.read(path, record_type="sequence")
    assert pa.Table.from_batches(records.batches(size)).to_pydict() == expected
    frame = records.to_pandas()
    found = {n: [None if cell is pd.NA else cell for cell in frame[n].tolist()] for n in frame}
    assert found == expected
    assert {len(array) for array in records.to_numpy().values()} <= {len(rows)}
