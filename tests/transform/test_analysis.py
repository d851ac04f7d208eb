"""Analyzers through a trace and Beam, against NumPy, and what is left to TFT."""

import math

import numpy as np
import pytest
import tensorflow as tf
import tensorflow_transform as tft
from tensorflow_transform import analyzers

from tfrecords import example, write_records
from tfx_dataview.transform import accepted, cluster, programs
from tfx_dataview.transform.analyzer import LeftToTFT
from tfx_dataview.transform.cache import Cache
from tfx_dataview.transform.cluster import Cluster
from tfx_dataview.transform.inputs import ExampleInputs
from tfx_dataview.transform.phases import run_phase
from tfx_dataview.transform.spans import Span
from transforms import pipeline, trace

SPEC = {
    "x": tf.io.FixedLenFeature([], tf.float32),
    "n": tf.io.FixedLenFeature([], tf.int64),
    "word": tf.io.FixedLenFeature([], tf.string),
    "list": tf.io.VarLenFeature(tf.float32),
}
INPUTS = ExampleInputs(tft.DatasetMetadata.from_feature_spec(SPEC).schema)
NAN, INF = math.nan, math.inf


def analyzed(folder, function, *files):
    """Return what `function` makes of its analyzers' results, which come from one phase."""
    for number, rows in enumerate(files):
        write_records(folder / "data" / str(number), map(example, rows))
    first = trace(function, INPUTS, folder)
    known = run_phase(first, INPUTS, [Span(f"{folder}/data/*")], Cluster(pipeline), Cache())
    second = trace(function, INPUTS, folder, known)
    with programs.program_of(second, second.flat_outputs(), [], save=False) as program:
        return dict(zip(sorted(second.outputs), program({}), strict=True))


def outputs(**results):
    return {name: tf.identity(result) for name, result in results.items()}


def test_neither_rounding_nor_overflow_depends_on_the_size_of_a_batch(tmp_path):
    def function(inputs):
        x, n = inputs["x"], inputs["n"]
        return outputs(
            int32=tft.sum(tf.cast(n, tf.int32)),
            half=tft.mean(tf.ones_like(x, tf.float16)),
            total=tft.sum(x[:, None], reduce_instance_dims=False),
            variance=tft.var(x),
            huge=tft.var(x * 1e14),
        )

    values = (1e6 + np.random.default_rng(0).normal(0, 1e4, 9000)).astype("f4")
    found = analyzed(tmp_path, function, [{"x": float(x), "n": 2**30} for x in values])
    assert (found["int32"], found["half"]) == (9000 * 2**30, 1)
    assert found["total"] == pytest.approx([values.sum(dtype="f8")], 1e-7)
    assert found["variance"] == pytest.approx(values.var(dtype="f8"), 1e-7)
    assert found["huge"] == pytest.approx(values.var(dtype="f8") * 1e28, 1e-5)


def test_nan_and_batches_of_different_widths(tmp_path):
    def function(inputs):
        each = {f.__name__: f(inputs["list"], False) for f in (tft.max, tft.mean, tft.size)}
        whole = {f"all_{f.__name__}": f(inputs["list"]) for f in (tft.min, tft.var, tft.sum)}
        return outputs(**each, **whole)

    files = [[[9.0], [NAN], [3.0]], [None], [[0.0, INF, 4.0], [4.0, 2.0]]]
    found = analyzed(tmp_path, function, *([{"list": row} for row in file] for file in files))
    expected = {"max": [9, INF, 4], "mean": [4, 2, 4], "size": [5, 2, 1]}
    expected |= {"all_min": NAN, "all_sum": NAN, "all_var": np.var([9, 3, 0, 4, 4, 2])}
    for name, value in expected.items():
        np.testing.assert_allclose(found[name], value, 1e-6, err_msg=name)


