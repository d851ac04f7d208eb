import base64
import gzip
import math
import struct
import tracemalloc

import pytest
from google.protobuf import text_format
from google.protobuf.descriptor_pb2 import FileDescriptorSet
from hypothesis import given
from hypothesis import strategies as st

import events
from tfrecords import example, example_list, frame, sequence_example, write_records
from tfx_dataview.cli.record_text import json_line, readable_lines
from tfx_dataview.cli.unknown_proto import by_field_number

HOSTILE = "\x1b[2J\x9b31m\x07\r\n\u202eevil\x7f"


def test_examples_readably(cli, tmp_path):
    records = [example({"n": 7, "tags": ["a", "é"], "x": 0.1}), example({"n": []})]
    path = write_records(tmp_path / "data", records)
    assert cli("head", path) == (
        0,
        f'# {path}, record 0\nn: 7\ntags: ["a", "é"]\nx: 0.1\n\n# {path}, record 1\nn: []\n',
        "",
    )


def test_json_is_strict_and_loses_nothing(cli, tmp_path):
    features = {"big": 2**63 - 1, "x": [math.nan, -math.inf, 0.1], "raw": [b"\xff\0", b"ok"]}
    path = write_records(tmp_path / "data", [example(features), example({"long": "x" * 5000})])
    assert cli("head", path, "--json").lines == [
        {
            "big": [2**63 - 1],
            "x": ["NaN", "-Infinity", 0.1],
            "raw": [{"base64": base64.b64encode(b"\xff\0").decode()}, "ok"],
        },
        {"long": ["x" * 5000]},
    ]


def test_sequences_and_ranking_lists(cli, tmp_path):
    sequence = sequence_example({"user": "u"}, {"clicks": [[1], [2, 3]]})
    assert cli("head", write_records(tmp_path / "a", [sequence]), "--json").lines == [
        {"user": ["u"], "##SEQUENCE##": {"clicks": [[1], [2, 3]]}}
    ]
    ranking = example_list({"query": "q"}, [{"label": 1}, {"label": 0, "url": "u"}])
    assert cli("head", write_records(tmp_path / "b", [ranking]), "--json").lines == [
        {"query": ["q"], "##EXAMPLES##": {"label": [[1], [0]], "url": [None, ["u"]]}}
    ]


@pytest.mark.parametrize("count, expected", [(None, 5), (0, 0), (4, 4), (99, 6), ("all", 6)])
def test_count_runs_over_files(count, expected, cli, tmp_path):
    for shard in range(2):
        write_records(tmp_path / f"p{shard}", [example({"id": 3 * shard + i}) for i in range(3)])
    result = cli("head", tmp_path, "--json", *([] if count is None else ["-n", count]))
    assert (result.lines, result.err) == ([{"id": [i]} for i in range(expected)], "")


def test_damage_further_on_is_not_reached(cli, tmp_path):
    write_records(tmp_path / "a", [example({"id": 0})])
    records = frame(example({"id": 1})) + frame(b"\x0a\x7f") + b"cut"
    (tmp_path / "b").write_bytes(gzip.compress(records))
    assert cli("head", tmp_path, "-n", 2, "--json") == (0, '{"id": [0]}\n{"id": [1]}\n', "")


def test_no_records(cli, tmp_path):
    result = cli("head", write_records(tmp_path / "empty", []))
    assert result == (0, "", "warning: There are no records.\n")


def test_long_values_are_cut_and_say_so(cli, tmp_path, monkeypatch):
    features = {"list": list(range(1000)), "raw": b"\xff" * 3000, "text": "a" * 3000}
    monkeypatch.setenv("COLUMNS", "40")
    assert cli("head", write_records(tmp_path / "data", [example(features)])).out.splitlines()[
        1:
    ] == [
        "list: [0, 1, 2, 3, 4, ... 1,000 in all]",
        "raw: <3,000 bytes: ffffffffffffffff...>",
        f'text: "{"a" * 200}"... 3,000 characters in all',
    ]


@pytest.mark.parametrize("command", [["head"], ["head", "--json"], ["stats"], ["stats", "--json"]])
def test_control_characters_stay_out_of_the_terminal(command, cli, tmp_path):
    write_records(tmp_path / HOSTILE, [example({HOSTILE: HOSTILE, "[bold]x": "[/red]"})] * 2)
    result = cli(*command, tmp_path)
    assert "evil" in result.out and "[bold]x" in result.out and "[/red]" in result.out
    assert all(line.isprintable() for line in (result.out + result.err).split("\n"))
    if command == ["head", "--json"]:
        assert result.lines[0][HOSTILE] == [HOSTILE]


@pytest.mark.parametrize("command", ["head", "stats", "verify"])
def test_control_characters_stay_out_of_errors(command, cli, tmp_path):
    (tmp_path / HOSTILE).write_bytes(frame(example({"id": 1}))[:-1])
    result = cli(command, tmp_path)
    assert "evil" in result.out + result.err
    assert all(line.isprintable() for line in (result.out + result.err).split("\n"))


def test_unknown_proto_goes_by_field_number(cli, days):
    result = cli("head", days.path)
    assert result.out.splitlines()[1:7] == [
        '1: "N1"',
        "2: 1",
        "5: {3: 149}",
        "6:",
        '  - {1: "UA", 7: 0.1}',
        '  - {1: "AA", 6: 700}',
    ]
    assert "2: -3" in result.out
    assert result.err.startswith("hint: ") and "--descriptor-set" in result.err


