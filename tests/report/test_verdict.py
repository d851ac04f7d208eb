"""The page of a check, in headless Chromium."""

import datetime
import math
import statistics as plain

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from rich.console import Console

import tfx_dataview as dv
from events import events, types
from logs import MONDAY, Log, is_value, replaced, times
from report_page import (
    OPEN_ALL,
    boxes,
    chart,
    cut_off,
    every_day,
    facts,
    feature,
    focused,
    names,
    readout,
)
from shop_days import day, every, statistics, with_faults
from tfrecords import write_records
from tfx_dataview.report.terminal import render_verdict

COLUMNS = ["time", "platform", "price", "file_bytes", "score", "release", "clicked"]
TODAY = MONDAY + datetime.timedelta(16)
LOST = [MONDAY + datetime.timedelta(n) for n in (8, 9)]


def html(result):
    return dv.render_report(result).html


def in_terminal(result):
    return render_verdict(result, Console(width=200))


@pytest.fixture(scope="module")
def tables():
    """Fourteen days with a gap of two, and today."""
    days = Log(rows=2500).days(17)
    return {date: table.select(COLUMNS) for date, table in days.items() if date not in LOST}


@pytest.fixture(scope="module")
def past(tables):
    return {date: dv.read(table).profile() for date, table in tables.items() if date < TODAY}


@pytest.fixture(scope="module")
def passed(tables, past):
    result = dv.validate(tables[TODAY], dict(reversed(past.items())), period=TODAY)
    assert result.passed
    return html(result)


@pytest.fixture(scope="module")
def faulty(tables, tmp_path_factory):
    """1,070 NaNs, prices in cents, no clicks from the web, and a lost feature."""
    table = times(tables[TODAY], "price", 100).drop(["file_bytes"])
    table = replaced(table, "clicked", 0, is_value(table, "platform", "web"))
    table = replaced(table, "score", math.nan, pa.array(np.arange(len(table)) < 1070))
    (folder := tmp_path_factory.mktemp("private") / str(TODAY)).mkdir()
    pq.write_table(table, folder / "part.parquet")
    (folder.parent / "shop").mkdir()
    (config := folder.parent / "shop/checks.toml").write_text('label = "clicked"\n')
    return table, folder, config


@pytest.fixture(scope="module")
def failed(faulty, past):
    _, folder, config = faulty
    return html(dv.validate(folder, past, config=config))


def test_the_page_opens_on_the_verdict_and_draws_a_failure_over_the_periods(show):
    # Monday to Thursday, since a first weekend may be very different.
    days = {f"<day {n}>": with_faults(day(n + 4), price=every(n * 10, None)) for n in (1, 2, 3)}
    now = with_faults(day(8), price=every(2, None), payment=every(10, "<script>'</script>"))
    result = dv.validate(statistics(now), {name: statistics(each) for name, each in days.items()})
    page = show(html(result))

    assert page.locator("h2").first.inner_text() == "Failed against 3 past periods: 2 failures."
    assert "<script>'</script> in 10%" in page.locator("[data-change=new-values]").inner_text()
    card = page.locator("[data-change=more-missing]")
    labels = [": ".join(each) for each in every_day(card.locator("figure"))]
    assert labels == ["<day 1>: 10%", "<day 2>: 5%", "<day 3>: 3.3%", "now: 50%"]
    heights = [bar["height"] for bar in boxes(card.locator("rect"))]
    assert [h / heights[-1] for h in heights] == pytest.approx([0.2, 0.1, 0.067, 1], abs=0.01)
    card.get_by_role("button", name="price").click()
    assert page.locator("[aria-label=price] .detail").is_visible()
    page.locator("[data-change=new-values] .link").click()
    values = chart(feature(page, "payment"), "Commonest values")
    assert "<script>'</script> 10%" in readout(values) and page.locator("script").count() == 2


def test_the_lines_on_the_page_accept_the_failures(show, failed, faulty, past, tmp_path):
    _, folder, config = faulty
    page = show(failed)
    assert "accept it with these lines in shop/checks.toml" in page.inner_text(".accept p")
    assert folder.parent.name not in failed
    page.click(".accept pre")
    lines = page.evaluate("String(getSelection())")
    assert f'[features."price"]\naccept = ["scale"]\nsince = {TODAY}' in lines
    (tmp_path / "checks.toml").write_text(config.read_text() + lines)
    accepted = dv.validate(folder, past, config=tmp_path / "checks.toml")
    assert accepted.passed

    # They are now notes on a day that passes.
    page = show(html(accepted))
    assert page.locator(".accept").count() == 0
    notes = page.locator(".changes .medium .link").all_text_contents()
    assert sorted(notes) == ["clicked", "file_bytes", "price", "score"]


