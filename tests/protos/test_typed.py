"""`dv.read` with a message type."""

import datetime
import multiprocessing
import pickle
import subprocess
import sys
import warnings

import duckdb
import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from google.protobuf import struct_pb2
from tensorflow_serving.apis.prediction_log_pb2 import PredictionLog

import tfx_dataview as dv
from events import PROTO, START, events, types
from proto_cases import compile_types, records_of
from tfrecords import example, field, varint, write_records
from tfx_dataview.errors import ArgumentError, DataViewWarning, DecoderError, RecordError


@pytest.fixture
def read(tmp_path):
    def read_(*texts, decoder=None, **options):
        path = write_records(tmp_path / "events", records_of(types().Event, *texts))
        return dv.read(path, decoder or types().Event, **options)

    return read_


@pytest.fixture
def log(tmp_path):
    return write_records(tmp_path / "log", events())


def test_the_schema_comes_from_the_descriptor(read):
    item = [("sku", pa.string()), ("price", pa.float32())]
    item.append(("counts", pa.map_(pa.string(), pa.int64())))
    expected = pa.schema(
        {
            "ts": pa.timestamp("ns", "UTC"),
            "surface": pa.string(),
            "clicked": pa.bool_(),
            "features": pa.map_(pa.string(), pa.float32()),
            "tags": pa.list_(pa.string()),
            "mask": pa.binary(),
            "user": pa.struct([("id", pa.uint64()), ("is_new", pa.bool_())]),
            "items": pa.list_(pa.struct(item)),
            "dwell": pa.duration("ns"),
            "rank": pa.int32(),
            "action": pa.string(),
            "query": pa.string(),
            "scroll": pa.bool_(),
            "ids": pa.list_(pa.int64()),
        }
    )
    for records in (read(), read(""), read('tags: "a" mask: "text" scroll {}')):
        assert records.schema == records.to_arrow().schema == expected


def test_pandas_gets_times_bools_nulls_and_dotted_columns(read):
    frame = read(
        """ts { seconds: 1 nanos: 5 } dwell { seconds: -1 nanos: -1 } clicked: true surface: 7
        features { key: "a" value: 2 } user { id: 18446744073709551615 is_new: false }
        items { sku: "s" counts { key: "k" } } rank {} scroll {} mask: "\\0\\1\\1\\0" """,
        'query: ""',
    ).to_pandas()
    assert frame.ts[0] == pd.Timestamp(10**9 + 5, tz="UTC") and frame.ts[1] is pd.NaT
    assert frame.dwell[0] == pd.Timedelta(-(10**9) - 1)
    assert (~frame.clicked).mean() == 0.5
    assert frame["user.id"].tolist() == [2**64 - 1, pd.NA]
    assert frame["user.is_new"].dtype == "boolean"
    assert frame["rank"].tolist() == [0, pd.NA]
    assert frame.surface.tolist() == ["7", "HOME"]
    assert frame.action.tolist() == ["scroll", "query"]
    assert frame.features.tolist() == [{"a": 2.0}, {}]
    assert frame["items"].tolist() == [[{"sku": "s", "price": None, "counts": {"k": 0}}], []]
    assert frame["mask"].tolist() == [b"\0\1\1\0", b""]


def test_numpy(log):
    arrays = dv.read(log, types().Event).to_numpy()
    assert arrays["ts"][1] == np.datetime64((START + 60) * 10**9 + 500, "ns")
    assert arrays["clicked"].tolist() == [event.clicked for event in events()]
    assert arrays["user.id"].count() == sum(event.HasField("user") for event in events())
    assert arrays["features"].tolist() == [dict(event.features) for event in events()]


def test_duckdb_takes_the_types_as_they_are(log):
    records = dv.read(log, types().Event)  # noqa: F841  (The query names it.)
    found = duckdb.sql(
        """select epoch(date_trunc('hour', ts)), surface, avg(features['ctr_7d'])
        from records where clicked group by all"""
    ).fetchall()
    groups = {}
    for event in events():
        if event.clicked:
            key = event.ts.seconds // 3600 * 3600, ["HOME", "SEARCH", "CART"][event.surface]
            groups.setdefault(key, []).extend(v for k, v in event.features.items() if k == "ctr_7d")
    means = {key: pytest.approx(np.mean(v)) if v else None for key, v in groups.items()}
    assert {(hour, surface): mean for hour, surface, mean in found} == means


def test_columns_are_paths_messages_and_keys(log):
    names = ["features[ctr_7d]", "features[a.b]", "features['price']", "user", "user.id"]
    names += ["items.price", "items.counts[u]", "features[absent]"]
    table = dv.read(log, types().Event, columns=names).to_arrow()
    assert table.column_names == names
    for row, event in zip(table.to_pylist(), events(), strict=True):
        user = event.user.id if event.HasField("user") else None
        assert list(row.values()) == [
            *(dict(event.features).get(key) for key in ("ctr_7d", "a.b", "price")),
            user and {"id": user, "is_new": None},
            user,
            [item.price if item.HasField("price") else None for item in event.items],
            [dict(item.counts).get("u") for item in event.items],
            None,
        ]


