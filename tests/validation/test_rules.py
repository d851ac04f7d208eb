import functools
import math
import uuid

import numpy as np
import pytest

import tfx_dataview as dv
from shop_days import day, every, statistics, with_faults


@functools.cache
def past(number):
    return statistics(day(number))


def check(columns, periods=6, **options):
    return dv.validate(statistics(columns), [past(n) for n in range(6 - periods, 6)], **options)


def failures(result):
    return [(finding.feature, finding.kind) for finding in result.failures]


def times(factor):
    return lambda column: [value * factor for value in column]


FAULTS = [
    ("price", lambda column: list(map(str, column)), "mixed-types"),
    ("price", every(1, None), "absent"),
    ("price", every(3, None), "more-missing"),
    ("price", every(3, 0.0), "zeros"),
    ("created", every(10, 0), "zeros"),
    ("clicked", every(1, 0), "zeros"),
    ("payment", every(4, ""), "zeros"),
    ("payment", every(40, "wallet"), "new-values"),
    ("payment", lambda column: [value.upper() for value in column], "new-values"),
    ("status", every(40, 4), "new-values"),
    ("payment", lambda column: [value.replace("gift", "card") for value in column], "lost-values"),
    ("price", times(100), "scale"),
    ("price", times(0.01), "scale"),
    ("change", times(100), "scale"),
    ("refund", times(100), "scale"),
    ("created", times(1000), "scale"),
    ("price", every(40, -1.0), "out-of-range"),
    ("change", every(40, -999.0), "out-of-range"),
    ("status", every(600, 2**31 - 1), "out-of-range"),
    ("price", every(600, math.nan), "non-finite"),
    ("price", every(600, math.inf), "non-finite"),
    ("price", every(1, 12.5), "stuck"),
    ("price", every(2, 12.5), "stuck"),
    ("session", every(1, "abc"), "stuck"),
    ("created", every(1, 1_700_000_000), "stuck"),
    ("items", every(3, []), "empty-lists"),
    ("items", lambda column: [value * 3 for value in column], "shifted"),
    ("change", lambda column: [value + 8 for value in column], "shifted"),
    ("clicked", lambda column: [1 - value for value in column], "shifted"),
]


@pytest.mark.parametrize("periods", [1, 6])
@pytest.mark.parametrize(("name", "fault", "kind"), FAULTS, ids=[f"{f[0]}-{f[2]}" for f in FAULTS])
def test_a_fault_fails_once_under_its_own_name(name, fault, kind, periods):
    assert failures(check(with_faults(day(6), **{name: fault}), periods)) == [(name, kind)]


@pytest.mark.parametrize("periods", [1, 2, 6])
def test_healthy_days_pass_though_ids_times_and_versions_move(periods):
    for number in range(6, 14):
        result = dv.validate(past(number), [past(n) for n in range(number - periods, number)])
        assert result.failures == []


@pytest.mark.parametrize("rows", [5, 30])
def test_small_samples_pass(rows):
    days = [statistics(day(number, rows)) for number in range(16)]
    for number in range(3, 16):
        assert dv.validate(days[number], days[number - 3 : number]).failures == []


def test_many_noisy_features_pass_and_one_fault_among_them_is_found():
    def wide(seed):
        random = np.random.default_rng(seed)
        draws = (
            lambda: random.lognormal(0, 2, 200),
            lambda: random.pareto(1, 200) * (random.random(200) < 0.1),
            lambda: random.zipf(2, 200).astype(str),
            lambda: np.where(random.random(200) < 0.01, random.poisson(3, 200), None),
        )
        return {f"f{n}": draws[n % 4]().tolist() for n in range(600)}

    today = with_faults(wide(0), f0=every(2, None))
    result = dv.validate(statistics(today), statistics(wide(1)))
    assert failures(result) == [("f0", "more-missing")]


def test_history_says_how_much_a_feature_normally_moves():
    def around(mean, seed):
        return statistics({"x": np.random.default_rng(seed).normal(mean, 1, 2000)})

    steady = [around(0, seed) for seed in range(4)]
    restless = [around(mean, seed) for seed, mean in enumerate([-3, -1, 0, -2])]
    assert failures(dv.validate(around(1, 9), steady)) == [("x", "shifted")]
    assert dv.validate(around(1, 9), restless).passed
    (note,) = dv.validate(around(0.4, 9), steady).findings
    assert (note.kind, note.fails) == ("shifted", False)


