"""A Transform module: from the tensors of `flights_decoder`, what is known before departure."""

from typing import Any

import tensorflow as tf
import tensorflow_transform as tft

LATE_MINUTES = 15
NUMBERS = ["legs.sched_dep_minute", "legs.distance"]
OPTIONAL_NUMBERS = [
    "plane.seats",
    "legs.weather.wind_speed",
    "legs.weather.precip",
    "legs.weather.visib",
]
CATEGORIES = ["legs.carrier", "legs.origin", "legs.dest"]


@tf.autograph.experimental.do_not_convert  # No `if` here tests a tensor, so skip the rewriting.
def preprocessing_fn(inputs: dict[str, Any]) -> dict[str, tf.Tensor]:
    numbers = [tft.scale_to_z_score(tf.cast(inputs[name], tf.float32)) for name in NUMBERS]
    for name in OPTIONAL_NUMBERS:
        # Only the values that are present count. The others then become 0, which is the mean.
        scaled = tft.scale_to_z_score(tf.cast(inputs[name].values, tf.float32))
        numbers.append(tf.reduce_sum(inputs[name].with_values(scaled), axis=1))
    outputs = {"numbers": tf.stack(numbers, axis=1)}
    for name in CATEGORIES:
        short = name.removeprefix("legs.")
        outputs[short] = tft.compute_and_apply_vocabulary(
            inputs[name], num_oov_buckets=1, vocab_filename=short
        )

    # A cancelled flight has no arrival delay, and neither has a request at serving time.
    delay = inputs["legs.arr_delay"]
    outputs["label"] = tf.cast(tf.reduce_sum(delay, axis=1) >= LATE_MINUTES, tf.float32)
    outputs["weight"] = tf.cast(delay.row_lengths(), tf.float32)
    return outputs
