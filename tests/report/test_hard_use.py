"""What went wrong when the report was used hard: by touch, by keyboard, on paper, with Back."""

import itertools
import math

import numpy as np
import pandas as pd
import pytest
from rich.console import Console

import tfx_dataview as dv
from events import events, types
from report_page import OPEN_ALL, feature, focused, names
from tfrecords import sequence_example, write_records
from tfx_dataview.report.overview import overview
from tfx_dataview.report.terminal import render_text

pytestmark = pytest.mark.slow

LONG = "the_country_from_which_the_order_was_placed_according_to_billing"
BOXES = "(all) => all.map((one) => one.getBoundingClientRect().toJSON())"


@pytest.fixture(scope="module")
def sliced(statistics_of):
    """Sixty slices. In the slice of n, x is always n."""
    numbers = [n for n in range(60) for _ in range(1 + (n < 4))]
    columns = {LONG: [f"c{n:02}" for n in numbers], "x": numbers}
    return statistics_of({"slice_by": [LONG]}, data=columns)


@pytest.fixture(scope="module")
def splits(statistics_of):
    random = np.random.default_rng(0)
    both = {
        "delay": random.integers(-20, 200, 400).tolist(),
        "flag": [0, 1] * 200,
        "year": random.integers(1960, 2014, 400).tolist(),
        "swing": random.normal(3, 10, 400).tolist(),
    }
    train = {"city": list("aaab") * 100, "early": [1, None] * 200, "late": [1, 2] * 200}
    other = {"city": list("abbb") * 100, "early": [1] * 400, "late": [1, None, None, None] * 100}
    train |= {"tags": [[1, 2]] * 400, "nan": [math.nan, 1.0, 2.0, 3.0] * 100}
    other |= {"tags": [[1, 2, 1, 2]] * 400, "nan": [math.nan] + [1.0, 2.0, 3.0] * 133}
    return statistics_of(train=both | train, eval=both | other)


def ticked(page):
    return page.locator("#legend label:has(:checked) b").all_text_contents()


def drawn(page):
    dots = feature(page, "x").locator(".brief .dot")
    return dots.evaluate_all("(all) => all.map((dot) => dot.title)")


def test_after_back_the_controls_and_the_charts_agree(show, sliced, tmp_path):
    page = show(sliced)
    page.get_by_role("button", name="c10").click()
    page.locator("#legend label", has_text="c11").click()
    page.check("#log")
    page.select_option("#sort", "type")
    assert len(ticked(page)) == 2
    page.goto("about:blank")
    page.go_back()
    page.wait_for_timeout(100)  # A browser restores a form after the page has loaded.
    assert ticked(page) == drawn(page)
    assert (names(page)[0] == "x") == (page.input_value("#sort") == "type")
    feature(page, "x").locator(".name").click()
    assert ("log scale" in feature(page, "x").inner_text()) == page.is_checked("#log")


@pytest.mark.parametrize("width", [1280, 360])
def test_drawn_slices_are_named_in_full_and_one_can_be_shown_alone(show, sliced, width):
    page = show(sliced, width=width)
    page.locator("#legend label", has_text="c59").click()
    key = page.locator("#key bdi")
    assert key.all_text_contents() == drawn(page) and drawn(page)[-1] == f"data: {LONG}_c59"
    bar = page.locator("#toolbar").bounding_box()
    for box in key.evaluate_all(BOXES):
        assert box["right"] <= width and bar["y"] <= box["top"] < bar["y"] + bar["height"]
    cut = "(all) => all.filter((one) => one.scrollWidth > one.clientWidth).length"
    assert page.locator("#legend b, #key").evaluate_all(cut) == 0
    page.get_by_role("button", name="c42").click()
    assert ticked(page) == drawn(page) == [f"data: {LONG}_c42"]
    assert "42" in feature(page, "x").locator(".brief").inner_text()


def test_sorting_goes_by_what_is_shown(show, splits):
    page = show(splits)
    page.select_option("#sort", "missing")
    assert names(page)[:2] == ["late", "early"]
    page.locator("#legend label", has_text="eval").click()
    assert names(page)[0] == "early"