def test_rows_are_numbered_across_batches(log):
    records = dv.read(log, types().Event, rows="items")
    frame = records.to_pandas()
    expected = [(n, e.clicked, item.sku) for n, e in enumerate(events()) for item in e.items]
    assert [*frame[["record_index", "clicked", "items.sku"]].itertuples(False, None)] == expected
    assert pa.Table.from_batches(records.batches(7)).equals(records.to_arrow())
    deeper = dv.read(log, types().Event, rows="items.counts", columns=["items.sku", "items.counts"])
    assert deeper.to_pandas().columns[1:3].tolist() == ["items.counts.key", "items.counts.value"]
    assert deeper.to_arrow().num_rows == 2 * len(expected)


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"columns": ["featurs[a]"]}, r"did you mean features\[a\]"),
        ({"columns": ["features.ctr_7d"]}, r"did you mean features\[ctr_7d\]"),
        ({"columns": ["tags[0]"]}, "tags is not a map"),
        ({"columns": ["features[a"]}, "is not a field"),
        ({"rows": "user"}, "must name a repeated field"),
        ({"bytes_features": ["ids"]}, "not a string"),
        ({"message_type": "Event"}, "together"),
        ({"decoder": "view", "rows": "items"}, "rows needs a message type"),
    ],
)
def test_bad_arguments(read, options, words):
    with pytest.raises((ArgumentError, DecoderError), match=words):
        read("", **options)


def test_a_time_out_of_range_is_an_error_whose_cures_work(read):
    texts = ["ts { seconds: 9223372036 }", "ts { seconds: -62135596800 }"]  # Go's zero time.
    assert read(texts[0]).to_arrow()["ts"][0].value == 9223372036 * 10**9
    with pytest.raises(DecoderError, match=r"events, record 1: ts is .*'ts.seconds'.*ProtoDecoder"):
        read(*texts, on_damage="skip").to_arrow()
    for cure in ({"columns": ["ts.seconds"]}, {"decoder": dv.ProtoDecoder(types().Event)}):
        assert read(*texts, **cure).to_numpy()["ts.seconds"][1] == -62135596800


@pytest.mark.parametrize(
    "text", [b"\xff", b"\xc0\x80", b"\xed\xa0\x80", b"\xf4\x90\x80\x80", b"12345678\xe2\x82"]
)
def test_utf8_is_checked_where_protobuf_checks_it(tmp_path, text):
    path = write_records(tmp_path / "data", [field(5, "é€😀".encode()), field(5, text)])
    with pytest.raises(RecordError, match=r"record 1: .*tags is not UTF-8"):
        dv.read(path, types().Event).to_arrow()
    old = compile_types('syntax = "proto2"; message Old { repeated string tags = 5; }').Old
    with pytest.raises(DecoderError, match=r"record 1: .*bytes_features=\['tags'\]"):
        dv.read(path, old, on_damage="skip").to_arrow()
    assert dv.read(path, old, bytes_features=["tags"]).to_pandas().tags[1] == [text]


def test_flat_columns_keep_their_declared_types(read):
    flat = dv.ProtoDecoder(types().Event, ["tags", "mask", "items.sku", "query"])
    texts = 'tags: "ab" mask: "\\0\\1\\1\\0" items { sku: "s" } query: "q"', ""
    assert read(*texts, decoder=flat).to_arrow().to_pydict() == {
        "items.sku": [["s"], []],
        "mask": [b"\0\1\1\0", b""],
        "query": ["q", None],
        "tags": [["ab"], []],
    }


def test_features_of_examples_stay_bytes_if_named(tmp_path):
    path = write_records(tmp_path / "data", [example({"mask": b"\0\1\1\0", "name": "a"})])
    table = dv.read(path, bytes_features=["mask"]).to_arrow()
    assert table.to_pylist() == [{"mask": b"\0\1\1\0", "name": "a"}]
    with pytest.warns(DataViewWarning, match="did you mean mask"):
        dv.read(path, bytes_features=["masks"]).to_arrow()


def test_recursive_types_warn_only_where_records_go_deeper(tmp_path):
    shallow, deep = struct_pb2.Struct(), struct_pb2.Struct()
    shallow.update({"a": {"b": 1}})
    deep.update({"a": {"b": {"c": 1}}})
    with warnings.catch_warnings():
        warnings.simplefilter("error", DataViewWarning)
        dv.read(write_records(tmp_path / "data", [shallow]), struct_pb2.Struct).to_arrow()
    path = write_records(tmp_path / "data", [deep])
    with pytest.warns(DataViewWarning, match="recursive.*max_depth"):
        dv.read(path, struct_pb2.Struct).to_arrow()
    column = "fields[a].struct_value.fields[b].struct_value.fields[c].number_value"
    assert dv.read(path, struct_pb2.Struct, columns=[column]).to_arrow()[0].to_pylist() == [1]
    assert "('c', {" in str(dv.read(path, struct_pb2.Struct, max_depth=3).to_arrow().to_pylist())
    with pytest.raises(DecoderError, match=r"over 100,000 fields.*lower max_depth"):
        dv.read(path, struct_pb2.Struct, max_depth=40)


