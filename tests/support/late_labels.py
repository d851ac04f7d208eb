"""Two logs to join, and their join by protobuf's own classes."""

import collections
import functools
import random
import tempfile
from pathlib import Path

from google.protobuf import descriptor_pool

from random_protos import message_class
from tfrecords import write_records
from tfx_dataview.protos.definition import Definition
from tfx_dataview.protos.descriptors import load_descriptor_set
from tfx_dataview.protos.message_types import MessageTypes
from tfx_dataview.protos.survey import Survey

PROTO = """
syntax = "proto3";
package ads;
enum Shop { NONE = 0; WEB = 1; APP = 2; }
message Click {
  string id = 1;
  int32 user = 2;
  optional int64 slot = 3;
  Shop shop = 4;
  float price = 5;
  repeated string tags = 6;
  repeated Purchase purchases = 7;
  Purchase first = 8;
  Later later = 3000;
  oneof outcome { Purchase bought = 10; bool left = 11; }
  map<string, Purchase> by_name = 12;
  repeated Later laters = 13;
}
message Later { string note = 1; repeated Purchase purchases = 2; }
message Purchase {
  string id = 1;
  sint64 buyer = 2;
  optional uint32 slot = 3;
  Shop shop = 4;
  float amount = 5;
  bytes receipt = 6;
}
"""


@functools.cache
def descriptors(text=PROTO):
    with tempfile.TemporaryDirectory() as scratch:
        Path(scratch, "ads.proto").write_text(text)
        return load_descriptor_set(Path(scratch, "ads.proto"))


@functools.cache
def classes():
    pool = descriptor_pool.DescriptorPool()
    pool.AddSerializedFile(descriptors().file[-1].SerializeToString())
    return [message_class(pool.FindMessageTypeByName(f"ads.{n}")) for n in ("Click", "Purchase")]


def definition(name, text=PROTO, written=()):
    return Definition(MessageTypes(descriptors(text), name), Survey(1, set(written)))


def logs(seed, clicks=200, purchases=150):
    """Keys repeat on both sides, and some records have none. Receipts need up to 3 length bytes."""
    rng, (click, purchase) = random.Random(seed), classes()

    def keys(number_name):
        values = {
            "id": rng.choice(["", "é", f"c{rng.randrange(clicks)}", f"c{rng.randrange(9)}"]),
            number_name: rng.randrange(-40, 40),
            "slot": rng.choice([None, 0, rng.randrange(300)]),
            "shop": rng.choices([0, 1, 2], [30, 1, 1])[0],
        }
        return {name: value for name, value in values.items() if value is not None}

    sizes = rng.choices([0, 120, 17_000], [40, 10, 1], k=purchases)
    return (
        [click(price=n, later={"note": "kept"}, **keys("user")) for n in range(clicks)],
        [purchase(amount=n, receipt=b"r" * size, **keys("buyer")) for n, size in enumerate(sizes)],
    )


def joined(clicks, purchases, on="id", other_on=None, field=lambda click: click.purchases):
    """Return the joined clicks and the counts. A field is set if protobuf lists it."""

    def key(message, name):
        return {each.name: value for each, value in message.ListFields()}.get(name)

    by_key = collections.defaultdict(list)
    for purchase in purchases:
        by_key[key(purchase, other_on or on)].append(purchase)
    by_key.pop(None, None)
    results = [type(click).FromString(click.SerializeToString()) for click in clicks]
    for click in results:
        field(click).extend(by_key.get(key(click, on), []))
    matched = sum(bool(field(click)) for click in results)
    used = sum(len(by_key.get(each, [])) for each in {key(click, on) for click in clicks})
    counts = {"matched": matched, "unmatched": len(clicks) - matched}
    return results, counts | {"other_matched": used, "other_unmatched": len(purchases) - used}


def write_splits(folder, splits, files=2):
    """Write each split's messages in order, as several files."""
    for name, messages in splits.items():
        size = -(-len(messages) // files)
        for n in range(files):
            part = messages[n * size : (n + 1) * size]
            write_records(Path(folder, f"Split-{name}", f"part-{n}.gz"), part, "gzip")
