"""Which changes of a definition are disagreements, and what is said of them."""

import pytest

from tfx_dataview.protos.comparison import compare
from tfx_dataview.protos.plan import Plan
from versions import versions

AB, BA = "enum E { A = 0; B = 1; C = 2; }", "enum E { A = 0; C = 1; B = 2; }"
ITEM = "message I {{ {} price = 1; string sku = 2; }} repeated I items = 4;"
TREE = "{} size = 1; repeated M kids = 2;"

# The writer, the reader, what the reader decodes, and words of the one reason.
DISAGREEING = [
    ("float x = 3;", "double x = 3;", "x", "x (field 3) is float in the span and double in the v"),
    ("int32 x = 1;", "sint32 x = 1;", "x", "is int32 in the span and sint32"),
    ("string x = 1;", "bytes x = 1;", "x", "is string in the span and bytes"),
    ("float x = 1;", "fixed32 x = 1;", "x", "is float in the span and fixed32"),
    ("int64 x = 1;", "int32 x = 1;", "x", "is int64 in the span and int32"),
    ("int32 x = 1;", "uint32 x = 1;", "x", "is int32 in the span and uint32"),
    ("bool x = 1;", "int32 x = 1;", "x", "is bool in the span and int32"),
    ("int32 x = 1;", f"{AB} E x = 1;", "x", "int32 in the span and enum shop.M.E"),
    ("repeated float x = 1;", "repeated double x = 1;", "x", "repeated float in the span and"),
    ("int32 x = 1;", "repeated int32 x = 1;", "x", "int32 in the span and repeated int32"),
    ("bytes x = 1;", "message I { int32 n = 1; } I x = 1;", "x", "bytes in the span and shop.M.I"),
    ("int32 x = 1;", "int32 x = 1; int32 y = 8;", "y", "y (field 8) is new"),
    ("int32 x = 1;", "int32 x = 2;", "x", "x is field 1 in the span and field 2 in the view"),
    ("int32 x = 1; int32 y = 2;", "int32 x = 2; int32 y = 1;", "y", "y is field 2 in the span"),
    ("int32 x = 1;", "int32 x = 2; int32 y = 1;", "y", "reused number: it is int32 x in the span"),
    ("int32 count = 1;", "int64 user = 1;", "user", "int32 count in the span and int64 user"),
    (f"{AB} E x = 1;", "enum Size { S = 0; L = 1; } Size size = 1;", "size", "reused number"),
    (
        "message I { int32 a = 1; } I x = 1;",
        "message J { int32 b = 1; } J y = 1;",
        "y",
        "reused number: it is shop.M.I x in the span and shop.M.J y",
    ),
    (f"{AB} E x = 1;", f"{BA} E x = 1;", "x", "has B = 1 in the span and 2 in the view"),
    (
        f"2:{AB} optional E x = 1;",
        "2:enum E { A = 0; B = 1; } optional E x = 1;",
        "x",
        "has C = 2 in the span, which the enum of the view drops",
    ),
    (f"{AB} optional E x = 1;", f"2:{AB} optional E x = 1;", "x", "an open enum in the span"),
    (
        f"2:{AB} optional E x = 1;",
        "2:enum E { B = 1; A = 0; C = 2; } optional E x = 1;",
        "x",
        "the default A in the span and B in the view",
    ),
    (
        "2:optional int32 x = 1;",
        "2:optional int32 x = 1 [default = -1];",
        "x",
        "the default 0 in the span and -1",
    ),
    ("int32 x = 1;", "optional int32 x = 1;", "x", "plain (unset is zero) in the span and option"),
    ("2:optional int32 x = 1;", "int32 x = 1;", "x", "optional (unset differs from zero) in the s"),
    (
        "optional int32 x = 1; optional int32 y = 2;",
        "oneof o { int32 x = 1; int32 y = 2; }",
        "x",
        "shares a oneof with y only in the view",
    ),
    (
        "oneof o { int32 x = 1; int32 y = 2; }",
        "oneof o { int32 x = 1; }",
        "o",
        "the oneof o has the member y (field 2) only in the span",
    ),
    ("int32 y = 2;", "oneof o { int32 x = 1; }", "o", "the oneof o is new"),
    ("map<int32, float> m = 1;", "map<sint32, float> m = 1;", "m[3]", "m.key (field 1) is int32"),
    ("map<string, float> m = 1;", "map<string, double> m = 1;", "m[a]", "m.value (field 2) is f"),
    ("map<string, float> m = 1;", "map<string, double> m = 1;", "m.key", "m.value (field 2) is f"),
    (
        "message P { string key = 1; int32 value = 2; } repeated P m = 1;",
        "map<string, int32> m = 1;",
        "m.key",
        "repeated shop.M.P in the span and map<string, int32>",
    ),
    (ITEM.format("float"), ITEM.format("double"), "items", "items.price (field 1) is float"),
    (TREE.format("int32"), TREE.format("sint32"), "kids.kids.size", "kids.kids.size (field 1) is"),
    (
        "google.protobuf.Timestamp t = 1;",
        "google.protobuf.Duration t = 1;",
        "t",
        "Timestamp in the span and google.protobuf.Duration",
    ),
    ("float x = 1;", "google.protobuf.FloatValue x = 1;", "x", "float in the span and google"),
    (
        "2:extensions 9; extend M { optional int32 e = 9; }",
        "2:extensions 9; extend M { optional sint32 e = 9; }",
        "(shop.M.e)",
        "(field 9) is int32",
    ),
]
# The writer, the reader, what it decodes, and words of each note.
AGREEING = [
    ("int32 x = 1; float y = 2;", "int32 x = 1; double y = 2; bool z = 3;", "x", []),
    ("int32 x = 1; uint32 y = 2; sint32 z = 3;", "int64 x = 1; int64 y = 2; sint64 z = 3;", "", []),
    ("repeated int32 x = 1;", "repeated int32 x = 1 [packed = false];", "x", []),
    ("2:required int32 x = 1 [default = 0];", "optional int32 x = 1;", "x", []),
    ("2:optional float x = 1 [default = nan];", "2:required float x = 1 [default = nan];", "x", []),
    (f"{AB} E x = 1;", "enum F { A = 0; B = 1; C = 2; D = 3; } F x = 1;", "x", []),
    (f"2:{AB} optional E x = 1;", f"{AB} optional E x = 1;", "x", []),
    ("optional int32 x = 1;", "oneof o { int32 x = 1; string y = 2; }", "x o", []),
    ("google.protobuf.Int32Value x = 1;", "google.protobuf.Int64Value x = 1;", "x", []),
    (ITEM.format("float"), ITEM.format("double"), "items.sku", []),
    ("int32 x = 1;", "int32 y = 1;", "y", ["y (field 1) is named x in the span"]),
    (ITEM.format("float"), ITEM.format("float").replace("items", "lines"), "", ["named items"]),
    (TREE.format("int32"), "int32 n = 1; repeated M kids = 2;", "n kids.n", ["named size"]),
    (f"{AB} E x = 1;", "enum E { A = 0; Z = 1; C = 2; } E x = 1;", "x", ["the value Z of x"]),
    ("oneof o { int32 x = 1; }", "oneof p { int32 x = 1; }", "p", ["the oneof p is named o"]),
    ("map<string, float> m = 1;", "map<string, float> n = 1;", "n[a] n[b]", ["named m"]),
]
BODIES = list(dict.fromkeys(body for case in DISAGREEING + AGREEING for body in case[:2]))


