"""One module for the provider, Transform and Trainer: ranks an airport's departures in an hour.

Each record is an ExampleListWithContext. The model learns to put the flights that will leave late
first, by comparing the flights within each list.
"""

from typing import Any

import tensorflow as tf
import tensorflow_transform as tft
import tf_keras as keras

import tfx_dataview as dv
from flights_transform import LATE_MINUTES
from training import embedding, train_and_export


def create_decoder_func() -> dv.ExampleListDecoder:
    return dv.ExampleListDecoder(
        context_features={"origin": tf.io.FixedLenFeature([], tf.string)},
        example_features={
            "carrier": tf.io.FixedLenFeature([], tf.string),
            "distance": tf.io.FixedLenFeature([], tf.int64),
            "dep_delay": tf.io.RaggedFeature(tf.float32),
        },
        rows="items",
    )


def preprocessing_fn(inputs: dict[str, Any]) -> dict[str, tf.Tensor]:
    delay = inputs["dep_delay"]
    late = tf.reduce_sum(delay, axis=1) >= LATE_MINUTES
    list_number = inputs["record_index"].values
    airline_here = tf.strings.join([inputs["origin"], inputs["carrier"]], " ")
    return {
        "airline": tft.compute_and_apply_vocabulary(
            airline_here, num_oov_buckets=1, vocab_filename="airline"
        ),
        "distance": tft.scale_to_z_score(tf.cast(inputs["distance"], tf.float32))[:, None],
        # The loss needs to know which rows of a batch are one list.
        "label": tf.stack([tf.cast(late, tf.int64), list_number], axis=1),
        "weight": tf.cast(delay.row_lengths(), tf.float32),
    }


def softmax_loss(label: tf.Tensor, score: tf.Tensor) -> tf.Tensor:
    """For each late flight, minus the log of its share of its list's exponentiated scores."""
    late, list_number = tf.cast(label[:, 0], tf.float32), tf.cast(label[:, 1], tf.int32)
    totals = tf.math.segment_sum(tf.exp(score[:, 0]), list_number)
    return late * (tf.math.log(tf.gather(totals, list_number)) - score[:, 0])


def run_fn(fn_args: Any) -> None:
    inputs = {
        "airline": keras.Input([], name="airline", dtype="int64"),
        "distance": keras.Input([1], name="distance"),
    }
    parts = [embedding(fn_args, "airline")(inputs["airline"]), inputs["distance"]]
    score = keras.layers.Dense(1)(keras.layers.concatenate(parts))
    train_and_export(keras.Model(inputs, score), fn_args, softmax_loss, batch_size=32)
