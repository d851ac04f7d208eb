import itertools

import tensorflow as tf

from serving_folders import write_model
from tfx_dataview.serving.model_files import fingerprint_of
from tfx_dataview.signatures.sameness import computation_of

_counter = itertools.count()


def saved(folder, weight=2.0, words="a\nb", bias=1.0, output="y", is_reversed=False):
    folder = folder / str(next(_counter))
    folder.mkdir()
    (folder / "words").write_text(words)
    model = tf.Module()
    model.weight = tf.Variable(weight, name=f"weight_{folder.name}")
    vocabulary = tf.lookup.TextFileInitializer(str(folder / "words"), tf.string, -2, tf.int64, -1)
    model.table = tf.lookup.StaticHashTable(vocabulary, -1)

    @tf.function(input_signature=[tf.TensorSpec([None], tf.string)], autograph=False)
    def predict(x):
        ids = tf.cast(model.table.lookup(x), tf.float32)
        pair = [ids * model.weight, ids * bias][:: -1 if is_reversed else 1]
        return {output: tf.cond(tf.size(x) > 0, lambda: pair[0] - pair[1], lambda: ids)}

    tf.saved_model.save(model, str(folder / "model"), signatures=predict)
    return str(folder / "model")


def test_only_a_model_that_computes_the_same_is_the_same(tmp_path):
    first, again = saved(tmp_path), saved(tmp_path)
    assert fingerprint_of(first) != fingerprint_of(again)
    assert computation_of(first) == computation_of(again) is not None

    changes = {"weight": 3.0, "words": "b\na", "bias": 1.5, "output": "z", "is_reversed": True}
    others = {computation_of(saved(tmp_path, **{key: value})) for key, value in changes.items()}
    assert len(others - {computation_of(first), None}) == len(changes)


def test_nothing_is_claimed_of_other_files(tmp_path):
    for name, text in [("model.tflite", "x"), ("saved_model.pb", "x"), ("saved_model.pb", "")]:
        assert computation_of(write_model(tmp_path, text, [name])) is None
