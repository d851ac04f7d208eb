"""Message types from .proto text, and decoded records as Python lists."""

import functools
import tempfile
from itertools import pairwise
from pathlib import Path
from types import SimpleNamespace

import tensorflow as tf
from google.protobuf import descriptor_pool, text_format

from random_protos import HAS_EDITIONS, message_class
from tfx_dataview.decoders.proto.proto_decoder import plan_of
from tfx_dataview.protos.descriptors import load_descriptor_set
from tfx_dataview.protos.flat import FlatDecoder
from tfx_dataview.protos.plan import Plan
from tfx_dataview.records.batches import RawBatch


@functools.cache
def compile_types(source):
    """Return the classes of the top-level messages in .proto text, by name, and `files`."""
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "case.proto").write_text(source)
        files = load_descriptor_set(Path(folder, "case.proto"))
    pool = descriptor_pool.DescriptorPool()
    for file in files.file:
        pool.AddSerializedFile(file.SerializeToString())
    types = pool.FindFileByName("case.proto").message_types_by_name
    classes = {name: message_class(descriptor) for name, descriptor in types.items()}
    for cls in [] if HAS_EDITIONS else classes.values():
        for extension in pool.FindAllExtensions(cls.DESCRIPTOR):
            cls.RegisterExtension(extension)
    return SimpleNamespace(files=files, **classes)


def records_of(cls, *texts):
    """Serialize messages that are given in text format."""
    return [text_format.Parse(text, cls()).SerializePartialToString() for text in texts]


def decode(decoder, records, traced=False):
    """Run a decoder eagerly, or as the optimised graph that a saved view runs."""
    run = decoder.decode_record
    if traced:
        run = tf.function(run, [tf.TensorSpec([None], tf.string)], autograph=False)
    return {name: _lists(t) for name, t in run(tf.constant(records, tf.string)).items()}


def decode_both_ways(decoder, records, traced=False):
    """As `decode`, and see that the kernel gives the same from the plan that a view stores."""
    decoded = decode(decoder, records, traced)
    kernel = FlatDecoder(Plan.from_json(plan_of(decoder).to_json()))
    batch = kernel(RawBatch.of(records))
    batch.validate(full=True)
    for name, rows in decoded.items():
        in_lists = [row if isinstance(row, list) else [row] for row in rows]
        assert repr(batch.column(name).to_pylist()) == repr(in_lists), name
    assert batch.schema.names == sorted(decoded)
    assert [column.type for column in batch.columns] == kernel.schema.types
    return decoded


def _lists(tensor):
    # RaggedTensor.to_list slices each row with TensorFlow, which is a hundred times slower.
    if not isinstance(tensor, tf.RaggedTensor):
        return tensor.numpy().tolist()
    values = _lists(tensor.values)
    splits = tensor.row_splits.numpy().tolist()
    assert splits == sorted(splits) and (splits[0], splits[-1]) == (0, len(values))
    return [values[start:stop] for start, stop in pairwise(splits)]
