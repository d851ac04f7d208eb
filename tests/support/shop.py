"""A user's own records, for projects from `tfx-dataview init`: orders with awkward fields."""

import functools
import random
import subprocess
import sys
import tempfile
from pathlib import Path

from google.protobuf import descriptor_pool

from random_protos import message_class
from tfrecords import write_records
from tfx_dataview.cli import main
from tfx_dataview.protos.descriptors import load_descriptor_set

PROTO = """
syntax = "proto2";
package shop;
import "google/protobuf/timestamp.proto";
import "google/protobuf/wrappers.proto";

message Order {
  optional string id = 1;
  optional uint64 placed_ns = 2;
  optional Customer customer = 3;
  repeated Item items = 4;
  map<string, double> scores = 5;
  optional bool express = 6;
  optional string carrier = 7;
  optional bytes receipt = 8;
  repeated int32 coupons = 9;
  optional int32 never_set = 10;
  optional int32 rating = 17 [default = -1];
  oneof outcome {
    int32 stars = 11;
    string complaint = 12;
  }
  optional google.protobuf.FloatValue tip = 13;
  optional int32 record_index = 14;
  optional int32 gift = 15;
  optional int32 shop = 16;
  optional google.protobuf.Timestamp paid = 18;
  extensions 100 to 110;
}
extend Order { optional float discount = 100; }

message Customer {
  enum Tier { BASIC = 0; SILVER = 1; GOLD = 2; }
  optional Tier tier = 1;
  optional int32 age = 2;
  optional string country = 3;
}

message Item {
  optional double price = 1;
  repeated string tags = 2;
  optional bool returned = 3;
  repeated Part parts = 4;
}

message Part { optional float weight = 1; }
"""
CARRIERS = {"DE": "Päckchen Post", "FR": "La Poste", "US": "U.S. Mail"}


@functools.cache
def descriptors():
    with tempfile.TemporaryDirectory() as scratch:
        source = Path(scratch, "shop.proto")
        source.write_text(PROTO)
        return load_descriptor_set(source)


@functools.cache
def order_class():
    pool = descriptor_pool.DescriptorPool()
    for file in descriptors().file:
        pool.AddSerializedFile(file.SerializeToString())
    return message_class(pool.FindMessageTypeByName("shop.Order"))


def orders(count=240, seed=0):
    """An item is returned if it costs over 50, and the carrier follows the country."""
    rng = random.Random(seed)
    for number in range(count):
        order = order_class()(id=f"order-{seed}-{number}", receipt=b"\xff\0", shop=7)
        order.placed_ns = 2**63 + rng.randrange(10**15)
        order.paid.seconds = 1_700_000_000 + 5000 * number
        order.record_index, order.gift = rng.randrange(5), rng.randrange(2)
        order.express = rng.random() < 0.5
        order.coupons.extend(rng.randrange(9) for _ in range(rng.randrange(3)))
        order.scores["risk"] = rng.choice([rng.random(), float("nan"), float("inf")])
        if rng.random() < 0.9:
            order.customer.country = rng.choice(list(CARRIERS))
            order.customer.tier = rng.randrange(3)
            if rng.random() < 0.8:
                order.carrier = CARRIERS[order.customer.country]
        if rng.random() < 0.5:
            order.customer.age, order.tip.value = rng.randrange(18, 90), rng.random()
        if rng.random() < 0.7:
            order.stars = rng.randrange(1, 6)
        else:
            order.complaint = "late"
        for _ in range(rng.randrange(4)):
            item = order.items.add(price=rng.uniform(1, 100))
            item.tags.extend(rng.sample(["red", "", "two\nlines", "日本"], rng.randrange(3)))
            item.parts.add(weight=rng.random())
            if rng.random() < 0.9:
                item.returned = item.price > 50
        # The extension `discount`, as bytes, because protobuf 3's classes do not know it.
        yield order.SerializeToString() + rng.choice([b"", b"\xa5\x06\0\0\0\x3f"])


def init(folder, data, label, *flags):
    """Run `tfx-dataview init` on orders, and return its exit status."""
    with tempfile.NamedTemporaryFile(suffix=".desc") as file:
        file.write(descriptors().SerializeToString())
        file.flush()
        own = ["--data", data, "--descriptor-set", file.name, "--message", "Order"]
        return main(["init", *map(str, [folder, *own, "--label", label, *flags])])


def write_orders(folder, count=240):
    """Write two shards as a Hadoop job would, and return the folder."""
    for shard in range(2):
        write_records(folder / f"part-{shard}.gz", orders(count // 2, shard), "gzip")
    (folder / "_SUCCESS").write_text("done")
    return folder


def run_python(*arguments, **options):
    """Run this environment's Python, and return all that it printed."""
    done = subprocess.run(
        [sys.executable, *map(str, arguments)],
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        errors="replace",
        **options,
    )
    assert done.returncode == 0, done.stdout[-6000:]
    return done.stdout


def predict(serving_dir, records):
    """Call the one pushed model on messages, with TensorFlow alone."""
    import tensorflow as tf

    (version,) = Path(serving_dir).glob("[0-9]*")
    model = tf.saved_model.load(str(version))
    raw = tf.constant([r if isinstance(r, bytes) else r.SerializeToString() for r in records])
    return {
        name: out.numpy().tolist() for name, out in model.signatures["serving_default"](raw).items()
    }
