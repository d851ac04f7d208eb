import math

import pytest
from hypothesis import given
from hypothesis import strategies as st

import tfx_dataview as dv
from tfx_dataview import words
from tfx_dataview.escaping import printable
from tfx_dataview.report import phrases
from tfx_dataview.report.overview import overview


@pytest.mark.parametrize(
    "value, text",
    [
        (-0.0, "0"),
        (2013, "2013"),
        (12345.6, "12,346"),
        (0.123456, "0.1235"),
        (1e-7, "1e-07"),
        (3e20, "3e20"),
        (-math.inf, "-inf"),
        (None, "-"),
    ],
)
def test_number(value, text):
    assert words.number(value) == text


def test_percent_never_rounds_to_none_or_all():
    shares = [0, 1e-9, 0.125, 1 - 1e-9, 1]
    assert list(map(words.percent, shares)) == ["0%", "<0.1%", "12.5%", ">99.9%", "100%"]


@pytest.mark.parametrize(
    "values, expected",
    [
        ([1_357_000_200, 1_483_116_300], ("1.357B", "1.483B")),
        ([17_031_010_100, 17_031_980_100], ("17.031B", "17.032B")),
        ([4_000_000_000, 4_000_000_002], ("4,000,000,000", "4,000,000,002")),
    ],
)
def test_a_row_keeps_the_digits_that_differ(values, expected, statistics_of):
    (summary,) = overview(statistics_of(data={"x": values})).features[0].summaries
    brief = phrases.brief(summary, compact=True)
    assert (brief["min"], brief["max"]) == expected


def test_blanks_show_in_labels():
    assert list(map(words.label, ["", " a", "a b", "a\n"])) == ['""', '" a"', "a b", "a\\n"]


@given(st.text())
def test_printable_text_has_no_control_characters(text):
    assert not set(printable(text)) & {*map(chr, [*range(32), *range(127, 160)]), "\u202e"}


def test_a_report_needs_statistics():
    with pytest.raises(dv.DataViewError, match=r"dv\.load_statistics"):
        dv.render_report("stats.pb")


@pytest.mark.parametrize(
    "values, text",
    [
        ([1.0, math.nan, 1.0], "1 or NaN"),
        ([2**53 + 1, 2**53 + 3], "9.00719925474099e15 to 9.007199254741e15"),
    ],
)
def test_one_line_claims_only_what_is_true(values, text, statistics_of):
    (summary,) = overview(statistics_of(train={"x": values})).splits[0].features.values()
    assert phrases.one_line(summary, width=50) == text
