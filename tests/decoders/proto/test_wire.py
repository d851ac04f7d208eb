"""Types, syntaxes and encodings where `tf.io.decode_proto` alone differs from protobuf."""

import struct
import warnings

import pytest
import tensorflow as tf
from google.protobuf.message import DecodeError

from proto_cases import compile_types, decode, records_of
from tfx_dataview.decoders.proto import repeated
from tfx_dataview.decoders.proto.proto_decoder import ProtoDecoder
from tfx_dataview.errors import DecoderError

INT32, INT64 = (-(2**31), 2**31 - 1), (-(2**63), 2**63 - 1)
SCALARS = {
    **dict.fromkeys(["int32", "sint32", "sfixed32"], (tf.int64, INT32)),
    **dict.fromkeys(["int64", "sint64", "sfixed64"], (tf.int64, INT64)),
    **dict.fromkeys(["uint32", "fixed32"], (tf.int64, (0, 2**32 - 1))),
    **dict.fromkeys(["uint64", "fixed64"], (tf.uint64, (0, 2**64 - 1))),
    **dict.fromkeys(["string", "bytes"], (tf.string, (b"", "é\0".encode()))),
    "bool": (tf.int64, (False, True)),
    "float": (tf.float32, (float("-inf"), 0.5)),
    "double": (tf.float64, (1e308, 0.1)),
}
SOURCE = """
syntax = "proto2";
package p;
enum Size { option allow_alias = true; SMALL = 1; LITTLE = 1; LARGE = 2; }
enum Mode { OFF = 0; ON = 1; }
message Inner { optional int32 a = 1; optional int32 b = 2 [default = 5]; repeated int32 c = 3; }
message M {
  optional int32 number = 1;
  optional Inner inner = 2;
  repeated int32 numbers = 3;
  repeated Inner inners = 4;
  oneof choice { int32 x = 5 [default = 9]; Inner y = 6; Size z = 7; Size w = 8; }
  map<string, int32> table = 9;
  optional Size size = 10;
  repeated Size sizes = 11;
  map<int32, Mode> modes = 12;
  repeated bytes blobs = 13;
  optional group One = 14 { optional int32 a = 1; }
  repeated group Many = 2000 { optional string a = 1; }
  extensions 100 to 199;
}
extend M { optional int32 note = 100; repeated Inner more = 101; }
message Defaults {
  optional uint32 small = 1 [default = 4294967295];
  optional uint64 large = 2 [default = 18446744073709551615];
  optional bytes raw = 3 [default = "\\377\\000"];
  optional Size size = 4 [default = LARGE];
  optional double low = 5 [default = -inf];
  optional bool flag = 6 [default = true];
  required int32 needed = 7;
}
message Bag { option message_set_wire_format = true; extensions 4 to max; }
extend Bag { optional Inner in_bag = 77; }
""" + "".join(
    f"""message Of_{kind} {{ optional {kind} one = 1; repeated {kind} loose = 2;
    repeated {kind} tight = 3 {"" if dtype == tf.string else "[packed = true]"}; }}"""
    for kind, (dtype, _) in SCALARS.items()
)


@pytest.fixture(scope="module")
def p():
    return compile_types(SOURCE)


def merged(cls, *texts):
    """One record that holds several messages end to end, which protobuf merges."""
    return b"".join(records_of(cls, *texts))


@pytest.mark.parametrize("kind", SCALARS)
def test_every_scalar_type_keeps_its_extremes(p, kind):
    cls, (dtype, values) = getattr(p, f"Of_{kind}"), SCALARS[kind]
    records = [cls(one=value, loose=values, tight=values).SerializeToString() for value in values]
    decoder = ProtoDecoder(cls)
    lists = [list(values), list(values), []]
    assert decode(decoder, [*records, b""]) == {
        "one": [[values[0]], [values[1]], []],
        "loose": lists,
        "tight": lists,
    }
    assert {spec.dtype for spec in decoder.output_type_specs().values()} == {dtype}


def test_packed_and_unpacked_runs_mix_and_may_be_empty(p):
    record = b"\x18\x01" + b"\x1a\x02\x02\x03" + b"\x18\x04" + b"\x1a\x00"
    assert list(p.M.FromString(record).numbers) == [1, 2, 3, 4]
    assert decode(ProtoDecoder(p.M, ["numbers"]), [record]) == {"numbers": [[1, 2, 3, 4]]}


def test_a_message_that_occurs_twice_is_merged(p):
    record = merged(p.M, "number: 1 inner { a: 1 b: 1 c: 1 }", "number: 2 inner { b: 2 c: 2 }")
    assert decode(ProtoDecoder(p.M, ["number", "inner"]), [record]) == {
        "number": [[2]],
        "inner.a": [[1]],
        "inner.b": [[2]],
        "inner.c": [[1, 2]],
    }


