"""An event log with the types that real ones have: times, enums, bools, maps and a oneof."""

import random

from proto_cases import compile_types

PROTO = """
syntax = "proto3";
package shop;
import "google/protobuf/duration.proto";
import "google/protobuf/empty.proto";
import "google/protobuf/timestamp.proto";
import "google/protobuf/wrappers.proto";
enum Surface { HOME = 0; SEARCH = 1; CART = 2; }
message Item { string sku = 1; optional float price = 2; map<string, int64> counts = 3; }
message User { uint64 id = 1; optional bool is_new = 2; }
message Event {
  google.protobuf.Timestamp ts = 1;
  Surface surface = 2;
  bool clicked = 3;
  map<string, float> features = 4;
  repeated string tags = 5;
  bytes mask = 6;
  User user = 7;
  repeated Item items = 8;
  google.protobuf.Duration dwell = 9;
  google.protobuf.Int32Value rank = 10;
  oneof action { string query = 11; google.protobuf.Empty scroll = 12; }
  repeated int64 ids = 13;
}
"""
START = 1_700_000_000  # 2023-11-14 22:13:20 UTC.


def types():
    return compile_types(PROTO)


def bad_events(count, seed):
    """A day with four faults: a lost field, a new enum value, prices in cents and a lost key."""
    made = events(count, seed)
    for number, event in enumerate(made):
        if number % 2:
            event.ClearField("user")
        if number % 20 == 19:
            event.surface = 7
        for item in event.items:
            if item.HasField("price"):
                item.price *= 100
        event.features.pop("ctr_7d", None)
    return made


def events(count=200, seed=0):
    rng, made = random.Random(seed), []
    for number in range(count):
        event = types().Event(surface=rng.randrange(3), clicked=rng.random() < 0.3)
        event.ts.seconds, event.ts.nanos = START + 60 * number, 500
        for key in ("ctr_7d", "price", "a.b"):
            if rng.random() < 0.8:
                event.features[key] = rng.randrange(100) / 4
        event.tags.extend(rng.choices("abc", k=rng.randrange(3)))
        if rng.random() < 0.7:
            event.user.id = 2**63 + number
        for _ in range(rng.randrange(3)):
            item = event.items.add(sku=rng.choice("xyz"), price=rng.choice([None, 1.5, 20]))
            item.counts.update({key: rng.randrange(9) for key in rng.sample("uvw", 2)})
        made.append(event)
    return made
