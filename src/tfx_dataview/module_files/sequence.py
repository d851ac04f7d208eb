"""One module for the provider, Transform and Trainer: does an aircraft's day end late?

Each record is a SequenceExample with a step for each leg. The model reads the day's schedule.
"""

from typing import Any

import tensorflow as tf
import tensorflow_transform as tft
import tf_keras as keras

import tfx_dataview as dv
from flights_transform import LATE_MINUTES
from training import embedding, train_and_export


def create_decoder_func() -> dv.SequenceExampleDecoder:
    return dv.SequenceExampleDecoder(
        context_features={"weekday": tf.io.FixedLenFeature([], tf.int64)},
        sequence_features={
            "dest": tf.io.RaggedFeature(tf.string),
            "sched_dep_minute": tf.io.RaggedFeature(tf.int64),
            "arr_delay": tf.io.RaggedFeature(tf.float32),
        },
    )


def preprocessing_fn(inputs: dict[str, Any]) -> dict[str, Any]:
    # A feature list is [record, step, value]. These two have one value in each step.
    dest = inputs["dest"].merge_dims(1, 2)
    minute = tf.cast(inputs["sched_dep_minute"].merge_dims(1, 2), tf.float32)
    # The last step's delay, which a cancelled flight does not have.
    delay = inputs["arr_delay"][:, -1:].merge_dims(1, 2)
    return {
        "weekday": inputs["weekday"],
        "dest": tft.compute_and_apply_vocabulary(dest, num_oov_buckets=1, vocab_filename="dest"),
        "minute": tft.scale_to_z_score(minute),
        "label": tf.cast(tf.reduce_sum(delay, axis=1) >= LATE_MINUTES, tf.float32),
        "weight": tf.cast(delay.row_lengths(), tf.float32),
    }


def run_fn(fn_args: Any) -> None:
    inputs = {
        "weekday": keras.Input([], name="weekday", dtype="int64"),
        "dest": keras.Input([None], name="dest", dtype="int64", ragged=True),
        "minute": keras.Input([None], name="minute", ragged=True),
    }
    steps = tf.concat(
        [embedding(fn_args, "dest")(inputs["dest"]), tf.expand_dims(inputs["minute"], -1)], axis=-1
    )
    day = keras.layers.SimpleRNN(8)(steps)
    weekday = keras.layers.Embedding(7, 2)(inputs["weekday"])
    late = keras.layers.Dense(1, activation="sigmoid")(keras.layers.concatenate([day, weekday]))
    train_and_export(keras.Model(inputs, late), fn_args, "binary_crossentropy")
