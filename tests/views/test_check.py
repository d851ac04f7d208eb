import pytest
import tensorflow as tf

from graph_decoders import Decoder, one_per_row, raw_batches, row_per_word, text_and_number
from tfx_dataview.errors import DecoderError, RecordError
from tfx_dataview.views.store import save_view

split, length = tf.strings.split, tf.strings.length


def event_step(records, source):
    return tf.io.decode_proto(
        records, "tensorflow.Event", ["step"], [tf.int64], descriptor_source=source
    ).sizes


def in_a_branch(records):
    return tf.cond(
        tf.size(records) > 5,
        lambda: tf.function(event_step)(records, "/some/file.desc")[:, 0],
        lambda: length(records),
    )


def table_built_while_tracing(records):
    table = tf.lookup.StaticHashTable(tf.lookup.KeyValueTensorInitializer(["a"], [1]), -1)
    return table.lookup(records)


def python_length(records):
    return tf.ensure_shape(tf.py_function(length, [records], tf.int32), [None])


def widened(records):
    sparse = split(records).to_sparse()
    return tf.SparseTensor(sparse.indices, sparse.values, [sparse.dense_shape[0], 10])


@pytest.mark.parametrize(
    ("output", "message"),
    [
        (lambda r: r == "", "'x' is bool.*tf.cast"),
        (lambda r: tf.cast(length(r), tf.bfloat16), "'x' is bfloat16"),
        (lambda r: split(r).to_tensor(), r"'x' is dense with shape \(None, None\).*RaggedTensor"),
        (lambda r: tf.size(r), "first dimension must be the rows"),
        (lambda r: tf.squeeze(r), "unknown rank"),
        (lambda r: tf.RaggedTensor.from_uniform_row_length(r, 1), "from_row_lengths"),
        (lambda r: tf.sparse.from_dense(r), "1-D sparse"),
        (lambda r: tf.strings.bytes_split(split(r)).to_sparse(), "dense shape of -1"),
        (lambda r: [r, r], "'x' of Decoder.decode_record is a list"),
        (lambda r: tf.concat([r, r], 0), "made 2 rows of 1 records.*record_index_tensor_name"),
        (lambda r: event_step(r, "local://"), "tensorflow.Event from 'local://'.*bytes://"),
        (in_a_branch, "from '/some/file.desc'"),
        (python_length, "py_function"),
        (lambda r: r + tf.io.read_file("suffix.txt"), "reads a file"),
        (table_built_while_tracing, "tables and variables in __init__"),
        (lambda r: r.numpy(), r"(?s)cannot be traced.*test_check.py.*r\.numpy\(\)"),
    ],
)
def test_a_bad_output_is_refused_without_a_sample(tmp_path, output, message):
    with pytest.raises(DecoderError, match=message):
        save_view(Decoder(lambda records: {"x": output(records)}), tmp_path / "view")
    assert not (tmp_path / "view").exists()


@pytest.mark.parametrize(
    ("decoder", "message"),
    [
        (None, "is None, not a TFGraphRecordDecoder"),
        (Decoder, r"the class Decoder, not an instance"),
        (tf.train.Example, r"the message class Example.*dv.ProtoDecoder\(Example\)"),
        (Decoder(lambda r: r), "Return a dict"),
        (Decoder(lambda r: {}), "no outputs"),
        (Decoder(lambda r: {1: r}), "named an output 1"),
        (Decoder(lambda r: {"a": r, "b": r[1:]}), "'b' has 0 and 'a' has 1"),
        (Decoder(row_per_word, "indx"), "did you mean index"),
        (Decoder(row_per_word, ""), "whose outputs are index, word"),
        (Decoder(lambda r: {"i": length(r)}, "i"), "must be a 2-D ragged or sparse"),
        (Decoder(lambda r: {"i": one_per_row(length(r) + 1)}, "i"), "holds 1 in a batch of 1"),
        (Decoder(lambda r: {"i": length(split(r))}, "i"), "exactly one value in every row"),
        (Decoder(lambda r: {"i": one_per_row(length(r))}, "i"), "gives 3 rows to a record that"),
    ],
)
def test_a_bad_decoder_is_refused_without_a_sample(tmp_path, decoder, message):
    with pytest.raises(DecoderError, match=message):
        save_view(decoder, tmp_path)
    assert list(tmp_path.iterdir()) == []


@pytest.mark.parametrize(
    ("output", "message"),
    [
        (
            lambda r: tf.sparse.from_dense(split(r, ",").to_tensor()),
            "data, record 2: Output 'x' is sparse and not left-packed.*column 1 to column 0",
        ),
        (widened, r"data, record 0: .*\[1, 10\], which comes back from Arrow as \[1, 1\]"),
        (lambda r: split(r, ",").values, "data, record 2: The decoder made 2 rows of 1 records"),
    ],
)
def test_a_fault_that_only_records_show_is_named_by_record(tmp_path, output, message):
    sample = raw_batches(tmp_path / "data", [b"a", b"b", b",c", b"d"])
    with pytest.raises(DecoderError, match=message):
        save_view(Decoder(lambda records: {"x": output(records)}), tmp_path / "view", sample)


def test_a_record_that_does_not_decode_is_named_by_file_and_index(tmp_path):
    sample = raw_batches(tmp_path / "data", [b"1"] * 13 + [b"oops", b"2"], max_records=10)
    with pytest.raises(RecordError, match=r"does not decode.*oops") as caught:
        save_view(Decoder(text_and_number), tmp_path / "view", sample)

    assert (caught.value.path, caught.value.index) == (str(tmp_path / "data"), 13)
    assert "\n" not in str(caught.value)
    assert not (tmp_path / "view").exists()


def test_a_decoder_may_reject_empty_records(tmp_path):
    required = {"x": tf.io.FixedLenFeature([], tf.int64)}
    manifest = save_view(Decoder(lambda r: tf.io.parse_example(r, required)), tmp_path)
    assert list(manifest.outputs) == ["x"]


def test_the_types_that_transform_takes_only_as_inputs_pass(tmp_path):
    names = ["int8", "int32", "uint8", "uint32", "uint64", "float64"]

    def decode(records):
        lengths = length(split(records)).with_row_splits_dtype(tf.int32)
        return {name: tf.cast(lengths, name) for name in names}

    sample = raw_batches(tmp_path / "data", [b"a bc", b""])
    manifest = save_view(Decoder(decode), tmp_path / "view", sample)
    assert {name: spec.dtype for name, spec in manifest.outputs.items()} == {n: n for n in names}


def test_nan_and_a_sparse_index_and_a_fixed_sparse_shape_pass(tmp_path):
    def decode(records):
        rows = tf.range(tf.shape(records, tf.int64)[0])
        cells = tf.stack([rows, rows % 2, rows % 3], axis=1)
        return {
            "nan": tf.fill(tf.shape(records), float("nan")),
            "cube": tf.SparseTensor(cells, records, [tf.size(rows, tf.int64), 2, 3]),
            "index": one_per_row(rows).to_sparse(),
        }

    sample = raw_batches(tmp_path / "data", [b"a", b"b", b"c"])
    manifest = save_view(Decoder(decode, "index"), tmp_path / "view", sample)
    assert manifest.outputs["cube"].shape == (None, 2, 3)


def test_the_decoder_may_check_the_sample_itself(tmp_path):
    def check_records(records):
        raise DecoderError(f"{records} are not mine")

    decoder = Decoder(text_and_number, check_records=check_records)
    with pytest.raises(DecoderError, match=r"data: \[b'1'\] are not mine"):
        save_view(decoder, tmp_path / "view", raw_batches(tmp_path / "data", [b"1"]))
