import pickle
import subprocess
import sys
import warnings

import pyarrow as pa
import pytest
import tensorflow as tf
from google.protobuf import text_format
from hypothesis import given, settings
from hypothesis import strategies as st
from tensorflow_metadata.proto.v0.schema_pb2 import Schema

import tfx_dataview as dv
from graph_decoders import raw_batches
from tfrecords import example, example_list, sequence_example, write_records
from tfx_dataview.errors import DataViewError, DataViewWarning, DecoderError, RecordError
from tfx_dataview.records.source import Source
from tfx_dataview.views.store import load_view, save_view
from tfx_dataview.views.tracing import TracedDecoder
from tfx_dataview.views.view_decoder import ViewDecoder

Fixed, Ragged, VarLen = tf.io.FixedLenFeature, tf.io.RaggedFeature, tf.io.VarLenFeature
Steps = tf.io.FixedLenSequenceFeature
INTS, FLOATS, TEXTS = Ragged(tf.int64), Ragged(tf.float32), Ragged(tf.string)


def as_lists(tensor):
    if isinstance(tensor, tf.SparseTensor):
        tensor = tf.RaggedTensor.from_sparse(tensor)
    return tensor.to_list() if isinstance(tensor, tf.RaggedTensor) else tensor.numpy().tolist()


def decode(decoder, *records):
    tensors = decoder.decode_record(tf.constant(records, tf.string))
    return {name: as_lists(tensor) for name, tensor in tensors.items()}


def feature_statistics(path, decoder):
    (dataset,) = dv.read(path, decoder).statistics().datasets
    return dataset.num_examples, {f.path.step[0]: f.num_stats for f in dataset.features}


def test_every_kind_of_spec_passes_the_checks_and_is_not_padded(tmp_path):
    decoder = dv.ExampleDecoder(
        {
            "id": Fixed([], tf.int64),
            "filled": Fixed([], tf.float32, -1.0),
            "tags": VarLen(tf.string),
            "flat": Steps([], tf.int64, allow_missing=True),
            "points": Steps([2], tf.int64, allow_missing=True),
            "groups": Ragged(tf.int64, "points", [Ragged.RowLengths("sizes")]),
        }
    )
    records = [
        example({"id": 2**62 + 1, "tags": ["a", "b"], "points": [1, 2, 3, 4], "sizes": [1, 3]}),
        example({"id": 0, "filled": 0.0, "flat": [0]}),
    ]
    save_view(decoder, tmp_path / "view", raw_batches(tmp_path / "data", records))
    view = load_view(tmp_path / "view")

    assert decode(view, *records) == {
        "id": [2**62 + 1, 0],
        "filled": [-1.0, 0.0],
        "tags": [[b"a", b"b"], []],
        "flat": [[], [0]],
        "points": [[[1, 2], [3, 4]], []],
        "groups": [[[1], [2, 3, 4]], []],
    }
    specs = view.output_type_specs()
    assert isinstance(specs["tags"], tf.SparseTensorSpec)
    assert {specs[name].row_splits_dtype for name in ("flat", "points", "groups")} == {tf.int64}


def test_steps_stay_ragged_and_a_zero_differs_from_padding(tmp_path):
    decoder = dv.SequenceExampleDecoder(
        {"user": Fixed([], tf.string)},
        {"a": INTS, "b": VarLen(tf.int64), "c": Steps([], tf.int64), "d": Steps([2], tf.float32)},
    )
    records = [
        sequence_example(
            {"user": "x"}, {"a": [[7], [8, 9, 10]], "b": [[], [1]], "c": [0, 5], "d": [[1.0, 2.0]]}
        ),
        sequence_example({"user": "y"}, {"c": [0]}),
    ]
    save_view(decoder, tmp_path / "view", raw_batches(tmp_path / "data", records))

    assert decode(load_view(tmp_path / "view"), *records) == {
        "user": [b"x", b"y"],
        "a": [[[7], [8, 9, 10]], []],
        "b": [[[], [1]], []],
        "c": [[0, 5], [0]],
        "d": [[[1.0, 2.0]], []],
    }


