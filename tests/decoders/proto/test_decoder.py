"""What a user asks ProtoDecoder for, and the tensors that come out."""

import pickle
import subprocess
import sys

import numpy as np
import pytest
import tensorflow as tf
from tfx_bsl.coders.tf_graph_record_decoder import load_decoder, save_decoder

from proto_cases import compile_types, decode, records_of
from tfx_dataview.decoders.proto.proto_decoder import ProtoDecoder
from tfx_dataview.errors import ArgumentTypeError, DataViewWarning, DecoderError

SHOP = """
syntax = "proto3";
package shop;
import "google/protobuf/empty.proto";
import "google/protobuf/timestamp.proto";
import "google/protobuf/wrappers.proto";

enum State { NEW = 0; PAID = 1; LOST = -3; }
message Order {
  int64 id = 1;
  optional string coupon = 2;
  Customer customer = 3;
  repeated Item items = 4;
  State state = 5;
  repeated string tags = 6;
  map<string, int32> stock = 7;
  oneof payment { string card = 8; int32 cash = 9; google.protobuf.Empty gift = 10; }
  google.protobuf.Timestamp placed = 11;
  google.protobuf.DoubleValue weight = 12;
  repeated State history = 13;
}
message Customer { string name = 1; optional int32 age = 2; }
message Item { int32 price = 1; optional float discount = 2; repeated Part parts = 3; }
message Part { string code = 1; }
message Tree { int32 value = 1; repeated Tree children = 2; }
"""


@pytest.fixture(scope="module")
def shop():
    return compile_types(SHOP)


@pytest.fixture(scope="module")
def orders(shop):
    return records_of(
        shop.Order,
        """id: 7 coupon: "" customer { name: "Ann" } state: LOST tags: ["a", "b"] cash: 0
        items { price: 3 discount: 0.5 parts { code: "p" } parts { code: "q" } } items { price: 4 }
        stock { key: "x" value: 2 } placed { seconds: -5 nanos: 9 } weight {} history: [PAID, 8]""",
        "",
        """id: 9 customer { age: 0 } tags: "c" card: "visa" items { parts { code: "r" } }
        weight { value: 0.1 }""",
    )


EVERY_LEAF = {
    "id": [7, 0, 9],
    "coupon": [[b""], [], []],
    "customer.name": [[b"Ann"], [], [b""]],
    "customer.age": [[], [], [0]],
    "items.price": [[3, 4], [], [0]],
    "items.discount": [[[0.5], []], [], [[]]],
    "items.parts.code": [[[b"p", b"q"], []], [], [[b"r"]]],
    "state": [-3, 0, 0],
    "tags": [[b"a", b"b"], [], [b"c"]],
    "stock.key": [[b"x"], [], []],
    "stock.value": [[2], [], []],
    "card": [[], [], [b"visa"]],
    "cash": [[0], [], []],
    "placed.seconds": [[-5], [], []],
    "placed.nanos": [[9], [], []],
    "weight": [[0.0], [], [0.1]],
    "history": [[1, 8], [], []],
}


def test_every_leaf_is_decoded_by_default(shop, orders):
    assert decode(ProtoDecoder(shop.Order), orders) == EVERY_LEAF


def test_two_orders_with_prices_and_with_no_items(shop):
    records = records_of(shop.Order, "items { price: 3 } items { price: 4 }", "")
    decoder = ProtoDecoder(shop.Order.DESCRIPTOR, ["items.price"])
    assert decode(decoder, records) == {"items.price": [[3, 4], []]}


def test_specs_are_dense_or_ragged_with_int64_splits(shop):
    specs = ProtoDecoder(shop.Order, ["id", "coupon", "items.discount"]).output_type_specs()
    assert specs == {
        "id": tf.TensorSpec([None], tf.int64),
        "coupon": tf.RaggedTensorSpec([None, None], tf.string, 1, tf.int64),
        "items.discount": tf.RaggedTensorSpec([None, None, None], tf.float32, 2, tf.int64),
    }