def test_the_last_member_of_a_oneof_wins_even_if_it_is_not_asked_for(p):
    records = [
        merged(p.M, "x: 1", "y { a: 2 }"),
        merged(p.M, "y { a: 2 }", "x: 1"),
        merged(p.M, "y { a: 2 }", "x: 1", "y { c: 3 }"),
        merged(p.M, "x: 1", "z: LARGE"),
        merged(p.M, "x: 1") + b"\x38\x63",  # z: 99, which Size lacks.
    ]
    assert decode(ProtoDecoder(p.M, ["x", "y.a", "y.c"]), records) == {
        "x": [[], [1], [], [], [1]],
        "y.a": [[2], [], [], [], []],
        "y.c": [[], [], [3], [], []],
    }


def test_unknown_enum_numbers_do_not_decide_a_oneof(p):
    record = b"\x38\x63\x40\x63\x40\x01\x38\x02"  # z: 99, w: 99, w: SMALL, z: LARGE
    assert p.M.FromString(record).WhichOneof("choice") == "z"
    assert decode(ProtoDecoder(p.M, ["z", "w"]), [record]) == {"z": [[2]], "w": [[]]}


def test_the_last_entry_of_a_map_key_wins_within_its_record(p):
    entries = ['table { key: "a" value: 1 }', 'table { key: "b" }', 'table { key: "a" value: 3 }']
    records = [merged(p.M, *entries), merged(p.M, entries[0])]
    assert decode(ProtoDecoder(p.M, ["table"]), records) == {
        "table.key": [[b"b", b"a"], [b"a"]],
        "table.value": [[0, 3], [1]],
    }
    assert decode(ProtoDecoder(p.M, ["table.value"]), records) == {"table.value": [[0, 3], [1]]}


def test_a_closed_enum_drops_numbers_that_it_lacks(p):
    records = [
        b"\x50\x01\x50\x63" + b"\x5a\x03\x01\x63\x02",
        b"\x50\x63" + b"\x62\x04\x08\x01\x10\x01" + b"\x62\x04\x08\x01\x10\x63",
    ]
    assert decode(ProtoDecoder(p.M, ["size", "sizes", "modes"], enum_names=True), records) == {
        "size": [[b"SMALL"], []],
        "sizes": [[b"SMALL", b"LARGE"], []],
        "modes.key": [[], [1]],
        "modes.value": [[], [b"ON"]],
    }


def test_declared_defaults_are_filled_in(p):
    records = records_of(p.Defaults, "", "small: 0 flag: false needed: 0")
    assert decode(ProtoDecoder(p.Defaults), records) == {
        "small": [2**32 - 1, 0],
        "large": [2**64 - 1] * 2,
        "raw": [b"\xff\0"] * 2,
        "size": [2, 2],
        "low": [float("-inf")] * 2,
        "flag": [1, 0],
        "needed": [[], [0]],
    }


def test_the_users_default_replaces_or_removes_a_declared_one(p):
    defaults = {"small": None, "large": 2**63, "size": "LITTLE"}
    decoder = ProtoDecoder(p.Defaults, list(defaults), defaults=defaults, enum_names=True)
    assert decode(decoder, [b""]) == {"small": [[]], "large": [2**63], "size": [b"SMALL"]}


def test_a_declared_default_needs_its_message_and_is_not_used_in_a_oneof(p):
    decoded = decode(ProtoDecoder(p.M, ["inner.b", "x"]), records_of(p.M, "inner {}", ""))
    assert decoded == {"inner.b": [[5], []], "x": [[], []]}


def test_groups_are_read_as_messages(p):
    records = records_of(p.M, 'One { a: 1 } Many { a: "x" } Many {}', "")
    assert decode(ProtoDecoder(p.M, ["one", "many"]), records) == {
        "one.a": [[1], []],
        "many.a": [[[b"x"], []], []],
    }


def test_extensions_are_named_in_parentheses(p):
    records = records_of(p.M, "[p.note]: 4 [p.more] { a: 1 } [p.more] {}", "")
    wanted = {"(p.note)": [[4], []], "(p.more).a": [[[1], []], []]}
    assert decode(ProtoDecoder(p.M, list(wanted)), records, traced=True) == wanted
    assert decode(ProtoDecoder.from_descriptor_set(p.files, "M", list(wanted)), records) == wanted
    with pytest.raises(DecoderError, match=r"did you mean \(p.note\)"):
        ProtoDecoder(p.M, ["note"])


def test_a_message_set_comes_as_its_items(p):
    records = records_of(p.Bag, "[p.in_bag] { a: 1 }")
    assert decode(ProtoDecoder(p.Bag), records) == {
        "item.type_id": [[77]],
        "item.message": [[p.Inner(a=1).SerializeToString()]],
    }