def test_statistics_of_steps_count_values_and_steps(tmp_path):
    records = [sequence_example({}, {"clicks": s}) for s in ([[1], [2, 3]], [[4]])]
    path = write_records(tmp_path / "data", records)
    examples, features = feature_statistics(path, dv.SequenceExampleDecoder.infer(path))

    levels = features["clicks"].common_stats.presence_and_valency_stats
    assert (examples, [level.tot_num_values for level in levels]) == (2, [3, 4])


def test_a_feature_that_a_fifth_of_the_records_lack_is_counted_as_missing(tmp_path):
    path = write_records(tmp_path / "data", [example({"x": 0})] * 4 + [example({"y": 1})])
    _, features = feature_statistics(path, dv.ExampleDecoder.infer(path))
    assert (features["x"].common_stats.num_missing, features["x"].num_zeros) == (1, 4)


def test_sequences_with_an_empty_context_and_wide_integers(tmp_path):
    record = sequence_example({}, {"level": [0.5, 1.5, 2.5], "id": [[2**40 + 1, -1], [0]]})
    decoder = dv.SequenceExampleDecoder.infer(write_records(tmp_path / "data", [record]))
    assert decode(decoder, record) == {"level": [[0.5, 1.5, 2.5]], "id": [[[2**40 + 1, -1], [0]]]}


LISTS = [
    example_list({"query": "x"}, [{"label": 1, "w": [1.0, 2.0]}, {"label": 0}, {"label": 0}]),
    example_list({"query": "y", "tags": ["t"]}, [{"label": 2}]),
]
LIST_SPECS = (
    {"query": Fixed([], tf.string), "tags": VarLen(tf.string)},
    {"label": Fixed([], tf.int64), "w": VarLen(tf.float32)},
)


def test_ranking_lists_as_one_row_each(tmp_path):
    decoder = dv.ExampleListDecoder(*LIST_SPECS)
    save_view(decoder, tmp_path / "view", raw_batches(tmp_path / "data", LISTS))

    assert decode(load_view(tmp_path / "view"), *LISTS) == {
        "query": [b"x", b"y"],
        "tags": [[], [b"t"]],
        "label": [[1, 0, 0], [2]],
        "w": [[[1.0, 2.0], [], []], [[]]],
    }
    examples, features = feature_statistics(tmp_path / "data", decoder)
    label = features["label"]
    assert (examples, label.common_stats.tot_num_values, label.mean) == (2, 4, 0.75)


def test_ranking_lists_as_one_row_per_item(tmp_path):
    # The longest context is that of a list without items, so it must leave no trace.
    sample = [*LISTS, example_list({"query": "z", "tags": ["u", "v"]}, [])]
    decoder = dv.ExampleListDecoder(*LIST_SPECS, rows="items")
    manifest = save_view(decoder, tmp_path / "view", raw_batches(tmp_path / "data", sample))

    assert manifest.record_index_tensor_name == "record_index"
    assert manifest.outputs["tags"].kind == manifest.outputs["w"].kind == "sparse"
    assert decode(load_view(tmp_path / "view"), *sample) == {
        "query": [b"x", b"x", b"x", b"y"],
        "tags": [[], [], [], [b"t"]],
        "label": [1, 0, 0, 2],
        "w": [[1.0, 2.0], [], [], []],
        "record_index": [[0], [0], [0], [1]],
    }


def test_a_context_in_two_parts_is_merged_and_unknown_fields_are_ignored():
    record = example_list({"a": 1, "b": 1}, [{"c": 3}]) + b"\x18\x01" + example_list({"b": 2}, [])
    decoder = dv.ExampleListDecoder({"a": INTS, "b": INTS}, {"c": INTS})
    assert decode(decoder, record, b"") == {"a": [[1], []], "b": [[2], []], "c": [[[3]], []]}


def test_names_that_clash_are_all_kept():
    record = sequence_example({"id": 1}, {"id": [2, 3]})
    decoder = dv.SequenceExampleDecoder({"id": INTS}, {"id": INTS})
    assert decode(decoder, record) == {"context.id": [[1]], "id": [[[2], [3]]]}
    assert decode(decoder.project(["context.id"]), record) == {"context.id": [[1]]}

    decoder = dv.ExampleListDecoder({"id": INTS}, {"id": INTS, "record_index": INTS}, rows="items")
    assert decode(decoder, example_list({"id": 1}, [{"id": 2, "record_index": 9}])) == {
        "context.id": [[1]],
        "id": [[2]],
        "record_index": [[9]],
        "record_index_": [[0]],
    }


