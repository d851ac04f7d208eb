import inspect

import numpy as np
import pytest
import tensorflow as tf
from google.protobuf import text_format
from tensorflow_metadata.proto.v0.schema_pb2 import Schema

import tfx_dataview as dv
from tfrecords import example, sequence_example, write_records

SCHEMA = """
feature { name: "id" type: INT presence { min_fraction: 1 } shape {} }
feature { name: "tags" type: BYTES }
feature { name: "x" type: FLOAT }
"""
SPEC = {
    "id": tf.io.FixedLenFeature([], tf.int64),
    "tags": tf.io.VarLenFeature(tf.string),
    "x": tf.io.VarLenFeature(tf.float32),
}
ROWS = [{"id": 0, "tags": ["a", "b"], "x": 0.5}, {"id": 1, "tags": "c"}, {"id": 2}]


@pytest.fixture
def data(tmp_path):
    return write_records(tmp_path / "data", map(example, ROWS), "gzip")


@pytest.fixture
def schema(tmp_path):
    (tmp_path / "schema.pbtxt").write_text(SCHEMA)
    return tmp_path / "schema.pbtxt"


def test_the_options_and_their_defaults():
    def options(function):
        return [(p.name, p.default) for p in inspect.signature(function).parameters.values()][2:]

    def rest(seed):
        return [
            *[("shuffle", True), ("num_epochs", 1), ("shuffle_buffer_size", 10000)],
            *[("shuffle_seed", seed), ("prefetch_buffer_size", 1), ("reader_num_threads", 1)],
            *[("parser_num_threads", 2), ("sloppy_ordering", False), ("drop_final_batch", False)],
            ("on_damage", "fail"),
        ]

    size, compression = ("batch_size", 128), ("compression_type", None)
    for name in ("examples_via_schema", "examples_via_feature_spec"):
        assert options(getattr(dv.Datasets, name)) == [compression, size, *rest(None)]
        for kind in (dv.Datasets.dict, dv.Datasets.dataframe):
            assert options(getattr(kind, name)) == [
                ("default_value", 0),
                size,
                compression,
                *rest(42),
            ]


def test_a_schema_is_read_as_text_or_binary(schema, tmp_path):
    proto = text_format.Parse(SCHEMA, Schema())
    (tmp_path / "schema.pb").write_bytes(proto.SerializeToString())
    for path in (schema, str(tmp_path / "schema.pb")):
        assert dv.Datasets.parse_schema(path) == (SPEC, proto)


def test_a_schema_is_inferred_from_statistics(data, tmp_path):
    (tmp_path / "stats.pb").write_bytes(dv.read(data).statistics().SerializeToString())
    spec, inferred = dv.Datasets.parse_schema_from_stats(tmp_path / "stats.pb")
    assert spec == SPEC | {"id": tf.io.FixedLenFeature([1], tf.int64)}
    assert [feature.name for feature in inferred.feature] == list(SPEC)
    with pytest.raises(dv.DataViewError, match="not a Schema"):
        dv.Datasets.parse_schema(tmp_path / "stats.pb")


@pytest.mark.parametrize(
    "options",
    [
        {"batch_size": 4, "num_epochs": 2},
        {"batch_size": 4, "reader_num_threads": 2, "drop_final_batch": True},
        {"batch_size": 9, "parser_num_threads": 1, "prefetch_buffer_size": 0},
    ],
)
def test_batches_are_those_of_make_batched_features_dataset(tmp_path, options):
    for shard in range(2):
        records = [example(row | {"id": 10 * shard + row["id"]}) for row in ROWS]
        write_records(tmp_path / f"part-{shard}", records)
    options = {
        "file_pattern": str(tmp_path / "part-*"),
        "shuffle": False,
        "num_epochs": 1,
    } | options
    ours = dv.Datasets.examples_via_feature_spec(feature_spec=SPEC, **options)
    stock = tf.data.experimental.make_batched_features_dataset(features=SPEC, **options)
    assert ours.element_spec["id"] == stock.element_spec["id"]

    def parts(dataset):
        return [t.numpy().tolist() for t in tf.nest.flatten(list(dataset), expand_composites=True)]

    assert parts(ours) == parts(stock)


