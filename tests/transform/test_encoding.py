import numpy as np
import pytest
import tensorflow as tf
from tensorflow_transform import schema_inference
from tfx_bsl.public.tfxio import RecordBatchToExamplesEncoder

from tfx_dataview.transform.outputs import Outputs


def tensors(rows, random):
    def numbers(*shape):
        return random.integers(-(2**63), 2**63 - 1, shape) >> random.integers(0, 64, shape)

    def strings(count):
        sizes = random.choice([0, 1, 110, 127, 128, 20_000], count, p=[0.3, 0.4, *[0.09] * 3, 0.03])
        return tf.constant([random.bytes(size) for size in sizes], tf.string)

    def ragged(values, depth=1, count=rows):
        lengths = random.choice([0, 1, 2, 31, 32], count, p=[0.3, 0.3, 0.3, 0.05, 0.05])
        inner = ragged(values, depth - 1, lengths.sum()) if depth > 1 else values(lengths.sum())
        return tf.RaggedTensor.from_row_lengths(inner, lengths, validate=False)

    def reals(count):
        return random.choice(np.array([0.5, -0.0, np.inf, 1e-40], "f4"), (count, 2))

    return {
        "small": tf.constant(random.integers(0, 128, rows)),
        "numbers": tf.constant(numbers(rows, 2, 9)),
        "none": tf.zeros([rows, 0]),
        "é" * 70: strings(rows),
        "words": ragged(strings),
        "lists": ragged(numbers, depth=3),
        "blocks": ragged(reals, depth=2),
        "sparse": ragged(numbers).to_sparse(),
    }


@pytest.mark.parametrize("rows", [0, 1, 60])
def test_examples_are_those_of_tfx_bsls_encoder(rows):
    values = tensors(rows, np.random.default_rng(rows))
    specs = {name: tf.type_spec_from_value(value) for name, value in values.items()}
    specs = {name: spec._unbatch()._batch(None) for name, spec in specs.items()}
    specs |= {
        "words": tf.RaggedTensorSpec([None, None], tf.string),
        "lists": tf.RaggedTensorSpec([None] * 4, tf.int64),
        "blocks": tf.RaggedTensorSpec([None, None, None, 2], tf.float32, 2),
        "sparse": tf.SparseTensorSpec([None, None], tf.int64),
    }
    function = tf.function(lambda x: x, autograph=False).get_concrete_function(specs)
    schema = schema_inference.infer_feature_schema(function.structured_outputs, function.graph)
    outputs = Outputs(function.structured_outputs, schema)
    batch = outputs.columns([x.numpy() for x in tf.nest.flatten(values, expand_composites=True)])

    found = outputs.examples(batch).to_pylist()
    expected = RecordBatchToExamplesEncoder(schema).encode(batch)
    assert len(found) == rows
    assert [tf.train.Example.FromString(x) for x in found] == [
        tf.train.Example.FromString(x) for x in expected
    ]
    assert list(map(len, found)) == list(map(len, expected))
