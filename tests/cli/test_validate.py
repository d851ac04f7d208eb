import json
import subprocess
import sys
from pathlib import Path

import pytest
from tensorflow_metadata.proto.v0.anomalies_pb2 import Anomalies

import tfx_dataview as dv
from events import bad_events, events, types
from shop_days import day, every, records, with_faults, write
from tfrecords import example, frame, write_records

BAD = with_faults(day(2), price=every(3, None), payment=every(20, "wallet\x1b[2J"))


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name, columns in {"day=0": day(0), "day=1": day(1), "bad": BAD}.items():
        write(tmp_path / name / "part", columns)
    return tmp_path


def test_a_good_day_passes_and_becomes_a_baseline(cli, folder):
    result = cli("validate", "day=1", "--baseline", "day=0", "--output", "1.pb")
    assert result == (0, "Passed against 1 past period.\n", "")
    failed = cli("validate", "bad", "--baseline", "day=0", "--baseline", "1.pb", "--output", "2.pb")
    assert failed.status == 3
    assert not (folder / "2.pb").exists()
    assert failed.out.replace(f"{folder}/", "").splitlines() == [
        "Failed against 2 past periods: 2 failures.",
        "",
        "Failures",
        "  price: missing 0% in the baseline, 33.3% now  [more-missing]",
        "    bad/part, records 2, 5, 8",
        "    These are the first 3 of 200.",
        r"  payment: wallet\x1b[2J in 5% of examples now, and not among the 3 values of the "
        "baseline  [new-values]",
        "    bad/part, records 19, 39, 59",
        "    These are the first 3 of 30.",
        "",
        "If this change is meant, accept it with these lines in a TOML file, and give that as the "
        "config.",
        "",
        '[features."price"]',
        'accept = ["more-missing"]',
        "",
        '[features."payment"]',
        'accept = ["new-values"]',
    ]
    assert failed.err == "note: `--records FILE` writes all the records to blame.\n"


def test_json_anomalies_and_all_records_to_blame(cli, folder):
    outputs = ["--anomalies", "a.pb", "--records", "blamed", "--html", "r.html", "--json"]
    (verdict,) = cli("validate", "bad", "--baseline", "day=0", *outputs).lines
    assert (verdict["passed"], verdict["baseline"]) == (False, ["day=0"])
    missing = verdict["findings"][0]
    assert (missing["feature"], missing["before"], missing["now"]) == ("price", [0], 1 / 3)
    assert [record["index"] for record in missing["records"]] == [2, 5, 8]
    anomalies = Anomalies.FromString((folder / "a.pb").read_bytes())
    assert set(anomalies.anomaly_info) == {"price", "payment"}
    blamed = [r for i, r in enumerate(records(BAD)) if i % 3 == 2 or i % 20 == 19]
    assert (folder / "blamed").read_bytes() == b"".join(map(frame, blamed))
    assert len(cli("head", "blamed", "-n", "all", "--json").lines) == len(blamed)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ([], "--baseline PATH, --schema FILE"),
        (["--baseline", "nowhere"], "nowhere"),
        (["--baseline", "day=0", "--records", "day=0/part"], "would overwrite"),
        (["--baseline", "day=0", "--config", "day=0/part"], "is not TOML"),
    ],
)
def test_bad_input_is_not_bad_data(arguments, message, cli):
    result = cli("validate", "bad", *arguments)
    assert result.status == 1
    assert message in result.err


def test_the_json_keeps_the_keys_and_values_of_its_first_format(cli, folder):
    stored = json.loads((Path(__file__).parents[1] / "stored/verdict-v1/findings.json").read_text())
    out = cli("validate", "bad", "--baseline", "day=0", "--json").out
    verdict = json.loads(out.replace(f"{folder}/", ""))
    for old, new in zip(stored.pop("findings"), verdict["findings"], strict=True):
        assert old.items() <= new.items()
    assert stored.items() <= verdict.items()


@pytest.mark.parametrize("is_proto", [False, True])
def test_a_baseline_needs_no_tensorflow(is_proto, folder):
    flags = []
    if is_proto:
        write_records(folder / "bad" / "part", bad_events(200, 1))
        write_records(folder / "day=0" / "part", events())
        (folder / "event.desc").write_bytes(types().files.SerializeToString())
        flags = ["--descriptor-set", "event.desc", "--message", "shop.Event"]
    program = (
        "import sys; from tfx_dataview.cli import main; status = main(sys.argv[1:]);"
        "print(status, {'tensorflow', 'apache_beam', 'tfx'} & set(sys.modules))"
    )
    arguments = ["bad", "--baseline", "day=0", "--html", "r", "--anomalies", "a", "--records", "b"]
    command = [sys.executable, "-c", program, "validate", *arguments, *flags]
    assert subprocess.check_output(command, text=True).endswith("3 set()\n")


def test_each_match_of_a_shells_pattern_is_a_period_and_none_may_be_the_data(cli, tmp_path):
    days = [write_records(tmp_path / f"day-{n}", [example({"x": 1})] * 5) for n in range(4)]
    assert "against 3 past periods" in cli("validate", days[3], "--baseline", *days[:3]).out
    own = cli("validate", days[3], "--baseline", *days)
    assert (own.status, "day-3 is in the data, and in the baseline" in own.err) == (1, True)
    with pytest.raises(dv.DataViewError, match="in the data, and in the baseline"):
        dv.validate(days[3], days)
