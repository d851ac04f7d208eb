import shutil
from pathlib import Path

import pytest
import tensorflow as tf
import tensorflow_transform as tft

import tfx_dataview as dv
from tfrecords import example, write_records
from tfx_dataview.errors import FileError
from tfx_dataview.transform.cache import Cache
from tfx_dataview.transform.cluster import Cluster
from tfx_dataview.transform.digests import Digests
from tfx_dataview.transform.inputs import ExampleInputs
from tfx_dataview.transform.phases import run_phase
from tfx_dataview.transform.spans import Span
from tfx_dataview.views.store import save_view
from transforms import pipeline, span, trace, transform

STORED = Path(__file__).parents[1] / "stored/analyzer-cache-v1"
SPEC = {"x": tf.io.FixedLenFeature([], tf.float32), "word": tf.io.FixedLenFeature([], tf.string)}
INPUTS = ExampleInputs(tft.DatasetMetadata.from_feature_spec(SPEC).schema)
CACHED = ["updated_analyzer_cache"]


def day(folder, x, words):
    return span(folder, train=[{"x": x, "word": word} for word in words])


def test_a_window_of_days(tmp_path):
    def run(name, spans, cache, top_k=None):
        def function(inputs):
            tft.vocabulary(inputs["word"], top_k=top_k, vocab_filename="words")
            return {"x": inputs["x"] + tft.sum(inputs["x"])}

        result = transform(tmp_path / name, function, spans, SPEC, outputs=CACHED, cache=cache)
        assert result.left_to_tft is None
        return result, result.asset("words").split(), result.apply(x=[0.0])["x"][0]

    one, two, three = (
        day(tmp_path / "1", 1.0, "aab"),
        day(tmp_path / "2", 10.0, "bbc"),
        day(tmp_path / "3", 100.0, "ccc"),
    )
    first, *found = run("first", [one, two, two], None)
    assert found == [[b"b", b"c", b"a"], 63]
    shutil.rmtree(two.uri)
    second, *found = run("second", [two, three], first, top_k=1)
    assert found == [[b"c"], 330]
    assert len(list(second.folder.rglob("span.json"))) == 2
    write_records(Path(three.uri, "Split-train/late"), [example({"x": 0.5, "word": "d"})])
    _, *found = run("third", [two, three], second)
    assert found == [[b"c", b"b", b"d"], 330.5]


def looked_up(keys, inside):
    def table():
        values = tf.lookup.KeyValueTensorInitializer(keys, tf.range(len(keys)))
        return tf.lookup.StaticHashTable(values, -1)

    return lambda x: (table() if inside else tft.make_and_track_object(table)).lookup(x["word"])


def test_a_digest_changes_with_what_is_computed_and_with_nothing_else(tmp_path):
    steps = [
        lambda x: x["x"] + 2,
        lambda x: x["x"] * 2,
        lambda x: x["x"] * 3,
        lambda x: 2 - x["x"],
        lambda x: x["x"] - 2,
        lambda x: tf.split(x["x"], 2)[0],
        lambda x: tf.split(x["x"], 2)[1],
        *(looked_up(keys, inside) for keys in (["a", "b"], ["b", "a"]) for inside in (False, True)),
        lambda x: tf.while_loop(lambda y: y[0] < 9, lambda y: [y + 2], [x["x"]])[0],
        lambda x: tf.while_loop(lambda y: y[0] < 9, lambda y: [y * 2], [x["x"]])[0],
    ]

    def digests(order, recipes):
        traced = trace(lambda x: {n: steps[n](x) for n in order}, INPUTS, tmp_path)
        of_trace = Digests(traced, recipes)
        found = [of_trace.of([traced.outputs[n]]) for n in sorted(order)]
        assert of_trace.unseen is None
        return found

    forwards = digests(range(len(steps)), INPUTS.recipes())
    assert len(set(forwards)) == len(steps)
    assert digests(range(len(steps))[::-1], INPUTS.recipes()) == forwards
    with_default = tft.DatasetMetadata.from_feature_spec(SPEC).schema
    dense = with_default.tensor_representation_group[""].tensor_representation["x"].dense_tensor
    dense.column_name, dense.default_value.float_value = "x", 7
    assert digests([0], ExampleInputs(with_default).recipes()) != forwards[:1]


@pytest.mark.parametrize("kind", ["variable", "file", "random"])
def test_what_a_digest_cannot_see_is_noticed(tmp_path, kind):
    variable = tf.Variable(1.0, trainable=False)
    step = {
        "variable": lambda x: x["x"] * variable,
        "file": lambda x: tf.io.read_file(x["word"][0]),
        "random": lambda x: tf.cond(x["x"][0] > 0, lambda: tf.random.uniform([]), lambda: 1.0),
    }[kind]
    traced = trace(lambda inputs: {"y": step(inputs)}, INPUTS, tmp_path)
    digests = Digests(traced, INPUTS.recipes())
    digests.of([traced.outputs["y"]])
    assert digests.unseen


def of_each_kind(inputs):
    x = inputs["x"]
    words = tft.vocabulary(inputs["word"], store_frequency=True)
    return dict(enumerate([tft.sum(x), tft.max(x), tft.var(x), tft.quantiles(x, 2, 0.1), words]))


def test_a_stored_cache_opens(tmp_path):
    """Its span, /spans/1, had the rows (1, a), (2, b) and (6, b)."""

    def results(cache):
        first = trace(of_each_kind, INPUTS, tmp_path)
        known = run_phase(first, INPUTS, [Span("/spans/1/*")], Cluster(pipeline), Cache(cache))
        return [value.numpy() for value in known.values()]

    distinct, kept, path, *numbers = results(str(STORED))
    assert (distinct, kept) == (2, 2)
    assert numbers == pytest.approx([9, -1, 6, 3, 14 / 3, 2])
    assert Path(path.decode()).read_text() == "2 b\n1 a\n"
    (part,) = shutil.copytree(STORED, tmp_path / "cut").rglob("*.npz")
    part.write_bytes(part.read_bytes()[:-9])
    with pytest.raises(FileError, match=r"is damaged .* without its analyzer_cache"):
        results(str(tmp_path / "cut"))


@pytest.mark.one_line("1.21")
@pytest.mark.slow
def test_tft_keeps_its_own_cache_but_is_not_given_a_stale_one(tmp_path):
    def run(name, step, cache, is_accepted=False):
        def function(inputs):
            if not is_accepted:
                tft.covariance(inputs["x"][:, None], tf.float32)
            return {"x": inputs["x"] + tft.max(step(inputs["x"], 2.0))}

        result = transform(tmp_path / name, function, spans, SPEC, outputs=CACHED, cache=cache)
        return result, result.apply(x=[0.0])["x"][0]

    save_view(dv.ExampleDecoder(SPEC), tmp_path / "view")
    spans = [span(tmp_path / "data", view=tmp_path / "view", train=[{"x": 5.0, "word": "a"}])]
    first, found = run("first", tf.add, None)
    assert found == 7 and "the analyzer covariance" in first.left_to_tft
    second, found = run("second", tf.multiply, first)
    assert found == 10
    # As after an upgrade: the span is gone, and only TFT's cache has it.
    shutil.rmtree(spans[0].uri)
    third, found = run("third", tf.multiply, second, is_accepted=True)
    assert found == 10 and "cannot be listed" in third.left_to_tft
