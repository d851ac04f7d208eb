"""Transform's module: from the view's tensors to the model's inputs and its label."""

from typing import Any

import tensorflow as tf
import tensorflow_transform as tft

LABEL = "legs.arr_delay"
TASK = "number"  # How to predict the label: as "yes_or_no", "class" or "number".
# Take out the fields that are not known when you predict.
NUMBERS = [
    "weekday",
    "plane.seats",
    "legs.distance",
    "legs.weather.wind_speed",
]
CATEGORIES = [
    "legs.carrier",
    "legs.dest",
]
MAX_WORDS = 50_000  # Over all categories. Rarer ones share one id.
MAX_CLASSES = 1000


# Transform traces this many times over. Remove the line if you need an `if` on a tensor's value.
@tf.autograph.experimental.do_not_convert
def preprocessing_fn(inputs: dict[str, Any]) -> dict[str, Any]:
    label = inputs[LABEL]
    size = label.nrows() if isinstance(label, tf.RaggedTensor) else tf.size(label, tf.int64)
    outputs = label_and_weight(label, size)
    if NUMBERS:
        means, counts = means_and_counts([inputs[name] for name in NUMBERS], size)
        scores = standardized(tf.concat([means, tf.math.log1p(counts)], axis=1))[0]
        outputs["numbers"] = tf.clip_by_value(scores, -5, 5)  # One outlier cannot drown the rest.
    if CATEGORIES:
        outputs["words"] = word_ids({name: inputs[name] for name in CATEGORIES}, size)
    return outputs


def label_and_weight(label: Any, size: tf.Tensor) -> dict[str, tf.Tensor]:
    """An example with no label, as every request to the served model is, gets the weight 0."""
    if TASK == "class":
        values, examples = flattened(label)
        names = as_text(values)
        ids = tft.compute_and_apply_vocabulary(
            names, top_k=MAX_CLASSES, num_oov_buckets=1, vocab_filename="label"
        )
        known = tf.cast(names != "", tf.float32)
        return {
            "label": tf.math.unsorted_segment_sum(ids, examples, size),
            "weight": tf.math.unsorted_segment_sum(known, examples, size),
        }
    value, count = means_and_counts([label], size)
    weight = tf.cast(count[:, 0], tf.float32)
    if TASK == "yes_or_no":
        return {"label": tf.cast(value[:, 0] > 0, tf.float32), "weight": weight}
    scaled, mean, deviation = standardized(value)
    return {
        "label": scaled[:, 0],
        "weight": weight,
        # To turn a prediction back into the label's units.
        "label_mean": tf.fill([size], tf.cast(mean[0], tf.float32)),
        "label_deviation": tf.fill([size], tf.cast(deviation[0], tf.float32)),
    }


def flattened(field: Any) -> tuple[tf.Tensor, tf.Tensor]:
    """Return a field's values, and the example of each. An example may have none, or many."""
    if not isinstance(field, tf.RaggedTensor):
        return field, tf.range(tf.size(field, tf.int64))
    bounds, *inner = field.nested_row_splits
    for splits in inner:
        bounds = tf.gather(splits, bounds)
    positions = tf.range(tf.size(field.flat_values, tf.int64))
    return field.flat_values, tf.searchsorted(bounds, positions, "right", tf.int64) - 1


def means_and_counts(fields: list[Any], size: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
    """Return [example, field] tables over the finite values. The mean of none is NaN."""
    values, examples = zip(*map(flattened, fields), strict=True)
    values = tf.concat([tf.cast(each, tf.float64) for each in values], axis=0)
    cells = tf.concat([each * len(fields) + i for i, each in enumerate(examples)], axis=0)
    cells = tf.where(tf.math.is_finite(values), cells, -1)  # A segment sum skips -1.

    def table(terms: tf.Tensor) -> tf.Tensor:
        sums = tf.math.unsorted_segment_sum(terms, cells, size * len(fields))
        return tf.reshape(sums, [-1, len(fields)])

    counts = table(tf.ones_like(values))
    return table(values) / counts, counts


def standardized(columns: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor, tf.Tensor]:
    """Return z-scores, with each column's mean and deviation. A NaN becomes the mean."""
    # From sums, because tft.mean gives NaN for a column that some batches lack altogether.
    known = tf.math.is_finite(columns)
    filled = tf.where(known, columns, 0)
    powers = tf.stack([tf.cast(known, tf.float64), filled, filled**2], axis=1)
    sums = tf.reshape(tft.sum(powers, reduce_instance_dims=False), [3, -1])
    mean = sums[1] / sums[0]
    deviation = tf.sqrt(tf.maximum(sums[2] / sums[0] - mean**2, 0))
    scores = tf.cast((columns - mean) / deviation, tf.float32)
    varies = deviation > 1e-6 * tf.abs(mean)  # A constant's deviation is rounding error, not 0.
    return tf.where(varies & tf.math.is_finite(scores), scores, 0), mean, deviation


def word_ids(fields: dict[str, Any], size: tf.Tensor) -> tf.RaggedTensor:
    """Return each example's words, such as `carrier=UA`, as ids in one vocabulary."""
    values, examples = zip(*map(flattened, fields.values()), strict=True)
    words = [f"{name}=" + as_text(each) for name, each in zip(fields, values, strict=True)]
    ids = tft.compute_and_apply_vocabulary(
        tf.concat(words, axis=0),
        top_k=MAX_WORDS,
        frequency_threshold=2,  # What occurs once, such as an id, can only be learnt by heart.
        num_oov_buckets=1,
        vocab_filename="words",
    )
    examples = tf.concat(examples, axis=0)
    order = tf.argsort(examples)
    return tf.RaggedTensor.from_value_rowids(
        tf.gather(ids, order), tf.gather(examples, order), size, validate=False
    )


def as_text(values: tf.Tensor) -> tf.Tensor:
    """Return values as text on one line, since a vocabulary is a file with a line for each."""
    if values.dtype != tf.string:
        return tf.strings.as_string(values)
    return tf.strings.regex_replace(values, "[\r\n]", " ")