def test_the_records_are_said_to_be_the_first_of_many(show, failed):
    assert show(failed).locator("[data-change=non-finite] .records p").all_inner_texts() == [
        "The first 3 of 1,070 records to blame",
        f"{TODAY}/part.parquet, records 0, 1, 2",
        "To get them all, run tfx-dataview validate with --records FILE.",
    ]


def test_a_feature_has_its_figures_and_the_count_over_the_days(show, passed, tables):
    page = show(passed)
    page.evaluate(OPEN_ALL)
    price = feature(page, "price")
    assert every_day(chart(price, "Examples")) == [
        [f"{date:%a} {date}", f"{len(table):,}"] for date, table in tables.items()
    ]
    for shown, extremes, platforms, table in zip(
        every_day(chart(price, "Values")),
        every_day(chart(price, "Extremes")),
        every_day(chart(feature(page, "platform"), "Commonest values")),
        tables.values(),
        strict=True,
    ):
        prices = table["price"].to_pylist()
        median, mean, least, most = (float(t.split()[1]) for t in [*shown[1:3], *extremes[1:]])
        assert median == pytest.approx(plain.median(prices), rel=0.1)
        exact = plain.mean(prices), min(prices), max(prices)
        assert (mean, least, most) == pytest.approx(exact, rel=1e-3)
        web = float(dict(map(str.split, platforms[1:]))["web"].rstrip("%")) / 100
        assert web == pytest.approx(np.mean(is_value(table, "platform", "web")), abs=6e-4)

    # A day that is picked in one chart is picked in the others.
    area = chart(price, "Values").locator(".area")
    area.click(position={"x": 2, "y": 20})
    assert readout(chart(price, "Examples"))[0] == f"Mon {MONDAY}"


@pytest.mark.slow
def test_what_is_exempt_is_listed(show, passed):
    page = show(passed)
    assert [each.split("\n") for each in page.locator("#exempt li").all_inner_texts()] == [
        ["release", "it has one value in a period"],
        ["time", "a time"],
    ]
    page.click("#exempt .link >> text=time")
    assert readout(chart(feature(page, "time"), "Times in UTC"))[1].startswith(f"≈median {TODAY} 1")


@pytest.mark.slow
def test_a_feature_that_is_gone_can_be_opened(show, failed):
    page = show(failed)
    page.click("[data-change=absent] .link")
    shares = every_day(chart(feature(page, "file_bytes"), "Shares"))
    assert [each[1] for each in shares] == ["missing 0%"] * 14 + ["missing 100%"]


def test_a_failure_in_a_slice_opens_on_that_slice(show, failed, faulty):
    table, page = faulty[0], show(failed)
    page.click("[data-change=zeros] .link")
    clicked, is_web = feature(page, "clicked"), np.array(is_value(table, "platform", "web"))
    assert clicked.locator("[aria-pressed=true]").inner_text() == "where platform is web"
    others = table["clicked"].to_numpy()[~is_web]
    _, web, rest = readout(chart(clicked, "The label's rate"))
    assert web == "web 0%"
    assert float(rest.split()[-1].rstrip("%")) == pytest.approx(100 * others.mean(), abs=0.06)
    sizes = [f"web {is_web.sum():,}", f"the others {len(others):,}"]
    assert readout(chart(clicked, "Examples"))[1:] == sizes
    assert facts(clicked) == {}  # They would be those of all the platforms.
    clicked.get_by_role("button", name="All data").click()
    assert focused(page) == "All data" and facts(clicked)["max"] == ["1"]


@pytest.mark.slow
def test_a_slice_that_the_statistics_have_is_shown_in_full(show, faulty, past):
    table, _, config = faulty
    options = dv.StatisticsOptions(slice_by=["platform"])
    page = show(html(dv.validate(table, past, period=TODAY, config=config, options=options)))
    page.click("[data-change=zeros] .link")
    assert feature(page, "clicked").locator(".facts thead th").all_inner_texts() == ["platform_web"]
    assert facts(feature(page, "clicked"))["max"] == ["0"]


@pytest.mark.slow
def test_a_failure_in_eval_opens_on_eval(show, tables, past, tmp_path):
    rows = np.arange(len(tables[TODAY]))
    splits = {"train": tables[TODAY].take(rows[rows % 3 > 0])}
    splits["eval"] = times(tables[TODAY].take(rows[::3]), "price", 100)
    for name, table in splits.items():
        (tmp_path / f"Split-{name}").mkdir()
        pq.write_table(table, tmp_path / f"Split-{name}/part.parquet")
    page = show(html(dv.validate(tmp_path, past, period=TODAY)))
    page.get_by_role("button", name="price in eval").click()
    price, mean = feature(page, "price"), plain.mean(splits["eval"]["price"].to_pylist())
    assert price.locator(".facts thead th").all_inner_texts() == ["eval"]
    assert float(facts(price)["mean"][0]) == pytest.approx(mean, rel=1e-5)
    assert readout(chart(price, "Values"))[2] == f"mean {mean:.0f}"
    assert readout(chart(price, "Examples"))[1] == str(len(splits["eval"]))
    price.get_by_role("button", name="All data").click()
    assert price.locator(".facts thead th").all_inner_texts() == ["train", "eval"]