def test_a_message_path_means_its_leaves(shop, orders):
    decoded = decode(ProtoDecoder(shop.Order, ["customer", "customer.age"]), orders)
    assert decoded == {name: EVERY_LEAF[name] for name in ("customer.name", "customer.age")}


def test_outputs_are_renamed_and_a_field_may_be_asked_for_twice(shop, orders):
    fields = {"a": "items.price", "b": "items.price", "who": "customer"}
    assert decode(ProtoDecoder(shop.Order, fields), orders) == {
        "a": EVERY_LEAF["items.price"],
        "b": EVERY_LEAF["items.price"],
        "who.name": EVERY_LEAF["customer.name"],
        "who.age": EVERY_LEAF["customer.age"],
    }


def test_defaults_fill_absent_values_and_drop_their_dimension(shop, orders):
    defaults = {"coupon": "none", "customer.name": b"?", "items.discount": 1, "weight": -1.5}
    defaults |= {"cash": np.int64(-1), "customer.age": -1}
    assert decode(ProtoDecoder(shop.Order, list(defaults), defaults=defaults), orders) == {
        "coupon": [b"", b"none", b"none"],
        "customer.name": [b"Ann", b"?", b""],
        "items.discount": [[0.5, 1.0], [], [1.0]],
        "weight": [0.0, -1.5, 0.1],
        "cash": [0, -1, -1],
        "customer.age": [-1, -1, 0],
    }


def test_a_default_by_name_beats_one_by_path(shop, orders):
    fields = dict.fromkeys("abc", "cash")
    decoder = ProtoDecoder(shop.Order, fields, defaults={"a": 1, "c": None, "cash": 2})
    assert decode(decoder, orders) == {"a": [0, 1, 1], "b": [0, 2, 2], "c": [[0], [], []]}


def test_enums_come_as_names_on_request(shop, orders):
    fields = ["state", "history"]
    assert decode(ProtoDecoder(shop.Order, fields, enum_names=True), orders) == {
        "state": [b"LOST", b"NEW", b"NEW"],
        "history": [[b"PAID", b"8"], [], []],
    }
    decoded = decode(ProtoDecoder(shop.Order, fields, enum_names=["state"]), orders)
    assert decoded == {"state": [b"LOST", b"NEW", b"NEW"], "history": [[1, 8], [], []]}


def test_rows_repeat_the_parents_fields(shop, orders):
    decoder = ProtoDecoder(shop.Order, ["id", "coupon", "tags", "items"], rows="items")
    assert decoder.record_index_tensor_name == "record_index"
    assert decode(decoder, orders) == {
        "id": [7, 7, 9],
        "coupon": [[b""], [b""], []],
        "tags": [[b"a", b"b"], [b"a", b"b"], [b"c"]],
        "items.price": [3, 4, 0],
        "items.discount": [[0.5], [], []],
        "items.parts.code": [[b"p", b"q"], [], [b"r"]],
        "record_index": [[0], [0], [2]],
    }


def test_rows_may_be_nested_and_need_not_be_among_the_fields(shop, orders):
    fields = {"price": "items.price", "record_index": "id"}
    decoder = ProtoDecoder(shop.Order, fields, rows="items.parts")
    assert decoder.record_index_tensor_name == "record_index_"
    assert decode(decoder, orders) == {
        "price": [3, 3, 0],
        "record_index": [7, 7, 9],
        "record_index_": [[0], [0], [2]],
    }


@pytest.mark.parametrize("rows", [None, "items.parts", "stock"])
def test_a_saved_decoder_takes_an_empty_batch_and_empty_records(shop, orders, rows, tmp_path):
    decoder = ProtoDecoder(shop.Order, rows=rows, enum_names=True)
    save_decoder(decoder, str(tmp_path))
    loaded = load_decoder(str(tmp_path))
    assert decode(loaded, orders) == decode(decoder, orders)
    assert all(value == [] for value in decode(loaded, []).values())
    decoded = decode(loaded, [b"", b""])
    assert decoded["items.parts.code"] == ([] if rows else [[], []])
    assert decoded["customer.age"] == ([] if rows else [[], []])


