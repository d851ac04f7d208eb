import apache_beam as beam
import pytest
from apache_beam.testing.util import assert_that, equal_to
from tfx_bsl.public import tfxio
from tfx_bsl.tfxio.raw_tf_record import RawTfRecordTFXIO

from tfrecords import write_records
from tfx_dataview.errors import FileError
from tfx_dataview.stock.split_checks import check_stock_can_read

# Each folder has two records: a file name, and its compression or else its bytes.
FOLDERS = {
    "plain": ({"a": None, "b": None}, None),
    "gzip": ({"a.gz": "gzip", "b.gz": "gzip"}, None),
    "plain with an empty marker": ({"a": None, "b": None, "_SUCCESS": b""}, None),
    "gzip with an empty marker": ({"a.gz": "gzip", "b.gz": "gzip", "_SUCCESS": b""}, "Move it out"),
    "a schema": ({"a": None, "b": None, "schema.pbtxt": b"feature {}" * 9}, "Move it out"),
    "a folder": ({"a": None, "b": None, "old/c": b""}, "old is a folder"),
    "mixed": ({"a.gz": "gzip", "b": None}, "Compress all or none"),
    "gzip with no suffix": ({"a": "gzip", "b": "gzip"}, r"Add \.gz"),
    "plain named gz": ({"a.gz": None, "b.gz": None}, "Take the suffix off"),
    "zlib": ({"a": "zlib", "b": "zlib"}, "compressed with zlib"),
    "delimited": ({"a": b"\2\x08\1" * 9, "b": None}, "a is varint-delimited"),
    "day[1]": ({"a": None, "b": None}, "Rename the folder"),
}


def stock_reads_two_records(folder):
    reader = RawTfRecordTFXIO(f"{folder}/*", "raw", ["test"])
    try:
        options = tfxio.TensorFlowDatasetOptions(batch_size=9, num_epochs=1, shuffle=False)
        in_tf_data = sum(len(batch["raw"]) for batch in reader.TensorFlowDataset(options))
        with beam.Pipeline(runner="FnApiRunner") as pipeline:
            assert_that(pipeline | reader.RawRecordBeamSource(), equal_to([b"x", b"x"]))
    except Exception:
        return False
    return in_tf_data == 2


@pytest.mark.parametrize("name", FOLDERS)
def test_refuses_exactly_the_folders_that_stock_readers_fail_on(tmp_path, name):
    files, cure = FOLDERS[name]
    folder = tmp_path / name
    for file, content in files.items():
        write_records(folder / file, [b"x"], None if isinstance(content, bytes) else content)
        if isinstance(content, bytes):
            (folder / file).write_bytes(content)

    assert stock_reads_two_records(folder) == (cure is None)
    if cure is None:
        check_stock_can_read(str(folder))
    else:
        with pytest.raises(FileError, match=cure):
            check_stock_can_read(str(folder))
