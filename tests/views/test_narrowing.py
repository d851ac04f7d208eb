import itertools

import pytest
import tensorflow as tf

import tfx_dataview as dv
from graph_decoders import Decoder
from tfrecords import example, example_list, sequence_example
from tfx_dataview.records.batches import RawBatch
from tfx_dataview.views.store import save_view
from tfx_dataview.views.view_decoder import ViewDecoder

Fixed, Ragged, VarLen = tf.io.FixedLenFeature, tf.io.RaggedFeature, tf.io.VarLenFeature
OWN = {"a": Fixed([], tf.string), "b": Ragged(tf.int64), "c": VarLen(tf.int64)}
STEPS = {"d": tf.io.FixedLenSequenceFeature([], tf.int64), "e": Ragged(tf.int64)}
ITEMS = {"d": Fixed([1], tf.int64), "e": Ragged(tf.int64)}
VALUES = {"a": "x", "b": [1, 2], "c": [3], "d": [4], "e": [5, 6]}


def levels(values):
    return ({name: values[name] for name in names} for names in ("abc", "de"))


def as_sequence(values):
    own, step = levels(values)
    return sequence_example(own, {name: [value, value] for name, value in step.items()})


def as_list(values):
    own, item = levels(values)
    return example_list(own, [item, item])


@pytest.mark.parametrize(
    ("build", "encode"),
    [
        (lambda: dv.ExampleDecoder(OWN | ITEMS), example),
        (lambda: dv.SequenceExampleDecoder(OWN, STEPS), as_sequence),
        (lambda: dv.ExampleListDecoder(OWN, ITEMS, rows="items"), as_list),
    ],
    ids=["examples", "sequences", "lists"],
)
def test_a_saved_view_parses_only_what_is_asked_for(tmp_path, build, encode):
    build().save(str(tmp_path))
    whole = ViewDecoder(tmp_path)
    expected = whole(RawBatch.of([encode(VALUES)] * 2)).to_pydict()

    for names in itertools.chain("abcde", ["ea"]):
        # The other features have a type that their specs refuse.
        record = encode(dict.fromkeys(VALUES, 1.5) | {name: VALUES[name] for name in names})
        got = whole.project(list(names))(RawBatch.of([record] * 2)).to_pydict()
        assert got == {
            name: expected[name] for name in expected if name in {*names, "record_index"}
        }
        with pytest.raises(ValueError, match=r"[Tt]ype"):
            whole(RawBatch.of([record]))


def test_tables_assertions_and_features_behind_an_output_stay(tmp_path):
    table = tf.lookup.StaticHashTable(tf.lookup.KeyValueTensorInitializer(["x"], [7]), -1)
    factor = tf.Variable(2)

    def decode(records):
        parsed = tf.io.parse_example(records, OWN | ITEMS)
        tf.debugging.assert_positive(parsed["d"], "d is not positive")
        count = tf.cast(parsed["b"].row_lengths(), tf.int32)
        return parsed | {"sum": table.lookup(parsed["a"]) * factor + count}

    save_view(Decoder(decode), tmp_path)
    for decoder in (tmp_path, Decoder(decode)):
        view = ViewDecoder(decoder, ["sum"])
        records = [example(VALUES | {"c": 1.5, "e": 1.5})]
        assert view(RawBatch.of(records)).to_pydict() == {"sum": [[16]]}
        (tensors,) = tf.data.Dataset.from_tensors(records).map(view.decode_record)
        assert tensors["sum"].numpy().tolist() == [16]
        with pytest.raises(ValueError, match="d is not positive"):
            view(RawBatch.of([example(VALUES | {"d": 0})]))
