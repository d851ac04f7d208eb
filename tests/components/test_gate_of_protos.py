"""The gate on all the fields of protos, read by each span's own definition."""

import json
import random
from pathlib import Path

import pytest

import tfx_dataview as dv
from serving_folders import march
from tfx_dataview.errors import DecoderError, ValidationError
from tfx_dataview.readers.opening import examples_source
from versions import span, versions

FIRST = """message Item { float price = 1; } repeated Item items = 1; string country = 2;
    google.protobuf.Timestamp at = 3; map<string, float> scores = 4; M parent = 5;"""
RENAMED = FIRST.replace("items", "lines").replace("country", "land")
RENAMED = RENAMED.replace(" at ", " paid ").replace("scores", "risks")


def orders(version, day, factor=1):
    rng = random.Random(day)
    return [
        version.record(
            items=[{"price": factor * rng.uniform(1, 100)}],
            country=rng.choice(["DE", "FR"]),
            at={"seconds": march(day) * 86400 + number * 144},
            scores={"fraud": rng.random()},
        )
        for number in range(600)
    ]


@pytest.fixture(scope="module")
def v():
    return versions(FIRST, RENAMED, FIRST.replace("float price", "double price"))


@pytest.fixture
def check(v, workspace, tmp_path):
    """Check a day, with the cache on. A rename leaves the bytes as they are."""
    from pipelines import imported

    def check(day, version, factor=1):
        folder = tmp_path / f"day-{day}-{factor}"
        span(folder, march(day), orders(v[0], day, factor), version)
        records = imported(folder, span=march(day))
        statistics = dv.DataViewStatisticsGen(records.outputs["result"])
        gate = dv.DataViewValidator(
            statistics.outputs["statistics"],
            examples=records.outputs["result"],
            history=tmp_path / "history",
        )
        workspace.run(records, statistics, gate, cache=True)
        return json.loads(
            Path(workspace.output(gate, "anomalies").uri, "findings.json").read_text()
        )

    return check


@pytest.mark.slow
def test_a_renamed_field_keeps_its_history(v, check):
    check(2, v[0])
    assert check(3, v[1])["findings"] == []
    with pytest.raises(ValidationError, match=r"2 past periods: 1 failure.\n.*scale. lines.price"):
        check(4, v[1], factor=100)


@pytest.mark.slow
def test_a_day_that_is_run_again_is_judged_by_the_days_that_have_come_since(v, check):
    assert check(3, v[0])["baseline"] == []
    assert check(2, v[0])["baseline"] == []
    assert check(3, v[0])["baseline"] == ["2026-03-02"]


def test_spans_with_no_view_are_read_by_their_definition_or_refused(v, tmp_path):
    old, new = (span(tmp_path / str(n), march(n + 2), orders(v[n], 2), v[n]) for n in (0, 2))
    for examples in (old, new):
        source = examples_source([examples], "eval")
        batch = next(source.numbered(source.batches()))
        assert batch["items"][0][0]["price"].as_py() == pytest.approx(
            random.Random(2).uniform(1, 100)
        )
    with pytest.raises(DecoderError, match=r"In 2026-03-02: items.price \(field 1\) is float"):
        examples_source([old, new], "eval")
