import collections
import json
import os
import random
from pathlib import Path

import numpy as np
import pytest
import tensorflow as tf
from tfx import v1 as tfx
from tfx.components.example_gen import base_example_gen_executor as stock
from tfx.types import standard_artifacts

import shop
import tfx_dataview as dv
from containers import Format, delimited, parquet
from file_cases import flipped
from pipelines import BEAM_ARGS
from tfrecords import example, frame, write_records
from tfx_dataview.beam import import_records, parcels
from tfx_dataview.beam.damage_list import Damage, read_damage
from tfx_dataview.executors import example_gen

BAD = b"\x0a\x7f"
PROTO = tfx.proto.PayloadFormat.FORMAT_PROTO


@pytest.fixture(scope="module")
def orders():
    return list(shop.orders(300))


@pytest.fixture
def typed(tmp_path):
    (tmp_path / "shop.desc").write_bytes(shop.descriptors().SerializeToString())
    return {"descriptor_set": tmp_path / "shop.desc", "message_type": "shop.Order"}


@pytest.fixture
def run(tmp_path):
    """Run the executor alone, on the folder `data`, and return its artifact."""

    def run(**arguments):
        examples = standard_artifacts.Examples()
        examples.uri = str(tmp_path / f"out-{len(list(tmp_path.glob('out-*')))}")
        properties = dv.DataViewExampleGen(tmp_path / "data", **arguments).exec_properties
        executor = example_gen.Executor(example_gen.Executor.Context(list(BEAM_ARGS)))
        executor.Do({}, {"examples": [examples]}, properties)
        return examples

    return run


def splits_of(examples):
    """Read by TensorFlow."""

    def read(name):
        files = sorted(tf.io.gfile.glob(f"{examples.uri}/Split-{name}/*.gz"))
        batches = tf.data.TFRecordDataset(files, "GZIP").batch(10_000).as_numpy_iterator()
        return [record for batch in batches for record in batch]

    return {name: read(name) for name in json.loads(examples.split_names)}


def stock_split(record, **config):
    return ("train", "eval")[stock._PartitionFn(record, 2, [2, 3], tfx.proto.SplitConfig(**config))]


@pytest.mark.parametrize(
    "form",
    [Format("delimited", "zstd"), Format("message"), Format("parquet", "gzip")],
    ids=str,
)
def test_each_record_goes_to_the_split_that_tfx_gives_it(form, orders, typed, run, tmp_path):
    form.write(tmp_path / "data", orders[:60])
    examples = run(**typed, **({} if form.container == "delimited" else form.options))
    found = [(record, name) for name, part in splits_of(examples).items() for record in part]
    assert sorted(found) == sorted((record, stock_split(record)) for record in orders[:60])
    assert examples.get_string_custom_property("payload_format") == "FORMAT_PROTO"
    assert read_damage(examples.uri) == []


def test_a_key_stays_in_one_split(orders, typed, run, tmp_path):
    write_records(tmp_path / "data/part", orders)
    splits = collections.defaultdict(set)
    for name, records in splits_of(run(**typed, split_by="record_index")).items():
        for record in records:
            splits[shop.order_class().FromString(record).record_index].add(name)
    keys = {n: tf.train.Example.FromString(example({"k": n})) for n in range(5)}
    assert splits == {n: {stock_split(key, partition_feature_name="k")} for n, key in keys.items()}


def test_examples_split_by_a_feature_as_in_tfx(run, tmp_path):
    records = [example({"user": f"é{n % 40}", "n": n}) for n in range(200)]
    write_records(tmp_path / "data/part", [*records, example({"n": 1})])
    with pytest.warns(dv.DataViewWarning, match="at least 1"):
        examples = run(split_by="user", max_damaged=1)
    for name, part in splits_of(examples).items():
        parsed = map(tf.train.Example.FromString, part)
        assert {stock_split(each, partition_feature_name="user") for each in parsed} == {name}
    ((_, index, _, reason),) = read_damage(examples.uri)
    assert index == 200 and "no value of 'user'" in reason
    assert examples.get_string_custom_property("payload_format") == "FORMAT_TF_EXAMPLE"


def test_damage_is_dropped_up_to_the_limit_and_listed(orders, typed, run, tmp_path, monkeypatch):
    monkeypatch.setattr(parcels, "_TASK_FILES", 1)  # The limit is of all workers together.
    first = write_records(tmp_path / "data/a", [*orders[:7], BAD, *orders[7:100]], "gzip")
    second = tmp_path / "data/b"
    second.write_bytes(flipped(b"".join(map(frame, orders[100:])), len(frame(orders[100])) + 2))

    with pytest.raises(Exception, match=r"data/[ab], record [71]: .* set max_damaged"):
        run(**typed)
    with pytest.raises(Exception, match=r"at least 2 damaged .* is 1\. The first is .*a, record 7"):
        run(**typed, max_damaged=1)
    with pytest.warns(dv.DataViewWarning, match=r"at least 2\. .*damaged\.json"):
        examples = run(**typed, max_damaged=2)

    kept = [record for part in splits_of(examples).values() for record in part]
    assert sorted(kept) == sorted(orders[:101] + orders[102:])
    listed = json.loads(Path(examples.uri, "damaged.json").read_text())["damaged"]
    assert [(each["file"], each["index"]) for each in listed] == [(first, 7), (str(second), 1)]
    assert examples.get_int_custom_property("damaged") == 2


