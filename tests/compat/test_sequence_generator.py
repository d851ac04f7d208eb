import json

import pytest
import tensorflow as tf

import tfx_dataview as dv
from tfrecords import sequence_example, write_records

NAMES, TYPES = ["x", "label"], ["int", "int"]


@pytest.fixture
def folder(tmp_path):
    records = [
        sequence_example({"user": "a"}, {"x": [[0], [5]], "label": [0, 2]}),
        sequence_example({"user": ["b", "c"]}, {"x": [[0]], "label": [1]}),
        sequence_example({}, {"x": [[7], [8, 9, 10], []], "label": [1, 1, 1]}),
    ]
    write_records(tmp_path / "a.tfrecord", records)
    return tmp_path


def as_lists(batch):
    def plain(tensor):
        is_sparse = isinstance(tensor, tf.SparseTensor)
        return (tf.sparse.to_dense(tensor) if is_sparse else tensor).numpy().tolist()

    return tf.nest.map_structure(plain, batch)


def test_sparse_batches_are_tensorflows_and_keep_the_context(folder):
    [batch] = dv.SequenceExampleGenerator(NAMES, TYPES, ["user"], ["byte"], batch_size=3)(folder)
    [records] = tf.data.TFRecordDataset(str(folder / "a.tfrecord")).batch(3)
    lists = dict.fromkeys(NAMES, tf.io.VarLenFeature(tf.int64))
    context, steps, _ = tf.io.parse_sequence_example(
        records, {"user": tf.io.VarLenFeature(tf.string)}, lists
    )
    assert all(isinstance(tensor, tf.SparseTensor) for tensor in batch.values())
    assert as_lists(batch) == as_lists(context | steps)


def test_lengths_tell_a_real_zero_from_padding(folder):
    options = {"dense": True, "lengths": True, "batch_size": 2}
    first, second = map(as_lists, dv.SequenceExampleGenerator(["x"], ["int"], **options)(folder))
    assert first == {
        "x": [[[0], [5]], [[0], [0]]],
        "x_length": [2, 1],
        "x_widths": [[1, 1], [1, 0]],
    }
    assert (second["x_length"], second["x_widths"]) == ([3], [[1, 3, 0]])


@pytest.mark.parametrize("dense", [False, True])
def test_one_hot_labels_have_the_computed_shapes(folder, dense):
    options = {"labels": True, "one_hot": True, "nbr_of_classes": 3, "batch_size": 2}
    generator = dv.SequenceExampleGenerator(NAMES[::-1], TYPES, [], [], True, dense, **options)
    features, label = next(iter(generator(folder)))
    assert isinstance(label, tf.Tensor if dense else tf.SparseTensor)
    assert as_lists(label) == [[[[1, 0, 0]], [[0, 0, 1]]], [[[0, 1, 0]], [[0, 0, 0]]]]
    assert generator.compute_output_shape((2, 1)) == ({"x": features["x"].shape}, label.shape)
    assert generator.compute_output_shape()[1].as_list() == [2, None, None, 3]


@pytest.mark.parametrize("label", [3, -1])
def test_a_label_outside_the_classes_is_named(tmp_path, label):
    records = [sequence_example({}, {"x": [1], "label": [each]}) for each in (2, label)]
    options = {"labels": True, "one_hot": True, "nbr_of_classes": 3, "batch_size": 2}
    dataset = dv.SequenceExampleGenerator(NAMES, TYPES, **options)(
        write_records(tmp_path / "a", records)
    )
    with pytest.raises(dv.RecordError, match=rf"record 1: .*must be 0 to 2, not.*{label}"):
        list(dataset)


def test_all_records_are_shuffled_anew_in_each_cached_epoch(tmp_path):
    path = tmp_path / "a.tfrecord"
    write_records(path, [sequence_example({}, {"x": [n]}) for n in range(200)])
    options = {"dense": True, "batch_size": 200, "shuffle": True, "cache": True}
    generator = dv.SequenceExampleGenerator(["x"], ["int"], **options)
    dataset = generator(tmp_path)
    [first] = [batch["x"].numpy().ravel().tolist() for batch in dataset]
    path.unlink()
    [second] = [batch["x"].numpy().ravel().tolist() for batch in dataset]
    assert sorted(first) == sorted(second) == list(range(200))
    assert first != second
    assert max(first[:10]) > 100
    assert generator.buffer_size == -1


def test_a_context_feature_may_have_the_name_of_a_list(tmp_path):
    path = write_records(tmp_path / "a", [sequence_example({"x": 0.5}, {"x": [1]})])
    [batch] = dv.SequenceExampleGenerator(["x"], ["int"], ["x"], ["float"])(path)
    assert as_lists(batch) == {"x": [[[1]]], "context.x": [[0.5]]}


def test_a_config_is_read_back_in_either_spelling(folder):
    generator = dv.SequenceExampleGenerator(NAMES, TYPES, labels=True, nbr_of_classes=3)
    config = json.loads(json.dumps(generator.get_config()))
    assert config == {
        **{
            "feature_names": NAMES,
            "feature_types": TYPES,
            "context_names": [],
            "context_types": [],
        },
        **{"label_major": False, "dense": False, "labels": True, "batch_size": 1, "shuffle": False},
        **{"buffer_size": -1, "seed": 42, "cache": False, "one_hot": False, "nbr_of_classes": 3},
        **{"lengths": False, "on_damage": "fail"},
    }
    assert dv.SequenceExampleGenerator.from_config(config).get_config() == config
    config["number_of_classes"] = config.pop("nbr_of_classes")
    assert dv.SequenceExampleGenerator.from_config(config).nbr_of_classes == 3
    dataset = dv.SequenceExampleGenerator.from_config(folder, config)
    assert [as_lists(label) for _, label in dataset] == [[[[0], [2]]], [[[1]]], [[[1], [1], [1]]]]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"batch_size": 0}, "batch_size"),
        ({"buffer_size": 0}, "buffer_size"),
        ({"one_hot": True}, "nbr_of_classes"),
        ({"feature_types": ["int"]}, "2 feature_names but 1"),
        ({"feature_types": ["int", "str"]}, "'byte'"),
        ({"feature_names": ["x", "x"]}, "Two outputs"),
        ({"feature_names": ["x"], "feature_types": ["int"], "labels": True}, "one more"),
        (
            {
                "feature_types": ["int", "float"],
                "labels": True,
                "one_hot": True,
                "nbr_of_classes": 2,
            },
            "to be an int",
        ),
        ({"shufle": True}, "did you mean shuffle"),
        ({"nbr_of_classes": 2, "number_of_classes": 3}, "differ"),
    ],
)
def test_bad_options_are_refused(options, message):
    config = {"feature_names": NAMES, "feature_types": TYPES} | options
    with pytest.raises(ValueError, match=message) as raised:
        dv.SequenceExampleGenerator.from_config(config)
    assert isinstance(raised.value, dv.DataViewError)


def test_real_sequences(shared_data):
    path = shared_data / "audioset" / "eval.tfrecord"
    options = {"dense": True, "lengths": True, "batch_size": 1000}
    [batch] = dv.SequenceExampleGenerator(["audio_embedding"], ["byte"], **options)(path)
    raw = tf.data.TFRecordDataset(str(path)).as_numpy_iterator()
    lists = [tf.train.SequenceExample.FromString(r).feature_lists.feature_list for r in raw]
    steps = [len(each["audio_embedding"].feature) for each in lists]
    assert batch["audio_embedding_length"].numpy().tolist() == steps
    assert len(steps) == 586