def test_recursion_stops_at_max_depth(shop):
    tree = records_of(shop.Tree, "value: 1 children { value: 2 children { value: 3 } }")
    levels = {"value": [1], "children.value": [[2]], "children.children.value": [[[3]]]}
    for depth in 1, 2, 3:
        decoded = decode(ProtoDecoder(shop.Tree, max_depth=depth), tree)
        assert decoded == dict(list(levels.items())[:depth])
    with pytest.warns(DataViewWarning, match=r"shop.Tree is recursive, so children\.children and"):
        assert list(decode(ProtoDecoder(shop.Tree), tree)) == ["value", "children.value"]
    written_out = ProtoDecoder(shop.Tree, ["children.children.value"])
    assert decode(written_out, tree) == {"children.children.value": [[[3]]]}


def test_runaway_recursion_is_refused():
    from google.protobuf.struct_pb2 import Struct

    with pytest.raises(DecoderError, match=r"over 5000 outputs.*max_depth"):
        ProtoDecoder(Struct, max_depth=14)
    with pytest.raises(DecoderError, match=r"100 levels.*max_depth"):
        ProtoDecoder(Struct, max_depth=50)


def operations(decoder):
    function = tf.function(decoder.decode_record, [tf.TensorSpec([None], tf.string)])
    return function.get_concrete_function().graph.get_operations()


def asked_of_tensorflow(decoder):
    calls = [op for op in operations(decoder) if op.type == "DecodeProtoV2"]
    return [op.get_attr("field_names") for op in calls]


def test_a_field_that_is_not_asked_for_is_never_parsed(shop):
    decoder = ProtoDecoder(shop.Order, ["id"])
    assert asked_of_tensorflow(decoder) == [[b"f1"]]
    broken_customer = b"\x08\x07\x1a\x01\xff"
    assert decode(decoder, [broken_customer]) == {"id": [7]}


def test_other_fields_add_nothing_to_the_graph(shop):
    narrow = compile_types('syntax = "proto3"; message Order { int64 id = 1; }').Order
    graphs = [
        [op.node_def for op in operations(ProtoDecoder(cls, ["id"]))]
        for cls in (shop.Order, narrow)
    ]
    assert graphs[0] == graphs[1]


def test_project_computes_only_some_outputs(shop, orders):
    whole = ProtoDecoder(shop.Order, rows="items", defaults={"cash": -1})
    projected = whole.project(["cash", "record_index"])
    assert decode(projected, orders) == {"cash": [0, 0, -1], "record_index": [[0], [0], [2]]}
    assert asked_of_tensorflow(whole.project(["id"])) == [[b"f1"], [b"f4"]]
    assert decode(whole.project([]), orders) == {"record_index": [[0], [0], [2]]}
    assert set(whole.output_type_specs()) == {*EVERY_LEAF, "record_index"}
    with pytest.raises(DecoderError, match="no output cahs; did you mean cash"):
        whole.project(["cahs"])
    with pytest.raises(DecoderError, match="at least one output"):
        ProtoDecoder(shop.Order).project([])


def test_a_decoder_pickles_without_its_message_class(shop, orders):
    assert decode(pickle.loads(pickle.dumps(ProtoDecoder(shop.Order))), orders) == EVERY_LEAF


