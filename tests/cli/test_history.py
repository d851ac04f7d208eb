import datetime
import json
import shutil
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pyarrow.parquet as pq
import pytest

import buckets
import tfx_dataview as dv
from logs import MONDAY, Log, times

STORED = Path(__file__).parents[1] / "stored" / "history-v1"
DATES = [str(MONDAY + datetime.timedelta(number)) for number in range(5)]
BAD = DATES[3]


def day(date, factor=1):
    return times(Log(rows=500).day(datetime.date.fromisoformat(date)), "price", factor)


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for date in DATES:
        Path(f"logs/day={date}").mkdir(parents=True)
        pq.write_table(day(date, 100 if date == BAD else 1), f"logs/day={date}/part.parquet")


def check(date, history="history", **arguments):
    return dv.validate(f"logs/day={date}", history=history, **arguments)


def verdicts(periods):
    return [
        (each["passed"], [(f["feature"], f["kind"], f["text"]) for f in each["findings"]])
        for each in periods
    ]


def test_a_daily_command_and_a_backtest_of_its_days_or_its_history_agree(cli):
    runs = [cli("validate", f"logs/day={d}", "--history", "history", "--json") for d in DATES]
    assert [run.status for run in runs] == [0, 0, 0, 3, 0]
    daily = [run.lines[0] for run in runs]
    assert (daily[-1]["period"], daily[-1]["baseline"]) == (DATES[-1], DATES[:-1])
    assert daily[3]["accept"] == f'[features."price"]\naccept = ["scale"]\nsince = {BAD}'

    (of_days,), (of_history,) = (cli("backtest", p, "--json").lines for p in ("logs", "history"))
    assert [each["name"] for each in of_days["periods"]] == DATES
    assert verdicts(of_days["periods"]) == verdicts(daily)
    assert verdicts(of_history["periods"])[1:] == verdicts(daily)[1:]

    shown = cli("backtest", *(f"logs/day={date}" for date in DATES))
    assert (shown.status, shown.out.split()[:2]) == (0, [BAD, "price:"])
    assert shown.out.endswith(f"1 of 5 days would have stopped, from {DATES[0]} to {DATES[-1]}.\n")
    Path("checks.toml").write_text('ignore = ["price"]')
    assert cli("backtest", "history", "--config", "checks.toml").out.startswith("0 of 5 days")


def test_a_day_is_judged_against_earlier_days_whatever_has_run_since():
    for date in DATES[4], DATES[0], DATES[2]:
        check(date)
    assert [period.name for period in check(DATES[1]).baseline] == DATES[:1]
    assert [period.name for period in check(DATES[2]).baseline] == DATES[:2]


def test_a_day_that_is_mended_takes_the_place_of_its_first_run(cli):
    assert [check(date).passed for date in DATES[:4]] == [True, True, True, False]
    assert dv.validate(day(BAD), history="history", period=BAD).passed
    assert cli("backtest", "history").out.startswith("0 of 4 days")


def test_runs_at_once_and_one_that_was_killed_leave_it_whole(monkeypatch):
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(check, DATES[:3] * 3))

    def killed(*_):
        raise KeyboardInterrupt

    before = {path: path.read_bytes() for path in Path("history").iterdir()}
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        for last_step in "replace", "unlink", "remove":
            patch.setattr(f"os.{last_step}", killed)
        dv.validate(day(DATES[2], 100), history="history", period=DATES[2])
    assert len(before) == 3 and len(list(Path("history").iterdir())) == 4
    assert all(path.read_bytes() == content for path, content in before.items())
    assert [period.name for period in check(DATES[4]).baseline] == DATES[:3]


def test_a_history_may_be_in_a_bucket():
    pytest.importorskip("gcsfs")
    with buckets.serving("gs") as store:
        results = [check(date, f"{store.url}/history") for date in DATES[:4]]
    assert [(r.passed, len(r.baseline)) for r in results[2:]] == [(True, 2), (False, 3)]


def test_the_first_format_opens():
    shutil.copytree(STORED, "history")
    columns = ["time", "platform", "price", "clicked"]
    assert [f.feature for f in check(BAD, columns=columns).failures] == ["price"]
    result = check(DATES[4], columns=columns)
    assert (result.findings, len(result.baseline)) == ([], 3)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["undated.parquet", "--history", "history"], "Name it with --period"),
        (["undated.parquet", "--history", "history", "--period", "9 March"], "such as 2026-03-09"),
        ([f"logs/day={BAD}", "--history", "undated.parquet"], "a history is a folder"),
        ([f"logs/day={BAD}", "--history", "cut"], "remove it and check that day again"),
    ],
)
def test_what_cannot_be_a_history_is_named(arguments, message, cli):
    pq.write_table(day(BAD), "undated.parquet")
    check(DATES[0], "cut")
    (kept,) = Path("cut").iterdir()
    kept.write_bytes(kept.read_bytes()[:-99])
    result = cli("validate", *arguments)
    assert (result.status, message in result.err) == (1, True), result.err


def test_a_backtest_finds_nested_days_and_goes_on_past_one_that_cannot_be_read(cli):
    for date in DATES:
        shutil.copytree(f"logs/day={date}", f"export-2026-02-01/{date.replace('-', '/')}")
    Path("export-2026-02-01/2026/01/06/part.parquet").write_bytes(b"PAR1 and no more")
    Path("export-2026-02-01/2026/01/07/part.parquet").unlink()
    periods = json.loads(cli("backtest", "export-2026-02-01", "--json").out)["periods"]
    assert [(p["name"], p["passed"]) for p in periods] == [(d, d in DATES[::4]) for d in DATES]
    assert "01/06/part.parquet" in periods[1]["findings"][0]["text"]

    refused = cli("backtest", f"logs/day={BAD}")
    assert (refused.status, "nothing in it has a date" in refused.err) == (1, True)


def test_a_file_that_is_named_has_its_own_date_and_one_in_a_days_folder_has_not():
    (export := Path("export-2026-02-01")).mkdir()
    for date in DATES:
        Path(f"logs/day={date}/part.parquet").rename(f"logs/day={date}/part-20260301.parquet")
        shutil.copy(f"logs/day={date}/part-20260301.parquet", export / f"{date}.parquet")
    by_file = [dv.validate(export / f"{date}.parquet", history="other") for date in DATES]
    for results in by_file, list(map(check, DATES)):
        assert [(each.data.name, each.passed) for each in results] == [(d, d != BAD) for d in DATES]


def test_a_history_may_lie_among_the_days_and_hold_other_files(cli):
    check(DATES[0], "logs/history")
    Path("logs/history/2026-02-30.period").touch()
    assert len(check(DATES[1], "logs/history").baseline) == 1
    assert "1 of 5 days would have stopped" in cli("backtest", "logs").out
