"""What `convert` writes is read back by pyarrow, or compared with frames made by hand."""

import gzip
import os
import re

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import events
from containers import FORMATS, delimited
from tfrecords import example, frame, sequence_example, write_records


def written(folder):
    return sorted(str(path.relative_to(folder)) for path in folder.rglob("*") if path.is_file())


@pytest.fixture
def event_flags(tmp_path):
    (tmp_path / "event.proto").write_text(events.PROTO)
    return ["--descriptor-set", tmp_path / "event.proto", "--message", "Event"]


def test_days_with_different_features_get_one_schema(cli, tmp_path):
    write_records(tmp_path / "in/day=1/a.tfrecord", [example({"x": 1, "tags": "a"})])
    write_records(tmp_path / "in/day=2/a.gz", [example({"y": 0.5, "tags": ["b", "c"]})], "gzip")
    result = cli("convert", tmp_path / "in", "--to", "parquet", "--out", tmp_path / "out")
    assert (result.status, result.out) == (0, f"Wrote 2 records to 2 files in {tmp_path}/out.\n")
    assert written(tmp_path / "out") == ["day=1/a.parquet", "day=2/a.parquet"]
    first, second = (pq.ParquetFile(tmp_path / f"out/day={n}/a.parquet").read() for n in (1, 2))
    assert first.schema == second.schema
    assert first.to_pylist() == [{"tags": ["a"], "x": 1, "y": None}]
    assert second.to_pylist() == [{"tags": ["b", "c"], "x": None, "y": 0.5}]


def test_protos_keep_their_types(cli, tmp_path, event_flags):
    made = events.events(50)
    (tmp_path / "log").write_bytes(delimited([event.SerializeToString() for event in made]))
    cli("convert", tmp_path / "log", "--to", "parquet", "--out", tmp_path / "out", *event_flags)
    table = pq.read_table(tmp_path / "out/log.parquet")
    assert table["ts"].cast(pa.int64()).to_pylist() == [e.ts.ToNanoseconds() for e in made]
    assert table["clicked"].to_pylist() == [e.clicked for e in made]
    assert table["surface"].to_pylist() == [("HOME", "SEARCH", "CART")[e.surface] for e in made]
    assert list(map(dict, table["features"].to_pylist())) == [dict(e.features) for e in made]


def test_rows_and_fields_are_chosen(cli, tmp_path, event_flags):
    made = events.events(20)
    for name, part in ("a", made[:10]), ("b", made[10:]):
        write_records(tmp_path / "logs" / name, part)
    path = tmp_path / "logs"
    chosen = ["--rows", "items", "--field", "items.sku", "--field", "clicked"]
    cli("convert", path, "--to=parquet", "--out", tmp_path / "out", *event_flags, *chosen)
    assert pq.read_table(tmp_path / "out").to_pylist() == [
        {"items.sku": item.sku, "clicked": event.clicked, "record_index": number}
        for number, event in enumerate(made)
        for item in event.items
    ]


def test_sequences_and_chosen_features(cli, tmp_path):
    path = write_records(tmp_path / "s", [sequence_example({"id": 1, "m": "a"}, {"s": [2, 3]})])
    chosen = ["--field", "s", "--field", "m", "--bytes-feature", "m"]
    cli("convert", path, "--to=parquet", "--out", tmp_path / "out", *chosen)
    assert pq.read_table(tmp_path / "out").to_pylist() == [{"s": [2, 3], "m": b"a"}]


@pytest.mark.parametrize("source", FORMATS, ids=str)
def test_every_container_becomes_tfrecord_with_the_same_bytes(cli, tmp_path, source):
    records = [example({"n": n}) for n in range(5)]
    source.write(tmp_path / "in", records)
    out = tmp_path / "out"
    assert cli("convert", tmp_path / "in", "--to=tfrecord", "--out", out, *source.flags).status == 0
    (name,) = written(out)
    assert name.endswith(".tfrecord.gz")
    assert gzip.decompress((out / name).read_bytes()) == b"".join(map(frame, records))


