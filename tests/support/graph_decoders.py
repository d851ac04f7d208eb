"""Small hand-written decoders. A record is text: words with spaces between them."""

import tensorflow as tf
from tfx_bsl.coders.tf_graph_record_decoder import TFGraphRecordDecoder

from tfrecords import write_records
from tfx_dataview.records.source import Source


class Decoder(TFGraphRecordDecoder):
    def __init__(self, function, index=None, **attributes):
        self.function = function
        self.index = index
        vars(self).update(attributes)

    def decode_record(self, records):
        return self.function(records)

    @property
    def record_index_tensor_name(self):
        return self.index


def one_per_row(values):
    return tf.RaggedTensor.from_row_lengths(values, tf.ones_like(values, tf.int64))


def every_kind(records):
    words = tf.strings.split(records)
    lengths = tf.strings.length(words)
    return {
        "dense": records,
        "ragged": words,
        "sparse": words.to_sparse(),
        "letters": tf.strings.bytes_split(words),
        "pairs": lengths.with_flat_values(tf.stack([lengths.values, -lengths.values], axis=1)),
        "matrix": tf.cast(tf.strings.length(records), tf.float64)[:, None, None] * [[1, 2], [3, 4]],
    }


def row_per_word(records):
    words = tf.strings.split(records)
    return {"word": words.values, "index": one_per_row(tf.cast(words.value_rowids(), tf.int32))}


def text_and_number(records):
    """`number` fails on a record that is not one."""
    return {"text": records, "number": tf.strings.to_number(records, tf.int64)}


def raw_batches(path, records, **limits):
    return list(Source(write_records(path, records)).raw_batches(**limits))
