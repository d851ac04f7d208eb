"""The page of `tfx-dataview backtest`, in headless Chromium."""

import dataclasses
import datetime

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import tfx_dataview as dv
from logs import MONDAY, Log, times
from report_page import boxes, chart, cut_off, every_day, feature, focused, names, readout
from tfx_dataview.cli import main
from tfx_dataview.report.html import render_backtest

DATES = [MONDAY + datetime.timedelta(n) for n in range(14, 31) if n != 18]
CENTS, DAMAGED, NOTED = DATES[9:12], DATES[6], DATES[13]


@pytest.fixture(scope="module")
def tables():
    columns = ["time", "platform", "price", "score", "clicked"]
    days = {date: Log(rows=600).day(date).select(columns) for date in DATES}
    days[NOTED] = days[NOTED].append_column("unset", pa.array([0] * len(days[NOTED])))
    return {date: times(day, "price", 100 if date in CENTS else 1) for date, day in days.items()}


@pytest.fixture(scope="module")
def logs(tables, tmp_path_factory):
    folder = tmp_path_factory.mktemp("backtest") / "logs"
    folder.mkdir()
    for date, table in tables.items():
        pq.write_table(table, folder / f"{date}.parquet")
    (folder / f"{DAMAGED}.parquet").write_bytes(b"PAR1 and no more")
    return folder


@pytest.fixture(scope="module")
def month(logs):
    assert main(["backtest", str(logs), "--html", str(logs.parent / "month.html")]) == 0
    return (logs.parent / "month.html").read_text()


def day_button(page, date):
    return page.locator(f'#calendar [aria-label^="{date}"]')


def test_the_days_that_would_have_stopped_and_why(show, month):
    page = show(month)
    assert page.inner_text("h1") == "Backtest of logs"
    assert page.inner_text(".verdict").startswith("4 of 16 days would have stopped")
    assert "1 day is missing" in page.inner_text("header")
    stopped = page.locator("#calendar .high").all_inner_texts()
    assert stopped == [str(date.day) for date in (DAMAGED, *CENTS)]
    lefts = {date: boxes(day_button(page, date))[0]["left"] for date in DATES if date.month == 1}
    columns = sorted(set(lefts.values()))
    assert all(columns.index(left) == date.weekday() for date, left in lefts.items())

    scale, damaged = page.locator(".changes .card").all()
    assert scale.locator(".when").inner_text() == f"3 days: {CENTS[0]} to {CENTS[-1]}"
    assert "about 100 times" in scale.inner_text() and scale.locator(".bar.failed").count() == 3
    assert f"{DAMAGED}.parquet" in damaged.inner_text()
    assert "time" in page.locator("#exempt .link").all_inner_texts()


@pytest.mark.slow
def test_a_day_has_its_findings_and_the_lines_that_accept_them(show, month):
    page = show(month)
    day = page.locator("#days > :visible")
    assert "It could not be read." in day.inner_text() and day.locator("pre").count() == 0
    day_button(page, CENTS[0]).click()
    page.keyboard.press("ArrowRight")
    assert focused(page) == str(CENTS[1].day)
    assert readout(page.locator("#examples figure"))[0].endswith(str(CENTS[1]))
    lines = f'[features."price"]\naccept = ["scale"]\nsince = {CENTS[0]}'
    day.locator("summary").click()
    assert day.locator("pre").inner_text() == lines

    day.get_by_role("button", name="price").click()
    assert readout(chart(feature(page, "price").locator(".over-days"), "Values"))[0].endswith(
        str(CENTS[1])
    )
    page.go_back()
    page.wait_for_function("() => document.activeElement.matches('#days .link')")
    day_button(page, NOTED).click()
    assert "Passed" in day.inner_text() and "unset or zero" in day.inner_text()


@pytest.mark.slow
def test_the_count_and_each_feature_over_the_days(show, month, tables):
    page = show(month)
    counts = [f"{len(table) * (date != DAMAGED):,}" for date, table in tables.items()]
    assert [each[1] for each in every_day(page.locator("#examples figure"))] == counts
    assert names(page) == ["clicked", "platform", "price", "score", "time", "unset"]
    marked = [feature(page, n).locator(".days").first.locator(".failed") for n in names(page)]
    assert [each.count() for each in marked] == [0, 0, 3, 0, 0, 0]

    feature(page, "clicked").locator(".name").click()
    rates = every_day(chart(feature(page, "clicked").locator(".over-days"), "Values"))
    for (_, shown), (date, table) in zip(rates, tables.items(), strict=True):
        exact = f"{np.mean(table['clicked']):.4g}"
        assert shown == "mean " + ("\N{EN DASH}" if date == DAMAGED else exact)
    page.select_option("#sort", "missing")
    assert names(page)[0] == "unset"
    page.fill("#search", "android")
    assert names(page) == ["platform"]


@pytest.mark.slow
def test_on_a_phone_and_with_no_script(show, month):
    page = show(month, width=390)
    page.click("[data-change=scale] .link")
    page.wait_for_timeout(200)  # Rows that come near change their heights.
    assert boxes(feature(page, "price"))[0]["top"] == pytest.approx(0, abs=2)
    assert cut_off(page) == [] and page.evaluate("document.documentElement.scrollWidth") == 390
    page = show(month, java_script_enabled=False)
    assert "about 100 times" in page.inner_text(".changes") and page.is_visible("#calendar")


def test_the_page_may_not_replace_a_day_of_data_or_of_a_history(logs, tmp_path, capsys):
    file = logs / f"{DATES[0]}.parquet"
    dv.validate(file, history=tmp_path)
    for days, target in (logs, file), (tmp_path, tmp_path / f"{DATES[0]}.period"):
        before = target.read_bytes()
        assert main(["backtest", str(days), "--html", str(target)]) == 1
        assert "--html would overwrite" in capsys.readouterr().err
        assert target.read_bytes() == before
    assert main(["backtest", str(tmp_path), "--html", str(tmp_path / "one.html")]) == 0
    assert "0 of 1 day would have stopped" in (tmp_path / "one.html").read_text()


@pytest.mark.slow
@pytest.mark.parametrize(("days", "features"), [(365, 20), (30, 2000)])
def test_a_year_or_thousands_of_features(show, days, features):
    random = np.random.default_rng(0)
    tables = (pa.table({f"f{n}": random.lognormal(size=50) for n in range(features)}) for _ in "ab")
    both = [dv.validate(table, baseline=[]) for table in tables]
    results = []
    for number in range(days):
        result, date = both[number % 2], MONDAY + datetime.timedelta(number)
        period = dataclasses.replace(result.data, name=str(date), date=date)
        results.append(dataclasses.replace(result, data=period))
    html = render_backtest(results, "logs")
    assert len(html) < 300_000 + features * (600 + 50 * days)

    page = show(html, width=390)
    assert page.locator("#calendar button").count() == days
    assert page.locator("figure").count() < 120
    page.keyboard.press("End")
    last = feature(page, f"f{features - 1}")
    assert focused(page) == f"f{features - 1}" and 0 < boxes(last)[0]["top"] < 800
    page.keyboard.press("Enter")
    assert len(every_day(chart(last, "Extremes"))) == days
    assert page.evaluate("document.documentElement.scrollWidth") == 390