def parses(cls, record):
    with warnings.catch_warnings():
        warnings.simplefilter("error", RuntimeWarning)  # Protobuf 3 only warns when it stops early.
        try:
            cls.FromString(record)
        except (DecodeError, RuntimeWarning, SystemError):
            return False
    return True


@pytest.mark.parametrize(
    "broken",
    [
        b"\xff",
        b"\x00",
        b"\x0c",
        b"\x08",
        b"\x0f\x01",
        b"\x0b\x08\x01",
        b"\x22\x05\x08\x01",
        b"\x22\x14",  # Short by the length of one marker.
        b"\x6a\x04",
        b"\x6a\xff\xff\xff\xff\x0f",
    ],
)
@pytest.mark.parametrize("fields", [["number"], ["inners.a"], ["numbers", "blobs", "inners.a"]])
def test_a_malformed_record_fails_wherever_it_is_in_the_batch(p, broken, fields):
    good = merged(p.M, 'number: 1 numbers: 2 inners { a: 3 } blobs: "4"')
    assert not parses(p.M, broken)
    for records in [broken], [broken, good, good], [good, broken]:
        with pytest.raises(tf.errors.OpError):
            decode(ProtoDecoder(p.M, fields), records)


@pytest.mark.parametrize("fields", [["numbers"], ["numbers", "blobs"], ["blobs", "many.a"]])
def test_a_record_cut_at_any_byte_fails_unless_protobuf_takes_it(p, fields):
    packed = b"\x1a\x40" + bytes(range(64))
    record = packed + merged(p.M, f'blobs: "{"x" * 64}" Many {{ a: "y" }} number: -1')
    run = tf.function(ProtoDecoder(p.M, fields).decode_record, autograph=False)
    for length in range(len(record)):
        records = tf.constant([record[:length], packed])
        if parses(p.M, record[:length]):
            assert run(records)[fields[0]].nrows() == 2
        else:
            with pytest.raises(tf.errors.OpError):
                run(records)


def test_a_record_cut_short_fails_when_other_outputs_are_pruned(p):
    decoder = ProtoDecoder(p.M, ["inners.a", "blobs"])
    only_blobs = tf.function(lambda records: decoder.decode_record(records)["blobs"])
    with pytest.raises(tf.errors.OpError):
        only_blobs(tf.constant([b"\x6a\x14", b""]))


def test_only_the_whole_marker_is_mistaken_for_one_and_never_in_silence(p):
    first, second = repeated._INTEGER_MARKER
    marker = repeated._BYTES_MARKER
    decoder = ProtoDecoder(p.M, ["numbers", "blobs"])
    near = p.M(numbers=[second, first], blobs=[marker + b"x"]).SerializeToString()
    assert decode(decoder, [near] * 2) == {
        "numbers": [[second, first]] * 2,
        "blobs": [[marker + b"x"]] * 2,
    }
    for message in p.M(numbers=[first, second]), p.M(blobs=[marker]):
        with pytest.raises(tf.errors.OpError):
            decode(decoder, [message.SerializeToString()])


@pytest.mark.parametrize("path", ["numbers", "blobs", "inners.a", "inners.c", "table.value"])
def test_one_long_record_does_not_pad_the_others(p, path, monkeypatch):
    def record(count):
        keys = (struct.pack("<I", key) for key in range(count))
        entries = b"".join(b"\x4a\x06\x0a\x04" + key for key in keys)
        return merged(p.M, 'numbers: 1 blobs: "a" inners { a: 1 c: 1 }') * count + entries

    def spy(**arguments):
        result = op(**arguments)
        sizes.extend(int(tf.size(column)) for column in result.values)
        return result

    op, sizes = tf.raw_ops.DecodeProtoV2, []
    monkeypatch.setattr(tf.raw_ops, "DecodeProtoV2", spy)
    decoded = decode(ProtoDecoder(p.M, [path]), [record(100_000)] + [record(1)] * 999)
    assert [len(row) for row in decoded[path]] == [100_000] + [1] * 999
    assert 100_000 < max(sizes) < 4 * 101_000


def test_what_protobuf_refuses_but_loses_nothing_is_decoded():
    cls = compile_types('syntax = "proto3"; message T { string text = 1; }').T
    assert decode(ProtoDecoder(cls), [b"\x0a\x01\xff"]) == {"text": [b"\xff"]}


def test_a_packed_list_in_a_singular_field_reads_as_zero(p):
    """The stated limit: protobuf leaves the field unset. `check_records` refuses such records."""
    record, decoder = b"\x0a\x02\x01\x02", ProtoDecoder(p.M, ["number"])
    assert not p.M.FromString(record).HasField("number")
    assert decode(decoder, [record]) == {"number": [[0]]}
    with pytest.raises(DecoderError, match="declared as int32 but holds"):
        decoder.check_records([record])
