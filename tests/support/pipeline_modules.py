"""Decoders, Transform and Trainer functions that pipelines name by dotted path."""

import json
import os
import signal
from pathlib import Path

import tensorflow as tf
import tensorflow_transform as tft
from tfx_bsl.coders.tf_graph_record_decoder import TFGraphRecordDecoder
from tfx_bsl.public import tfxio

import tfx_dataview as dv


class Scaled(TFGraphRecordDecoder):
    """From Examples or SequenceExamples with a float `x`, to `scaled`: `x` times a factor."""

    def __init__(self, factor):
        self.factor = factor

    def decode_record(self, records):
        x = tf.io.parse_example(records, {"x": tf.io.RaggedFeature(tf.float32)})["x"]
        return {"scaled": x * float(self.factor)}


def scaled(custom_config):
    return Scaled(custom_config["factor"])


def times_ten():
    return Scaled(10)


def largest(inputs):
    x = tf.reduce_sum(inputs["scaled"], axis=1)
    return {"scaled": x, "largest": tf.zeros_like(x) + tft.max(inputs["scaled"])}


def example_decoder(custom_config):
    names = custom_config.get("names", ["x"])
    return dv.ExampleDecoder({name: tf.io.RaggedFeature(tf.float32) for name in names})


def share_of_largest(inputs):
    return {"share": tf.reduce_sum(inputs["x"], axis=1) / tft.max(inputs["x"])}


def one_batch(fn_args, schema=None):
    options = tfxio.TensorFlowDatasetOptions(batch_size=100, num_epochs=1, shuffle=False)
    return next(
        iter(fn_args.data_accessor.tf_dataset_factory(fn_args.train_files, options, schema))
    )


def empty_model(fn_args):
    tf.saved_model.save(tf.Module(), fn_args.serving_model_dir)


def record_files(fn_args):
    """A Trainer that writes down where the spans that it was given are."""
    empty_model(fn_args)
    Path(fn_args.serving_model_dir, "files.txt").write_text("\n".join(fn_args.train_files))


def record_inputs(fn_args):
    """A Trainer that writes down the values it was given."""
    seen = {name: sorted(t.values.numpy().tolist()) for name, t in one_batch(fn_args).items()}
    Path(fn_args.model_run_dir, "inputs.json").write_text(json.dumps(seen))
    tf.saved_model.save(tf.Module(), fn_args.serving_model_dir)


def centre_materialised(fn_args):
    """A Trainer that reads Transform's output, and whose model subtracts the mean."""
    schema = tft.TFTransformOutput(fn_args.transform_graph_path).transformed_metadata.schema
    features = one_batch(fn_args, schema)
    model = tf.Module()
    model.mean = tf.Variable(tf.reduce_mean(features["share"]))

    def predict(features):
        return features["share"][:, None] - model.mean

    predictions = predict(features)[:, 0].numpy().tolist()
    Path(fn_args.model_run_dir, "predictions.json").write_text(json.dumps(predictions))
    signatures = dv.serving_signatures(model, fn_args, predict=predict)
    tf.saved_model.save(model, fn_args.serving_model_dir, signatures=signatures)


def centre_after_one_death(fn_args):
    """A Trainer that is killed in its first try. Its model subtracts the mean of `scaled`."""
    has_died = Path(fn_args.custom_config["has_died"])
    if not has_died.exists():
        has_died.touch()
        os.makedirs(fn_args.serving_model_dir)
        Path(fn_args.serving_model_dir, "half-written").touch()
        os.kill(os.getpid(), signal.SIGKILL)
    model = tf.Module()
    model.mean = tf.Variable(tf.reduce_mean(one_batch(fn_args)["scaled"]))
    signatures = dv.serving_signatures(
        model, fn_args, predict=lambda inputs: tf.reduce_sum(inputs["scaled"], 1) - model.mean
    )
    tf.saved_model.save(model, fn_args.serving_model_dir, signatures=signatures)
