"""Every entry point takes the same files, and treats damage the same way."""

import re
import warnings

import pytest
import tensorflow as tf

import file_cases
import tfx_dataview as dv
from tfx_dataview.errors import FileError

SPEC = {"id": tf.io.FixedLenFeature([], tf.int64)}


def ids_of(batches):
    return [number for batch in batches for number in tf.reshape(batch["id"], [-1]).numpy()]


def to_pandas(files, on_damage):
    return dv.read(files, on_damage=on_damage).to_pandas()["id"]


def batches(files, on_damage):
    found = dv.read(files, on_damage=on_damage).batches()
    return [number for batch in found for number in batch["id"].to_pylist()]


def view_dataset(files, on_damage):
    return ids_of(dv.read(files, dv.ExampleDecoder(SPEC), on_damage=on_damage).to_tf_dataset(500))


def inferred_dataset(files, on_damage):
    return ids_of(dv.read(files, on_damage=on_damage).to_tf_dataset(500, shuffle=True))


def datasets(files, on_damage):
    options = {"on_damage": on_damage, "reader_num_threads": 2}
    return ids_of(dv.Datasets.examples_via_feature_spec(files, SPEC, **options))


def data_frames(files, on_damage):
    frames = dv.Datasets.dataframe.examples_via_feature_spec(files, SPEC, on_damage=on_damage)
    return [number for frame in frames for number in frame["id"]]


def sequences(files, on_damage):
    options = {"dense": True, "batch_size": 500, "on_damage": on_damage}
    return ids_of(dv.SequenceExampleGenerator([], [], ["id"], ["int"], **options)(files))


pytestmark = pytest.mark.parametrize(
    "read",
    [
        to_pandas,
        batches,
        view_dataset,
        datasets,
        # These build the same pipeline as the two above.
        pytest.param(sequences, marks=pytest.mark.slow),
        pytest.param(inferred_dataset, marks=pytest.mark.slow),
        pytest.param(data_frames, marks=pytest.mark.slow),
    ],
)


def read_with_warnings(read, files, on_damage):
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        ids = sorted(read(files, on_damage))
    return ids, [each.message for each in caught if each.category is dv.DataViewWarning]


def lacking(words, text):
    return [word for word in words if word not in str(text)]


@pytest.mark.parametrize("case", file_cases.READABLE, ids=str)
def test_readable(read, case, tmp_path):
    ids, messages = read_with_warnings(read, case.build(tmp_path), "fail")
    assert ids == case.ids
    assert [lacking(case.warning, each) for each in messages] == [[]] * bool(case.warning)


@pytest.mark.parametrize("case", file_cases.DAMAGED, ids=str)
def test_damaged(read, case, tmp_path):
    files = case.build(tmp_path)
    with pytest.raises(dv.RecordError) as raised:
        read(files, "fail")
    assert not lacking(case.error, raised.value)
    ids, messages = read_with_warnings(read, files, "skip")
    assert ids == case.ids
    assert [lacking(case.error, each) for each in messages] == [[]]


@pytest.mark.parametrize("case", file_cases.REFUSED, ids=str)
def test_refused(read, case, tmp_path):
    files = case.build(tmp_path)
    for on_damage in ("fail", "skip"):
        with pytest.raises(FileError) as raised:
            read(files, on_damage)
        assert not lacking(case.error, raised.value)


@pytest.mark.parametrize("compression", [None, "gzip"])
def test_every_cut_is_reported(read, compression, tmp_path):
    (tmp_path / "whole").write_bytes(file_cases.framed([9]))
    names = set()
    for number, data in enumerate(file_cases.cuts(compression)):
        (tmp_path / f"cut-{number}").write_bytes(data)
        names.add(f"cut-{number}")
    _, messages = read_with_warnings(read, tmp_path, "skip")
    if more := re.search(r"And in (\d+) more places", str(messages[0])):
        assert int(more[1]) + 1 == len(names)
    else:
        assert {re.search(r"cut-\d+", str(each))[0] for each in messages} == names
