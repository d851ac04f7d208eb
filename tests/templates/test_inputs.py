import glob
import os

import pytest
from apache_beam.io.filesystems import FileSystems

from tfrecords import write_records
from tfx_dataview.errors import FileError
from tfx_dataview.templates.inputs import find_patterns

pytestmark = pytest.mark.filterwarnings("ignore::tfx_dataview.errors.DataViewWarning")


def matched(folder, pattern):
    """What ImportExampleGen reads, and what its driver takes for the fingerprint."""
    import tensorflow as tf

    whole = os.path.join(glob.escape(folder), pattern)
    read = sorted(entry.path for entry in FileSystems.match([whole])[0].metadata_list)
    assert sorted(tf.io.gfile.glob(whole)) == read
    return read


@pytest.mark.parametrize(
    ("given", "data", "others"),
    [
        ("d", ["d/a", "d/b"], ["d/_SUCCESS", "d/.a.crc"]),
        ("d", ["d/part-0", "d/part-1"], ["d/schema.pbtxt", "d/old/part-0"]),
        ("d", ["d/a.tfrecord", "d/b.tfrecord"], ["d/stats.pb"]),
        ("d [1]/", ["d [1]/a"], []),
        ("d/a[1]{SPAN}", ["d/a[1]{SPAN}"], ["d/a1"]),
        ("d/x-*", ["d/x-1", "d/x-2"], ["d/y-1"]),
        ("d/*/part*", ["d/mon/part-0", "d/tue/part-0"], ["d/mon/_SUCCESS"]),
        ("d/day-*", ["d/day-1/part-0", "d/day-2/part-0"], ["d/other/part-0"]),
        ("d/x@2", ["d/x-00000-of-00002", "d/x-00001-of-00002"], ["d/y-00000-of-00001"]),
    ],
)
def test_the_pattern_matches_the_data_and_nothing_else(tmp_path, given, data, others):
    files = [write_records(tmp_path / name, [b"x"]) for name in data]
    for name in others:
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text("not a record file")

    inputs = find_patterns(f"{tmp_path}/{given}")

    assert matched(inputs.folder, inputs.patterns["all"]) == files


def test_train_and_eval_folders_are_splits(tmp_path):
    files = {name: write_records(tmp_path / name / "part", [b"x"]) for name in ("train", "eval")}

    folder, patterns, _ = find_patterns(str(tmp_path))

    assert {name: matched(folder, pattern)[0] for name, pattern in patterns.items()} == files


@pytest.mark.parametrize(
    ("name", "compression", "cure"),
    [("a", "gzip", "Add .gz"), ("a.gz", "zlib", "Add .deflate"), ("a.gz", None, "Take the suffix")],
)
def test_a_suffix_that_beam_would_misread_is_refused(tmp_path, name, compression, cure):
    with pytest.raises(FileError, match=cure):
        find_patterns(write_records(tmp_path / name, [b"x"], compression))


def test_data_that_no_pattern_separates_is_refused(tmp_path):
    for name in ("a", "b"):
        write_records(tmp_path / name, [b"x"])
    (tmp_path / "schema.pbtxt").write_text("feature {}")

    with pytest.raises(FileError, match="a folder of their own"):
        find_patterns(str(tmp_path))
