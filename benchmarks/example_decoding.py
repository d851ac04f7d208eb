"""The Example decoders against hand-written parsing, and a view's way into Arrow."""

import functools

import numpy as np
import pyarrow as pa
import tensorflow as tf
from google.protobuf.descriptor_pb2 import FileDescriptorSet
from tensorflow.core.example import example_pb2, feature_pb2
from tensorflow_serving.apis import input_pb2

import tfx_dataview as dv
from flights_data import folder
from measure import measure, report
from tfx_dataview.decoders.examples import feature_specs
from tfx_dataview.records.batches import RawBatch
from tfx_dataview.views.view_decoder import ViewDecoder

ROUNDS = 3


def batches_of(name, size):
    return list(tf.data.TFRecordDataset(list(map(str, folder(name).iterdir()))).batch(size))


def with_long_splits(specs):
    return {
        name: spec._replace(row_splits_dtype=tf.int64)
        if "row_splits_dtype" in spec._fields
        else spec
        for name, spec in specs.items()
    }


def parse_examples(context, _, records):
    return tf.io.parse_example(records, context)


def parse_sequences(context, lists, records):
    outer, inner, lengths = tf.io.parse_sequence_example(records, context, lists)
    unpadded = {name: tf.RaggedTensor.from_tensor(inner[name], lengths[name]) for name in lengths}
    return outer | inner | unpadded


def parse_lists(context, items, records):
    files = FileDescriptorSet()
    for module in (feature_pb2, example_pb2, input_pb2):
        module.DESCRIPTOR.CopyToProto(files.file.add())
    sizes, (examples, contexts) = tf.io.decode_proto(
        records,
        "tensorflow.serving.ExampleListWithContext",
        ["examples", "context"],
        [tf.string, tf.string],
        descriptor_source=b"bytes://" + files.SerializeToString(),
    )
    lists = tf.RaggedTensor.from_tensor(examples, tf.cast(sizes[:, 0], tf.int64))
    parsed = tf.io.parse_example(lists.values, items)
    nested = {name: lists.with_values(tensor) for name, tensor in parsed.items()}
    return tf.io.parse_example(contexts[:, 0], context) | nested


def least_seconds(*runs):
    """Take turns, so that a change in the machine's load falls on all alike."""
    rounds = [[measure(run, repeat=1).cpu for run in runs] for _ in range(ROUNDS)]
    return np.min(rounds, axis=0).tolist()


def over(batches, function):
    def run():
        for batch in batches:
            function(batch)

    return run


def check_equal(ours, theirs):
    assert ours.keys() == theirs.keys()
    for name in ours:
        parts = (tf.nest.flatten(each[name], expand_composites=True) for each in (ours, theirs))
        for left, right in zip(*parts, strict=True):
            np.testing.assert_array_equal(left, right)


def compare_tensors(name, decoder, parse, batches):
    signature = [tf.TensorSpec([None], tf.string)]
    ours, theirs = (
        tf.function(function, input_signature=signature, autograph=False).get_concrete_function()
        for function in (decoder.decode_record, parse)
    )
    for batch in batches[::10]:
        check_equal(ours(batch), theirs(batch))
    mine, peer = least_seconds(over(batches, ours), over(batches, theirs))
    return {"Data": name, "Ours, s": mine, "By hand, s": peer, "Ours / by hand": mine / peer}


def compare_arrow(name, decoder, batches):
    view = ViewDecoder(decoder)
    lists = [batch.numpy().tolist() for batch in batches]
    raws = [RawBatch.of(records) for records in lists]
    decode = tf.function(decoder.decode_record, [tf.TensorSpec([None], tf.string)], autograph=False)

    def stock(records):
        return view.graph.converter.convert(decode(tf.constant(records)))

    assert pa.Table.from_batches([view(raws[0])]).equals(pa.Table.from_batches([stock(lists[0])]))
    mine, peer = least_seconds(over(raws, view), over(lists, stock))
    return {"Data": name, "Ours, s": mine, "tfx-bsl, s": peer, "Speed-up": peer / mine}


def main():
    to_tensors, to_arrow = [], []
    for name, record_type, kind, parse, size in [
        ("examples", "example", dv.ExampleDecoder, parse_examples, 1024),
        ("sequences", "sequence", dv.SequenceExampleDecoder, parse_sequences, 1024),
        ("lists", "example-list", dv.ExampleListDecoder, parse_lists, 128),
    ]:
        context, nested = map(with_long_splits, feature_specs.infer(folder(name), record_type))
        decoder = kind(context, nested) if nested else kind(context)
        if record_type == "sequence":  # TensorFlow requires every list unless told otherwise.
            nested = {
                key: spec._replace(allow_missing=True) if "allow_missing" in spec._fields else spec
                for key, spec in nested.items()
            }
        batches = batches_of(name, size)
        by_hand = functools.partial(parse, context, nested)
        to_tensors.append(compare_tensors(name, decoder, by_hand, batches))
        to_arrow.append(compare_arrow(name, decoder, batches))
    report("Example decoders: bytes to tensors, CPU seconds", to_tensors)
    report("A view: bytes to Arrow, CPU seconds", to_arrow)


if __name__ == "__main__":
    main()
