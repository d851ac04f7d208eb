"""`head --where`."""

import datetime
import decimal

import pyarrow as pa
import pytest

import shop
from containers import parquet
from tfrecords import example, example_list, sequence_example, write_records


@pytest.fixture(scope="module")
def orders(tmp_path_factory):
    """The messages, and the arguments that name their two files and their type."""
    folder = tmp_path_factory.mktemp("orders")
    records = list(shop.orders(60))
    write_records(folder / "data/a", records[:30], "gzip")
    write_records(folder / "data/b", records[30:])
    (folder / "shop.desc").write_bytes(shop.descriptors().SerializeToString())
    flags = [folder / "data", "--descriptor-set", folder / "shop.desc", "--message", "Order"]
    return list(map(shop.order_class().FromString, records)), flags


def test_one_record_by_its_id_with_its_file_and_index(orders, cli):
    result = cli("head", *orders[1], "--where", "id=order-0-41")
    assert result.out.startswith(f'# {orders[1][0]}/b, record 11\nid: "order-0-41"\n')
    assert result.out.count("# ") == 1


@pytest.mark.parametrize(
    ("conditions", "holds"),
    [
        (["customer.tier=GOLD"], lambda order: order.customer.tier == 2),
        (["carrier=Päckchen Post"], lambda order: order.carrier == "Päckchen Post"),
        (["items.tags="], lambda order: any("" in item.tags for item in order.items)),
        (["express=false", "gift=1"], lambda order: not order.express and order.gift == 1),
        (["coupons=3", "coupons=3"], lambda order: 3 in order.coupons),
        (["scores[risk]=inf"], lambda order: order.scores["risk"] == float("inf")),
        (["paid=2023-11-14T23:36:40Z"], lambda order: order.paid.seconds == 1_700_005_000),
    ],
)
def test_any_field_of_a_proto(conditions, holds, orders, cli):
    flags = [f"--where={each}" for each in conditions]
    expected = [order.id for order in orders[0] if holds(order)]
    found = cli("head", *orders[1], *flags, "--json", "-n", "all").lines
    assert [each["id"] for each in found] == expected != []
    first = cli("head", *orders[1], *flags, "--json", "-n", 2, "--field", "id").lines
    assert first == [{"id": [each]} for each in expected[:2]]


@pytest.mark.parametrize(
    "record",
    [
        lambda n: example({"n": n, "x": [0.1 * (n == 2), 7.0]}),
        lambda n: sequence_example({"n": n}, {"x": [[7.0], [0.1 * (n == 2)]]}),
        lambda n: example_list({"n": n}, [{"y": 1}, {"x": 0.1 * (n == 2)}]),
    ],
)
def test_a_feature_at_any_depth(record, cli, tmp_path):
    write_records(tmp_path / "a", [record(n) for n in range(4)])
    assert [each["n"] for each in cli("head", tmp_path, "--where=x=0.1", "--json").lines] == [[2]]


def test_matches_in_many_batches_and_in_files_that_lack_the_feature(cli, tmp_path):
    rare, plain = example({"id": "a=b"}), example({"n": 1})
    write_records(tmp_path / "a", [plain])
    write_records(tmp_path / "b", [rare, *[plain] * 140_000, rare, plain, rare])
    headings = cli("head", tmp_path, "--where", "id=a=b").out.splitlines()[::3]
    assert headings == [f"# {tmp_path}/b, record {n}" for n in (0, 140_001, 140_003)]


def test_a_table_by_a_column_that_is_not_shown(cli, tmp_path):
    columns = {
        "n": [1, 2, 3],
        "user": [{"id": 2**63 - 1}, None, {"id": 5}],
        "kind": pa.array(["a", "b", "b"]).dictionary_encode(),
        "day": [datetime.date(2026, 3, day) for day in (1, 1, 2)],
    }
    (tmp_path / "t.parquet").write_bytes(parquet(columns, row_group_size=2))
    for condition, found in {
        f"user.id={2**63 - 1}": [1],
        "kind=b": [2, 3],
        "day=2026-03-02": [3],
    }.items():
        lines = cli("head", tmp_path, "--where", condition, "--field=n", "--json").lines
        assert lines == [{"n": n} for n in found]


@pytest.mark.parametrize("value", [datetime.time(10, 30), decimal.Decimal("-9.99")])
def test_a_value_as_head_prints_it(value, cli, tmp_path):
    (tmp_path / "t").write_bytes(parquet({"x": [None, value]}))
    assert cli("head", tmp_path / "t", "--where", f"x={value}", "--json").lines == [
        {"x": str(value)}
    ]
    for wrong in "noon", "inf":
        assert f"'{wrong}' is not" in cli("head", tmp_path / "t", "--where", f"x={wrong}").err


def test_a_view_with_many_rows_gives_whole_records(orders, cli, tmp_path):
    import tfx_dataview as dv
    from tfx_dataview.views.store import save_view

    fields = ["id", "items.returned"]
    decoder = dv.ProtoDecoder(shop.order_class(), fields, rows="items")
    save_view(decoder, tmp_path / "view")
    flags = ["--view", tmp_path / "view", "--where=items.returned=1", "--json", "-n", "all"]
    returned = (order for order in orders[0] if any(item.returned for item in order.items))
    expected = [[order.id] for order in returned for _ in order.items]
    assert [row["id"] for row in cli("head", orders[1][0], *flags).lines] == expected


def test_no_match_is_said(orders, cli):
    assert cli("head", *orders[1], "--where=id=x") == (0, "", "warning: No record has id=x.\n")


@pytest.mark.parametrize(
    ("condition", "words"),
    [
        ("id", "expected PATH=VALUE"),
        ("carier=x", "did you mean carrier"),
        ("gift=yes", "gift is of type int32, and 'yes' is not"),
        ("customer=x", "customer has fields"),
        ("customer.tier=GOLDEN", "did you mean GOLD"),
        ("customer.tier=2", "It has BASIC, SILVER, GOLD"),
    ],
)
def test_a_condition_that_cannot_hold_is_refused(condition, words, orders, cli):
    status, out, err = cli("head", *orders[1], "--where", condition, "--on-damage=skip")
    assert status and not out and words in err
