"""What is particular to Parquet: its footer, its encodings and its old times."""

import datetime as dt
import itertools
import random
import subprocess
import sys

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import tfx_dataview as dv
from containers import parquet
from tfx_dataview.errors import FileError
from tfx_dataview.records.containers.parquet import ParquetRecords, ParquetRows, open_file
from tfx_dataview.records.source import Source

LONG = "x" * 20_000


@pytest.fixture
def part(tmp_path):
    return tmp_path / "part"


def batches(path, container=ParquetRows(), **limits):  # noqa: B008
    return list(Source([path], container=container).raw_batches(**limits))


def spelt_out(array):
    return array.dictionary_decode() if pa.types.is_dictionary(array.type) else array


def test_no_change_to_the_footers_counts_goes_unnoticed(part):
    data = parquet({"n": range(40)})
    count = b"\x16\x50"  # The next field, which is an int64: 40.
    places = [at for at in range(len(data)) if data.startswith(count, at)]
    refused = 0
    for at, other in itertools.product(places, (32, 48)):
        part.write_bytes(data[: at + 1] + bytes([2 * other]) + data[at + 2 :])
        try:
            assert dv.read(part).to_arrow().num_rows == 40
        except dv.RecordError:
            refused += 1
            assert dv.read(part, on_damage="skip").losses
    assert refused >= 4  # The group's count and the total, each way.


FLIPPING = """
import sys, warnings
import tfx_dataview as dv
warnings.simplefilter("ignore")
data, refused = open(sys.argv[1], "rb").read(), 0
for at in range(4, len(data) - 8, 2):
    with open("flipped", "wb") as file:
        file.write(data[:at] + bytes([data[at] ^ 1 << at // 2 % 8]) + data[at + 1 :])
    try:
        dv.read("flipped").to_arrow().validate(full=True)
        dv.read("flipped").statistics(dv.StatisticsOptions(workers=1))
    except dv.DataViewError:
        refused += 1
print(refused)
"""


@pytest.mark.slow
def test_a_flipped_bit_never_ends_the_process(part):
    columns = {
        "l": [[1, 2], None, [], [3] * 9] * 10,
        "s": ["a", "b", None, "c"] * 10,
        "t": [[{"a": "x"}], [], None, [{"a": None}, None]] * 10,
    }
    part.write_bytes(parquet(columns, compression="none", write_statistics=False))
    command = [sys.executable, "-c", FLIPPING, part]
    assert int(subprocess.check_output(command, cwd=part.parent)) > 50


def test_a_list_page_that_loses_rows_is_an_error(part):
    """On pyarrow 10, a column that is shorter than the first ended the process."""
    data = parquet({"n": range(40), "l": [[1, 2]] * 40}, compression="none", use_dictionary=False)
    levels = data.index(b"\xaa" * 10)  # Each bit says whether a value goes on with a list.
    part.write_bytes(data[:levels] + b"\xae" + data[levels + 1 :])
    with pytest.raises(dv.RecordError, match="row group 0 is damaged"):
        dv.read(part).to_arrow()


@pytest.mark.parametrize(
    ("times", "unit"),
    [([dt.datetime.min, None, dt.datetime(9999, 12, 31)], "us"), ([1, None, 2**63 - 1], "ns")],
)
def test_int96_keeps_far_dates_and_nanoseconds(times, unit, part):
    column = pa.array(times, pa.timestamp(unit))
    table = pa.table({"t": column, "l": pa.ListArray.from_arrays([0, 0, 1, 3], column)})
    pq.write_table(table, part, use_deprecated_int96_timestamps=True)
    read = dv.read(part).to_arrow()
    assert read["t"].chunk(0) == read["l"].chunk(0).flatten() == column


def test_int96_says_when_it_cannot_keep_both(part):
    columns = {"far": [dt.datetime.max], "fine": pa.array([1], pa.timestamp("ns"))}
    part.write_bytes(parquet(columns, use_deprecated_int96_timestamps=True))
    with pytest.warns(dv.DataViewWarning, match="cut to microseconds"):
        assert dv.read(part).to_arrow()["far"].to_pylist() == [dt.datetime.max]


@pytest.mark.skipif(pa.__version__.startswith("10."), reason="It cannot write these")
@pytest.mark.parametrize("encoding", ["DELTA_BYTE_ARRAY", "DELTA_LENGTH_BYTE_ARRAY", "PLAIN"])
def test_text_in_any_encoding_has_statistics(encoding, part):
    table = pa.table({"s": ["a", "ab", None, "a"]})
    pq.write_table(table, part, use_dictionary=False, column_encoding=encoding)
    assert dv.read(part).statistics() == dv.read(table).statistics()