@pytest.mark.slow
def test_a_saved_decoder_needs_only_tensorflow_and_tfx_bsl(shop, orders, tmp_path):
    save_decoder(ProtoDecoder(shop.Order), str(tmp_path))
    script = f"""
import sys
sys.modules["tfx_dataview"] = None
import tensorflow as tf
from tfx_bsl.coders.tf_graph_record_decoder import load_decoder
print(load_decoder(sys.argv[1]).decode_record(tf.constant({orders!r}))["items.price"].to_list())
"""
    printed = subprocess.check_output([sys.executable, "-c", script, tmp_path], text=True)
    assert printed.strip() == "[[3, 4], [], [0]]"


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (
            {"fields": ["items.prise"]},
            "items.prise is not a field of shop.Order; did you mean items.price?",
        ),
        ({"fields": ["item.price"]}, "did you mean items.price?"),
        ({"fields": ["price"]}, "did you mean items.price?"),
        ({"fields": ["id.x"]}, "id is of type int64, and has no fields"),
        ({"fields": ["customer.zzz"]}, "customer has name, age."),
        ({"fields": [""]}, "'' is not a field"),
        ({"fields": []}, "nothing to decode"),
        ({"fields": ["gift"]}, "gift is a message with no values"),
        ({"fields": {"a": "customer", "a.age": "id"}}, "customer.age and id are both named a.age"),
        ({"rows": "customer"}, "rows must name a repeated field"),
        ({"rows": "itmes"}, "did you mean items?"),
        ({"defaults": {"cupon": ""}}, "did you mean coupon?"),
        ({"defaults": {"tags": "a"}}, "tags is repeated"),
        ({"defaults": {"customer": 1}}, "name a field inside it"),
        ({"defaults": {"id": 5}}, "would never be used"),
        ({"defaults": {"cash": 1.5}}, "does not fit its type, int32"),
        ({"defaults": {"cash": 2**63}}, "does not fit its type"),
        ({"defaults": {"items.discount": 1e60}}, "does not fit its type, float"),
        ({"defaults": {"coupon": 1}}, "does not fit its type, string"),
        ({"defaults": {"state": "PAYD"}}, "did you mean PAID?"),
        ({"fields": ["id"], "defaults": {"cash": 1}}, "not among the fields"),
        ({"enum_names": ["id"]}, "id, which is not an enum"),
        ({"max_depth": 0}, "max_depth must be"),
    ],
)
def test_a_wrong_argument_is_explained(shop, options, message):
    with pytest.raises(DecoderError) as caught:
        ProtoDecoder(shop.Order, **options)
    assert message in str(caught.value)


@pytest.mark.parametrize(
    "options",
    [
        {"fields": 3},
        {"fields": [3]},
        {"fields": {3: "id"}},
        {"defaults": [("cash", 1)]},
        {"rows": ["items"]},
        {"enum_names": 1},
    ],
)
def test_an_argument_of_the_wrong_type_is_refused(shop, options):
    with pytest.raises(ArgumentTypeError):
        ProtoDecoder(shop.Order, **options)


def test_a_name_in_place_of_a_class_points_to_descriptor_sets():
    with pytest.raises(ArgumentTypeError, match="from_descriptor_set"):
        ProtoDecoder("shop.Order")


def test_real_events_decode_as_protobuf_parses_them(shared_data):
    from tensorflow.core.util.event_pb2 import Event

    files = [str(path) for path in (shared_data / "events").iterdir()]
    records = next(tf.data.TFRecordDataset(files).batch(5000).as_numpy_iterator()).tolist()
    events = [Event.FromString(record) for record in records]
    assert len(events) == 1203
    decoder = ProtoDecoder(Event, max_depth=1)
    decoder.check_records(records)

    decoded = decode(decoder, records, traced=True)

    assert decoded["wall_time"] == [event.wall_time for event in events]
    assert decoded["step"] == [event.step for event in events]
    assert decoded["file_version"] == [
        [event.file_version.encode()] * event.HasField("file_version") for event in events
    ]
    values = [event.summary.value for event in events]
    assert decoded["summary.value.tag"] == [[v.tag.encode() for v in vs] for vs in values]
    contents = [[[v.tensor.tensor_content] * v.HasField("tensor") for v in vs] for vs in values]
    assert decoded["summary.value.tensor.tensor_content"] == contents
    floats = [[list(v.tensor.float_val) for v in vs] for vs in values]
    assert decoded["summary.value.tensor.float_val"] == floats
    assert sum(map(len, values)) > 1000
