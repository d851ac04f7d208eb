"""Seeded `preprocessing_fn`s of accepted analyzers, and Examples for them with awkward values."""

import copy
import random

import tensorflow as tf
import tensorflow_transform as tft
from tfx_bsl.tfxio import tensor_representation_util

SPEC = {
    "real": tf.io.FixedLenFeature([], tf.float32),
    "odd": tf.io.FixedLenFeature([1], tf.float32),
    "whole": tf.io.FixedLenFeature([], tf.int64),
    "reals": tf.io.FixedLenFeature([2, 2], tf.float32),
    "wholes": tf.io.FixedLenFeature([3], tf.int64),
    "word": tf.io.FixedLenFeature([], tf.string),
    "weight": tf.io.FixedLenFeature([], tf.float32),
    **{
        f"{layout}_{name}": (
            tf.io.VarLenFeature(dtype)
            if layout != "ragged"
            else tf.io.RaggedFeature(dtype, f"ragged_{name}", row_splits_dtype=tf.int64)
        )
        for layout in ("sparse", "ragged", "never")
        for name, dtype in (("reals", tf.float32), ("wholes", tf.int64), ("words", tf.string))
    },
}
SCHEMA = tft.DatasetMetadata.from_feature_spec(SPEC).schema
# Once a schema gives one feature's representation, TFX's Transform needs those of all.
tensor_representation_util.SetTensorRepresentationsInSchema(
    SCHEMA, tensor_representation_util.InferTensorRepresentationsFromMixedSchema(copy.copy(SCHEMA))
)
NUMBERS = [name for name, spec in SPEC.items() if spec.dtype != tf.string]
TOKENS = [name for name, spec in SPEC.items() if spec.dtype != tf.float32]
WORDS = [b"", b" ", b"a b", b"a\nb", b"\r", b"nul\0", "é".encode(), b"Z", b"x" * 2000, b"-1"]
WORDS += [b"w%d" % number for number in range(20)]
_ODD = [float("nan"), float("inf"), -float("inf"), -0.0]


def rows(seed, count):
    draw = random.Random(seed)

    def real(odd=0.0):
        return draw.choice(_ODD[: 1 + seed % 4]) if draw.random() < odd else draw.gauss(3, 10)

    def whole():
        return draw.choice([draw.randint(-3, 12), draw.randint(-200, 200)])

    def word():
        return draw.choice(WORDS)

    def row():
        lists = {
            f"{layout}_{name}": [value() for _ in range(draw.randint(0, 4))] or None
            for layout in ("sparse", "ragged")
            for name, value in (("reals", lambda: real(0.02)), ("wholes", whole), ("words", word))
        }
        return {
            "real": real(),
            "odd": real(0.1),
            "whole": whole(),
            "reals": [real(), real(), real(), real(0.1)],
            "wholes": [whole() for _ in range(3)],
            "word": word(),
            "weight": draw.randint(-2, 12)
            / 4,  # Sums of quarters are exact, and so are their ties.
            **{name: values for name, values in lists.items() if values or draw.random() < 0.5},
        }

    return [row() for _ in range(count)]


def function(seed, size):
    """Return a `preprocessing_fn` with so many steps. Its outputs' names say what each does."""

    def preprocessing_fn(inputs):
        draw, outputs = random.Random(seed), {}
        steps = [_STEPS[(seed * size + number) % len(_STEPS)] for number in range(size)]
        for number, step in enumerate(steps):
            name = draw.choice(TOKENS if step in (_vocabulary, _counts) else NUMBERS)
            # TFT names tables by their scope, and those of earlier functions are still alive.
            with tf.name_scope(f"seed{seed}"):
                results = step(draw, inputs[name], inputs)
            for key, result in results.items():
                is_mapped = key.startswith("mapped")
                outputs[f"{number}_{name}_{key}"] = (
                    result if is_mapped else in_each_row(result, inputs["whole"])
                )
        return outputs

    return preprocessing_fn


def in_each_row(result, column):
    """Make an output of an analyzer's result."""
    if result.dtype != tf.string:
        result = tf.cast(result, tf.float32 if result.dtype.is_floating else tf.int64)
    count, size = tf.shape(column, tf.int64)[0], tf.size(result, tf.int64)
    values = tf.tile(tf.reshape(result, [-1]), [count])
    return tf.RaggedTensor.from_row_splits(values, tf.range(count + 1) * size, validate=False)


