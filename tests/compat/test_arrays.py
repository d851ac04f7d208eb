import numpy as np
import pandas as pd
import pytest
import tensorflow as tf

import tfx_dataview as dv
from tfx_dataview.compat.arrays import chunks


def rows(dataset):
    return [
        tf.nest.map_structure(lambda t: np.asarray(t.numpy(), object).tolist(), row)
        for row in dataset
    ]


@pytest.mark.parametrize(
    ("data", "shape", "dtype", "expected"),
    [
        (np.array([[1, 2], [3, 4]]), [2], tf.int64, [[1, 2], [3, 4]]),
        (np.array([0.5], ">f4"), [], tf.float32, [0.5]),
        (np.array(["é", "b"]), [], tf.string, ["é".encode(), b"b"]),
        (np.zeros((0, 3), np.int32), [3], tf.int32, []),
        ([2**62 + 1, -1], [], tf.int64, [2**62 + 1, -1]),
        ([1, 2.5], [], tf.float64, [1.0, 2.5]),
        ([True, False], [], tf.bool, [True, False]),
        ([b"a\0", b""], [], tf.string, [b"a\0", b""]),
        ([[1, 2], [3, 4]], [2], tf.int64, [[1, 2], [3, 4]]),
        ([["a"], ["b"]], [1], tf.string, [[b"a"], [b"b"]]),
        ([[1, 2], [], [3]], [None], tf.int64, [[1, 2], [], [3]]),
        ([np.ones((1, 2)), np.ones((2, 1))], [None, None], tf.float64, [[[1, 1]], [[1], [1]]]),
        (pd.Series([5, 6], index=[9, 3]), [], tf.int64, [5, 6]),
        (pd.Series([5, 6], dtype="Int32"), [], tf.int32, [5, 6]),
        (pd.Series(["a", "b"], dtype="category"), [], tf.string, [b"a", b"b"]),
        (pd.Series([[1, 2], [3, 4]]), [2], tf.int64, [[1, 2], [3, 4]]),
        (pd.DataFrame({"b": [1, 2], "a": [3, 4]}), [2], tf.int64, [[1, 3], [2, 4]]),
        (pd.DataFrame({"n": [1], "x": [0.5], "f": [True]}), [3], tf.float64, [[1, 0.5, 1]]),
        ((np.array([7]),), [], tf.int64, [7]),
    ],
)
def test_shapes_and_types_are_inferred(data, shape, dtype, expected):
    dataset = dv.gen_tensorflow_dataset(data)
    assert dataset.element_spec == tf.TensorSpec(shape, dtype)
    assert rows(dataset) == expected
    assert len(dataset) == len(expected)


def test_a_tuple_gives_tuples_and_a_mixed_frame_gives_dicts():
    frame = pd.DataFrame({"name": ["a", "b"], "id": [2**62 + 1, 2]})
    assert rows(dv.gen_tensorflow_dataset((frame, [0.5, 1.5]))) == [
        ({"name": b"a", "id": 2**62 + 1}, 0.5),
        ({"name": b"b", "id": 2}, 1.5),
    ]


def test_given_shapes_and_types_are_used():
    dataset = dv.gen_tensorflow_dataset(
        (np.array([[1, 2]]), pd.Series([None], dtype="Int64")),
        output_shapes=((None,), ()),
        output_types=(tf.int32, np.float32),
    )
    assert dataset.element_spec == (tf.TensorSpec([None], tf.int32), tf.TensorSpec([], tf.float32))
    [(vector, missing)] = rows(dataset)
    assert vector == [1, 2] and np.isnan(missing)


def test_a_row_that_would_round_an_integer_is_refused_and_the_advice_works():
    frame = pd.DataFrame({"id": [2**53 + 1], "x": [0.5]})
    with pytest.raises(dv.DataViewError, match=r"column id .* output_types=\{\}"):
        dv.gen_tensorflow_dataset(frame)
    assert rows(dv.gen_tensorflow_dataset(frame, output_types={})) == [{"id": 2**53 + 1, "x": 0.5}]


