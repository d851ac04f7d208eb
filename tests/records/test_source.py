import dataclasses

import pytest

from file_cases import records
from tfrecords import example, frame, write_records
from tfx_dataview.errors import ArgumentError, DataViewWarning, DecoderError
from tfx_dataview.records.batches import BATCH_BYTES
from tfx_dataview.records.examples.decoder import FeatureDecoder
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
    assert ids(source.batches(keep=lambda raw: raw.indices == 2)) == [2]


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