@pytest.mark.slow
@pytest.mark.parametrize("count", [14, 90])
def test_a_long_history_on_a_phone(show, count):
    dates = [MONDAY + datetime.timedelta(n) for n in range(count + 4) if n not in (5, 6, 7)]
    random = np.random.default_rng(0)
    *days, now = (pa.table({"price": random.lognormal(9, 1, 300 + n)}) for n in range(count + 1))
    now = times(now, "price", 100)
    result = dv.validate(now, dict(zip(dates, days, strict=False)), period=dates[-1])
    page = show(html(result), width=390)

    verdict, card = boxes(page.locator(".verdict, [data-change=scale]"))
    assert verdict["top"] < 120 and verdict["height"] < 140 and card["bottom"] < 800
    assert page.inner_text("#range") == (
        f"Compared with {MONDAY} to {dates[-2]}, of 300 to {299 + count} examples. "
        "3 days are missing."
    )
    figure = page.locator("[data-change=scale] figure")
    median = float(readout(figure)[1].replace(",", ""))
    assert median == pytest.approx(plain.median(now["price"].to_pylist()), rel=0.1)
    assert all(bar["width"] > 2 and bar["height"] > 0.9 for bar in boxes(figure.locator("rect")))

    counts = page.locator("#examples")
    ticks = counts.locator(".axis.dates span:visible")
    assert (ticks.first.inner_text(), ticks.last.inner_text()) == (str(MONDAY), str(dates[-1]))
    bars, (gap,) = boxes(counts.locator("rect")), boxes(counts.locator(".gap"))
    step = bars[1]["left"] - bars[0]["left"]
    places = [(bar["left"] - bars[0]["left"]) / step for bar in bars]
    assert places == pytest.approx([(date - MONDAY).days for date in dates], abs=0.1)
    assert bars[4]["right"] <= gap["left"] < gap["right"] <= bars[5]["left"]

    page.click(".link")
    assert cut_off(page) == [] and page.evaluate("document.documentElement.scrollWidth") == 390


@pytest.mark.slow
def test_back_returns_to_the_failures_and_forward_to_the_feature(show, failed):
    page = show(failed, width=390)
    link = page.locator("[data-change=scale] .link")
    link.scroll_into_view_if_needed()
    address, before = page.url, boxes(link)
    link.click()
    assert boxes(link)[0]["bottom"] < 0
    page.go_back()
    page.wait_for_function("() => document.activeElement.matches('.link')")
    assert (page.url, focused(page), boxes(link)) == (address, "price", before)
    page.go_forward()
    page.wait_for_function("() => document.activeElement.matches('.name')")
    assert focused(page) == "price" and 0 <= boxes(feature(page, "price"))[0]["top"] + 1 < 100


@pytest.mark.slow
def test_a_chart_keeps_the_focus_and_its_place_when_the_scale_changes(show, failed):
    page = show(failed)
    page.click("[data-change=scale] .link")
    price = feature(page, "price")
    histogram = price.locator(".detail figure").first
    for figure in chart(price, "Values"), histogram, page.locator("[data-change=scale] figure"):
        figure.focus()
        page.keyboard.press("ArrowLeft")
        picked, was_log = figure.locator("output").inner_text(), page.is_checked("#log")
        page.keyboard.press("l")
        assert ("log scale" in figure.inner_text()) != was_log
        assert page.locator(":focus output").inner_text() == picked != ""


@pytest.mark.slow
def test_an_empty_day_has_a_page(show, tables, past):
    page = show(html(dv.validate(tables[TODAY][:0], past, period=TODAY)))
    assert "has no examples" in page.inner_text("[data-change=empty]")
    assert readout(page.locator("#examples figure")) == [f"{TODAY:%a} {TODAY}", "0"]
    assert names(page) == sorted(COLUMNS)


def test_a_first_day_of_nans_is_not_all_clear(show):
    result = dv.validate(pa.table({"fare": [math.nan] * 50}), baseline=[])
    assert "Worth a look\n  fare: 50 NaN  [non-finite]" in in_terminal(result)
    coloured = render_verdict(result, Console(force_terminal=True, color_system="standard"))
    assert coloured.startswith("\x1b[1;33mPassed")
    page = show(html(result))
    assert page.locator(".verdict.medium").is_visible()
    assert "50 NaN" in page.inner_text("[data-change=non-finite]")
    assert feature(page, "fare").locator(".flag").text_content() == "NaN or infinite"


