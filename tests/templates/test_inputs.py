import datetime
import glob
import os

import pytest

from tfrecords import write_records
from tfx_dataview.errors import FileError
from tfx_dataview.files.finding import find_files
from tfx_dataview.templates.inputs import find_inputs

pytestmark = pytest.mark.filterwarnings("ignore::tfx_dataview.errors.DataViewWarning")


def matched(folder, pattern):
    """What DataViewExampleGen reads. TFX's driver must see it too, or it would miss a change."""
    import tensorflow as tf

    whole = os.path.join(glob.escape(folder), pattern)
    read, seen = find_files(whole), tf.io.gfile.glob(whole)
    assert all(file.startswith(tuple(seen)) for file in read)
    return read


@pytest.mark.parametrize(
    ("given", "data", "others"),
    [
        ("d", ["d/a", "d/b"], ["d/_SUCCESS", "d/.a.crc"]),
        ("d", ["d/part-0", "d/part-1"], ["d/schema.pbtxt", "d/old/part-0"]),
        ("d", ["d/a.tfrecord", "d/b.tfrecord"], ["d/stats.pb"]),
        ("d", ["d/a"], ["d/2024-01-31/a"]),
        ("d", ["d/shop=1/a", "d/shop=2/a"], []),
        ("d [1]/", ["d [1]/a"], []),
        ("d/a[1]{SPAN}", ["d/a[1]{SPAN}"], ["d/a1"]),
        ("d/x-*", ["d/x-1", "d/x-2"], ["d/y-1"]),
        ("d/*/part*", ["d/mon/part-0", "d/tue/part-0"], ["d/mon/_SUCCESS"]),
        ("d/**/part*", ["d/a/mon/part-0", "d/a/tue/part-0"], []),
        ("d/day-*", ["d/day-1/part-0", "d/day-2/part-0"], ["d/other/part-0"]),
        ("d/2024-*", ["d/2024-01-30/part-0", "d/2024-01-31/part-0"], []),
        ("d/x@2", ["d/x-00000-of-00002", "d/x-00001-of-00002"], ["d/y-00000-of-00001"]),
    ],
)
def test_the_pattern_matches_the_data_and_nothing_else(tmp_path, given, data, others):
    files = [write_records(tmp_path / name, [b"x"]) for name in data]
    for name in others:
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text("not a record file")

    inputs = find_inputs(f"{tmp_path}/{given}")

    assert inputs.days is None
    assert matched(inputs.folder, inputs.patterns["all"]) == inputs.files == files


@pytest.mark.parametrize("day", ["", "2024-01-31"])
def test_train_and_eval_folders_are_splits(tmp_path, day):
    folder = tmp_path / day
    files = {name: write_records(folder / name / "part", [b"x"]) for name in ("train", "eval")}

    patterns = find_inputs(str(tmp_path)).patterns

    assert {name: matched(str(folder), pattern)[0] for name, pattern in patterns.items()} == files


@pytest.mark.parametrize(
    "layout", ["%Y-%m-%d", "%Y%m%d", "dt=%Y-%m-%d", "%Y/%m/%d", "year=%Y/month=%m/day=%d"]
)
def test_dated_folders_are_spans_that_tfx_finds(tmp_path, layout):
    from tfx.components.example_gen import utils
    from tfx.proto import example_gen_pb2

    data = tmp_path / "logs [1]"
    days = [datetime.date(2024, 1, 1) + datetime.timedelta(n) for n in (-3, -2, 0)]
    files = [write_records(data / day.strftime(layout) / "part", [b"x"]) for day in days]
    (data / datetime.date(2024, 1, 2).strftime(layout)).mkdir()

    inputs = find_inputs(str(data), window=3)

    assert (inputs.window, inputs.files) == (tuple(days[1:]), files[1:])
    split = example_gen_pb2.Input.Split(pattern=f"{inputs.days}/{inputs.patterns['all']}")
    _, span, _ = utils.calculate_splits_fingerprint_span_and_version(
        glob.escape(inputs.folder), [split]
    )
    assert span == (days[-1] - datetime.date(1970, 1, 1)).days
    assert matched(inputs.folder, split.pattern) == files[-1:]


@pytest.mark.parametrize(
    ("given", "names", "message"),
    [
        ("d", ["d/2024-01-30/a", "d/20240131/a"], "dated in different ways"),
        ("a$b", ["a$b/2024-01-30/a"], "because of the \\$"),
        ("d/**", ["d/a", "d/e/b"], "a folder of their own"),
    ],
)
def test_data_that_tfx_cannot_find_is_refused(tmp_path, given, names, message):
    for name in names:
        write_records(tmp_path / name, [b"x"])

    with pytest.raises(FileError, match=message):
        find_inputs(f"{tmp_path}/{given}")
