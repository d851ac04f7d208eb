import pickle
import shutil

import pyarrow as pa
import pytest
import tensorflow as tf
from hypothesis import given, settings
from hypothesis import strategies as st
from tfx_bsl.tfxio.tensor_to_arrow import TensorsToRecordBatchConverter

from graph_decoders import (
    Decoder,
    every_kind,
    one_per_row,
    raw_batches,
    row_per_word,
    text_and_number,
)
from tfrecords import example, write_records
from tfx_dataview.decoders.examples.example_decoders import ExampleDecoder
from tfx_dataview.errors import ArgumentError, DataViewError, DecoderError, RecordError
from tfx_dataview.records.source import Source
from tfx_dataview.views.store import save_view
from tfx_dataview.views.view_decoder import ViewDecoder

split, length = tf.strings.split, tf.strings.length


@pytest.fixture
def batch_of(tmp_path):
    return lambda *records: raw_batches(tmp_path / "data", records)[0]


def with_a_cube(records):
    return every_kind(records) | {"cube": tf.strings.bytes_split(split(records)).to_sparse()}


def test_columns_equal_those_of_the_stock_converter():
    decoder = Decoder(with_a_cube)
    columns = ViewDecoder(decoder).graph
    stock = TensorsToRecordBatchConverter(decoder.output_type_specs())
    word = st.binary(max_size=4)

    @settings(max_examples=25)
    @given(st.lists(st.lists(word, max_size=3).map(b" ".join), max_size=5))
    def compare(records):
        ours = columns(pa.array(records, pa.large_binary()))
        ours.validate(full=True)
        expected = stock.convert(with_a_cube(tf.constant(records, tf.string)))
        assert ours.equals(expected)

    compare()


def test_the_record_index_is_int64_and_survives_projection(batch_of):
    decoder = ViewDecoder(Decoder(row_per_word, "index"), ["word"])
    batch = decoder(batch_of(b"a b", b"", b"c"))

    assert decoder.record_index_column == "index"
    assert batch.to_pydict() == {"word": [[b"a"], [b"b"], [b"c"]], "index": [[0], [0], [2]]}
    assert batch.column("index").type == pa.large_list(pa.int64())


@pytest.mark.parametrize("stateful", [False, True])
def test_projection_prunes_the_graph_of_a_stock_view(tmp_path, batch_of, stateful):
    def decode(records):
        if stateful:
            tf.debugging.assert_less(length(records), 10, "too long")
        return text_and_number(records)

    Decoder(decode).save(str(tmp_path / "view"))
    whole = ViewDecoder(tmp_path / "view")

    assert whole.project(["text"])(batch_of(b"oops")).to_pydict() == {"text": [[b"oops"]]}
    with pytest.raises(ValueError, match="oops"):
        whole(batch_of(b"oops"))
    if stateful:
        with pytest.raises(ValueError, match="too long"):
            whole.project(["text"])(batch_of(b"x" * 10))


def test_projection_uses_the_hook_of_a_decoder(batch_of):
    class Hooked(Decoder):
        def decode_record(self, records):
            return text_and_number(records)

        def project(self, names):
            return Decoder(lambda records: dict.fromkeys(names, records + "!"))

    assert ViewDecoder(Hooked(None), ["text"])(batch_of(b"a")).to_pydict() == {"text": [[b"a!"]]}


def test_a_subclass_keeps_the_outputs_that_it_adds(batch_of):
    class Scaled(ExampleDecoder):
        def __init__(self, factor):
            super().__init__({"x": tf.io.FixedLenFeature([], tf.int64)})
            self.factor = factor

        def decode_record(self, records):
            return {"scaled": super().decode_record(records)["x"] * self.factor}

    decoder = ViewDecoder(Scaled(3), ["scaled"])
    assert decoder(batch_of(example({"x": 2}))).to_pydict() == {"scaled": [[6]]}


