"""A batch is cut by what it expands to. A limit, or too little memory, is never damage."""

import resource
from pathlib import Path

import numpy as np
import pyarrow as pa
import pytest

import tfx_dataview as dv
from tfrecords import field, write_records
from tfx_dataview.errors import DecoderError
from tfx_dataview.protos import table
from tfx_dataview.protos.flat import FlatDecoder
from tfx_dataview.protos.plan import Plan
from tfx_dataview.protos.typed import Selection, TypedDecoder
from tfx_dataview.records.batches import RawBatch
from tfx_dataview.records.source import Source
from versions import versions

NAME = "LONG_" + "N" * 595
BUDGET = 200_000


@pytest.fixture(scope="module")
def m():
    unused = "".join(f"optional int32 f{n} = {n};" for n in range(10, 40))
    (version,) = versions(
        f"""2:enum E {{ {NAME} = 0; B = 1; }}
        message Context {{ repeated float values = 1 [packed = true];
            map<string, bytes> tags = 2; }}
        message Item {{ optional int32 n = 1; optional string note = 2 [default = "{NAME}"];
            {unused} }}
        optional Context context = 1; repeated Item items = 2; optional string title = 3;
        repeated E kinds = 4 [packed = true];"""
    )
    return version


@pytest.fixture
def small(monkeypatch):
    monkeypatch.setattr(table, "_BATCH_BYTES", BUDGET)


def record(m, number):
    context = {"values": [number] * 256, "tags": {"a": b"x" * 1000}}
    items = [{"n": n} for n in range(20)]
    return m.record(context=context, items=items, title=f"{number:>1000}", kinds=[0] * 40)


@pytest.mark.parametrize(
    ("columns", "rows"),
    [
        (["context", "items.n"], "items"),
        (["context.tags", "items.n"], "items"),
        (["title", "items.n"], "items"),
        (["kinds"], None),
        (["kinds", "items.n"], "items"),
    ],
)
def test_batches_are_cut_to_the_budget_and_lose_nothing(m, tmp_path, monkeypatch, columns, rows):
    records = [record(m, number) for number in range(40)]
    path = write_records(tmp_path / "part", records)
    plan = Plan.of(m.types, columns, rows=rows, enum_names=True)
    for decoder in (TypedDecoder(Selection(m.types, columns, rows)), FlatDecoder(plan)):
        monkeypatch.setattr(table, "_BATCH_BYTES", 1 << 30)
        whole, source = decoder(RawBatch.of(records)), Source([path], decoder)
        monkeypatch.setattr(table, "_BATCH_BYTES", BUDGET)
        monkeypatch.setattr(table, "_GROWTH", 1)
        parts = list(source.batches())
        assert whole.nbytes > 4 * BUDGET
        assert all(len(raw) == 1 or part.nbytes < 1.1 * BUDGET for part, raw in parts)
        assert pa.Table.from_batches(source.numbered(parts)) == pa.Table.from_batches([whole])


def test_defaults_are_charged_and_unused_fields_share_their_zeros(m, tmp_path, small):
    path = write_records(tmp_path / "part", [field(2, b"") * 100] * 100)
    notes = Source([path], FlatDecoder(Plan.of(m.types, ["items.note"])))
    assert max(part.nbytes for part, _ in notes.batches()) < 1.1 * BUDGET

    unused = [f"items.f{n}" for n in range(10, 40)]
    filled = FlatDecoder(Plan.of(m.types, unused, defaults=dict.fromkeys(unused, -1)))
    assert max(part.nbytes for part, _ in Source([path], filled).batches()) < 1.1 * BUDGET
    typed = TypedDecoder(Selection(m.types, unused, "items"))
    before = pa.total_allocated_bytes()
    ((columns, _),) = Source([path], typed).batches()
    assert len(columns) == 10_000 and pa.total_allocated_bytes() - before < BUDGET


def test_statistics_and_tf_data_are_whole_when_batches_are_cut(m, tmp_path, small, monkeypatch):
    path = write_records(tmp_path / "part", [record(m, number) for number in range(40)])
    records = dv.read(path, m.cls, columns=["context.values", "items.n"], rows="items")
    (dataset,) = records.statistics().datasets
    assert dataset.num_examples == 800
    assert {feature.num_stats.mean for feature in dataset.features} == {19.5, 9.5}

    batches = list(records.to_tf_dataset(15))
    firsts = [batch["context.values"].flat_values.numpy()[:: 256 * 20] for batch in batches]
    assert [len(each) for each in firsts] == [15, 15, 10]
    assert np.concatenate(firsts).tolist() == list(range(40))


@pytest.mark.slow
def test_a_graph_with_rows_is_cut_by_its_first_records(m, tmp_path, small, monkeypatch):
    class InTheGraph(dv.ProtoDecoder):
        def decode_record(self, records):
            return super().decode_record(records)

    monkeypatch.setattr(table, "_GROWTH", 1)
    path = write_records(tmp_path / "part", [m.record(title="t" * 500, items=[{}] * 20)] * 200)
    batches = list(dv.read(path, InTheGraph(m.cls, ["title"], rows="items")).batches(uniform=False))
    assert sum(map(len, batches)) == 4000 and max(each.nbytes for each in batches) < BUDGET


def test_a_raw_column_counts_for_each_row(m, tmp_path, small, monkeypatch):
    from tfx_bsl.tfxio.dataset_options import RecordBatchesOptions

    monkeypatch.setattr(table, "_GROWTH", 1)
    records = [record(m, number) for number in range(40)]
    read = dv.read(
        write_records(tmp_path / "part", records), m.cls, columns="items.n", rows="items"
    )
    options = RecordBatchesOptions(40, num_epochs=1, shuffle=False)
    batches = list(read.tfxio("raw").RecordBatches(options))
    assert max(batch.nbytes for batch in batches) < 1.1 * BUDGET
    raw = [each for batch in batches for each in batch["raw"].values.to_pylist()]
    assert raw == [each for each in records for _ in range(20)]


@pytest.mark.parametrize(
    "large",
    [field(4, bytes(4_000_000)), field(3, b"t" * 30_000) + field(2, b"") * 80_000],
    ids=["names", "rows"],
)
@pytest.mark.slow
def test_one_record_of_over_2_gib_is_named_before_it_is_made(m, tmp_path, large):
    path = write_records(tmp_path / "part", [record(m, 0), record(m, 1), large])
    columns = ["kinds", "title"]
    rows = "items" if len(large) < 1 << 20 else None
    typed = dv.read(path, m.cls, columns=columns, rows=rows, on_damage="skip")
    flat = dv.read(path, dv.ProtoDecoder(m.cls, columns, rows=rows, enum_names=True))
    for take in (typed.to_arrow, flat.statistics, lambda: list(flat.to_tf_dataset(2))):
        with pytest.raises(DecoderError, match=r"part, record 2: .* over 2 GiB") as caught:
            take()
        assert "skip" not in str(caught.value)


def test_too_little_memory_is_not_skipped_as_damage(m):
    batch = RawBatch.of([field(3, bytes(100 << 20))])
    source = Source([], TypedDecoder(Selection(m.types, ["title"])), on_damage="skip")
    pages = int(Path("/proc/self/statm").read_text().split()[0])
    limits = resource.getrlimit(resource.RLIMIT_AS)
    resource.setrlimit(resource.RLIMIT_AS, (pages * resource.getpagesize() + (80 << 20), limits[1]))
    try:
        with pytest.raises(MemoryError, match="too little memory"):
            list(source.decode(batch, losses=[]))
    finally:
        resource.setrlimit(resource.RLIMIT_AS, limits)
