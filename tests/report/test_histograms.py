import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tfx_dataview.report.histograms import common_histograms
from tfx_dataview.report.overview import overview


def charted(statistics, most=None):
    return common_histograms(overview(statistics).features[0].summaries, most)


def without_marks(statistics):
    """Leave what TFDV would have stored."""
    for dataset in statistics.datasets:
        del dataset.features[0].custom_stats[:]
    return statistics


def true_shares(values, axis):
    edges = [-np.inf] * axis.below + axis.edges + [np.inf] * axis.above
    return np.histogram(np.array(values, float), edges)[0] / len(values)


def test_an_outlier_does_not_squash_the_rest(statistics_of):
    values = [*np.random.default_rng(0).lognormal(2, 0.5, 999).astype(np.float32).tolist(), 1e6]
    axis, (bars,) = charted(statistics_of(data={"x": values}))
    assert axis.above and axis.edges[-1] < 50 and max(bars.shares) < 0.3
    assert not bars.rebinned and bars.shares == pytest.approx(true_shares(values, axis))


def test_an_outlier_in_a_small_slice_joins_the_tail(statistics_of):
    columns = {"x": [*range(20)] * 50 + [3, 5000], "z": [0] * 1000 + [1, 1]}
    data = overview(statistics_of({"slice_by": ["z"]}, data=columns))
    axis, (whole, _, small) = common_histograms(data.features[0].summaries, wholes=data.wholes)
    assert axis.above and axis.edges[-1] == 20 and not whole.rebinned
    assert small.rebinned and sum(small.shares) == pytest.approx(1)


def test_each_month_has_its_own_bar(statistics_of):
    axis, (bars,) = charted(statistics_of(data={"x": list(range(1, 13))}))
    assert axis.edges == list(range(1, 14)) and bars.shares == pytest.approx([1 / 12] * 12)


def test_ten_stored_buckets_leave_no_gaps_between_seven_days(statistics_of):
    values = [day for day in range(1, 8) for _ in range(day)]
    axis, (bars,) = charted(without_marks(statistics_of(data={"x": values})))
    assert axis.edges == list(range(1, 9))
    assert bars.shares == pytest.approx(true_shares(values, axis))


def test_other_edges_are_marked_as_estimates(statistics_of):
    splits = {"a": {"x": [i / 4 for i in range(400)]}, "b": {"x": [i / 8 for i in range(400)]}}
    axis, (a, b) = charted(without_marks(statistics_of(**splits)))
    assert (a.rebinned, b.rebinned) == (False, True)
    assert b.shares == pytest.approx(true_shares(splits["b"]["x"], axis), abs=0.01)


def columns(numbers):
    # A repeated bulk makes tails of the single values.
    return st.builds(
        lambda bulk, times, rest: bulk * times + rest,
        st.lists(numbers, min_size=1, max_size=5),
        st.sampled_from([1, 120]),
        st.lists(numbers, max_size=2),
    )


FLOATS = columns(st.floats(width=32, allow_nan=False, allow_infinity=False))
INTEGERS = columns(st.integers(-40, 40) | st.integers(-(2**63), 2**63 - 1))


@settings(max_examples=80)
@given(st.tuples(FLOATS, FLOATS) | st.tuples(INTEGERS, INTEGERS), st.sampled_from([None, 12]))
def test_bars_are_exact_unless_marked(statistics_of, splits, most):
    axis, charts = charted(statistics_of(a={"x": splits[0]}, b={"x": splits[1]}), most)
    assert len(axis.edges) - 1 <= (most or 32)
    for values, bars in zip(splits, charts, strict=True):
        assert sum(bars.shares) == pytest.approx(1)
        if not bars.rebinned:
            assert bars.shares == pytest.approx(true_shares(values, axis))