KINDS = {"i": "int64_list", "f": "float_list", "s": "bytes_list"}
SPECS = {"i": INTS, "f": FLOATS, "s": TEXTS}
VALUES = {
    "i": st.integers(-(2**63), 2**63 - 1),
    "f": st.floats(width=32, allow_nan=False),
    "s": st.binary(max_size=3),
}
CELLS = {name: st.none() | st.lists(values, max_size=3) for name, values in VALUES.items()}
FEATURES = st.fixed_dictionaries({}, optional=CELLS)
FEATURE_LISTS = st.fixed_dictionaries(
    {}, optional={name: st.lists(cell, max_size=3) for name, cell in CELLS.items()}
)


def as_feature(name, values):
    return tf.train.Feature(**{} if values is None else {KINDS[name]: {"value": values}})


def as_features(features):
    return tf.train.Features(feature={n: as_feature(n, v) for n, v in features.items()})


def test_random_sequences_decode_to_what_was_written():
    decoder = TracedDecoder(dv.SequenceExampleDecoder(SPECS, SPECS))

    @settings(max_examples=60)
    @given(st.lists(st.tuples(FEATURES, FEATURE_LISTS), max_size=4))
    def compare(rows):
        records = [
            tf.train.SequenceExample(
                context=as_features(context),
                feature_lists={
                    "feature_list": {
                        name: tf.train.FeatureList(feature=[as_feature(name, s) for s in steps])
                        for name, steps in lists.items()
                    }
                },
            ).SerializeToString()
            for context, lists in rows
        ]
        got = decode(decoder, *records)
        for name in SPECS:
            assert got[f"context.{name}"] == [context.get(name) or [] for context, _ in rows]
            assert got[name] == [[s or [] for s in lists.get(name, [])] for _, lists in rows]

    compare()


def test_random_lists_decode_to_what_was_written():
    by_list, by_item = (
        TracedDecoder(dv.ExampleListDecoder(SPECS, SPECS, rows=rows)) for rows in ("lists", "items")
    )

    def field(tag, features):
        payload = tf.train.Example(features=as_features(features)).SerializeToString()
        return tag + tf.train.BytesList(value=[payload]).SerializeToString()[1:]

    @settings(max_examples=40)
    @given(st.lists(st.tuples(FEATURES, st.lists(FEATURES, max_size=3)), max_size=4))
    def compare(rows):
        records = [
            field(b"\x12", context) + b"".join(field(b"\x0a", item) for item in items)
            for context, items in rows
        ]
        lists, flat = decode(by_list, *records), decode(by_item, *records)
        assert flat["record_index"] == [[n] for n, (_, items) in enumerate(rows) for _ in items]
        for name in SPECS:
            assert lists[f"context.{name}"] == [context.get(name) or [] for context, _ in rows]
            assert lists[name] == [[item.get(name) or [] for item in items] for _, items in rows]
            assert flat[name] == [cell for row in lists[name] for cell in row]
            assert flat[f"context.{name}"] == [c.get(name) or [] for c, i in rows for _ in i]

    compare()


@pytest.mark.parametrize(
    ("build", "good", "bad", "reason"),
    [
        (lambda: dv.ExampleDecoder({"x": INTS}), example({"x": 1}), b"\x0a\x7f", "cut short"),
        (lambda: dv.ExampleDecoder({"x": INTS}), example({"x": 1}), example({"x": 1.5}), "x"),
        (lambda: dv.ExampleDecoder({"x": Fixed([], tf.int64)}), example({"x": 1}), b"", "required"),
        (
            lambda: dv.ExampleDecoder({"x": Steps([2], tf.int64)}),
            example({"x": [1, 2]}),
            example({"x": 1}),
            "multiple of 2",
        ),
        (
            lambda: dv.ExampleDecoder({"x": Ragged(tf.int64, "x", [Ragged.RowLengths("n")])}),
            example({"x": [1, 2], "n": 2}),
            example({"x": 1, "n": 2}),
            "RaggedTensor",
        ),
        (
            lambda: dv.SequenceExampleDecoder({}, {"x": Steps([], tf.int64)}),
            sequence_example({}, {"x": [1, 2]}),
            sequence_example({}, {"x": [[], [1, 2]]}),
            "decode: A step of x does not have 1 value",
        ),
        (lambda: dv.ExampleListDecoder(*LIST_SPECS), LISTS[0], LISTS[0][:20], ""),
    ],
    ids=["cut", "type", "absent", "groups", "partition", "step", "cut list"],
)
def test_one_malformed_record_is_named_by_file_and_index(tmp_path, build, good, bad, reason):
    path = write_records(tmp_path / "data", [good] * 37 + [bad] + [good] * 20)
    with pytest.raises(RecordError, match=f"data, record 37: .*does not .*{reason}"):
        dv.read(path, build()).to_arrow()


