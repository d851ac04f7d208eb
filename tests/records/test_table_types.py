"""Files that differ in how they lay a column out are one table."""

import datetime as dt
import itertools
import pickle
from decimal import Decimal

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import tfx_dataview as dv
from tfx_dataview.errors import FileError
from tfx_dataview.records.table_types import promoted_without_arrow

INT, TEXT, NOON = pa.int64(), pa.string(), dt.datetime(2024, 1, 1, 12)
CODED = pa.dictionary(pa.int32(), TEXT)
PAIRS = {
    "large list": ([1, None], pa.list_(INT), [2], pa.large_list(INT)),
    "element": (["a"], pa.list_(TEXT), ["b"], pa.list_(pa.field("element", TEXT))),
    "not null": ([None], pa.list_(INT), [2], pa.list_(pa.field("item", INT, False))),
    "fixed size": ([1], pa.list_(INT), [2, 3], pa.list_(INT, 2)),
    "only empty lists": ([], pa.list_(pa.null()), ["a"], pa.large_list(pa.large_string())),
    "coded": (["a"], pa.list_(CODED), ["b"], pa.list_(TEXT)),
    "widths": (-1, pa.int8(), 2**32 - 1, pa.uint32()),
    "a null made floats": (3, INT, 0.5, pa.float64()),
    "units": (NOON, pa.timestamp("ms"), NOON, pa.timestamp("ns")),
    "scales": (Decimal("1.5"), pa.decimal128(2, 1), Decimal("10.25"), pa.decimal128(4, 2)),
    "map": ([("a", 1)], pa.map_(TEXT, pa.int8()), [("a", 2.5)], pa.map_(TEXT, pa.float32())),
}


def write(folder, *columns):
    for number, column in enumerate(columns):
        pq.write_table(pa.table({"c": column}), folder / f"{number}.parquet", version="2.6")
    return dv.read(folder)


@pytest.mark.parametrize("is_nested", [False, True])
@pytest.mark.parametrize("name", PAIRS)
def test_shards_that_differ_are_one_table(name, is_nested, tmp_path):
    one, its_type, other, other_type = PAIRS[name]
    if is_nested:
        one, other = ([{"x": value}, None] for value in (one, other))
        its_type, other_type = (pa.list_(pa.struct({"x": kind})) for kind in (its_type, other_type))
    records = write(tmp_path, pa.array([None, one], its_type), pa.array([other], other_type))
    table = records.to_arrow()
    table.validate(full=True)
    assert table["c"].to_pylist() == [None, one, other]
    assert sum(map(len, records.batches(2, shuffle=True))) == len(records.to_pandas()) == 3
    assert records.statistics() == dv.read(table).statistics()


@pytest.mark.parametrize("blank", [pa.nulls(2, pa.float64()), pa.array([], pa.int32())], ids=len)
@pytest.mark.parametrize("value", ["a", True, [1], {"x": 1}, NOON], ids=str)
def test_a_shard_with_no_values_has_no_say_in_the_type(blank, value, tmp_path):
    """pandas writes a column of NaN as doubles, and DuckDB has written NULL as an integer."""
    records, nulls = write(tmp_path, blank, [value], blank), [None] * len(blank)
    table = pa.table({"c": [*nulls, value, *nulls]})
    assert records.to_arrow()["c"].to_pylist() == table["c"].to_pylist()
    assert records.statistics() == dv.read(table).statistics()


def test_a_clash_names_the_files_that_have_values(tmp_path):
    records = write(tmp_path, pa.nulls(1, INT), [None, 1], ["a"])
    with pytest.raises(FileError, match=r"int64 in \S*1\.parquet, and string in \S*2\.parquet"):
        records.to_arrow()


def test_a_type_of_polars_that_arrow_lacks():
    pl = pytest.importorskip("polars")
    with pytest.raises(dv.DataViewError, match="one type that Arrow has"):
        dv.read(pl.DataFrame({"c": pl.Series([1], dtype=pl.Int128)}))


def test_a_struct_that_gained_a_field(tmp_path):
    records = write(tmp_path, [{"a": 1}, None], [{"b": ["x"], "a": 2}])
    expected = [{"a": 1, "b": None}, None, {"a": 2, "b": ["x"]}]
    assert pickle.loads(pickle.dumps(records)).to_arrow()["c"].to_pylist() == expected
    chosen = dv.read(tmp_path, columns=["c.b"]).to_arrow()
    assert chosen.to_pydict() == {"c.b": [None, None, ["x"]]}


