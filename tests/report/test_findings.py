import math

import numpy as np
import pytest

from tfx_dataview.report.attention import findings
from tfx_dataview.report.overview import overview


def found(statistics):
    return [(f.kind, f.feature, f.text) for f in findings(overview(statistics))]


def test_one_of_each_the_most_urgent_first(statistics_of):
    fine = {"plain": [1, 2, 3, 4] * 25, "float": [i / 3 for i in range(100)]}
    both = fine | {
        "constant": ["x"] * 100,
        "id": list(map(str, range(100))),
        "rare": [None] * 80 + [1, 2] * 10,
    }
    train = {"only": [1, 2] * 50, "kind": [1, 2] * 50, "moved": [1, 2] * 50}
    train["nan"] = [math.nan, math.nan, math.inf, *fine["float"][3:]]
    other = {"kind": ["a", "b"] * 50, "moved": [1, 1, 1, 1, 2] * 20, "nan": fine["float"]}
    assert found(statistics_of(train=both | train, eval=both | other, test={})) == [
        ("empty", None, "test has no examples"),
        ("mixed-types", "kind", "int in train, string in eval"),
        ("absent", "only", "not in eval"),
        ("non-finite", "nan", "2 NaN, 1 infinite in train"),
        ("shifted", "moved", "0.30 in eval"),
        ("missing", "rare", "80% missing"),
        ("constant", "constant", "always x"),
        ("id-like", "id", "100% of values are unique"),
    ]


def test_what_is_unique_only_in_a_small_split_is_no_id(statistics_of):
    statistics = statistics_of(train={"x": list(range(100)) * 3}, eval={"x": list(range(100))})
    assert found(statistics) == []


def test_row_numbers_are_ids_even_when_not_counted(statistics_of):
    statistics = statistics_of({"max_distinct": 16}, data={"row": list(range(5000))})
    assert found(statistics) == [("id-like", "row", "spread like a row number")]


def test_integers_that_round_to_one_float_are_not_constant(statistics_of):
    assert found(statistics_of(data={"x": [2**62, 2**62 + 1]})) == []


def test_shift_in_presence_or_length(statistics_of):
    train = {"gone": [1, 2] * 100, "longer": [[1, 2]] * 200}
    other = {"gone": [1, 2, 1, 2, None] * 40, "longer": [[1, 2, 1, 2]] * 200}
    assert found(statistics_of(train=train, eval=other)) == [
        ("shifted", "longer", "1.00 in eval, by list length"),
        ("shifted", "gone", "0.20 in eval, by missing share"),
    ]


DRAWS = {
    "normal": lambda random, n: random.normal(size=n).astype(np.float32),
    "long tail": lambda random, n: random.lognormal(0, 2, n).astype(np.float32),
    "counts": lambda random, n: random.poisson(3, n),
    "mostly zero": lambda random, n: random.integers(0, 1000, n) * (random.random(n) < 0.2),
}


@pytest.mark.parametrize("count", [30, 1000])
def test_samples_of_one_distribution_are_not_shifted(count, statistics_of):
    def sample(seed, n):
        random = np.random.default_rng(seed)
        words = {f"words{k}": list(map(str, random.integers(0, k, n))) for k in (3, 200, 10**6)}
        return words | {name: draw(random, n).tolist() for name, draw in DRAWS.items()}

    statistics = statistics_of(train=sample(0, 2000), a=sample(1, count), b=sample(2, count))
    assert [finding for finding in found(statistics) if finding[0] == "shifted"] == []


@pytest.mark.parametrize("name", DRAWS)
def test_distance_is_a_close_lower_bound_of_kolmogorov_smirnov(name, statistics_of):
    from scipy.stats import ks_2samp

    random = np.random.default_rng(0)
    a, b = DRAWS[name](random, 1000), DRAWS[name](random, 1000) * 2 + 1
    (feature,) = overview(statistics_of(a={"x": a.tolist()}, b={"x": b.tolist()})).features
    true = ks_2samp(a, b).statistic
    assert true - 0.1 <= feature.shift[0].distance <= true + 1e-9


def test_distance_of_text_is_total_variation(statistics_of):
    statistics = statistics_of(a={"x": list("aaaaabbbcc") * 50}, b={"x": list("abbbbbccdd") * 50})
    assert overview(statistics).features[0].shift[0].distance == pytest.approx(0.4)


def test_slices_that_tfdv_named_are_not_splits(statistics_of):
    statistics = statistics_of(**{"city_a": {"x": [1] * 50}, "All Examples": {"x": [1, 2] * 50}})
    assert [dataset.is_slice for dataset in overview(statistics).datasets] == [False, True]
    assert found(statistics) == []