def of_events(tmp_path, now, before, **arguments):
    files = write_records(tmp_path / "now", now), write_records(tmp_path / "before", before)
    return dv.validate(*files, decoder=types().Event, **arguments)


@pytest.mark.slow
def test_a_map_key_is_missing_from_items(show, tmp_path):
    def with_keys(seed, lacking):
        made = events(400, seed)
        for event in made:
            del event.items[:]
            for number in range(5):
                event.items.add().counts.update(views=2)
                if number != lacking:
                    event.items[-1].counts["buys"] = 1
        return made

    result = of_events(tmp_path, with_keys(1, 2), with_keys(0, None))
    assert "items.counts[buys]: missing 0% in the baseline, 20% now" in in_terminal(result)
    page = show(html(result))
    page.click("[data-change=more-missing] .link")
    buys = feature(page, "items.counts[buys]")
    assert buys.locator(".brief td").nth(2).inner_text() == "20%"
    assert facts(buys)["missing"] == ["400 of 2,000 items (20%)"]
    assert readout(chart(buys, "Shares"))[1] == "missing 20%"


@pytest.mark.slow
def test_a_proto3_field_that_is_zero_everywhere_is_said_to_be_unset(show, tmp_path):
    made = events(400, 1)
    for event in made:
        event.ClearField("surface")
    now = dv.read(write_records(tmp_path / "now", made), types().Event, columns=["ts", "surface"])
    before = dv.read(write_records(tmp_path / "old", events(400, 0)), types().Event, columns=["ts"])
    result = dv.validate(now, before)
    card = show(html(result)).locator("[data-change=new-feature]")
    for shown in card.inner_text(), in_terminal(result):
        assert "unset or zero in all of them now" in shown and "100%" not in shown


@pytest.mark.slow
def test_enums_bools_and_timestamps_have_their_own_types_and_names(show, tmp_path):
    before, now = events(1500, 0), events(1500, 1)
    for event in now:
        if event.surface == 2:
            event.ClearField("user")
    options = dv.StatisticsOptions(slice_by=["surface", "clicked"])
    page = show(html(of_events(tmp_path, now, before, options=options)))
    legend = page.locator("#legend b").all_text_contents()
    assert {"surface_CART", "clicked_true"} <= set(legend) and "surface_2" not in legend
    assert page.locator("article[aria-label^=ts]").count() == 1
    page.evaluate(OPEN_ALL)
    surface, clicked, time = (feature(page, name) for name in ("surface", "clicked", "ts"))
    tags = [e.locator(".tags > *").first.text_content().strip() for e in (surface, clicked, time)]
    assert tags == ["enum", "bool", "timestamp, UTC"]
    for each, values in (surface, {"HOME", "SEARCH", "CART"}), (clicked, {"true", "false"}):
        assert {text.split()[0] for text in readout(chart(each, "Commonest values"))[1:]} == values
        assert facts(each)["unique"][0] == str(len(values)) and "mean" not in facts(each)
    assert readout(chart(time, "Extremes"))[1] == "min 2023-11-14 22:13:20"

    page.click("[data-change=more-missing] .link")
    user = feature(page, "user.id")
    assert user.locator("[aria-pressed=true]").inner_text() == "where surface is CART"
    assert readout(chart(user, "Missing"))[1] == "CART 100%"


ODD = {
    "nan": [math.nan] * 3,
    "inf": [math.inf, -math.inf, 1.0],
    "huge": [-1.7e308, 0.0, 1.7e308],
    "tiny": [5e-324, 0.0, 1e-320],
    "ends": [-(2**63), 0, 2**63 - 1],
    "raw": [b"\xff", b"\xfe", b""],
    "lists": [[], [1, 2], None],
    "": ["a", "a", ""],
}


@pytest.mark.slow
def test_odd_values_and_types_that_change_are_drawn(show):
    other = {name: ["a", "b", "b"] if n % 2 else [1.0, 2.0, 3.0] for n, name in enumerate(ODD)}
    other["raw"], options = [1, 1, 2], dv.StatisticsOptions(bytes_features=["raw"])
    odd, other = dv.read(pa.table(ODD)).profile(options), dv.read(pa.table(other)).profile()
    for now, before in (odd, [other, odd]), (other, [odd, odd]):
        page = show(html(dv.validate(now, before)))
        page.evaluate(OPEN_ALL)
        for _ in ("linear", "log"):
            assert page.locator(".over-days").count() == len(ODD)
            drawn = page.inner_html("#features")
            assert [
                w for w in ("undefined", "NaN%", "NaN,", "null", "Infinity") if w in drawn
            ] == []
            page.check("#log")