def test_findings_name_each_split_draw_what_shifted_and_are_links_all_over(show, splits):
    page = show(splits)
    assert "100 NaN in train; 1 NaN in eval" in page.inner_text("[data-kind=non-finite]")

    def finding(name):
        return page.locator("[data-kind=shifted] li", has=page.get_by_role("button", name=name))

    assert finding("late").locator(".track").first.inner_text().split() == ["0%", "75%"]
    lengths = finding("tags").locator("svg").get_attribute("aria-label")
    assert "train, 50%: 2" in lengths and "eval, 50%: 4" in lengths
    finding("tags").get_by_text("by list length").click()
    assert focused(page) == "tags" and feature(page, "tags").locator(".detail").is_visible()


def test_top_values_give_each_sets_share_in_its_colour(show, splits):
    page = show(splits)
    page.evaluate(OPEN_ALL)
    for part in (".row", ".detail"):
        shares = feature(page, "city").locator(f"{part} .share")
        assert shares.all_text_contents() == ["75%", "25%", "25%", "75%"]
        owners = shares.locator(".dot").evaluate_all("(all) => all.map((dot) => dot.title)")
        assert owners == ["train", "eval"] * 2


@pytest.mark.parametrize("width", [1280, 360])
def test_ticks_are_readable(show, splits, width):
    page = show(splits, width=width)
    page.evaluate(OPEN_ALL)

    def ticks(name, part):
        labels = feature(page, name).locator(f"{part} .placed span")
        boxes = labels.evaluate_all(BOXES)
        assert all(a["right"] < b["left"] for a, b in itertools.pairwise(boxes))
        return labels.all_text_contents()

    for part in (".row", ".detail"):
        assert ticks("flag", part) == ["0", "1"]
        assert "0" in ticks("delay", part) and "0" in ticks("swing", part)
        assert (ticks("year", part)[0], ticks("year", part)[-1]) == ("1960", "2013")
    assert (
        "0" in feature(page, "swing").locator(".upright").last.locator("span").all_text_contents()
    )


def test_a_bars_figures_come_by_touch_and_by_keyboard(show, splits):
    page = show(splits, width=360, has_touch=True)
    feature(page, "flag").locator(".row .bars").tap()
    chart = feature(page, "flag").locator("figure").first
    chart.locator(".bucket").last.tap()
    assert chart.locator("output").inner_text() == "1 · train: 50% · eval: 50%"
    assert page.evaluate("document.documentElement.scrollWidth") == 360

    page = show(splits)
    for key in ("/", *"city", "Enter", "Enter", "Tab", "ArrowRight", "ArrowRight"):
        page.keyboard.press(key)
    assert page.inner_text("output") == "b · train: 25% (100) · eval: 75% (300)"


def test_enter_opens_a_nested_match_and_the_focus_stays_in_view(show, statistics_of):
    page = show(statistics_of(data={f"a.b.f{n}": [1, 2] for n in range(60)}))
    for key in ("/", *"f17", "Enter", "Enter"):
        page.keyboard.press(key)
    assert focused(page) == "f17" and feature(page, "a.b.f17").locator(".detail").is_visible()

    page.keyboard.press("/")
    page.keyboard.press("Escape")
    feature(page, "a.b.f59").locator(".name").focus()
    for key in ["ArrowUp"] * 14 + ["Shift+Tab"] * 3 + ["ArrowDown"] * 14:
        page.keyboard.press(key)
        bar, box = page.locator("#toolbar, :focus").evaluate_all(BOXES)
        assert bar["bottom"] <= box["top"] < box["bottom"] <= 800
    assert focused(page) == "f56"


def test_estimated_bars_look_different(show, statistics_of):
    short = [*np.linspace(0, 30, 999).tolist(), 5000.0]
    page = show(statistics_of(a={"x": short}, b={"x": np.linspace(0, 500, 1000).tolist()}))
    page.check("#log")
    bars = feature(page, "x").locator(".row .bucket i:first-child")
    filled = (
        "(all) => all.map((bar) => getComputedStyle(bar).backgroundColor != 'rgba(0, 0, 0, 0)')"
    )
    solid = bars.evaluate_all(filled)
    # Only the bars up to 32, and the tail, have a value of a. None in between may claim one.
    assert solid[0] and len(solid) > 20
    heights = [box["height"] for box in bars.evaluate_all(BOXES)]
    assert not any(
        is_solid and height for is_solid, height in zip(solid[2:-1], heights[2:-1], strict=True)
    )
    assert "a: ≈" in feature(page, "x").locator(".row .bucket").nth(9).get_attribute("title")