def test_on_a_cluster_vocabularies_are_split_and_quantiles_keep_their_epsilon(
    tmp_path, monkeypatch
):
    def function(inputs):
        table = tft.make_and_track_object(
            lambda: tf.lookup.StaticHashTable(tf.lookup.KeyValueTensorInitializer(["7"], [1]), 0)
        )
        return outputs(
            file=tft.vocabulary(inputs["word"], top_k=3, store_frequency=True),
            sevens=tft.sum(table.lookup(inputs["word"])),
            quantiles=tft.quantiles(inputs["x"], 10, epsilon=0.01),
        )

    class Elsewhere(dict):
        def get(self, folder):
            return self[folder] if self[folder].structured_outputs[0].dtype == tf.string else None

    monkeypatch.setattr(cluster, "_ON_ONE_MACHINE", ())
    monkeypatch.setattr(cluster, "_TASK_BYTES", 100_000)
    monkeypatch.setattr(cluster, "_HELD_BYTES", 1000)
    monkeypatch.setattr(programs, "_BATCH_RECORDS", 1000)
    monkeypatch.setattr(programs, "_here", Elsewhere())
    rows = [{"x": float(n), "word": str(n if n % 4 else n % 7 + 1)} for n in range(20_000)]
    found = analyzed(tmp_path, function, *(rows[n : n + 2500] for n in range(0, 20_000, 2500)))

    assert len(list(tmp_path.glob("phase-*/part-*"))) > 8
    assert len(list(tmp_path.glob("program-*/saved_model.pb"))) == 1
    with open(found["file"].item()) as file:
        assert file.read() == "716 5\n716 1\n715 7\n"
    assert found["sevens"] == 715
    np.testing.assert_allclose(found["quantiles"], [np.arange(1, 10) * 2000], atol=200)


def test_an_assertion_that_no_analyzer_needs_still_runs(tmp_path):
    def function(inputs):
        tf.debugging.assert_non_negative(inputs["n"], "n is negative")
        return outputs(mean=tft.mean(inputs["x"]))

    with pytest.raises(ValueError, match=r"(?s)data/0, record 2: .*n is negative"):
        analyzed(tmp_path, function, [{"x": 1.0, "n": n} for n in (0, 1, -1, 2)])


def own_combiner(x):
    combiner = analyzers.NumPyCombiner(np.max, 0, [np.float32] * 2, [(), ()])
    totals = tf.reduce_max(x["x"] - 1), tf.reduce_max(x["x"])
    node, _ = analyzers.apply_cacheable_combine_operation(combiner, *totals)
    return tft.analyzer_nodes.wrap_as_tensor(node)


LEFT = {
    "vocabulary, which has labels": lambda x: tft.vocabulary(x["word"], labels=x["n"]),
    "has a key_fn": lambda x: tft.vocabulary(x["word"], coverage_top_k=1, key_fn=len),
    "vocab_filename of another": lambda x: tf.stack(
        [tft.vocabulary(x[name], vocab_filename="v") for name in ("n", "word")]
    ),
    "reserved_tokens": lambda x: tft.vocabulary(x["word"], reserved_tokens=x["word"]),
    "approximate_vocabulary, which": lambda x: tft.experimental.approximate_vocabulary(x["n"], 5),
    "covariance, which is not": lambda x: tft.covariance(x["x"][:, None], tf.float32),
    "more for each key": lambda x: tft.scale_to_0_1_per_key(x["x"], x["word"]),
    "count_per_key, which is not": lambda x: tft.count_per_key(x["word"], "file"),
    "unknown way": own_combiner,
    "depends on no input": lambda x: tft.sum(tf.constant([1.0])),
    "Python function": lambda x: tf.py_function(abs, [x["x"]], tf.float32),
    "dict of tensors": lambda x: [x["x"]],
}


@pytest.mark.parametrize("reason", LEFT)
def test_anything_else_is_left_to_tft(tmp_path, reason):
    traced = trace(lambda inputs: {"output": LEFT[reason](inputs)}, INPUTS, tmp_path)
    with pytest.raises(LeftToTFT, match=reason):
        traced.check()
        accepted.accept(traced.calls)


def test_a_setting_that_tft_gains_is_left_to_tft(tmp_path, monkeypatch):
    monkeypatch.setitem(accepted._SETTINGS, tft.analyzer_nodes.VocabularyAccumulate, "input_dtype")
    traced = trace(lambda inputs: {"output": tft.vocabulary(inputs["word"])}, INPUTS, tmp_path)
    with pytest.raises(LeftToTFT, match="unknown setting vocab_ordering_type"):
        accepted.accept(traced.calls)
