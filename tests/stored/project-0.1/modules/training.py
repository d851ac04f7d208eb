"""Trainer's module: fits a small network, and saves a model that takes raw records."""

import json
import os
from typing import Any

import numpy as np
import tensorflow as tf
import tensorflow_transform as tft
import tf_keras as keras  # Keras 2, which Transform's layers need.
from tfx_bsl.public import tfxio

import tfx_dataview as dv
from preprocessing import CATEGORIES, NUMBERS, TASK

BATCH_RECORDS = 64
EVAL_BATCHES = 200


def run_fn(fn_args: Any) -> None:
    keras.utils.set_random_seed(0)
    graph = tft.TFTransformOutput(fn_args.transform_graph_path)
    transform = graph.transform_features_layer()
    model = build_model(graph)

    @tf.autograph.experimental.do_not_convert
    def as_example(decoded: dict[str, Any]) -> tuple[dict[str, Any], tf.Tensor, tf.Tensor]:
        features = transform.call(decoded)  # Plain `transform(...)` would cast away float64.
        inputs = {name: features[name] for name in model.input}
        return inputs, features["label"][:, None], features["weight"]

    def read(files: list[str], **options: Any) -> tf.data.Dataset:
        batching = tfxio.TensorFlowDatasetOptions(BATCH_RECORDS, shuffle_seed=0, **options)
        return fn_args.data_accessor.tf_dataset_factory(files, batching, None).map(as_example)

    model.fit(read(fn_args.train_files).prefetch(2), steps_per_epoch=fn_args.train_steps, verbose=2)

    held_out = read(fn_args.eval_files, num_epochs=1).take(EVAL_BATCHES)
    if any(True for _ in held_out.take(1)):
        scores = model.evaluate(held_out, return_dict=True, verbose=0)
        scores |= baseline(held_out)
        print("On held-out records:", json.dumps(scores))
        tf.io.write_file(os.path.join(fn_args.model_run_dir, "scores.json"), json.dumps(scores))

    signatures = dv.serving_signatures(model, fn_args, predict=predictor(model, graph))
    tf.saved_model.save(model, fn_args.serving_model_dir, signatures=signatures)


def build_model(graph: tft.TFTransformOutput) -> keras.Model:
    inputs = {}
    parts = []
    if NUMBERS:
        inputs["numbers"] = keras.Input([2 * len(NUMBERS)], name="numbers")
        parts.append(inputs["numbers"])
    if CATEGORIES:
        ids = inputs["words"] = keras.Input([None], name="words", dtype="int64", ragged=True)
        vectors = keras.layers.Embedding(graph.vocabulary_size_by_name("words") + 1, 16)(ids)
        count = tf.reduce_sum(tf.ones_like(vectors), axis=1)
        parts.append(tf.reduce_sum(vectors, axis=1) / tf.sqrt(count + 1))
    hidden = keras.layers.Dense(32, activation="relu")(tf.concat(parts, axis=1))

    if TASK == "class":
        classes = graph.vocabulary_size_by_name("label") + 1
        output = keras.layers.Dense(classes, activation="softmax")(hidden)
        loss, metrics = "sparse_categorical_crossentropy", ["accuracy"]
    elif TASK == "yes_or_no":
        output = keras.layers.Dense(1, activation="sigmoid")(hidden)
        loss, metrics = "binary_crossentropy", ["accuracy", keras.metrics.AUC(name="auc")]
    else:
        output = keras.layers.Dense(1)(hidden)
        # The label is scaled, so that always guessing its mean scores about 1.
        loss, metrics = "mse", [keras.metrics.MeanSquaredError(name="relative_squared_error")]
    model = keras.Model(inputs, output)
    model.compile(keras.optimizers.Adam(0.01), loss, weighted_metrics=metrics)
    # AutoGraph takes tf_keras for your code, and spends many seconds rewriting it.
    model.train_step = tf.autograph.experimental.do_not_convert(model.train_step)
    model.test_step = tf.autograph.experimental.do_not_convert(model.test_step)
    return model


def baseline(examples: tf.data.Dataset) -> dict[str, float]:
    """Return the score of the best constant guess. A model that is no better has learnt nothing."""
    labels = np.concatenate([label[weight > 0][:, 0] for _, label, weight in examples])
    if not len(labels):
        return {}
    if TASK == "number":
        return {"baseline_relative_squared_error": float(labels.var())}
    return {"baseline_accuracy": float(np.bincount(labels.astype(int)).max() / len(labels))}


def predictor(model: keras.Model, graph: tft.TFTransformOutput) -> Any:
    """Return the function that gives the served model's outputs."""
    # The last class, "", stands for all that were too rare for the vocabulary.
    classes = [*graph.vocabulary_by_name("label"), b""] if TASK == "class" else []

    def predict(features: dict[str, Any]) -> dict[str, tf.Tensor]:
        output = model({name: features[name] for name in model.input})
        if TASK == "class":
            best = tf.gather(classes, tf.argmax(output, axis=1))
            return {"class": best, "probability": tf.reduce_max(output, axis=1)}
        if TASK == "yes_or_no":
            return {"probability": output[:, 0]}
        return {"value": features["label_mean"] + features["label_deviation"] * output[:, 0]}

    return predict