def test_records_that_are_no_protos(cli, tmp_path):
    path = write_records(tmp_path / "data", [b"plain text", b"\xff\xfe"])
    assert cli("head", path, "--json").lines == [
        {"bytes": ["plain text"]},
        {"bytes": [{"base64": "//4="}]},
    ]


def test_fixed_fields_are_floats_only_if_plausible():
    record = b"\x0d" + struct.pack("<I", 12345) + b"\x11" + struct.pack("<d", 2.5)
    assert by_field_number(record) == {"1": [12345], "2": [2.5]}


@given(st.binary(max_size=60) | st.integers(0, 60).map(lambda n: b"\x0b" * n + b"\x0c" * n))
def test_any_bytes_can_be_shown(record):
    fields = by_field_number(record)
    assert all(line.isprintable() for line in [*readable_lines(fields, 30), json_line(fields)])


def test_known_proto_is_nested_and_shows_zeros(cli, days):
    rows = cli("head", days.path, "--json", *days.options).lines
    assert rows[1] == {"month": 2, "day": 0, "weekday": 0, "legs": []}
    assert rows[0]["plane"] == {"manufacturer": "", "seats": 149, "engines": 0}
    assert [leg.get("dep_delay") for leg in rows[0]["legs"]] == [0.1, None]
    assert (
        '\nlegs:\n  - carrier: "UA"\n    flight: 0\n' in cli("head", days.path, *days.options).out
    )


def test_maps_enums_and_extensions(cli, tmp_path):
    files = text_format.Parse(
        """file { name: "m.proto" package: "p"
          enum_type { name: "E" value { name: "A" number: 0 } value { name: "B" number: 1 } }
          message_type { name: "M" extension_range { start: 10 end: 11 }
            field { name: "e" number: 1 label: LABEL_OPTIONAL type: TYPE_ENUM type_name: ".p.E" }
            field { name: "m" number: 2 label: LABEL_REPEATED type: TYPE_MESSAGE
                    type_name: ".p.M.MEntry" }
            nested_type { name: "MEntry" options { map_entry: true }
              field { name: "key" number: 1 label: LABEL_OPTIONAL type: TYPE_INT32 }
              field { name: "value" number: 2 label: LABEL_OPTIONAL type: TYPE_BOOL } } }
          extension { name: "x" number: 10 label: LABEL_OPTIONAL type: TYPE_INT32 extendee: ".p.M" }
        }""",
        FileDescriptorSet(),
    )
    (tmp_path / "m.desc").write_bytes(files.SerializeToString())
    path = write_records(tmp_path / "data", [b"\x08\x01\x12\x04\x08\x05\x10\x01\x50\x09"])
    result = cli("head", path, "--json", "--descriptor-set", tmp_path / "m.desc", "--message", "M")
    assert result.lines == [{"e": "B", "m": {"5": True}, "(p.x)": 9}]


def test_a_message_set_is_shown_as_its_items(cli, tmp_path):
    files = text_format.Parse(
        """file { name: "s.proto" message_type { name: "Bag"
          options { message_set_wire_format: true } extension_range { start: 4 end: 999 } }
          message_type { name: "Inner"
            field { name: "a" number: 1 label: LABEL_OPTIONAL type: TYPE_INT32 } }
          extension { name: "inner" number: 77 label: LABEL_OPTIONAL type: TYPE_MESSAGE
                      type_name: ".Inner" extendee: ".Bag" } }""",
        FileDescriptorSet(),
    )
    (tmp_path / "s.desc").write_bytes(files.SerializeToString())
    known, unknown = b"\x0b\x10\x4d\x1a\x02\x08\x01\x0c", b"\x0b\x10\x05\x1a\x02hi\x0c"
    path = write_records(tmp_path / "data", [known + unknown, b""])
    options = ["--descriptor-set", tmp_path / "s.desc", "--message", "Bag"]
    assert cli("head", path, "--json", *options).lines == [
        {"item": [{"type_id": 77, "message": "\x08\x01"}, {"type_id": 5, "message": "hi"}]},
        {"item": []},
    ]


def test_known_proto_names_a_record_that_does_not_parse(cli, days):
    write_records(days.path, [days.messages[1], b"\x32\x7f", days.messages[2]])
    failed = cli("head", days.path, "--json", *days.options)
    assert (failed.status, len(failed.lines)) == (1, 1)
    assert "record 1: the record does not decode" in failed.err
    skipped = cli("head", days.path, "--json", "--on-damage", "skip", *days.options)
    assert [row["month"] for row in skipped.lines] == [2, -3]


def test_wrong_message_type_is_refused(cli, days):
    result = cli("head", days.path, *days.options[:3], "Weather")
    assert (result.status, result.out) == (1, "")
    assert "do not look like flights.Weather" in result.err


def test_a_long_field_is_not_copied_for_each_row(cli, tmp_path):
    (tmp_path / "event.proto").write_text(events.PROTO)
    event = events.types().Event(query="x" * 100_000, mask=b"y" * 100_000, items=[{}] * 200)
    path = write_records(tmp_path / "log", [event])
    flags = ["--descriptor-set", tmp_path / "event.proto", "--message=Event", "--rows=items"]
    cli("head", path, *flags, "--field=items.sku")  # Imports do not count.
    tracemalloc.start()
    try:
        result = cli("head", path, *flags)
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert result.out.count("100,000 characters in all") == 400
    assert peak < 10_000_000