def test_dicts_fill_in_what_is_missing(data, schema):
    first, second = dv.Datasets.dict.examples_via_schema(data, schema, -1, 2, "GZIP", False)
    assert {name: values.tolist() for name, values in first.items()} == {
        "id": [0, 1],
        "tags": [[b"a", b"b"], [b"c", b""]],
        "x": [0.5, -1],
    }
    assert (second["x"].tolist(), second["x"].dtype) == ([-1], np.float32)
    assert second["tags"].tolist() == [b""]


def test_frames_hold_lists_and_take_a_default_for_each_feature(data):
    [frame] = dv.Datasets.dataframe.examples_via_feature_spec(data, SPEC, {"tags": "?", "x": 9})
    assert frame.sort_values("id").to_dict("list") == {
        "id": [0, 1, 2],
        "tags": [[b"a", b"b"], [b"c", b"?"], [b"?", b"?"]],
        "x": [0.5, 9, 9],
    }


def test_sparse_and_ragged_features(tmp_path):
    path = write_records(
        tmp_path / "data", [example({"i": [2, 0], "v": [7, 8], "r": [7, 8]}), example({})]
    )
    spec = {"s": tf.io.SparseFeature("i", "v", tf.int64, 3), "r": tf.io.RaggedFeature(tf.int64)}
    [frame] = dv.Datasets.dataframe.examples_via_feature_spec(path, spec, shuffle=False)
    assert frame.s.tolist() == [[8, 0, 7], [0, 0, 0]]
    assert list(map(list, frame.r)) == [[7, 8], []]


def test_sequence_examples_do_not_lose_their_lists_in_silence(tmp_path):
    path = write_records(tmp_path / "data", [sequence_example({"id": 1}, {"steps": [1]})])
    with pytest.warns(dv.DataViewWarning, match="feature lists are left out"):
        dv.Datasets.examples_via_feature_spec(path, SPEC)


@pytest.mark.parametrize(
    ("spec", "options", "message"),
    [
        (SPEC, {"compression_type": "snappy"}, "recognised"),
        (SPEC, {"batchsize": 1}, "did you mean batch_size"),
        (SPEC, {"num_epochs": -3}, "num_epochs"),
        (SPEC, {"default_value": None}, "number or text"),
        ({"id": tf.io.VarLenFeature(tf.int64)}, {"default_value": np.nan}, "holds integers"),
        ({"id": tf.int64}, {}, "feature_spec must map"),
        ({}, {}, "feature_spec must map"),
    ],
)
def test_bad_arguments_are_refused_at_the_call(data, spec, options, message):
    with pytest.raises(dv.DataViewError, match=message):
        dv.Datasets.dict.examples_via_feature_spec(data, spec, **options)


def test_only_the_dataset_works_in_a_graph(data):
    with tf.Graph().as_default():
        with pytest.raises(dv.DataViewError, match="eager"):
            dv.Datasets.dict.examples_via_feature_spec(data, SPEC)
        dataset = dv.Datasets.examples_via_feature_spec(data, SPEC, shuffle=False)
        batch = tf.compat.v1.data.make_one_shot_iterator(dataset).get_next()
        with tf.compat.v1.Session() as session:
            assert session.run(batch["id"]).tolist() == [0, 1, 2]


@pytest.mark.filterwarnings("ignore:Skipped what is not data")
@pytest.mark.parametrize(
    ("name", "statistics", "rows"), [("iris", "_stats.pb", 130), ("scio", "stats.pb", 792)]
)
def test_real_files_with_their_own_schema_and_statistics(shared_data, name, statistics, rows):
    folder = shared_data / name / "train"
    frames = dv.Datasets.dataframe.examples_via_schema(folder, folder / "_inferred_schema.pb")
    assert sum(map(len, frames)) == rows
    spec, _ = dv.Datasets.parse_schema_from_stats(folder / statistics)
    assert sorted(spec) == dv.read(folder).schema.names
