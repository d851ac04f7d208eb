import pytest

from tfrecords import sequence_example, write_records

MODULE = """
import tfx_dataview as dv

def create_decoder_func():
    return dv.ProtoDecoder.from_descriptor_set({descriptors!r}, "AircraftDay", {{"m": "month"}})

def other():
    return dv.ProtoDecoder.from_descriptor_set({descriptors!r}, "AircraftDay", {{"o": "month"}})
"""


@pytest.fixture
def module_file(days, tmp_path):
    pytest.importorskip("tensorflow")  # The light install runs no decoder modules.
    (tmp_path / "decoder.py").write_text(MODULE.format(descriptors=str(days.options[1])))
    return tmp_path / "decoder.py"


def assert_all_commands_decode(cli, path, options, name):
    assert cli("head", path, "--json", *options).lines == [{name: [m]} for m in (1, 2, -3)]
    features = cli("stats", path, "--json", *options).datasets["data"]["features"]
    assert [(key, feature["min"]) for key, feature in features.items()] == [(name, -3)]
    assert cli("verify", path, *options).out == "OK: 3 records in 1 file, intact and decoded.\n"


def test_module_file(cli, days, module_file):
    assert_all_commands_decode(cli, days.path, ["--module-file", module_file], "m")
    options = ["--module-file", module_file, "--function", "other"]
    assert_all_commands_decode(cli, days.path, options, "o")


def test_view(cli, days, module_file, tmp_path):
    from tfx_dataview.views.modules.loading import save_view_from

    save_view_from(module_file, "create_decoder_func", None, tmp_path / "view")
    assert_all_commands_decode(cli, days.path, ["--view", tmp_path / "view"], "m")


def test_descriptor_set(cli, days):
    features = cli("stats", days.path, "--json", *days.options).datasets["data"]["features"]
    assert features["legs.carrier"]["top_values"][0] == {"value": "UA", "count": 2}
    assert features["tailnum"]["num_missing"] == 2


def test_rows(cli, days):
    options = [*days.options, "--rows", "legs"]
    rows = cli("head", days.path, "--json", *options).lines
    assert [(*row["month"], *row["legs.carrier"]) for row in rows] == [
        (1, "UA"),
        (1, "AA"),
        (-3, "UA"),
    ]
    text = cli("head", days.path, *options).out
    assert "record 0, row 1\n" in text and "record 1: no rows\n" in text
    assert "3 examples from 3 records" in cli("stats", days.path, *options).out


def test_record_type(cli, tmp_path):
    path = write_records(tmp_path / "data", [sequence_example({"a": 1}, {"b": [[1]]})])
    result = cli("head", path, "--json", "--record-type", "example")
    assert result.lines == [{"a": [1]}]
    assert result.err.startswith("warning: ") and "look like SequenceExamples" in result.err


def test_statistics_of_an_unknown_type_ask_for_a_decoder(cli, days):
    result = cli("stats", days.path)
    assert result.status == 1 and "--descriptor-set FILE --message NAME" in result.err


@pytest.mark.parametrize("command", ["head", "stats", "verify"])
@pytest.mark.parametrize(
    "options, words",
    [
        ("--descriptor-set flights.desc", "needs --message. flights.proto has flights.AircraftDay"),
        ("--descriptor-set flights.desc --message flights.Legs", "did you mean flights.Leg?"),
        ("--descriptor-set days --message M", "days is not a descriptor set"),
        ("--descriptor-set absent --message M", "absent"),
        ("--message M", "--message needs --descriptor-set"),
        ("--rows legs", "--rows needs --descriptor-set"),
        ("--function f", "--function needs --module-file"),
        ("--view v --module-file m.py", "--module-file and --view each say how to decode"),
        ("--view v --record-type example", "--view and --record-type each"),
        ("--view absent", "absent"),
        ("--module-file absent.py", "absent.py does not exist"),
    ],
)
def test_bad_options(command, options, words, cli, days, monkeypatch):
    monkeypatch.chdir(days.path.parent)
    result = cli(command, "days", *options.split())
    assert (result.status, result.out) == (1, "")
    assert words in result.err