@pytest.mark.parametrize("to", ["parquet", "tfrecord"])
def test_a_file_is_whole_or_absent_and_the_advice_to_skip_works(cli, tmp_path, to):
    write_records(tmp_path / "in/a", [example({"x": 1})])
    write_records(tmp_path / "in/b", [*(example({"x": n}) for n in range(20)), b"\x0a\x05"])
    command = ["convert", tmp_path / "in", "--to", to, "--compression=none", "--out"]
    failed = cli(*command, tmp_path / "out")
    assert failed.status == 1
    assert "in/b, record 20" in failed.err
    assert "--on-damage skip" in failed.err
    assert set(written(tmp_path / "out")) <= {f"a.{to}"}
    skipped = cli(*command, tmp_path / "again", "--on-damage", "skip")
    assert "Wrote 21 records to 2 files" in skipped.out
    assert skipped.err.count("record 20") == 1


def test_nothing_is_overwritten_unasked_and_an_input_never(cli, tmp_path):
    path = write_records(tmp_path / "in/a.tfrecord", [example({"x": 1})])
    command = ["convert", path, "--to=tfrecord", "--compression=none", "--out"]
    assert cli(*command, tmp_path / "out").status == 0
    assert "--overwrite" in cli(*command, tmp_path / "out").err
    assert cli(*command, tmp_path / "out", "--overwrite").status == 0
    os.symlink(tmp_path / "in", tmp_path / "link")
    for out in (tmp_path / "in", tmp_path / "link", f"file://{tmp_path}/in/"):
        assert "read by this command" in cli(*command, out, "--overwrite").err


def test_names_that_differ_only_in_their_suffix_stay_apart(cli, tmp_path):
    write_records(tmp_path / "in/a", [example({"x": 1})])
    write_records(tmp_path / "in/a.gz", [example({"x": 2})], "gzip")
    cli("convert", tmp_path / "in", "--to=parquet", "--out", tmp_path / "out")
    assert sorted(pq.read_table(tmp_path / "out")["x"].to_pylist()) == [1, 2]


def test_splits_stay_splits(cli, tmp_path):
    for split in ("train", "eval"):
        write_records(tmp_path / f"in/Split-{split}/data.gz", [example({"s": split})], "gzip")
    cli("convert", tmp_path / "in", "--to=parquet", "--out", tmp_path / "out")
    assert written(tmp_path / "out") == ["Split-eval/data.parquet", "Split-train/data.parquet"]
    assert set(cli("stats", tmp_path / "out", "--json").datasets) == {"train", "eval"}


def test_a_large_file_is_written_in_row_groups(cli, tmp_path):
    path = write_records(tmp_path / "a", (example({"b": os.urandom(1 << 20)}) for _ in range(80)))
    cli("convert", path, "--to=parquet", "--compression=none", "--out", tmp_path / "out")
    metadata = pq.read_metadata(tmp_path / "out/a.parquet")
    assert (metadata.num_rows, metadata.num_row_groups > 1) == (80, True)


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--to=tfrecord", "--compression=zstd"], "Give --compression gzip or none"),
        (["--to=tfrecord", "--field=x"], "Leave out --field"),
        (["--to=parquet", "--field=xx"], "No record has a feature 'xx'"),
    ],
)
def test_options_that_cannot_work_are_refused(cli, tmp_path, flags, message):
    path = write_records(tmp_path / "a", [example({"x": 1})])
    result = cli("convert", path, "--out", tmp_path / "out", *flags)
    assert (result.status, message in result.err) == (1, True)
    assert not (tmp_path / "out").exists()


def test_the_advice_on_gos_zero_time_works(cli, tmp_path, event_flags):
    path = write_records(tmp_path / "log", [events.types().Event(ts={"seconds": -62135596800})])
    command = ["convert", path, "--to=parquet", "--out", tmp_path / "out", *event_flags]
    flags = re.search(r"Pass (--field \S+ --field \S+),", cli(*command).err)[1].split()
    assert cli(*command, *flags).status == 0
    assert pq.read_table(tmp_path / "out")["ts.seconds"].to_pylist() == [-62135596800]
