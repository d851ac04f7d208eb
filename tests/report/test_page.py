"""The report in headless Chromium. The `show` fixture fails on any request or console error."""

import math

import numpy as np
import pytest
from google.protobuf import text_format
from tensorflow_metadata.proto.v0.statistics_pb2 import DatasetFeatureStatisticsList

import tfx_dataview as dv
from report_page import OPEN_ALL, feature, focused, names
from tfrecords import sequence_example, write_records

NAMES = ["age", "city", "fare", "rare", "tags", "version", "seats", "year"]


@pytest.fixture(scope="module")
def trips(statistics_of):
    def split(seed, count, offset):
        random = np.random.default_rng(seed)
        return {
            "age": (random.integers(20, 60, count) + offset // 2).tolist(),
            "city": random.choice(["Oslo", "Lima", "Pune"], count, p=[0.6, 0.3, 0.1]).tolist(),
            "fare": (random.lognormal(2, 1, count) + offset).tolist(),
            "rare": [None if i % 10 else float(i % 100) for i in range(count)],
            "tags": [["a", "b", "c"][: i % 3 + 1] for i in range(count)],
            "version": [3] * count,
            "plane.seats": random.integers(1, 5, count).tolist(),
            "plane.year": random.integers(1990, 2000, count).tolist(),
        }

    return statistics_of(eval=split(1, 500, 20), train=split(0, 1000, 0))


def heights(locator):
    return locator.locator(".row .bucket i").evaluate_all(
        "(bars) => bars.map((bar) => bar.getBoundingClientRect().height)"
    )


def test_opens_on_what_needs_attention(show, trips):
    page = show(trips)
    cards = {
        card.get_attribute("data-kind"): card.locator(".link").all_text_contents()
        for card in page.locator(".card").all()
    }
    assert cards == {"shifted": ["fare", "age"], "missing": ["rare"], "constant": ["version"]}
    assert page.locator(".card .bars").count() == 2
    assert page.locator(".cards").bounding_box()["y"] < 200
    assert "Kolmogorov" in page.inner_text("footer")
    page.fill("#search", "city")
    page.click(".link >> text=version")
    assert focused(page) == "version" and feature(page, "version").locator(".detail").is_visible()


def test_search(show, trips):
    page = show(trips)
    for text, found in [
        ("FARE", ["fare"]),
        ("plane int", ["seats", "year"]),
        ("lima", ["city"]),
        ("shifted", ["age", "fare"]),
        (".*", []),
    ]:
        page.fill("#search", text)
        assert names(page) == found
        assert page.inner_text("#shown") == f"{len(found)} of 8"
        assert page.is_visible("#no-match") == (not found)
    page.keyboard.press("Escape")
    assert names(page) == NAMES


def test_sorting(show, trips):
    page = show(trips)
    for order, first in [
        ("missing", ["rare"]),
        ("shift", ["fare", "age"]),
        ("attention", ["fare", "age", "rare", "version"]),
        ("type", ["fare", "rare", "age", "version", "plane.seats"]),
        ("tree", NAMES),
    ]:
        page.select_option("#sort", order)
        assert names(page)[: len(first)] == first


def test_nested_fields_are_a_tree(show, trips):
    page = show(trips)
    indents = [feature(page, n).locator(".name").bounding_box()["x"] for n in ("age", "plane.year")]
    assert indents[0] < indents[1]
    assert page.inner_text(".group").split() == ["plane", "2"]
    page.click(".group")
    assert names(page) == NAMES[:-2]


def test_numbers_and_charts(show, trips):
    page = show(trips)
    page.evaluate(OPEN_ALL)

    def charts(name):
        captions = feature(page, name).locator("figcaption")
        return captions.evaluate_all("(all) => all.map((one) => one.firstChild.textContent)")

    assert charts("fare") == ["Histogram", "Quantiles"]
    assert charts("city") == ["Top values"]
    assert charts("tags") == ["Top values", "List length"]
    row = feature(page, "rare").locator(".facts tr", has_text="missing").locator("td")
    assert row.all_text_contents() == ["900 (90%)", "450 (90%)"]
    assert feature(page, "tags").locator(".tags").text_content() == "string [1 to 3]"
    buckets = feature(page, "plane.seats").locator(".row .bucket").all()
    assert [b.get_attribute("title").split("\n")[0] for b in buckets] == ["1", "2", "3", "4"]


def test_bars_are_to_scale_and_a_log_scale_lifts_the_small(show, statistics_of):
    page = show(statistics_of(data={"x": [0] * 1000 + [1] * 500 + [3]}))
    large, half, none, tiny = heights(feature(page, "x"))
    assert (half, none, tiny) == (pytest.approx(large / 2, abs=0.1), 0, 1)
    page.check("#log")
    large, half, none, tiny = heights(feature(page, "x"))
    assert none == 0 and tiny > 5
    assert (large - half) / (large - tiny) == pytest.approx(math.log(2, 1000), abs=0.01)


def test_splits_are_overlaid_and_can_be_hidden(show, trips):
    page = show(trips)
    assert page.locator("#legend b").all_text_contents() == ["train", "eval"]
    assert len(heights(feature(page, "plane.seats"))) == 8
    page.uncheck("#legend input >> nth=1")
    assert len(heights(feature(page, "plane.seats"))) == 4


def test_many_slices(show, statistics_of):
    columns = {"hour": [*range(12), 7] * 5, "x": list(range(65))}
    page = show(statistics_of({"slice_by": ["hour"]}, data=columns))
    assert page.locator("#legend input").count() == 13
    assert page.locator("#legend label", has_text="hour_7").locator("input").is_checked()
    page.check("#legend input >> nth=12")
    assert feature(page, "x").locator("polyline").count() == 6
    dots = feature(page, "x").locator(".dot")
    colours = dots.evaluate_all("(all) => all.map((dot) => getComputedStyle(dot).backgroundColor)")
    assert len(set(colours)) == len(colours) == page.locator("#legend :checked").count()
    assert page.locator("[data-kind=shifted]").count() == 0


def test_estimates_are_marked(show, statistics_of):
    columns = {"many": [i / 7 for i in range(3000)], "words": list(map(str, range(3000)))}
    page = show(statistics_of({"max_distinct": 16}, data=columns | {"few": [1, 2, 3] * 1000}))
    page.evaluate(OPEN_ALL)
    for name, is_estimate in [("many", True), ("words", True), ("few", False)]:
        for part in (".brief", "figcaption >> nth=0"):
            assert ("≈" in feature(page, name).locator(part).text_content()) == is_estimate


def test_keyboard(show, trips):
    page = show(trips)
    page.keyboard.press("/")
    page.keyboard.type("plane")
    assert not page.is_checked("#log")  # The "l" was typed, and is no shortcut here.
    for key in ("ArrowDown", "ArrowDown", "j", "Enter", "l"):
        page.keyboard.press(key)
    assert focused(page) == "year" and page.is_checked("#log")
    assert feature(page, "plane.year").locator(".detail").is_visible()
    page.keyboard.press("Shift+Tab")
    assert focused(page) == "seats"
    page.keyboard.press("ArrowUp")
    page.keyboard.press("ArrowUp")
    assert focused(page) == "search"


@pytest.mark.parametrize("scheme", ["light", "dark"])
def test_light_and_dark(scheme, show, trips):
    def is_dark():
        style = page.evaluate("getComputedStyle(document.body).backgroundColor")
        return int(style.removeprefix("rgb(").split(",")[0]) < 128

    page = show(trips, color_scheme=scheme)
    assert is_dark() == (scheme == "dark")
    page.click("#theme")
    assert is_dark() == (scheme == "light")


def test_phone_width(show, trips, statistics_of):
    long = {"n" * 200: ["v" * 500] * 2, "stamp": [1_432_075_500_000, 1_432_075_500_001]}
    for statistics in (trips, statistics_of(**{"s" * 100: long, "other": long})):
        page = show(statistics, width=360)
        page.evaluate(OPEN_ALL)
        assert page.evaluate("document.documentElement.scrollWidth") == 360
        edges = page.locator(".bars, .top, .brief, .name, .plot").evaluate_all(
            "(all) => all.map((one) => one.getBoundingClientRect().right)"
        )
        assert max(edges) <= 360


def test_2000_features_are_drawn_as_they_come_into_view(show, trips):
    wide = DatasetFeatureStatisticsList()
    features = wide.datasets.add(num_examples=trips.datasets[0].num_examples).features
    for number in range(2000):
        features.append(trips.datasets[0].features[number % 8])
        features[-1].path.step[:] = [f"f{number}"]
    page = show(wide)
    assert names(page) == [f"f{number}" for number in range(2000)]
    assert page.locator(".brief").count() < 100
    page.keyboard.press("End")
    feature(page, "f1999").locator(".brief").wait_for()
    assert feature(page, "f1999").bounding_box()["y"] < 2 * page.viewport_size["height"]
    page.wait_for_timeout(200)  # Rows that come near change their heights.
    assert focused(page) == "f1999"
    assert page.evaluate("document.documentElement.scrollHeight - innerHeight - scrollY") < 1
    page.keyboard.press("Home")
    assert page.evaluate("scrollY") == 0
    page.keyboard.press("j")
    assert focused(page) == "f0"
    page.fill("#search", "f123")
    assert names(page) == ["f123", *(f"f123{digit}" for digit in range(10))]


HOSTILE = [
    "</script><script>alert(1)</script>",
    "<img src=x.png onerror=alert(1)>",
    "\"'><svg onload=alert(1)>",
    "<!--<script>",
    "{{ 7 * 7 }} ${x} &amp;",
    "__proto__",
    "constructor",
]


def test_names_and_values_stay_text(show, statistics_of):
    columns = dict.fromkeys(HOSTILE, HOSTILE) | {"\u202eevil\x01": ["\u2028\x1b"] * len(HOSTILE)}
    statistics = statistics_of(**dict.fromkeys(HOSTILE[:2], columns))
    statistics.datasets[0].features[0].custom_stats.add(name=HOSTILE[1], str=HOSTILE[0])
    page = show(dv.render_report(statistics, HOSTILE[0]).html)
    page.select_option("#sort", "type")
    page.evaluate(OPEN_ALL)
    assert page.title() == page.inner_text("h1") == HOSTILE[0]
    assert sorted(names(page)) == sorted([*HOSTILE, r"\u202eevil\x01"])
    assert page.locator("#legend b").all_text_contents() == HOSTILE[:2]
    values = feature(page, "__proto__").locator(".detail .top > span[title]").all_text_contents()
    assert sorted(values) == sorted(HOSTILE)
    assert (page.locator("img, [onload]").count(), page.locator("script").count()) == (0, 2)


def test_in_a_notebook(show, trips):
    frame = show("<!doctype html><p>cell</p>" + dv.render_report(trips)._repr_html_()).frames[1]
    frame.fill("#search", "fare")
    assert names(frame) == ["fare"]
    assert heights(feature(frame, "fare"))


def test_without_javascript_the_numbers_still_show(show, trips):
    page = show(trips, java_script_enabled=False)
    assert page.is_visible("#plain") and not page.is_visible("#search")
    assert "always 3" in page.inner_text("#plain")


def assert_all_drawn(page, count):
    page.evaluate(OPEN_ALL)
    for _ in ("linear", "log"):
        assert page.locator(".facts").count() == count
        drawn = page.inner_html("#features")
        assert [word for word in ("undefined", "NaN%", "null", "Infinity%") if word in drawn] == []
        page.check("#log")


ODD = {
    "nan": [math.nan] * 3,
    "inf": [math.inf, -math.inf, math.inf],
    "some": [1.0, math.nan, math.inf],
    "huge": [-3e38, 0.0, 3e38],
    "tiny": [1e-45, 0.0, 3e-45],
    "ends": [-(2**63), 0, 2**63 - 1],
    "near": [2**62, 2**62 + 1, 2**62 + 2],
    "raw": [b"\xff", b"\xfe", b""],
    "lists": [[], [1, 2], None],
    "empty": [[], [], []],
}


def test_odd_values(show, statistics_of):
    statistics = statistics_of(a=ODD, b={"huge": [1.0], "raw": [1]}, c={})
    assert_all_drawn(show(statistics), len(ODD))


def test_sequences(show, tmp_path):
    records = [sequence_example({}, {"clicks": steps}) for steps in ([[1], [2, 3]], [[4]])]
    page = show(dv.read(write_records(tmp_path / "data", records)).statistics())
    assert_all_drawn(page, 1)
    assert page.inner_text(".group").startswith("##SEQUENCE##")
    assert page.inner_text(".tags") == "int [1 to 2][1 to 2]"
    assert "Values per step" in page.text_content(".charts")


@pytest.mark.filterwarnings("ignore::RuntimeWarning")  # From TFDV's arithmetic on infinities.
def test_tfdv_statistics(show):
    import pyarrow as pa
    import tensorflow_data_validation as tfdv
    from tensorflow_data_validation.statistics.stats_impl import generate_statistics_in_memory

    def cell(value):
        return value if value is None or isinstance(value, list) else [value]

    columns = {name: pa.array(map(cell, values)) for name, values in ODD.items()}
    columns |= {"nested": pa.array([[[1], [2, 3]], [[4]], None]), "w": pa.array([[1.0]] * 3)}
    options = tfdv.StatsOptions(weight_feature="w")
    page = show(generate_statistics_in_memory(pa.RecordBatch.from_pydict(columns), options))
    assert_all_drawn(page, len(columns))
    flagged = page.locator("[data-kind=non-finite] .link").all_text_contents()
    assert sorted(flagged) == ["inf", "nan", "some"]
    assert feature(page, "nan").locator(".brief td >> nth=3").text_content() == "-"  # TFDV has 0.


FACETS = """datasets { name: "train" num_examples: 4
  features { name: "x" type: FLOAT num_stats {
    common_stats { num_non_missing: 4 min_num_values: 1 max_num_values: 1 avg_num_values: 1 }
    mean: inf std_dev: nan min: 1 median: 2.5 max: inf
    histograms { buckets { low_value: 1 high_value: 2 sample_count: 1 }
                 buckets { low_value: 2 high_value: inf sample_count: 3 } } } }
  features { name: "s" type: STRING string_stats {
    common_stats { num_non_missing: 4 min_num_values: 1 max_num_values: 1 avg_num_values: 1 }
    unique: 2 top_values { value: "a" frequency: 3 } top_values { value: "b" frequency: 1 } } }
  features { name: "bare" } }"""


def test_facets_statistics(show):
    page = show(text_format.Parse(FACETS, DatasetFeatureStatisticsList()))
    assert_all_drawn(page, 3)
    assert "a 75%, b 25%" in feature(page, "s").text_content()
    assert "some infinite" in page.inner_text("[data-kind=non-finite]")


def test_no_statistics(show):
    assert show(DatasetFeatureStatisticsList()).inner_text("#shown") == "0"
