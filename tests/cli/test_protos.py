"""`head`, `stats` and `verify` on a message type."""

import subprocess
import sys

import pytest

import tfx_dataview as dv
from events import events, types
from proto_cases import compile_types
from tfrecords import field, write_records
from tfx_dataview.views.store import save_view


def options_for(compiled, message, folder):
    (folder / "types.desc").write_bytes(compiled.files.SerializeToString())
    return ["--descriptor-set", folder / "types.desc", "--message", message]


@pytest.fixture
def options(tmp_path):
    return options_for(types(), "Event", tmp_path)


def test_fields_keys_and_enum_names(cli, options, tmp_path):
    event = types().Event(surface=2, features={"a,b": 0.5, "c": 1})
    path = write_records(tmp_path / "data", [event])
    options += ["--field", "surface", "--field", "features[a,b]", "--enum-names", "--json"]
    assert cli("head", path, *options).lines == [{"surface": ["CART"], "features[a,b]": [0.5]}]
    features = cli("stats", path, *options).datasets["data"]["features"]
    assert features["surface"]["top_values"] == [{"value": "CART", "count": 1}]
    assert features["features[a,b]"]["mean"] == 0.5


def test_slices_by_a_key(cli, options, tmp_path):
    path = write_records(tmp_path / "data", [types().Event(items=[{"counts": {"a,b": 3}}])])
    found = cli("stats", path, *options, "--slice-by", "items.counts[a,b],clicked", "--json")
    assert list(found.datasets)[1:] == ["clicked_0_items.counts[a,b]_3"]


def test_head_shows_a_timestamp_as_a_date(cli, options, tmp_path):
    path = write_records(tmp_path / "data", events(1))
    assert 'ts: "2023-11-14T22:13:20.0000005Z"' in cli("head", path, *options).out


@pytest.mark.parametrize("command", ["head", "stats", "verify"])
def test_every_command_refuses_text_that_is_not_utf8(cli, options, tmp_path, command):
    path = write_records(tmp_path / "data", [*events(2), field(5, b"\xff")])
    result = cli(command, path, *options)
    assert result.status == 1
    assert "record 2: the record does not decode: the string tags is not" in result.out + result.err


def test_head_and_verify_go_as_deep_as_the_records(cli, tmp_path):
    compiled = compile_types('syntax = "proto3"; message Chain { Chain next = 1; string s = 2; }')
    options = options_for(compiled, "Chain", tmp_path)

    def chain(depth, text):
        return field(1, chain(depth - 1, text)) if depth else field(2, text)

    path = write_records(tmp_path / "data", [chain(9, b"deep"), chain(9, b"\xff"), chain(101, b"")])
    shown = cli("head", path, "-n", "1", "--json", *options).out
    assert (shown.count("next"), shown.count("deep")) == (9, 1)
    assert (
        cli("head", path, "-n", "1", "--json", "--max-depth", "3", *options).out.count("next") == 2
    )
    checked = cli("verify", path, *options).out
    assert "record 1: " in checked and "not UTF-8" in checked and "over 100 deep" in checked
    assert "Set --max-depth" in cli("stats", path, *options).err


COMMANDS = """
import logging, sys
from tfx_dataview.cli import main
logging.basicConfig(level=logging.DEBUG)
data, view, *descriptor = sys.argv[1:]
runs = [[c, data, *o] for c in ("head", "stats", "verify") for o in (descriptor, ["--view", view])]
print([main(arguments) for arguments in runs], "tensorflow" in sys.modules)
"""


def test_a_descriptor_or_its_view_needs_no_tensorflow_and_tells_another_type(
    cli, days, options, tmp_path
):
    path, view = write_records(tmp_path / "data", events(5)), tmp_path / "view"
    save_view(dv.ProtoDecoder(types().Event, ["ts", "surface", "features[price]"]), view)
    command = [sys.executable, "-c", COMMANDS, path, view, *options]
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.stdout.endswith("[0, 0, 0, 0, 0, 0] False\n"), done.stderr
    assert "Decoding to Arrow in the kernel" in done.stderr
    other = cli("verify", days.path, "--view", view)
    assert other.status == 1 and "do not look like shop.Event" in other.err