def test_the_loss_of_a_long_stretch_does_not_count_as_one_record(orders, typed, run, tmp_path):
    (tmp_path / "data").mkdir()
    broken = delimited(orders[:50]) + b"\xff" * 6 + delimited(orders[50:])
    (tmp_path / "data/part").write_bytes(broken)
    with pytest.raises(Exception, match=r"record 50: .* no max_damaged allows it"):
        run(**typed, max_damaged=10)


def test_sorted_logs_come_out_shuffled_and_the_same_each_time(run, tmp_path, monkeypatch):
    monkeypatch.setattr(import_records, "_FILE_BYTES", 16 << 10)
    monkeypatch.setattr(parcels, "_TASK_FILES", 2)
    for day in range(4):
        write_records(tmp_path / f"data/{day}", [b"%08d" % (day * 1500 + n) for n in range(1500)])
    one_split = {"input_config": tfx.proto.Input(splits=[{"name": "all", "pattern": "*"}])}
    arguments = {**one_split, "output_config": tfx.proto.Output(), "payload_format": PROTO}
    examples = run(**arguments)
    order = list(map(int, splits_of(examples)["all"]))

    assert len(os.listdir(f"{examples.uri}/Split-all")) > 2
    assert sorted(order) == list(range(6000))
    # In a random order each has a standard deviation of 0.013.
    assert abs(np.corrcoef(order, range(6000))[0, 1]) < 0.05
    assert abs(np.corrcoef(order[1:], order[:-1])[0, 1]) < 0.05
    assert list(map(int, splits_of(run(**arguments))["all"])) == order


def test_a_split_without_records_is_a_valid_file_and_a_warning(run, tmp_path):
    write_records(tmp_path / "data/train/part", [example({"x": 1})])
    write_records(tmp_path / "data/eval/part", [], "gzip")
    splits = [{"name": name, "pattern": f"{name}/*"} for name in ("train", "eval")]
    with pytest.warns(dv.DataViewWarning, match="'eval' has no records"):
        examples = run(input_config=tfx.proto.Input(splits=splits))
    assert splits_of(examples) == {"train": [example({"x": 1})], "eval": []}


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ({"split_by": "coupons"}, "one integer, string or enum"),
        ({"split_by": "customer.contry"}, "did you mean"),
        ({"message_type": "shop.Part", "max_damaged": 1000}, "do not look like shop.Part"),
        ({"descriptor_set": None, "message_type": None}, "Give descriptor_set and message_type"),
        ({"message_type": None}, "together"),
        ({"container": "delimted"}, "did you mean delimited"),
        ({"max_damaged": -1}, "max_damaged"),
        ({"payload_format": tfx.proto.PayloadFormat.FORMAT_PARQUET}, "give record_column"),
    ],
)
def test_what_cannot_work_is_refused_before_beam(arguments, words, orders, typed, run, tmp_path):
    write_records(tmp_path / "data/part", orders[:20])
    with pytest.raises(dv.DataViewError, match=words):
        run(**typed | arguments)


def test_a_parquet_file_needs_its_column_named(run, tmp_path):
    (tmp_path / "data").mkdir()
    (tmp_path / "data/part").write_bytes(parquet({"payload": [b""]}))
    with pytest.raises(dv.DataViewError, match="record_column"):
        run()


def test_a_stored_list_of_damage_opens():
    folder = Path(__file__).parents[1] / "stored" / "damaged-v1"
    reason = "the record fails its checksum. This record is lost."
    assert read_damage(str(folder)) == [Damage("logs/part-0", 41, 1, reason)]


@pytest.mark.slow
def test_dates_partitions_and_the_cache_with_stock_components(workspace, tmp_path):
    def write(day, hour, count):
        records = [example({"x": random.Random(n).random(), "day": day}) for n in range(count)]
        Format("delimited", "gzip").write(tmp_path / f"logs/2024-01-0{day}/hour={hour}", records)

    def count(**arguments):
        config = tfx.proto.Input(splits=[{"name": "all", "pattern": "{YYYY}-{MM}-{DD}/*"}])
        records = dv.DataViewExampleGen(tmp_path / "logs", config, **arguments)
        statistics = tfx.components.StatisticsGen(records.outputs["examples"])
        workspace.run(records, statistics, cache=True)
        total = sum(workspace.statistics(statistics, s).num_examples for s in ("train", "eval"))
        return workspace.output(records, "examples").span, total, workspace.states(records)[-1]

    write(1, 0, 20)
    write(2, 0, 30)
    write(2, 1, 31)
    january_1 = 19723  # Days since 1970.
    assert count() == (january_1 + 1, 61, "COMPLETE")
    assert count() == (january_1 + 1, 61, "CACHED")
    write(2, 1, 35)  # TFX's own fingerprint does not look inside a folder.
    assert count() == (january_1 + 1, 65, "COMPLETE")
    first = {"start_span_number": january_1, "end_span_number": january_1}
    assert count(range_config=tfx.proto.RangeConfig(static_range=first))[:2] == (january_1, 20)
