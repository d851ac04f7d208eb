"""What every container has to do, whatever its compression."""

import contextlib
import dataclasses
import os
import pickle
import random
import tracemalloc

import pyarrow as pa
import pytest

import tfx_dataview as dv
from containers import FORMATS
from file_cases import flipped
from tfrecords import example
from tfx_dataview.errors import FileError
from tfx_dataview.files.finding import find_files
from tfx_dataview.records import sharding
from tfx_dataview.records.containers.choosing import choose_container
from tfx_dataview.records.examples.feature_decoder import FeatureDecoder
from tfx_dataview.records.source import Source

pytestmark = pytest.mark.parametrize("form", FORMATS, ids=str)
DECODER = FeatureDecoder()
EXAMPLES = [example({"id": n, "text": "ab" * n}) for n in range(6)]


def source_of(form, folder, on_damage="fail"):
    paths, options = find_files(folder), form.options
    named = options.get("container", "auto"), options.get("record_column")
    source = Source(paths, on_damage=on_damage, container=choose_container(paths, *named))
    return pickle.loads(pickle.dumps(source))


def placed(batches):
    return [
        ((batch.path, index), record)
        for batch in batches
        for index, record in zip(batch.indices.tolist(), batch.to_list(), strict=True)
    ]


def test_any_limits_and_shards_give_every_record_once_with_its_place(form, tmp_path, monkeypatch):
    monkeypatch.setattr(sharding, "MIN_SHARD_BYTES", 100)
    rng = random.Random(0)
    sizes = [0, 1, 127, 128, 300, 16_384][form.container == "message" :]
    records = [b"\0" * (n > 0) + rng.randbytes(n)[1:] for n in rng.choices(sizes, k=40)]
    expected = list(zip(form.write(tmp_path, records), records, strict=True))
    source = source_of(form, tmp_path)
    for parts, limit, size in [(1, 1000, 1 << 24), (1, 3, 1), (3, 7, 200), (90, 1000, 20_000)]:
        shards = source.shards(parts)
        limits = {"max_records": limit, "max_bytes": size}
        batches = [batch for shard in shards for batch in source.raw_batches(shard, **limits)]
        assert placed(batches) == expected
        assert all(0 < len(batch) <= limit for batch in batches)
        assert sum(b.file_bytes for b in batches) <= sum(map(os.path.getsize, source.paths))
        splits = form.container == "parquet" or not form.compression
        assert len(shards) >= min(parts, 3) or not splits


def test_a_file_without_records(form, tmp_path):
    """As one message, no bytes are a record."""
    (tmp_path / "part").write_bytes(form.encode([]))
    found = placed(source_of(form, tmp_path / "part").raw_batches())
    assert [record for _, record in found] == [b""] * (form.container == "message")


def test_a_cut_is_an_error_that_names_the_file(form, tmp_path):
    records = EXAMPLES[: 1 if form.container == "message" else 3]
    data, path = form.encode(records), tmp_path / "cut"
    # Nothing can show a cut between two records of a plain file.
    unseen = {len(form.encode(records[:n])) for n in range(3)} if not form.compression else ()
    for size in range(1, len(data), 1 + len(data) // 150):
        if size in unseen and form.container != "parquet":
            continue
        path.write_bytes(data[:size])
        source = source_of(form, path, "skip").with_decoder(DECODER)
        losses = []
        kept = [record for _, record in placed(each.raw for each in source.batches(losses=losses))]
        assert kept == records[: len(kept)]
        assert [loss.path for loss in losses] == [str(path)], size
        with pytest.raises(dv.RecordError, match=r"cut, record \d+: .*set on_damage to 'skip'"):
            list(dataclasses.replace(source, on_damage="fail").batches())


def test_a_changed_byte_gives_our_error_or_else_records(form, tmp_path):
    records = EXAMPLES[: 1 if form.container == "message" else 4]
    data, path = form.encode(records), tmp_path / "changed"
    has_checksums = form.container == "tfrecord" or (
        form.compression == "gzip" and form.container != "parquet"
    )
    for position in range(4, len(data), 1 + len(data) // 100):
        path.write_bytes(flipped(data, position))
        losses = []
        with contextlib.suppress(FileError):
            found = placed(source_of(form, path, "skip").raw_batches(losses=losses))
            assert losses or not has_checksums or [record for _, record in found] == records


def test_a_record_that_does_not_decode_is_named_and_can_be_skipped(form, tmp_path):
    places = form.write(tmp_path, [*EXAMPLES[:2], b"\x0a\x7f", *EXAMPLES[2:]])
    with pytest.raises(dv.RecordError, match="does not decode") as raised:
        dv.read(tmp_path, **form.options).to_arrow()
    assert (raised.value.path, raised.value.index) == places.pop(2)
    with pytest.warns(dv.DataViewWarning, match="does not decode"):
        table = dv.read(tmp_path, on_damage="skip", with_origin=True, **form.options).to_arrow()
    assert table["id"].to_pylist() == list(range(6))
    assert (
        list(zip(*table.select(["_file", "_record"]).to_pydict().values(), strict=True)) == places
    )


@pytest.mark.parametrize("on_damage", ["fail", "skip"])
@pytest.mark.parametrize("other", [b"id,name\n1,a\n2,b\n" * 9, b"Obj\x01" + bytes(90)], ids=len)
def test_a_file_of_another_format_is_refused(form, other, on_damage, tmp_path):
    form.write(tmp_path, EXAMPLES)
    (tmp_path / "stray").write_bytes(other)
    with pytest.raises(FileError, match="stray is"):
        list(source_of(form, tmp_path, on_damage).raw_batches())


def test_memory_does_not_follow_the_size_of_the_data(form, tmp_path):
    form.write(tmp_path, [b"\0" + random.Random(n).randbytes(1024) * 128 for n in range(192)])
    source, before, most, count = source_of(form, tmp_path), pa.total_allocated_bytes(), 0, 0
    tracemalloc.start()
    try:
        for batch in source.raw_batches(max_bytes=1 << 20):
            most, count = max(most, pa.total_allocated_bytes() - before), count + len(batch)
        most += tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert count == 192
    assert most < 16 << 20  # The records are 24 MiB.


def test_every_reader_takes_it(form, tmp_path):
    form.write(tmp_path / "day=1", EXAMPLES[:4])
    form.write(tmp_path / "day=2", EXAMPLES[4:])
    records = dv.read(tmp_path, columns=["id"], **form.options)
    assert records.to_pandas()["id"].tolist() == list(range(6))
    assert records.statistics().datasets[0].features[0].num_stats.mean == 2.5
    parts = [records.shard(index, 3).batches(2, shuffle=True, seed=0) for index in range(3)]
    ids = [n for part in parts for batch in part for n in batch["id"].to_pylist()]
    assert sorted(ids) == list(range(6))
    if form.compression == "zstd":  # Graphs are slow to make, and see no compression.
        batches = records.to_tf_dataset(4)
        assert [n for batch in batches for n in batch["id"].numpy().ravel()] == list(range(6))