def test_no_cut_of_a_record_passes_for_a_smaller_record(tmp_path):
    features = {"a": [1, 2], "b": "text"}
    for decoder, record in [
        (dv.ExampleDecoder({"a": INTS}), example(features)),
        (dv.ExampleDecoder({"a": INTS}), example(features | {"c": "x" * 130})),
        (dv.SequenceExampleDecoder({}, {"a": INTS}), sequence_example({}, {"a": [1], "b": [2]})),
        (dv.ExampleListDecoder({}, {"a": INTS}), example_list(features, [])),
    ]:
        # In a loaded graph, where the optimiser has had its turn.
        decoder.save(str(tmp_path / str(hash(record))))
        loaded = load_view(tmp_path / str(hash(record)))
        for size in range(3, len(record)):
            with pytest.raises(tf.errors.OpError):
                decode(loaded, record, record[:size], record)


def test_projection_does_not_parse_the_other_features():
    decoder = dv.ExampleListDecoder({"a": INTS}, {"b": INTS, "c": INTS}, rows="items")
    record = example_list({"a": "text"}, [{"b": 1, "c": "text"}])

    assert decode(decoder.project(["b"]), record) == {"b": [[1]], "record_index": [[0]]}
    assert decode(decoder.project(["record_index"]), record) == {"record_index": [[0]]}
    with pytest.raises(DecoderError, match="'d' is not an output"):
        decoder.project(["d"])


@pytest.mark.parametrize(
    ("build", "message"),
    [
        (lambda: dv.ExampleDecoder({}), "at least one feature"),
        (lambda: dv.ExampleDecoder(["x"]), "must map names to specs"),
        (lambda: dv.ExampleDecoder({1: INTS}), "names a feature 1"),
        (lambda: dv.ExampleDecoder({"x": tf.int64}), r"features\['x'\] is a DType"),
        (lambda: dv.ExampleDecoder({"x": Fixed([], tf.float64)}), "only tf.int64, tf.float32"),
        (lambda: dv.ExampleDecoder({"x": Fixed([None], tf.int64)}), "Fix every size"),
        (lambda: dv.ExampleDecoder({"x": Fixed([-1], tf.int64)}), "Fix every size"),
        (lambda: dv.ExampleDecoder({"x": Steps([0], tf.int64)}), "Fix every size"),
        (lambda: dv.ExampleDecoder({"x": Fixed([], tf.int64, "a")}), "refuses the feature specs"),
        (lambda: dv.SequenceExampleDecoder({}, {"x": Fixed([], tf.int64)}), "FixedLenSequence"),
        (lambda: dv.ExampleListDecoder({"x": INTS}, rows="item"), "'lists' or 'items'"),
        (lambda: dv.ExampleDecoder.from_schema({}), "Schema proto or the path"),
    ],
)
def test_bad_arguments_are_refused_at_once(build, message):
    with pytest.raises(DataViewError, match=message):
        build()


@pytest.mark.parametrize(
    ("kind", "record", "cure"),
    [
        ("ExampleDecoder", LISTS[0], "look like ranking lists.*dv.ExampleListDecoder"),
        ("ExampleListDecoder", example({"x": 1}), "look like Examples.*dv.ExampleDecoder"),
        ("SequenceExampleDecoder", b"\x08\x96\x01", "another type.*dv.ProtoDecoder"),
    ],
)
def test_records_of_another_type_are_refused(tmp_path, kind, record, cure):
    with pytest.raises(DecoderError, match=cure):
        dv.read(write_records(tmp_path / "data", [record]), getattr(dv, kind)({"x": INTS}))


