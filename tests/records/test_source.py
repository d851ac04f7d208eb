import dataclasses

import pytest

import tfx_dataview as dv
from file_cases import records
from tfrecords import example, frame, write_records
from tfx_dataview import cli
from tfx_dataview.errors import ArgumentError, DataViewWarning, DecoderError
from tfx_dataview.records.batches import BATCH_BYTES
from tfx_dataview.records.examples.feature_decoder import FeatureDecoder
from tfx_dataview.records.source import Source

BAD = b"\x0a\x7f"


def ids(batches):
    return [n for batch in batches for (n,) in batch.columns.column("id").to_pylist()]


def test_skip_keeps_rows_and_records_in_step(tmp_path):
    data = [BAD if n % 7 == 3 else record for n, record in enumerate(records(range(50)))]
    source = Source(write_records(tmp_path / "data", data), FeatureDecoder(), "skip")
    losses = []
    batches = list(source.batches(losses=losses))
    kept = [n for n in range(50) if n % 7 != 3]
    assert ids(batches) == [n for batch in batches for n in batch.raw.indices] == kept
    assert [loss.index for loss in losses] == list(range(3, 50, 7))
    assert ids(part for raw in source.raw_batches() for part in source.decode(raw, [])) == kept


def test_without_a_list_losses_are_warned_of_and_then_counted(tmp_path):
    source = Source(write_records(tmp_path / "data", [BAD] * 25), FeatureDecoder(), "skip")
    with pytest.warns(DataViewWarning) as caught:
        assert list(source.batches()) == []
    assert len(caught) == 11
    assert "data, record 0" in str(caught[0].message)
    assert "15 more places" in str(caught[-1].message)


def test_records_that_are_not_kept_are_not_decoded(tmp_path):
    source = Source(write_records(tmp_path / "f", [BAD, *records([1, 2])]), FeatureDecoder())
    (raw,) = source.raw_batches()
    assert ids(source.decode(raw.filter(raw.indices == 2))) == [2]


@pytest.mark.parametrize(
    "use",
    [
        lambda path: dv.read(path, on_damage="skip").to_arrow(),
        lambda path: dv.read(path, on_damage="skip").statistics(),
        lambda path: cli.main(["verify", path]),
    ],
    ids=["table", "statistics", "verify"],
)
def test_a_bug_in_a_decoder_is_not_damage(tmp_path, monkeypatch, use):
    for method in "__call__", "scattered":
        monkeypatch.setattr(FeatureDecoder, method, lambda self, batch: batch.no_such_name)
    with pytest.raises(AttributeError, match="no_such_name"):
        use(write_records(tmp_path / "data", records([1, 2])))


def test_a_bug_in_a_decoder_ends_a_tf_dataset(tmp_path, monkeypatch):
    import tensorflow as tf

    monkeypatch.setattr(FeatureDecoder, "__call__", lambda self, batch: batch.no_such_name)
    path = write_records(tmp_path / "data", records([1, 2]))
    spec = {"id": tf.io.FixedLenFeature([], tf.int64)}
    with pytest.raises(AttributeError, match="no_such_name"):
        list(dv.Datasets.examples_via_feature_spec(path, spec, on_damage="skip"))
    with pytest.raises(AttributeError, match="no_such_name"):
        dv.read(path, dv.ExampleDecoder(spec), on_damage="skip")  # In the check of a sample.


def test_a_fault_of_the_decoder_is_never_skipped(tmp_path):
    def decoder(batch):
        raise DecoderError("broken")

    source = Source(write_records(tmp_path / "data", records([1])), decoder, "skip")
    with pytest.raises(DecoderError, match="broken"):
        list(source.batches())
    with pytest.raises(ArgumentError, match="'fail' or 'skip'"):
        dataclasses.replace(source, on_damage="ignore")


def test_batches_of_long_strings_are_limited_by_bytes(tmp_path):
    (tmp_path / "data").write_bytes(frame(example({"text": bytes(32_000)})) * 1200)
    batches = Source(tmp_path / "data", FeatureDecoder()).batches()
    counts = [batch.columns.num_rows for batch in batches]
    assert sum(counts) == 1200
    assert max(counts) * 32_000 <= BATCH_BYTES