def test_a_short_history_does_not_show_what_never_happens():
    def weather(seed, calm=0.0, unknown=0.0, rain=0.02):
        random = np.random.default_rng(seed)
        wind = random.uniform(2, 30, 2000) * (random.random(2000) >= calm)
        return statistics(
            {
                "wind": np.where(random.random(2000) >= unknown, wind, None).tolist(),
                "rain": (random.uniform(0.1, 9, 2000) * (random.random(2000) < rain)).tolist(),
            }
        )

    week = [weather(seed) for seed in range(7)]
    for change, found in [
        ({"calm": 0.04}, ("wind", "zeros")),
        ({"unknown": 0.04}, ("wind", "more-missing")),
        ({"rain": 0.9}, ("rain", "shifted")),
    ]:
        today = weather(9, **change)
        assert failures(dv.validate(today, week)) == [found]
        for periods in (1, 3):
            result = dv.validate(today, week[:periods])
            assert result.passed
            assert found in [(each.feature, each.kind) for each in result.findings]


def test_a_weekend_is_no_drop_in_volume_and_half_a_day_is():
    week = [statistics({"x": [1, 2] * n}) for n in (500, 510, 490, 505, 495, 300, 310)]
    assert dv.validate(statistics({"x": [1, 2] * 290}), week).findings == []
    (finding,) = dv.validate(statistics({"x": [1, 2] * 250}), week[:5]).failures
    assert str(finding) == "980 to 1,020 examples in the baseline, 500 now, 50% of the usual"


def test_a_new_feature_fails_unless_features_always_come_and_go():
    def with_key(number):
        return statistics({"x": [1, 2] * 100, f"campaign{number}": [1, None, None, None] * 50})

    assert failures(check(day(6) | {"coupon": [1] * 600})) == [("coupon", "new-feature")]
    assert dv.validate(with_key(4), list(map(with_key, range(4)))).passed


def test_a_key_that_is_one_value_in_many_is_missed_when_lost():
    keys = [f"key{number}" for number in range(200)]
    result = dv.validate(statistics({"keys": [keys[1:]] * 50}), statistics({"keys": [keys] * 50}))
    assert [str(finding) for finding in result.failures] == [
        "keys: key0 in no example now; key0 was in 100% in the baseline"
    ]


def test_findings_give_the_figures_before_and_after():
    fares = [4.0, 8.0, 12.2, 20.0, 50.0] * 100
    before = {"fare": fares, "tip": fares}
    now = with_faults(before, fare=times(100), tip=every(4, None))
    assert [str(f) for f in dv.validate(statistics(now), statistics(before)).failures] == [
        "tip: missing 0% in the baseline, 25% now",
        "fare: median 12.2 in the baseline, 1,220 now, about 100 times",
    ]


def test_no_history_passes_and_says_so_but_no_examples_fail():
    result = dv.validate(past(0), baseline=[])
    assert result.passed
    assert "no history yet" in str(result)
    assert failures(dv.validate(statistics({"x": []}), baseline=[])) == [(None, "empty")]


@pytest.mark.parametrize(
    "values",
    [[math.nan], [math.inf, -math.inf], [1e308, -1e308], [0.0], [5e-324, 1.0], [1.0, math.nan]],
    ids=str,
)
def test_extreme_numbers_are_judged_in_either_period(values):
    odd, plain = (statistics({"x": v * 60}) for v in (values, [1.0, 2.0, 3.0]))
    assert dv.validate(odd, odd).findings == []
    for now, before in ((odd, plain), (plain, odd)):
        result = dv.validate(now, before)
        assert result.findings
        assert result.headline in dv.render_report(result).html


def test_integer_codes_that_lie_far_apart_are_a_vocabulary():
    codes = [200] * 90 + [404] * 7 + [500] * 3
    before, now = (statistics({"http": (codes + new) * 20}) for new in ([], [429] * 2))
    assert [str(finding) for finding in dv.validate(now, before).failures] == [
        "http: 429 in 2% of examples now, and not among the 3 values of the baseline"
    ]


@pytest.mark.parametrize("repeats", [1, 6])
def test_random_ids_that_repeat_need_no_second_period_to_pass(repeats):
    def sessions(seed):
        random = np.random.default_rng(seed)
        ids = [str(uuid.UUID(bytes=random.bytes(16))) for _ in range(400)] * repeats
        return statistics({"session": ids, "visit_id": [each[:8] for each in ids]})

    assert dv.validate(sessions(1), sessions(0)).findings == []