def types(body):
    return versions(*BODIES)[BODIES.index(body)].types


def compared(old, new, fields):
    return compare(types(old), types(new), Plan.of(types(new), fields.split() or None).paths)


@pytest.mark.parametrize(("old", "new", "fields", "words"), DISAGREEING, ids=lambda v: v[:25])
def test_a_change_of_meaning_is_one_reason(old, new, fields, words):
    (disagreement,) = compared(old, new, fields).disagreements
    assert words in disagreement.reason
    assert disagreement.is_new == ("is new" in words)
    assert compared(new, new, fields) == type(compared(old, new, fields))()
    assert fields == "o" or not compare(types(old), types(new)).agree


@pytest.mark.parametrize(("old", "new", "fields", "notes"), AGREEING, ids=lambda v: str(v)[:25])
def test_a_harmless_change_agrees_and_a_rename_is_one_note(old, new, fields, notes):
    comparison = compared(old, new, fields)
    assert comparison.disagreements == []
    assert len(comparison.notes) == len(notes)
    assert all(words in note for words, note in zip(notes, comparison.notes, strict=True))


def test_each_renamed_path_is_listed():
    items = ITEM.format("float")
    assert compared(items, items.replace("items", "lines"), "").renamed == {
        "items.price": "lines.price",
        "items.sku": "lines.sku",
    }
    maps = "map<string, float> m = 1;", "map<string, float> n = 1;"
    assert compared(*maps, "n[a]").renamed == {"m[a]": "n[a]"}