def test_lists_in_lists_have_one_missing_figure_in_plain_words(show, tmp_path):
    steps = [[1, 2], None, None, None]
    records = [sequence_example({}, {"clicks": steps})] * 5
    page = show(dv.read(write_records(tmp_path / "data", records)).statistics())
    page.evaluate(OPEN_ALL)
    facts = dict(row.split("\t") for row in page.locator(".facts tbody tr").all_inner_texts())
    assert page.locator(".brief td").nth(2).inner_text() == "75%"
    assert [text for name, text in facts.items() if "missing" in name] == ["15 of 20 steps (75%)"]
    assert (facts["steps per example"], facts["values per step"]) == ("4", "2")
    assert "level" not in page.inner_text("#features")


def test_print_is_dark_on_light_in_any_theme(show, splits):
    page = show(splits, color_scheme="dark")
    for _ in ("the system's", "light", "chosen"):
        page.emulate_media(media="print")
        style = "getComputedStyle(document.body)"
        assert page.evaluate(f"{style}.backgroundColor") == "rgb(255, 255, 255)"
        assert page.evaluate(f"{style}.color") == "rgb(26, 32, 42)"
        page.keyboard.press("t")


def test_a_share_follows_its_right_to_left_value(show, statistics_of):
    page = show(statistics_of(data={"city": ["חיפה"] * 6 + ["دبي"] * 4}))
    places = (
        feature(page, "city")
        .locator("td.words")
        .evaluate(
            """(cell, parts) => parts.map((part) => {
          const range = new Range(), at = cell.textContent.indexOf(part);
          range.setStart(cell.firstChild, at);
          range.setEnd(cell.firstChild, at + part.length);
          return range.getBoundingClientRect().left;
        })""",
            ["חיפה", "60%", "دبي", "40%"],
        )
    )
    assert places == sorted(places)


def test_enums_show_by_name_and_timestamps_as_dates(show, tmp_path):
    page = show(dv.read(write_records(tmp_path / "log", events()), types().Event).statistics())
    for name in ("surface", "ts"):
        feature(page, name).locator(".name").click()
    surface, time = feature(page, "surface"), feature(page, "ts")
    assert sorted(surface.locator(".detail .top > span").all_text_contents()) == [
        "CART",
        "HOME",
        "SEARCH",
    ]
    assert "features[a.b]" in names(page)
    assert surface.locator(".bars").count() == 0
    assert "2023-11-14 22:13:20" in time.locator(".facts").inner_text()
    for ticks in (".row .placed span", ".detail .placed span"):
        labels = time.locator(ticks).all_text_contents()
        assert labels and all(label.startswith("2023-11-1") for label in labels)
    cut = "(all) => all.filter((one) => one.scrollWidth > one.clientWidth).length"
    assert time.locator(".brief td").evaluate_all(cut) == 0


def test_two_statistics_or_a_dict_of_them_are_compared(show, statistics_of):
    low, high = (statistics_of(**{"": {"x": [n, n + 1] * 50}}) for n in (1, 9))
    named = statistics_of(eval={"x": [1, 2] * 50}), statistics_of(train={"x": [9, 10] * 50})
    for arguments, legend in [
        ((low, high), ["first", "second"]),
        (named, ["train", "eval"]),
        (({"old": low, "new": high}, "Title"), ["old", "new"]),
    ]:
        page = show(dv.render_report(*arguments).html)
        assert ticked(page) == legend
        assert f"1.00 in {legend[1]}" in page.inner_text("[data-kind=shifted]")
    with pytest.raises(dv.DataViewError, match="needs a DatasetFeatureStatisticsList, not a str"):
        dv.render_report({"old": low, "new": "stats.pb"})


@pytest.mark.parametrize("values", [[1, 3, 4], [0, 5], [0, 2, 2, 9], [-3, -1, 4, 4, 4]], ids=str)
def test_the_terminal_has_no_bar_where_a_frame_has_no_value(values):
    statistics = dv.proto_from_data_frames([{"name": "a", "table": pd.DataFrame({"x": values})}])
    row = render_text(overview(statistics), Console(width=100)).splitlines()[3]
    bars = row[-(max(values) - min(values) + 1) :]
    assert [n for n, bar in enumerate(bars, min(values)) if bar != " "] == sorted(set(values))