@pytest.mark.parametrize(
    ("data", "options", "kind", "message"),
    [
        ("text", {}, TypeError, "Unexpected dataset type"),
        ({"a": [1]}, {}, TypeError, "Unexpected dataset type"),
        (([1], ([1],)), {}, TypeError, "Unexpected dataset type"),
        ([1, "a"], {}, TypeError, "holds int, str"),
        (pd.Series(pd.to_datetime(["2013"])), {}, TypeError, "datetime64"),
        (["1"], {"output_types": tf.int64}, TypeError, "holds text"),
        ([1], {"output_types": "whole"}, TypeError, "not a TensorFlow type"),
        ((), {}, ValueError, "empty"),
        (np.array(1), {}, ValueError, "no rows"),
        (([1, 2], [1]), {}, ValueError, r"\[2, 1\] rows"),
        (([1], [1]), {"output_types": (tf.int64,)}, ValueError, "each of the 2"),
        ([[1, 2]], {"output_shapes": (3,)}, ValueError, r"shape \(2,\)"),
        ([300], {"output_types": tf.uint8}, ValueError, "value 300"),
        ([1.5], {"output_types": tf.int64}, ValueError, "value 1.5"),
        ([1e300], {"output_types": tf.float32}, ValueError, "float32 cannot hold"),
        ([2**63, -1], {}, ValueError, "64 bits"),
        ([1, None], {}, ValueError, "missing"),
        (pd.Series(["a", None]), {}, ValueError, "missing"),
        (pd.Series([1, None], dtype="Int64"), {}, ValueError, "missing"),
        (np.ma.array([1, 2], mask=[0, 1]), {}, ValueError, "missing"),
        (pd.DataFrame({"size": [1]}), {"output_types": {"sise": tf.int32}}, ValueError, "size"),
    ],
)
def test_bad_input_is_refused_at_once(data, options, kind, message):
    with pytest.raises(kind, match=message) as raised:
        dv.gen_tensorflow_dataset(data, **options)
    assert isinstance(raised.value, dv.DataViewError)


@pytest.mark.parametrize("drop", [False, True])
def test_batches_are_those_of_plain_tf_data(monkeypatch, drop):
    monkeypatch.setattr(chunks, "_LOCAL_CHUNK_BYTES", 56)
    data = (np.arange(46).reshape(23, 2), np.arange(23.0))
    ours = dv.gen_tensorflow_dataset(data).batch(5, drop_remainder=drop)
    plain = tf.data.Dataset.from_tensor_slices(data).batch(5, drop_remainder=drop)
    assert (ours.element_spec, len(ours)) == (plain.element_spec, len(plain))
    assert rows(ours) == rows(ours) == rows(plain)


@pytest.mark.slow  # Keras takes long to trace its first training step.
def test_keras_learns_from_it():
    import tf_keras

    x = np.linspace(-1, 1, 64, dtype=np.float32)[:, None]
    model = tf_keras.Sequential([tf_keras.layers.Dense(1)])
    model.compile(tf_keras.optimizers.legacy.SGD(0.5), "mse")
    # AutoGraph would spend many seconds on rewriting Keras.
    model.train_step = tf.autograph.experimental.do_not_convert(model.train_step)
    model.fit(dv.gen_tensorflow_dataset((x, 3 * x)).batch(32), epochs=15, verbose=0)
    assert model.get_weights()[0][0, 0] == pytest.approx(3, abs=0.05)


def test_batches_share_no_memory_with_the_array_which_tensorflow_would_write_into():
    pool = np.zeros(1024 + 16, np.float32)
    start = -pool.ctypes.data % 64 // 4  # TensorFlow borrows only an array that is so aligned.
    array = pool[start : start + 1024].reshape(64, 16)
    batches = list(dv.gen_tensorflow_dataset(array).batch(32))
    array[:] = 1
    assert not np.any(batches)