def test_groups_past_protobufs_depth_are_refused(tmp_path):
    groups = [b"\xf3\x01" * depth + b"\xf4\x01" * depth for depth in (100, 500_000)]
    path = write_records(tmp_path / "data", [*events(5), *groups])
    with pytest.raises(RecordError, match=r"record 6: .*over 100 deep"):
        dv.read(path, types().Event).to_arrow()


def test_prediction_logs_and_opentelemetry_logs_open(tmp_path):
    otel = pytest.importorskip("opentelemetry.proto.logs.v1.logs_pb2")
    prediction, logs = PredictionLog(), otel.LogsData()
    prediction.predict_log.response.outputs["scores"].float_val.append(0.25)
    entry = logs.resource_logs.add().scope_logs.add().log_records.add(severity_number=9)
    entry.attributes.add(key="user").value.string_value = "ann"
    path = write_records(tmp_path / "predictions", [prediction])
    (row,) = dv.read(path, PredictionLog).to_pandas().to_dict("records")
    assert row["log_type"] == "predict_log"
    assert row["predict_log.response.outputs"]["scores"]["float_val"] == [0.25]
    rows = "resource_logs.scope_logs.log_records"
    records = dv.read(write_records(tmp_path / "logs", [logs]), otel.LogsData, rows=rows)
    (row,) = records.to_pandas().to_dict("records")
    assert row[f"{rows}.severity_number"] == "SEVERITY_NUMBER_INFO"
    assert row[f"{rows}.attributes"][0]["value"]["string_value"] == "ann"


def test_a_forked_child_reads_too(log):
    for decoder in (types().Event, dv.ProtoDecoder(types().Event, ["clicked"])):
        records = pickle.loads(pickle.dumps(dv.read(log, decoder)))
        count = records.to_arrow().num_rows
        child = multiprocessing.get_context("fork").Process(
            target=lambda: sys.exit(records.to_arrow().num_rows),  # noqa: B023
            daemon=True,
        )
        child.start()
        child.join(60)
        assert child.exitcode == count == 200


SPARSE = """
import resource, sys
import tfx_dataview as dv
import tfx_dataview.statistics.engine

records = dv.read(sys.argv[1], descriptor_set=sys.argv[2], message_type="Wide")
before = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
values = sum(len(c) - c.null_count for batch in records.batches() for c in batch.columns)
features = records.statistics(dv.StatisticsOptions(workers=2)).datasets[0].features
grown = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss - before
print(values, sum(f.num_stats.common_stats.num_non_missing for f in features), grown >> 10)
print("tensorflow" in sys.modules)
"""


def test_memory_follows_the_bytes_of_sparse_records_and_tensorflow_stays_out(tmp_path):
    fields = " ".join(f"optional int64 f{n} = {n};" for n in range(1, 1001))
    wide = compile_types(f'syntax = "proto3"; message Wide {{ {fields} }}')
    (tmp_path / "wide.desc").write_bytes(wide.files.SerializeToString())
    records = (varint((n % 1000 + 1) << 3) + b"\x07" for n in range(60_000))
    path = write_records(tmp_path / "data", records)
    command = [sys.executable, "-c", SPARSE, path, tmp_path / "wide.desc"]
    values, counted, megabytes, has_tensorflow = subprocess.check_output(command, text=True).split()
    assert (values, counted, has_tensorflow) == ("60000", "60000", "False")
    assert int(megabytes) < 200


def test_a_proto_file_with_an_import_folder(tmp_path, log):
    (tmp_path / "lib" / "shop").mkdir(parents=True)
    (tmp_path / "lib" / "shop" / "event.proto").write_text(PROTO)
    (tmp_path / "app").mkdir()
    source = tmp_path / "app" / "MAIN.PROTO"
    source.write_text('syntax = "proto3"; import "shop/event.proto";')
    options = {"descriptor_set": source, "message_type": "shop.Event"}
    with pytest.raises(DecoderError, match="proto_path"):
        dv.read(log, **options)
    first = dv.read(log, **options, proto_path=[tmp_path / "lib"]).to_pandas().ts[0]
    assert first.floor("s") == datetime.datetime.fromtimestamp(START, datetime.timezone.utc)


def test_a_proto_file_may_import_tensorflows(tmp_path):
    source = tmp_path / "run.proto"
    source.write_text(
        'syntax = "proto3"; import "tensorflow/core/protobuf/config.proto";'
        "message Run { tensorflow.ConfigProto config = 2; }"
    )
    path = write_records(tmp_path / "data", [field(2, b"\x10\x04")])
    column = "config.intra_op_parallelism_threads"
    records = dv.read(path, descriptor_set=source, message_type="Run", columns=[column])
    assert records.to_arrow().to_pydict() == {column: [4]}