def _values(x):
    return getattr(x, "values", x)


def _reduction(draw, x, _):
    analyzer = draw.choice([tft.sum, tft.size, tft.mean, tft.var, tft.min, tft.max])
    whole = isinstance(x, tf.RaggedTensor) or draw.random() < 0.5
    if isinstance(x, tf.SparseTensor) and not whole:
        if analyzer not in (tft.mean, tft.var):  # TFT fails on batches of different widths.
            x = tf.SparseTensor(x.indices, x.values, [x.dense_shape[0], 5])
        if analyzer in (tft.min, tft.max) and x.dtype.is_floating:
            # TFT's answer would depend on where in a batch NaN or an infinity stands.
            x = x.with_values(tf.where(tf.math.is_finite(x.values), x.values, 0.0))
    if draw.random() < 0.3:
        x = tf.cast(x, tf.float64 if x.dtype.is_floating else tf.int32)
    return {f"{analyzer.__name__}_{whole}": analyzer(x, reduce_instance_dims=whole)}


def _scaled(draw, x, _):
    mapper = draw.choice([tft.scale_to_z_score, tft.scale_to_0_1, tft.scale_by_min_max])
    return {"mapped": mapper(x, elementwise=isinstance(x, tf.Tensor) and draw.random() < 0.5)}


def _buckets(draw, x, inputs):
    is_dense = isinstance(x, tf.Tensor)
    weights = tf.abs(inputs["weight"]) if is_dense and draw.random() < 0.5 else None
    per_element = is_dense and x.shape.rank > 1 and (weights is not None or draw.random() < 0.5)
    # So few values fit in the sketch whole, and then the quantiles are exact.
    count = draw.randint(2, 7)
    return {"mapped": tft.bucketize(x, count, 1e-4, weights, elementwise=per_element)}


def _vocabulary(draw, x, inputs):
    settings = {
        "top_k": draw.randint(1, 12),
        "frequency_threshold": draw.choice([2, 4, 1000]),
        "store_frequency": True,
        "fingerprint_shuffle": True,
        "file_format": "tfrecord_gzip",
        "reserved_tokens": ["w3", "<pad>"] if x.dtype == tf.string else ["7", "1000"],
        "weights": draw.choice([inputs["weight"], inputs["whole"]]),
    }
    settings = {name: value for name, value in settings.items() if draw.random() < 0.35}
    if "weights" in settings:
        rows = tf.broadcast_to(_rows(x), tf.shape(_values(x)))
        settings["weights"] = tf.gather(settings["weights"], rows)
    name = f"vocabulary{draw.getrandbits(24)}"
    if draw.random() < 0.5:
        tft.vocabulary(x, vocab_filename=name, **settings)
        return {"size": tft.experimental.get_vocabulary_size_by_name(name)}
    buckets = draw.randint(0, 2)
    mapped = tft.compute_and_apply_vocabulary(x, num_oov_buckets=buckets, **settings)
    return {"mapped": mapped, "size": tft.get_num_buckets_for_transformed_feature(mapped)}


def _rows(x):
    if isinstance(x, tf.Tensor):
        return tf.reshape(tf.range(tf.shape(x)[0]), [-1] + [1] * (x.shape.rank - 1))
    return tf.cast(x.indices[:, 0] if isinstance(x, tf.SparseTensor) else x.value_rowids(), "int32")


def _counts(draw, x, inputs):
    if draw.random() < 0.3:
        return {"histogram": tft.histogram(inputs["real"], 4)[0]}
    keys, counts = tft.count_per_key(tf.reshape(_values(x), [-1]))
    return {"keys": keys, "counts": counts}


def _two_phases(draw, x, inputs):
    if draw.random() < 0.5:
        return {"second_mean": tft.mean(_values(tft.scale_to_0_1(x)))}
    numbers = tft.compute_and_apply_vocabulary(inputs[draw.choice(TOKENS)], top_k=5)
    return {"second_sum": tft.sum(numbers)}


_STEPS = [_reduction, _vocabulary, _scaled, _reduction, _vocabulary, _buckets, _reduction]
_STEPS += [_counts, _vocabulary, _reduction, _two_phases]