@pytest.mark.parametrize(
    ("one", "other"),
    [
        ([2**60 + 1], [0.5]),
        ([dt.datetime.max], pa.array([1], pa.timestamp("ns"))),
        (pa.array([2**64 - 1], pa.uint64()), [-1]),
        ([[{"a": 1}]], [[{"a": "x"}]]),
        ([NOON], [NOON.replace(tzinfo=dt.timezone.utc)]),
    ],
)
def test_no_value_is_changed_to_fit(one, other, tmp_path):
    write(tmp_path, one, other)
    with pytest.raises(FileError, match=r"column 'c' is .* in .*0\.parquet.* one type") as raised:
        dv.read(tmp_path, on_damage="skip").to_arrow()
    assert raised.value.arguments == ["columns"]


@pytest.mark.skipif(pa.__version__.startswith("10."), reason="It is the one that needs ours")
def test_our_promotions_are_arrows():
    numbers = [pa.from_numpy_dtype(np.dtype(a + b)) for a in "iu" for b in "1248"]
    times = [make(unit) for make in (pa.timestamp, pa.duration) for unit in ("ms", "us", "ns")]
    others = [pa.float32(), pa.float64(), pa.bool_(), pa.time32("ms"), pa.time64("us")]
    others += [pa.timestamp("us", "UTC"), TEXT, pa.large_string(), pa.binary(), pa.large_binary()]
    for pair in itertools.permutations([*numbers, *times, *others], 2):
        try:
            schemas = [pa.schema({"c": kind}) for kind in pair]
            expected = pa.unify_schemas(schemas, promote_options="permissive").types[0]
        except pa.ArrowTypeError:
            expected = None
        assert promoted_without_arrow(*pair) == expected, pair


def test_small_dictionaries_that_differ_can_be_shuffled():
    codes = pa.array(range(100), pa.int8())
    parts = [pa.DictionaryArray.from_arrays(codes, [f"{p}{n}" for n in range(100)]) for p in "ab"]
    table = pa.table({"c": pa.chunked_array(parts)})
    records = dv.read(table)
    mixed = pa.Table.from_batches(records.batches(shuffle=True), records.schema)
    assert sorted(mixed["c"].to_pylist()) == sorted(table["c"].to_pylist())


@pytest.mark.skipif(not hasattr(pa, "list_view"), reason="This pyarrow has no views")
def test_views_and_runs_are_read_as_plain_columns():
    import pyarrow.compute as pc

    text = pa.array(["a", "a", None], pa.string_view())
    lists = pa.array([["a"], None, []], pa.list_view(pa.string_view()))
    table = pa.table({"t": text, "l": lists, "r": pc.run_end_encode(pa.array([1, 1, 2]))})
    records = dv.read(table)
    assert records.shard(0, 2).to_arrow().to_pylist() == table.to_pylist()[::2]
    assert records.statistics() == dv.read(pa.table(table.to_pydict())).statistics()


def test_structs_that_arrow_cannot_take_apart_are_refused():
    union = pa.UnionArray.from_sparse(pa.array([0], pa.int8()), [pa.array([1])])
    for fields, words in [([pa.array([1])] * 2, "two fields named 'x'"), ([union], "a union")]:
        table = pa.table({"c": pa.StructArray.from_arrays(fields, ["x"] * len(fields)), "n": [1]})
        with pytest.raises(FileError, match=words):
            dv.read(table)
        assert dv.read(table, columns=["n"]).to_numpy()["n"] == [1]


def test_a_zone_that_this_system_lacks_gives_utc():
    table = pa.table({"t": pa.array([86_400], pa.timestamp("s", "Mars/Olympus"))})
    assert dv.read(table).to_pandas()["t"][0] == dt.datetime(1970, 1, 2, tzinfo=dt.timezone.utc)


def test_lists_and_maps_of_any_layout_reach_pandas():
    pairs = pa.array([[2**62 + 1, None], None, [3, 4]], pa.list_(INT, 2))
    by_list = pa.array([[([1], 2)], None, []], pa.map_(pa.list_(INT), INT))
    records = dv.read(pa.table({"pairs": pairs, "by_list": by_list}))
    assert records.to_pandas().to_dict("list") == {
        "pairs": pairs.to_pylist(),
        "by_list": by_list.to_pylist(),
    }
    assert dv.read(pa.table({"p": pairs[2:]})).to_numpy()["p"].tolist() == [[3, 4]]
