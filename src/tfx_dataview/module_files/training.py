"""What the example Trainer modules share. Copy it with them."""

from typing import Any

import tensorflow as tf
import tensorflow_transform as tft
import tf_keras as keras  # Keras 2, which Transform's layers need.

import tfx_dataview as dv


def embedding(fn_args: Any, vocabulary: str, width: int = 4) -> keras.layers.Layer:
    """Return an embedding for one of Transform's vocabularies, and its bucket for new words."""
    graph = tft.TFTransformOutput(fn_args.transform_graph_path)
    return keras.layers.Embedding(graph.vocabulary_size_by_name(vocabulary) + 1, width)


def train_and_export(model: keras.Model, fn_args: Any, loss: Any, batch_size: int = 256) -> None:
    """Fit to the transformed `label` and `weight`, and save a model that takes raw records."""
    transform = tft.TFTransformOutput(fn_args.transform_graph_path).transform_features_layer()

    def inputs_of(features: dict[str, Any]) -> dict[str, Any]:
        return {name: features[name] for name in model.input}

    @tf.autograph.experimental.do_not_convert
    def as_example(decoded: dict[str, Any]) -> tuple[dict[str, Any], tf.Tensor, tf.Tensor]:
        features = transform.call(decoded)  # `transform(...)` would cast float64 to float32.
        return inputs_of(features), features["label"], features["weight"]

    # The same tensors as from `fn_args.data_accessor`, but protos are decoded faster.
    records = dv.trainer_records(fn_args, fn_args.train_files)
    decoded = records.to_tf_dataset(batch_size, shuffle=True, shuffle_seed=0, num_epochs=None)
    model.compile(keras.optimizers.Adam(0.005), loss, weighted_metrics=[])
    # AutoGraph takes tf_keras for your code, and spends many seconds rewriting it.
    model.train_step = tf.autograph.experimental.do_not_convert(model.train_step)
    model.fit(decoded.map(as_example).prefetch(2), steps_per_epoch=fn_args.train_steps, verbose=2)

    # Only the weights: to save the model itself, Keras would trace each of its layers again.
    served = tf.Module()
    served.weights = model.weights
    signatures = dv.serving_signatures(served, fn_args, predict=lambda f: model(inputs_of(f)))
    tf.saved_model.save(served, fn_args.serving_model_dir, signatures=signatures)
