"""SequenceExampleDecoder with a row for each step."""

import pytest
import tensorflow as tf

import tfx_dataview as dv
from tfrecords import sequence_example, write_records
from tfx_dataview.views.store import save_view

RECORDS = [
    sequence_example({"user": "a", "seen": [1, 2]}, {"t": [5, 6], "tags": [["x", "y"], None]}),
    sequence_example({"user": "b"}, {}),
    sequence_example({"user": "c"}, {"t": [7]}),
    sequence_example({"user": "d", "seen": [3]}, {"t": [8], "tags": [["z"]]}),
]


@pytest.fixture(scope="module")
def decoder():
    context = {"user": tf.io.FixedLenFeature([], tf.string), "seen": tf.io.VarLenFeature(tf.int64)}
    steps = {
        "t": tf.io.FixedLenSequenceFeature([], tf.int64),
        "tags": tf.io.RaggedFeature(tf.string),
    }
    return dv.SequenceExampleDecoder(context, steps, rows="steps")


def test_each_step_is_a_row_whatever_columns_are_read(decoder, tmp_path):
    path = write_records(tmp_path / "data", RECORDS)
    save_view(decoder, tmp_path / "view")
    expected = {
        "record_index": [0, 0, 2, 3],
        "user": ["a", "a", "c", "d"],
        "seen": [[1, 2], [1, 2], [], [3]],
        "t": [5, 6, 7, 8],
        "tags": [["x", "y"], [], [], ["z"]],
    }
    for each in (decoder, tmp_path / "view"):
        assert dv.read(path, each).to_arrow().to_pydict() == expected
        for name in ("user", "tags"):
            assert (
                dv.read(path, each, columns=[name]).to_arrow()[name].to_pylist() == expected[name]
            )
    inferred = dv.SequenceExampleDecoder.infer(path, rows="steps")
    assert dv.read(path, inferred).to_arrow()["t"].to_pylist() == expected["t"]


@pytest.mark.parametrize(
    ("lists", "shorter"), [({"t": [1, 2], "tags": ["x"]}, "tags"), ({"tags": ["x"]}, "t")]
)
def test_lists_that_do_not_line_up_are_refused(decoder, tmp_path, lists, shorter):
    path = write_records(tmp_path / "data", [*RECORDS, sequence_example({"user": "e"}, lists)])
    with pytest.raises(dv.RecordError, match=f"record 4: .*list {shorter} has fewer steps"):
        dv.read(path, decoder).to_arrow()