def test_a_sample_shows_mistaken_names_but_a_rare_feature_is_no_mistake():
    sample = [sequence_example({"user_id": 1}, {"clicks": [1]})]
    for decoder, doubt in [
        (dv.ExampleDecoder({"user_id": INTS}), "feature lists are left out"),
        (dv.SequenceExampleDecoder({"userid": INTS}), "did you mean user_id"),
        (dv.SequenceExampleDecoder({"clicks": INTS}), "Move it to sequence_features"),
    ]:
        with pytest.warns(DataViewWarning, match=doubt):
            decoder.check_records(sample)
    with warnings.catch_warnings():
        warnings.simplefilter("error", DataViewWarning)
        dv.SequenceExampleDecoder({"rare": INTS}, {"clicks": INTS}).check_records(sample)
        dv.ExampleListDecoder({"rare": INTS}).check_records([b"", example_list({}, [])])


def test_inference_sees_every_shard_and_keeps_missing_apart_from_zero(tmp_path):
    first = [example({"id": 1, "pair": [1.0, 2.0], "some": 0, "never": None})]
    last = [example({"id": 2, "pair": [3.0, 4.0], "late": "x"})]
    for shard in range(12):
        write_records(tmp_path / f"part-{shard:02}", last if shard == 11 else first, "gzip")

    assert decode(dv.ExampleDecoder.infer(tmp_path), *first, *last) == {
        "id": [1, 2],
        "pair": [[1.0, 2.0], [3.0, 4.0]],
        "some": [[0], []],
        "late": [[], [b"x"]],
        "never": [[], []],
    }


def test_inference_counts_items_of_every_shard(tmp_path):
    records = [example_list({}, [{"a": 1, "b": 2}]), example_list({}, [{"a": 3}])]
    records += [example_list({}, [{}])]
    for shard, record in enumerate(records):
        write_records(tmp_path / f"part-{shard}", [record])

    two = dv.ExampleListDecoder.infer([tmp_path / "part-0", tmp_path / "part-1"])
    assert decode(two, *records[:2]) == {"a": [[1], [3]], "b": [[[2]], [[]]]}
    assert decode(dv.ExampleListDecoder.infer(tmp_path), *records)["a"] == [[[1]], [[3]], [[]]]


def test_inference_refuses_no_features_and_clashing_types(tmp_path):
    with pytest.raises(DecoderError, match="no features"):
        dv.ExampleDecoder.infer(write_records(tmp_path / "none", [b""]))
    with pytest.raises(DataViewError, match="price"):
        records = [example({"price": 1}), example({"price": 1.5})]
        dv.ExampleDecoder.infer(write_records(tmp_path / "clash", records))


SCHEMA = """
feature { name: "id" type: INT presence { min_fraction: 1 } shape { dim { size: 1 } } }
feature { name: "rare" type: FLOAT presence { min_fraction: 0.5 } shape { dim { size: 1 } } }
feature { name: "old" type: INT lifecycle_stage: DEPRECATED }
feature { name: "%s" type: STRUCT struct_domain { feature { name: "word" type: BYTES } } }
"""


def test_a_schema_gives_both_levels(tmp_path):
    expected = {"id": [[1]], "rare": [[]], "word": [[[b"a"], []]]}
    (tmp_path / "schema.pbtxt").write_text(SCHEMA % "##SEQUENCE##")
    decoder = dv.SequenceExampleDecoder.from_schema(tmp_path / "schema.pbtxt")
    assert decode(decoder, sequence_example({"id": 1}, {"word": ["a", None]})) == expected

    schema = text_format.Parse(SCHEMA % "##EXAMPLES##", Schema())
    decoder = dv.ExampleListDecoder.from_schema(schema)
    assert decode(decoder, example_list({"id": 1}, [{"word": "a"}, {}])) == expected
    with pytest.raises(DecoderError, match="'##EXAMPLES##' has the type STRUCT"):
        dv.ExampleDecoder.from_schema(schema)


def read_records(path, compression=None):
    return list(tf.data.TFRecordDataset(str(path), compression).as_numpy_iterator())


def values_of(feature):
    kind = feature.WhichOneof("kind")
    return list(getattr(feature, kind).value) if kind else []


def arrow_of(path, decoder):
    batches = Source([path], ViewDecoder(decoder)).batches()
    return pa.Table.from_batches(batch.columns for batch in batches).to_pydict()