def test_wrong_columns_are_refused():
    with pytest.raises(DecoderError, match="did you mean number"):
        ViewDecoder(Decoder(text_and_number), ["numbr"])
    with pytest.raises(ArgumentError, match="columns is empty"):
        ViewDecoder(Decoder(text_and_number), [])


def test_a_pickle_carries_the_graph_and_is_loaded_once(batch_of):
    pickled = pickle.dumps(ViewDecoder(Decoder(lambda r: {"n": length(r), "r": r})))
    first, second = pickle.loads(pickled), pickle.loads(pickled)

    assert first.graph is second.graph
    again = pickle.loads(pickle.dumps(first.project(["n"])))
    assert again(batch_of(b"abc")).to_pydict() == {"n": [[3]]}


def test_a_pickle_does_not_decode_through_a_replaced_view(tmp_path, batch_of, monkeypatch):
    save_view(Decoder(lambda r: {"x": r}), tmp_path / "view")
    pickled = pickle.dumps(ViewDecoder(tmp_path / "view"))
    shutil.rmtree(tmp_path / "view")
    save_view(Decoder(lambda r: {"x": r + "!"}), tmp_path / "view")

    assert ViewDecoder(tmp_path / "view")(batch_of(b"a")).to_pydict() == {"x": [[b"a!"]]}
    monkeypatch.setattr("tfx_dataview.views.view_decoder._built", {})  # As in a new worker.
    with pytest.raises(DecoderError, match="was replaced"):
        pickle.loads(pickled)(batch_of(b"a"))


def test_it_decodes_while_the_caller_builds_a_graph(batch_of):
    with tf.Graph().as_default():
        batch = ViewDecoder(Decoder(text_and_number))(batch_of(b"7"))
    assert batch.to_pydict() == {"number": [[7]], "text": [[b"7"]]}


def unsorted(records):
    sparse = split(records, ",").to_sparse()
    return {"x": tf.SparseTensor(sparse.indices[::-1], sparse.values, sparse.dense_shape)}


def bad_splits(records):
    splits = tf.cast(tf.concat([[0], length(records) * 100], 0), tf.int64)
    return {"x": tf.RaggedTensor.from_row_splits(records, splits, validate=False)}


@pytest.mark.parametrize(
    ("decoder", "message"),
    [
        (Decoder(lambda r: {"x": tf.sparse.from_dense(split(r, ",").to_tensor())}), "left-packed"),
        (Decoder(lambda r: {"x": r, "y": split(r, ",").values}), "differ in their number of rows"),
        (Decoder(lambda r: {"x": split(r, ",").values}), "made 3 rows of 2 records"),
        (Decoder(lambda r: {"i": one_per_row(length(r))}, "i"), "holds 2 in a batch of 2"),
        (Decoder(unsorted), "unsorted indices"),
        (Decoder(bad_splits), "row splits that do not fit"),
    ],
)
def test_faults_of_the_decoder_are_errors_at_read_time(tmp_path, decoder, message):
    path = write_records(tmp_path / "data", [b"a", b",b"])
    # Skipping is for damaged records: it must not hide a faulty decoder.
    with pytest.raises(DataViewError, match=f"data.*{message}"):
        list(Source((path,), ViewDecoder(decoder), "skip").batches())


def test_a_record_that_does_not_decode_is_named_or_skipped(tmp_path):
    paths = (write_records(tmp_path / "data", [b"1", b"2", b"oops", b"4"]),)
    decoder = ViewDecoder(Decoder(text_and_number))
    with pytest.raises(RecordError, match=r"data, record 2: .*oops"):
        list(Source(paths, decoder).batches())

    losses = []
    batches = [decoded.columns for decoded in Source(paths, decoder, "skip").batches(None, losses)]
    assert pa.Table.from_batches(batches)["number"].to_pylist() == [[1], [2], [4]]
    assert [loss.index for loss in losses] == [2]
