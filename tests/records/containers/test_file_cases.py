import warnings

import pytest

import file_cases
from tfx_dataview.errors import FileError, RecordError
from tfx_dataview.files.finding import find_files
from tfx_dataview.records.examples.feature_decoder import example_decoder
from tfx_dataview.records.source import Source


def read_ids(source, on_damage="fail", losses=None):
    paths = find_files(source)
    batches = Source(paths, example_decoder(paths), on_damage).batches(losses=losses)
    return sorted(n for batch in batches for (n,) in batch.columns.column("id").to_pylist())


def lacking(words, text):
    return [word for word in words if word not in str(text)]


@pytest.mark.parametrize("case", file_cases.READABLE, ids=str)
def test_readable(case, tmp_path):
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        assert read_ids(case.build(tmp_path)) == case.ids
    assert [lacking(case.warning, each.message) for each in caught] == [[]] * bool(case.warning)


@pytest.mark.parametrize("case", file_cases.DAMAGED, ids=str)
def test_damaged(case, tmp_path):
    source = case.build(tmp_path)
    with pytest.raises(RecordError) as raised:
        read_ids(source)
    assert not lacking(case.error, raised.value)
    losses = []
    assert read_ids(source, "skip", losses) == case.ids
    assert [lacking(case.error, loss) for loss in losses] == [[]]


@pytest.mark.parametrize("on_damage", ["fail", "skip"])
@pytest.mark.parametrize("case", file_cases.REFUSED, ids=str)
def test_refused(case, on_damage, tmp_path):
    with pytest.raises(FileError) as raised:
        read_ids(case.build(tmp_path), on_damage)
    assert not lacking(case.error, raised.value)


@pytest.mark.parametrize("compression", [None, "gzip", "zlib"])
def test_no_cut_is_read_in_silence(compression, tmp_path):
    for data in file_cases.cuts(compression):
        (tmp_path / "part").write_bytes(data)
        with pytest.raises(RecordError, match="cut short"):
            read_ids(tmp_path)
        losses = []
        ids = read_ids(tmp_path, "skip", losses)
        assert ids == list(range(len(ids)))
        assert [loss.index for loss in losses] == [len(ids)]