def flat(value):
    return [leaf for item in value for leaf in flat(item)] if isinstance(value, list) else [value]


@pytest.mark.parametrize(
    ("file", "schema", "compression"),
    [
        ("taxi/Split-eval/data_tfrecord-00000-of-00012.gz", "taxi/schema.pbtxt", "GZIP"),
        ("iris/train/part-00000-of-00003.tfrecords", "iris/train/_inferred_schema.pb", None),
    ],
)
def test_real_examples_through_their_schemas(shared_data, file, schema, compression):
    got = arrow_of(shared_data / file, dv.ExampleDecoder.from_schema(shared_data / schema))
    messages = list(map(tf.train.Example.FromString, read_records(shared_data / file, compression)))

    assert set(got) == {name for message in messages for name in message.features.feature}
    for name, column in got.items():
        assert column == [values_of(message.features.feature[name]) for message in messages]


def test_real_audioset_sequences(shared_data):
    path = shared_data / "audioset" / "eval.tfrecord"
    got = arrow_of(path, dv.SequenceExampleDecoder.infer(path))
    messages = list(map(tf.train.SequenceExample.FromString, read_records(path)))

    assert len(messages) == 586
    steps = [m.feature_lists.feature_list["audio_embedding"].feature for m in messages]
    assert got.pop("audio_embedding") == [[values_of(s)[0] for s in each] for each in steps]
    assert set(got) == set(messages[0].context.feature)
    for name, column in got.items():
        assert column == [values_of(message.context.feature[name]) for message in messages]


@pytest.mark.parametrize("file", ["train_elwc", "train_numerical_elwc"])
def test_real_ranking_lists(shared_data, file):
    from tensorflow_serving.apis.input_pb2 import ExampleListWithContext

    path = shared_data / "ranking" / f"{file}.tfrecord"
    got = arrow_of(path, dv.ExampleListDecoder.infer(path, rows="items"))
    rows = [
        ({**message.context.features.feature, **item.features.feature}, index)
        for index, message in enumerate(map(ExampleListWithContext.FromString, read_records(path)))
        for item in message.examples
    ]

    assert flat(got.pop("record_index")) == [index for _, index in rows]
    assert set(got) == {name for features, _ in rows for name in features}
    for name, column in got.items():
        assert column == [values_of(f[name]) if name in f else [] for f, _ in rows]


def test_a_decoder_pickles():
    decoder = pickle.loads(pickle.dumps(dv.ExampleListDecoder(*LIST_SPECS)))
    assert decode(decoder, LISTS[1])["label"] == [[2]]


def test_views_decode_in_little_memory_where_only_tensorflow_and_tfx_bsl_are(tmp_path):
    long = [1] * 100_000
    cases = {
        "examples": (dv.ExampleDecoder({"x": Steps([], tf.int64)}), lambda x: example({"x": x})),
        "sequences": (
            dv.SequenceExampleDecoder({}, {"x": Steps([], tf.int64)}),
            lambda x: sequence_example({}, {"x": x}),
        ),
        "lists": (
            dv.ExampleListDecoder({}, {"x": Fixed([], tf.int64)}),
            lambda x: example_list({}, [{"x": value} for value in x]),
        ),
    }
    for name, (decoder, make) in cases.items():
        save_view(decoder, tmp_path / name)
        write_records(tmp_path / f"{name}.data", [make([2])] * 999 + [make(long)])
    program = """
import re, sys
sys.modules["tfx_dataview"] = None
import tensorflow as tf
from tfx_bsl.coders.tf_graph_record_decoder import load_decoder
def peak():
    return int(re.search(r"VmHWM:\\s*(\\d+)", open("/proc/self/status").read())[1]) >> 10
for folder in sys.argv[1:]:
    decoder = load_decoder(folder)
    (records,) = tf.data.TFRecordDataset(folder + ".data").batch(1000)
    decoder.decode_record(records[:-1])
    before = peak()
    print(int(tf.reduce_sum(decoder.decode_record(records)["x"].flat_values)), peak() - before)
"""
    command = [sys.executable, "-c", program, *(tmp_path / name for name in cases)]
    results = [line.split() for line in subprocess.check_output(command, text=True).splitlines()]

    assert [int(total) for total, _ in results] == [999 * 2 + 100_000] * 3
    assert max(int(megabytes) for _, megabytes in results) < 100
