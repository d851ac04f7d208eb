"""A sample tells the wrong message type from another version of the right one."""

import random
import warnings

import pytest
import tensorflow as tf
from tensorflow.core.util.event_pb2 import Event
from tensorflow_serving.apis.input_pb2 import ExampleListWithContext

from proto_cases import compile_types, decode, records_of
from random_protos import odd_record, random_type
from tfx_dataview.decoders.proto.proto_decoder import ProtoDecoder
from tfx_dataview.errors import DataViewWarning, DecoderError
from tfx_dataview.module_files.flights_pb2 import AircraftDay, Leg, Plane, Weather

VERSIONS = """
syntax = "proto3";
enum OldKind { A = 0; B = 1; }
enum NewKind { X = 0; Y = 1; Z = 2; }
message OldItem { int32 price = 1; }
message NewItem { int64 cost = 1; float tax = 2; }
message Old {
  int32 id = 1; string name = 2; repeated OldItem items = 3; OldKind kind = 4; double gone = 5;
  string tag = 6; OldItem best = 7;
}
message New {
  int64 id = 1; bytes name = 2; repeated NewItem items = 3; NewKind kind = 4; reserved 5;
  repeated string tags = 6; repeated NewItem best = 7; optional string added = 8;
}
message Apart { int32 other = 50; }
message Few { int32 id = 1; }
"""
OLD = 'id: 1 name: "a" items { price: 3 } kind: B gone: 1.5 tag: "t" best { price: 1 }'
NEW = """id: 4294967298 name: "b" items { cost: 4 tax: 0.5 } kind: Z tags: ["u", "v"]
best { cost: 8 } best { tax: 1 } added: "new" """

pytestmark = pytest.mark.filterwarnings("error::tfx_dataview.errors.DataViewWarning")


@pytest.fixture(scope="module")
def v():
    return compile_types(VERSIONS)


def test_newer_records_pass_and_decode_as_protobuf_parses_them(v):
    records, decoder = records_of(v.New, NEW), ProtoDecoder(v.Old)
    decoder.check_records(records)
    old = v.Old.FromString(records[0])
    assert decode(decoder, records) == {
        "id": [old.id],
        "name": [b"b"],
        "items.price": [[4]],
        "kind": [old.kind],
        "gone": [0.0],
        "tag": [old.tag.encode()],
        "best.price": [[old.best.price]],
    }


def test_older_records_pass_and_new_fields_are_absent(v):
    records, decoder = records_of(v.Old, OLD), ProtoDecoder(v.New)
    decoder.check_records(records)
    assert decode(decoder, records) == {
        "id": [1],
        "name": [b"a"],
        "items.cost": [[3]],
        "items.tax": [[0.0]],
        "kind": [1],
        "tags": [[b"t"]],
        "best.cost": [[1]],
        "best.tax": [[0.0]],
        "added": [[]],
    }


def test_a_type_that_shares_no_field_is_refused(v):
    with pytest.raises(DecoderError, match="do not look like Apart messages: they hold none"):
        ProtoDecoder(v.Apart).check_records(records_of(v.Old, OLD))


def test_a_type_that_knows_few_of_the_fields_gives_a_warning(v):
    with pytest.warns(DataViewWarning, match="most of their fields are unknown to it: field 2"):
        ProtoDecoder(v.Few).check_records(records_of(v.Old, OLD))


def test_text_is_refused_but_one_damaged_record_is_left_to_the_reader(v):
    decoder = ProtoDecoder(v.Old)
    with pytest.raises(DecoderError, match="3 of 3 are not protobuf messages"):
        decoder.check_records([b'{"id": 1}'] * 3)
    decoder.check_records([*records_of(v.Old, OLD, OLD), b"\xff"])


def test_no_records_and_empty_records_pass(v):
    assert ProtoDecoder(v.Old).check_records([]) is None
    assert ProtoDecoder(v.Old).check_records([b""]) is None


FLIGHT_PARTS = [
    Weather(temp=39.0, wind_speed=12.5, precip=0, visib=10),
    Plane(year=1999, manufacturer="BOEING", seats=149, engines=2),
    Leg(carrier="UA", flight=1545, origin="EWR", dest="IAH", distance=1400, dep_delay=2),
    AircraftDay(tailnum="N14228", month=1, day=1, plane={"seats": 2}, legs=[{"flight": 1}]),
]


@pytest.mark.parametrize("message", FLIGHT_PARTS, ids=lambda message: message.DESCRIPTOR.name)
def test_sibling_types_of_one_file_are_told_apart(message):
    sample = [message.SerializeToString()]
    for other in FLIGHT_PARTS:
        decoder = ProtoDecoder(type(other))
        if other is message:
            decoder.check_records(sample)
        else:
            with pytest.raises(DecoderError, match="is declared as"):
                decoder.check_records(sample)


@pytest.mark.parametrize(
    ("pattern", "right", "wrong"),
    [
        ("events/*", Event, [AircraftDay, tf.train.Example, ExampleListWithContext]),
        ("iris/eval/part*", tf.train.Example, [AircraftDay, Event, ExampleListWithContext]),
        ("audioset/*", tf.train.SequenceExample, [AircraftDay, Event, ExampleListWithContext]),
        ("ranking/train_elwc*", ExampleListWithContext, [AircraftDay, Event, tf.train.Example]),
    ],
)
def test_real_records_fit_their_own_type_alone(shared_data, pattern, right, wrong):
    files = [str(path) for path in shared_data.glob(pattern)]
    sample = next(tf.data.TFRecordDataset(files).batch(50).as_numpy_iterator()).tolist()
    ProtoDecoder(right, max_depth=1).check_records(sample)
    for cls in wrong:
        with pytest.raises(DecoderError, match=f"do not look like {cls.DESCRIPTOR.full_name}"):
            ProtoDecoder(cls, max_depth=1).check_records(sample)


@pytest.mark.parametrize("syntax", ["proto2", "proto3"])
def test_random_records_are_never_refused_by_their_own_type(syntax):
    for seed in range(40):
        rng = random.Random(seed)
        cls = random_type(rng, syntax)
        messages = [cls.FromString(odd_record(rng, cls.DESCRIPTOR, False)) for _ in range(5)]
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            assert (
                ProtoDecoder(cls).check_records([m.SerializeToString() for m in messages]) is None
            )
