"""Transform's inputs without a view, against tfx-bsl's readers."""

import random

import numpy as np
import pytest
import tensorflow as tf
import tensorflow_transform as tft
from google.protobuf import text_format
from tensorflow_metadata.proto.v0.schema_pb2 import Schema
from tfx_bsl.coders import example_coder, sequence_example_coder
from tfx_bsl.public.tfxio import TFExampleRecord, TFSequenceExampleRecord

from random_preprocessing import SCHEMA, rows
from tfrecords import example, sequence_example, write_records
from tfx_dataview.errors import ArgumentError, RecordError
from tfx_dataview.records.batches import Shard
from tfx_dataview.transform.inputs import ExampleInputs, SequenceInputs

SEQUENCES = """
feature { name: "id" type: INT }
feature { name: "word" type: BYTES }
feature { name: "##SEQUENCE##" type: STRUCT struct_domain {
  feature { name: "word" type: BYTES } feature { name: "never" type: FLOAT } } }
tensor_representation_group { key: "" value {
  tensor_representation { key: "id" value { varlen_sparse_tensor { column_name: "id" } } }
  tensor_representation { key: "word" value { dense_tensor {
    column_name: "word" shape {} default_value { bytes_value: "none" } } } }
  tensor_representation { key: "steps" value { ragged_tensor {
    feature_path { step: ["##SEQUENCE##", "word"] } } } }
  tensor_representation { key: "never" value { ragged_tensor {
    feature_path { step: ["##SEQUENCE##", "never"] } } } } } }
"""


def read(inputs, names, path, function):
    reader = inputs.reader(names)
    return list(reader.map(lambda batch: function(reader, batch), [Shard(str(path))], 1000))


def assert_as_tfx_bsl(inputs, tfxio, path):
    records = [record.numpy() for record in tf.data.TFRecordDataset([path])]
    if isinstance(inputs, SequenceInputs):
        schema = tfxio.schema.SerializeToString()
        decoder = sequence_example_coder.SequenceExamplesToRecordBatchDecoder(
            "##SEQUENCE##", schema
        )
    else:
        decoder = example_coder.ExamplesToRecordBatchDecoder(SCHEMA.SerializeToString())
    expected = tfxio.TensorAdapter().ToBatchTensors(decoder.DecodeBatch(records))
    assert inputs.specs == tfxio.TensorAdapter().TypeSpecs()
    for name, tensor in expected.items():
        (found,) = read(inputs, [name], path, lambda r, b, n=name: r.tensors(b, [n])[n])
        parts = [part.numpy() for part in tf.nest.flatten(tensor, expand_composites=True)]
        np.testing.assert_equal(found, parts, name)
        if tensor.dtype == tf.string:
            (strings,) = read(inputs, [name], path, lambda r, b, n=name: r.strings(b, n))
            assert strings.to_pylist() == next(p for p in parts if p.dtype == object).tolist()


def test_examples(tmp_path):
    records = [example(row) for row in rows(3, 50)]
    # Protobuf merges these two, and a feature that is not in the schema may change its type.
    records += [records[0] + records[1], example(rows(4, 1)[0] | {"other": 1})]
    records.append(example(rows(5, 1)[0] | {"other": "a"}))
    path = write_records(tmp_path / "data", records)
    assert_as_tfx_bsl(ExampleInputs(SCHEMA), TFExampleRecord(path, schema=SCHEMA), path)


@pytest.mark.parametrize("steps", [[["a"], ["b", ""], None], [None]])
def test_sequence_examples(tmp_path, steps):
    draw, schema = random.Random(0), text_format.Parse(SEQUENCES, Schema())
    records = [
        sequence_example(
            draw.choice([{}, {"id": [1, 2], "word": "w"}, {"id": [], "word": None}]),
            draw.choice([{}, {"word": draw.choices(steps, k=draw.randint(0, 3))}]),
        )
        for _ in range(40)
    ]
    path = write_records(tmp_path / "data", records)
    tfxio = TFSequenceExampleRecord(path, ["test"], schema=schema)
    assert_as_tfx_bsl(SequenceInputs(schema), tfxio, path)


@pytest.mark.parametrize(
    ("bad", "error", "message"),
    [
        ([{"x": 1.0}], RecordError, "record 5: .*wrong type"),
        ([{}], ArgumentError, "record 5: .*x has 0 values, and the schema says 1"),
        ([{"x": [1, 2]}, {}], ArgumentError, "record 5: .*x has 2 values"),
    ],
)
def test_a_record_that_does_not_fit_the_schema_is_named(tmp_path, bad, error, message):
    path = write_records(tmp_path / "data", map(example, [{"x": 1}] * 5 + bad))
    schema = tft.DatasetMetadata.from_feature_spec(
        {"x": tf.io.FixedLenFeature([], tf.int64)}
    ).schema
    with pytest.raises(error, match=f"data, {message}"):
        read(ExampleInputs(schema), ["x"], path, lambda reader, batch: reader.tensors(batch, ["x"]))
