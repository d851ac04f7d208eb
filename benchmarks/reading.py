"""Reading the flights into Arrow, pandas and tf.data, beside the best routes with stock tools.

python benchmarks/reading.py [tables] [pipelines] [protos]
"""

import functools
import importlib.util
import os
import sys

os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "2")

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import tensorflow as tf
from tfx_bsl.cc.tfx_bsl_extension import coders

import tfx_dataview as dv
from flights_data import folder
from measure import measure, race, report
from proto_decoding import FEW, struct2tensor_decoder
from tfx_dataview.module_files.flights_pb2 import AircraftDay

AUTOTUNE = tf.data.AUTOTUNE
FLIGHTS = 336_776
MISSING = {tf.int64: -1, tf.float32: np.nan, tf.string: b""}


def row(task, peer_name, peer, ours):
    return {
        "Task": task,
        "Peer": peer_name,
        "Peer CPU s": peer.cpu,
        "Our CPU s": ours.cpu,
        "Times faster, CPU": peer.cpu / ours.cpu,
        "Times faster, wall": peer.wall / ours.wall,
    }


def stock_records(name):
    (path,) = folder(name).iterdir()
    return tf.data.TFRecordDataset(str(path), "GZIP" if path.suffix == ".gz" else "")


@functools.cache
def dense_spec():
    """The fastest spec to parse. The stock routes are given it for free."""
    types = {pa.int64(): tf.int64, pa.float32(): tf.float32, pa.large_string(): tf.string}
    return {
        field.name: tf.io.FixedLenFeature([], types[field.type], MISSING[types[field.type]])
        for field in dv.read(folder("examples")).schema
    }


def parsed_columns(name):
    parse = functools.partial(tf.io.parse_example, features=dense_spec())
    batches = list(stock_records(name).batch(8192).map(parse, AUTOTUNE).as_numpy_iterator())
    return {key: np.concatenate([batch[key] for batch in batches]) for key in dense_spec()}


def tfx_bsl_table(name):
    decoder = coders.ExamplesToRecordBatchDecoder()
    batches = stock_records(name).batch(8192).prefetch(2).as_numpy_iterator()
    tables = [pa.Table.from_batches([decoder.DecodeBatch(b.tolist())]) for b in batches]
    return pa.concat_tables([table.select(list(dense_spec())) for table in tables])


def assert_same_flights(ours, stock):
    """The stock route leaves text as bytes, and fills in what is missing."""
    assert len(ours) == len(stock) == FLIGHTS
    for name, feature in dense_spec().items():
        column = ours[name]
        if feature.dtype == tf.string:
            column = column.fillna("").str.encode("utf-8")
        np.testing.assert_array_equal(column, stock[name])


def tables():
    rows = []
    for name in ("examples", "examples-gzip"):
        dense_spec()
        times = race(
            {
                "to_arrow": lambda name=name: dv.read(folder(name)).to_arrow(),
                "to_pandas": lambda name=name: dv.read(folder(name)).to_pandas(),
                "table": lambda name=name: pa.table(parsed_columns(name)),
                "frame": lambda name=name: pd.DataFrame(parsed_columns(name)),
            }
        )
        bsl = measure(functools.partial(tfx_bsl_table, name), 1)
        assert_same_flights(times["to_pandas"].result, times["frame"].result)
        assert_same_flights(times["to_arrow"].result.to_pandas(), times["table"].result.to_pandas())
        delays = times["to_arrow"].result["arr_delay"].drop_null()
        assert pc.list_flatten(bsl.result["arr_delay"]).equals(delays)
        rows += [
            row(f"to_arrow, {name}", "parse_example", times["table"], times["to_arrow"]),
            row(f"to_arrow, {name}", "tfx-bsl", bsl, times["to_arrow"]),
            row(f"to_pandas, {name}", "parse_example", times["frame"], times["to_pandas"]),
        ]
    report("Examples to tables", rows)


def total(dataset, name):
    """Run a dataset to its end inside the graph, as training does, and add up one output."""

    def add(so_far, batch):
        values = getattr(batch[name], "flat_values", getattr(batch[name], "values", batch[name]))
        return so_far + tf.reduce_sum(tf.cast(values, tf.int64))

    return int(dataset.reduce(tf.constant(0, tf.int64), add))


def by_hand(name, parse, batch_size, shuffle):
    records = stock_records(name)
    records = records.shuffle(10_000) if shuffle else records
    return records.batch(batch_size).map(parse, AUTOTUNE).prefetch(AUTOTUNE)


def pipelines():
    spec = dense_spec()
    parse = functools.partial(tf.io.parse_example, features=spec)
    names, types = ["distance", "dest", "arr_delay"], ["int", "byte", "float"]
    lists = dict(
        zip(names, map(tf.io.VarLenFeature, (tf.int64, tf.string, tf.float32)), strict=True)
    )

    def parse_sequences(records):
        return tf.io.parse_sequence_example(records, None, lists)[1]

    cases = {
        f"Datasets, {name}, batch {size}, shuffled": (
            dv.Datasets.examples_via_feature_spec(folder(name), spec, batch_size=size),
            by_hand(name, parse, size, shuffle=True),
            "distance",
        )
        for name, size in (("examples", 128), ("examples-gzip", 1024))
    }
    cases["to_tf_dataset, examples, batch 1024"] = (
        dv.read(folder("examples"), dv.ExampleDecoder(spec)).to_tf_dataset(1024),
        by_hand("examples", parse, 1024, shuffle=False),
        "distance",
    )
    cases["SequenceExampleGenerator, batch 128"] = (
        dv.SequenceExampleGenerator(names, types, batch_size=128)(folder("sequences")),
        by_hand("sequences", parse_sequences, 128, shuffle=False),
        "distance",
    )
    rows = []
    for task, (ours, theirs, key) in cases.items():
        runs = {"ours": ours, "hand": theirs}
        times = race({who: functools.partial(total, each, key) for who, each in runs.items()})
        assert times["ours"].result == times["hand"].result > 0
        rows.append(row(task, "hand-written", times["hand"], times["ours"]))
    report("One epoch of tf.data", rows)


def protos():
    """Ours is fed by the kernel. The peers decode in the graph."""
    rows = []
    for title, fields in ("all 20", None), ("4 of 20", ["legs.distance", *FEW[1:]]):
        decoder = dv.ProtoDecoder(AircraftDay, fields)
        peers = {"our graph": decoder.decode_record}
        if importlib.util.find_spec("struct2tensor"):
            peers["struct2tensor"] = struct2tensor_decoder(list(decoder.output_type_specs()))
        for size in 256, 4096:
            runs = {name: by_hand("days", parse, size, False) for name, parse in peers.items()}
            runs["ours"] = dv.read(folder("days"), decoder).to_tf_dataset(size)
            times = race({n: functools.partial(total, d, "legs.distance") for n, d in runs.items()})
            assert len({timing.result for timing in times.values()}) == 1
            task = f"{title} fields, batch {size}"
            rows += [row(task, name, times[name], times["ours"]) for name in peers]
    report("One epoch of to_tf_dataset on protos", rows)


if __name__ == "__main__":
    parts = {part.__name__: part for part in (tables, pipelines, protos)}
    for wanted in sys.argv[1:] or parts:
        parts[wanted]()