@pytest.mark.parametrize(
    "column",
    [
        lambda: ["a"] * 100 + [LONG] * 300,
        lambda: [["a"]] * 100 + [[LONG, LONG]] * 150,
        lambda: [{"s": "a"}] * 100 + [{"s": LONG}] * 300,
        lambda: pa.array(["a"] * 100 + [LONG] * 300).dictionary_encode(),
        lambda: [[]] * 20 + [[0] * 2500] * 300,
    ],
)
def test_batches_are_cut_by_what_they_expand_to(column, part):
    """Each file takes a few kilobytes, and its first rows say nothing of the rest."""
    table = pa.table({"c": column()})
    pq.write_table(table, part)
    in_memory = dv.read(table)._source
    for found in (batches(part, max_bytes=200_000), in_memory.raw_batches(max_bytes=200_000)):
        parts = [spelt_out(batch.rows()["c"]) for batch in found]
        assert pa.concat_arrays(parts) == spelt_out(table["c"].chunk(0))
        assert max(each.nbytes for each in parts) < 450_000


def test_records_that_repeat_are_cut_too(part):
    part.write_bytes(parquet({"r": [b"a"] * 100 + [LONG.encode()] * 300}))
    found = batches(part, ParquetRecords("r"), max_bytes=200_000)
    assert sum(map(len, found)) == 400
    assert max(batch.records.nbytes for batch in found) < 450_000


def test_text_that_outgrew_its_dictionary_is_not_gathered_in_one(part):
    rng = random.Random(0)
    part.write_bytes(parquet({"s": [rng.randbytes(1000) for _ in range(6000)]}))
    found = batches(part, ParquetRows(keeps_dictionaries=True), max_bytes=500_000)
    assert max(batch.records.get_total_buffer_size() for batch in found) < 1_500_000


def test_threads_share_the_columns_of_one_row_group(part):
    table = pa.table(
        {f"c{n}": [[n, row] if n % 2 else str(row) for row in range(99)] for n in range(7)}
    )
    pq.write_table(table, part)
    found = batches(part, ParquetRows().on_threads(3), max_bytes=1000)
    assert [row for batch in found for row in batch.rows().to_pylist()] == table.to_pylist()
    one, two = (dv.read(part).statistics(dv.StatisticsOptions(workers=n)) for n in (1, 2))
    assert one == two


@pytest.mark.parametrize(
    ("error", "expected", "words"),
    [
        (pa.ArrowMemoryError("malloc of size 64 failed"), MemoryError, "Memory ran out"),
        (OSError("Out of memory: realloc failed"), MemoryError, "Memory ran out"),
        (OSError("Not yet implemented: DecodeArrow for DeltaLength"), FileError, "Upgrade"),
        (pa.ArrowNotImplementedError("LZO codec support not built"), FileError, "Upgrade"),
        (OSError("Cannot decrypt ColumnMetadata"), FileError, "encrypted"),
        (
            pa.ArrowNotImplementedError("not implemented for chunked array outputs"),
            FileError,
            "GiB",
        ),
    ],
)
def test_what_is_not_damage_is_not_skipped(error, expected, words, part, monkeypatch):
    def fail(streams):
        raise error

    part.write_bytes(parquet({"n": [1]}))
    monkeypatch.setattr(open_file, "_next_of_each", fail)
    with pytest.raises(expected, match=words) as raised:
        dv.read(part, on_damage="skip").to_arrow()
    assert "skip" not in str(raised.value).replace(str(part), "")


def test_an_encrypted_file_is_named(part):
    part.write_bytes(b"PARE" + bytes(range(200)) + b"PARE")
    with pytest.raises(FileError, match="is an encrypted Parquet file"):
        dv.read(part)


@pytest.mark.parametrize("sizes", [(3, 3), (3, 3, 3), (500, 3)])
@pytest.mark.parametrize("on_damage", ["fail", "skip"])
def test_files_that_were_joined_are_refused(sizes, on_damage, part):
    part.write_bytes(b"".join(parquet({"n": range(size)}, row_group_size=3) for size in sizes))
    with pytest.raises(FileError, match="joined end to end"):
        dv.read(part, on_damage=on_damage).to_arrow()


def test_joined_files_inside_a_value_and_padding_are_no_seam(part):
    value = 2 * parquet({"n": [1]})
    data = parquet({"file": [value]}, compression="none")
    footer = len(data) - 8 - int.from_bytes(data[-8:-4], "little")
    for padding in (0, 100_000):
        part.write_bytes(data[:footer] + bytes(padding) + data[footer:])
        assert dv.read(part).to_arrow()["file"].to_pylist() == [value]
