"""Sequences of days, as a pipeline meets them from its first."""

import dataclasses
import datetime
import functools

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pytest

import logs
import tfx_dataview as dv
from logs import MONDAY, Log, is_value, replaced, times
from tfx_dataview.validation.config import Config
from tfx_dataview.validation.gate import Replay
from tfx_dataview.validation.splitting import period_of

LABEL = {"label": "clicked"}
LOG = Log(seed=11, rows=4000)
TODAY = 22  # A Tuesday.


def date(number):
    return MONDAY + datetime.timedelta(number)


def period(table, number):
    return period_of(dv.read(table).profile(), str(date(number)), date(number))


@functools.cache
def table(number, log=LOG):
    return log.day(date(number))


@functools.cache
def healthy(number, log=LOG):
    return period(table(number, log), number)


def replayed(periods, config=LABEL, after=()):
    replay = Replay(Config(config))
    replay.results += after
    return list(map(replay.judge, periods))


@functools.cache
def three_weeks():
    return replayed(map(healthy, range(TODAY)))


def following(tables, config=LABEL):
    periods = (period(each, number) for number, each in enumerate(tables, TODAY))
    return replayed(periods, config, three_weeks())


def failures(result):
    return [(finding.feature, finding.kind) for finding in result.failures]


@pytest.mark.parametrize("first", range(7))
def test_quiet_weekends_pass_from_any_first_day(first):
    days = replayed(healthy(number) for number in range(first, first + 10))
    assert [str(result) for result in days if not result] == []


def test_growth_and_rows_that_come_in_groups_pass():
    log = Log(seed=12, rows=1500, weekend=0.3, growth=0.03, group=6)
    days = replayed(healthy(number, log) for number in range(3, 33))
    assert [str(result) for result in days if not result] == []


def test_planted_faults_fail_under_the_right_name():
    earlier = list(map(table, range(TODAY)))
    planted = logs.faults(table(TODAY), logs.COLUMNS, earlier, seed=1)
    missed = [
        (title, names)
        for title, names, faulty in planted
        if not {f.feature for f in following([faulty])[0].failures} & set(names)
    ]
    assert len(planted) > 60 and missed == []


def on_the_web(data):
    return is_value(data, "platform", "web")


@pytest.mark.parametrize(
    ("fault", "found", "words"),
    [
        (lambda t: t[: len(t) // 2], (None, "incomplete"), "no record after 2026-01-27 1"),
        (lambda t: pa.concat_tables([t, t]), (None, "duplicates"), "occur more than once"),
        (lambda t: table(TODAY - 1), (None, "stale"), "1 day earlier"),
        (lambda t: table(TODAY - 21), (None, "stale"), "21 days earlier"),
        (lambda t: times(t, "orders_per_day", 0), ("orders_per_day", "zeros"), "100% now"),
        (lambda t: times(t, "orders_per_day", 100), ("orders_per_day", "scale"), "100 times"),
        (lambda t: times(t, "file_bytes", 3), ("file_bytes", "scale"), "about 3 times"),
        (lambda t: replaced(t, "clicked", 0, on_the_web(t)), ("clicked", "zeros"), "is web"),
        (
            lambda t: replaced(t, "clicked", 0, is_value(t, "platform", "ios")),
            ("clicked", "zeros"),
            "where platform is ios: the label's rate",
        ),
        (
            lambda t: times(t, "price", 3, is_value(t, "country", "FR")),
            ("price", "scale"),
            "where country is FR",
        ),
        (
            lambda t: replaced(replaced(t, "sku", t["title"]), "title", t["sku"]),
            ("sku", "format"),
            "in the baseline",
        ),
    ],
)
def test_a_fault_is_said_for_what_it_is(fault, found, words):
    (result,) = following([fault(table(TODAY))])
    assert found in failures(result)
    assert words in result.failures[failures(result).index(found)].text


def in_cents(number):
    return times(table(number), "price", 100)


def test_a_fault_that_lasts_fails_until_it_is_accepted_and_then_a_relapse_fails(tmp_path):
    cents = [in_cents(number) for number in range(TODAY, TODAY + 8)]
    stopped = following(cents[:4])
    assert list(map(failures, stopped)) == [[("price", "scale")]] * 4

    (tmp_path / "checks.toml").write_text('label = "clicked"\n' + stopped[-1].advice[1])
    config = Config.of(tmp_path / "checks.toml").settings
    assert config["features"] == {"price": {"accept": ["scale"], "since": str(date(TODAY))}}
    later = [period(each, n) for n, each in enumerate(cents[4:], TODAY + 4)]
    dollars = [healthy(number) for number in (TODAY + 8, TODAY + 9)]
    results = replayed([*later, *dollars], config, [*three_weeks(), *stopped])
    assert list(map(failures, results)) == [[]] * 4 + [[("price", "scale")]] * 2
    assert not any(finding.kind == "config" for each in results for finding in each.findings)


def test_a_day_that_failed_for_one_feature_teaches_the_others():
    def day(number, mean, factor=1):
        random = np.random.default_rng(number)
        columns = {"x": random.normal(mean, 1, 2000), "y": factor * random.lognormal(0, 1, 2000)}
        return period(pa.table(columns), number)

    drifting = [day(n, n / 6, 100 if n > 7 else 1) for n in range(24)]
    assert {f.feature for result in replayed(drifting, {}) for f in result.failures} == {"y"}


def test_an_odd_first_day_does_not_hold_the_baseline():
    days = replayed([period(in_cents(0), 0), *map(healthy, range(1, 9))])
    assert [result.passed for result in days] == [True, False, False, *[True] * 6]


def test_a_new_value_that_stays_becomes_normal():
    def with_a_launch(number):
        some = pa.array(np.arange(len(table(number))) % 20 == 0)
        return replaced(table(number), "platform", "tv", some)

    results = following(map(with_a_launch, range(TODAY, TODAY + 4)))
    assert list(map(failures, results)) == [[("platform", "new-values")]] * 2 + [[]] * 2


@pytest.mark.parametrize(("live", "days"), [(6, 3), (1, 5)])
def test_values_that_keep_being_replaced_do_not_latch(live, days):
    def day(number, write=str):
        random = np.random.default_rng(number)
        names = random.integers(live, size=2000) + number // days
        arms = random.choice(["a", "b"], 2000)
        values = [write(f"sale {name}{arm}") for name, arm in zip(names, arms, strict=True)]
        ids = 1000 + 2 * names + (arms == "a")
        return period(pa.table({"campaign": values, "id": ids, "x": random.random(2000)}), number)

    results = replayed(map(day, range(40)), {})
    assert not all(results) and all(results[2 * days + 2 :])
    assert list(results[-1].exempt) == ["campaign", "id"]
    assert failures(replayed([day(40, str.upper)], {}, results)[0]) == [("campaign", "format")]


def test_the_only_large_slice_is_blamed_only_for_a_fault_of_its_own():
    def day(number, inside=1, outside=1):
        random = np.random.default_rng(number)
        is_home = random.random(1000) < 0.85
        country = np.where(is_home, "home", random.choice(list("abcdefghijklmnop"), 1000))
        price = random.lognormal(3, 0.3, 1000) * np.where(is_home, inside, outside)
        return period(pa.table({"country": country, "price": price}), number)

    past = replayed(map(day, range(10)), {})
    own, whole = (replayed([day(10, 30, other)], {}, past)[0].failures for other in (1, 30))
    assert [each.slice for each in (*own, *whole)] == [("country", "home"), None]


def test_values_far_outside_fail_though_the_best_sellers_change_each_day():
    def day(number, factor=1):
        random = np.random.default_rng(number)
        prices = np.exp(2.5 + np.sin(random.zipf(1.2, 5000) % 5000 + 3 * number))
        prices[:500] *= factor
        others = {name: random.random(5000) for name in "ab"}
        return period(pa.table({"price": prices, **others}), number)

    past = replayed(map(day, range(14)), {})
    assert all(past)
    assert failures(replayed([day(14, 100)], {}, past)[0]) == [("price", "out-of-range")]


def test_traffic_that_has_fallen_for_good_fails_for_a_week():
    fallen = LOG._replace(rows=LOG.rows // 4)
    results = following(table(number, fallen) for number in range(TODAY, TODAY + 16))
    assert list(map(failures, results)) == [[(None, "volume")]] * 7 + [[]] * 9


def test_a_feature_that_is_often_zero_cannot_lose_much_more_unseen():
    def day(number, lost=0.0, sentinel=False):
        random = np.random.default_rng(number)
        tips = random.lognormal(8, 2, 4000) * (random.random(4000) < 0.5 * (1 - lost))
        tips[0] = -9999 if sentinel else 0
        return period(pa.table({"tip": tips}), number)

    past = replayed(map(day, range(TODAY)), {})
    assert all(past)
    assert failures(replayed([day(TODAY, lost=0.4)], {}, past)[0]) == [("tip", "zeros")]
    assert failures(replayed([day(TODAY, sentinel=True)], {}, past)[0]) == [("tip", "out-of-range")]


def small(number, rows=500, **factors):
    random = np.random.default_rng(number)
    columns = {"price": random.lognormal(3, 1, rows), "clicked": 1.0 * (random.random(rows) < 0.3)}
    columns["boost"] = random.normal(0, 1, rows)
    kept = {name: own * factors.get(name, 1) for name, own in columns.items()}
    return period(pa.table({n: own for n, own in kept.items() if factors.get(n) != -1}), number)


def test_a_feature_that_was_added_lately_may_not_vanish():
    results = replayed(small(n, boost=1 if 8 <= n < 18 else -1) for n in range(20))
    assert list(map(failures, results[17:])) == [[], *[[("boost", "absent")]] * 2]


def test_a_fault_of_one_weekday_does_not_become_normal():
    results = replayed(small(n, price=100 if n > 14 and n % 7 == 6 else 1) for n in range(63))
    assert [n for n, result in enumerate(results) if not result] == list(range(20, 63, 7))
    results = replayed(small(n, clicked=n % 7 != 4) for n in range(13))
    assert [n for n, result in enumerate(results) if not result] == [4, 11]


def test_a_first_saturday_may_be_quiet_but_not_nearly_empty():
    week = replayed(small(number, 4000) for number in range(5))
    assert failures(replayed([small(5, 400)], after=week)[0]) == []
    assert (None, "volume") in failures(replayed([small(5, 20)], after=week)[0])


def test_periods_that_are_not_days_are_neither_stale_nor_incomplete():
    def hours(start, count):
        seconds = np.random.default_rng(start).integers(count * 3600, size=2000) + start * 3600
        return pa.table({"time": np.datetime64(MONDAY, "s") + seconds})

    for now, past in [((15, 1), (14, 1)), ((24, 1), (23, 1)), ((720, 24), (0, 720))]:
        assert dv.validate(hours(*now), hours(*past)).failures == []


@pytest.mark.parametrize("threshold", ["", "thresholds = { more-missing = 0.1 }\n"])
def test_the_lines_that_a_failure_gives_always_accept_it(threshold, tmp_path):
    def day(number, missing):
        some = pa.array(np.arange(len(table(number))) % 10 < 10 * missing)
        return period(replaced(table(number), "score", None, some), number)

    (file := tmp_path / "checks.toml").write_text(threshold)
    past = list(three_weeks())
    for today in day(TODAY, 0.2), day(TODAY + 1, 0.8):
        (result,) = replayed([today], Config.of(file).settings, past)
        if not result:
            file.write_text(threshold + result.advice[1])
        past += replayed([today], Config.of(file).settings, past)
        assert past[-1].passed and "since" in file.read_text()


def test_the_lines_for_a_day_and_a_feature_are_pasted_as_one_block(tmp_path):
    own = "\n[features.platform]\nthresholds = { new-values = 0.5 }\n"
    (file := tmp_path / "checks.toml").write_text('label = "clicked"\n' + own)
    small = table(TODAY).slice(0, len(table(TODAY)) // 5)
    today = period(replaced(small, "score", None, pa.array([True] * len(small))), TODAY)
    (result,) = replayed([today], Config.of(file).settings, three_weeks())
    where, lines = dataclasses.replace(result, config=Config.of(file)).advice
    assert lines.startswith("accept") and "[features" in lines
    assert where.endswith("They go just above its first [table].")

    file.write_text(f'label = "clicked"\n{lines}{own}')
    assert replayed([today], Config.of(file).settings, three_weeks())[0].passed


def test_a_wrong_encoding_fails_where_few_values_have_accents():
    def day(number, spoilt=0):
        random = np.random.default_rng(number)
        names = [f"Town {n}" for n in random.integers(10**6, size=5000)]
        names[:15] = [f"Forlì {n}" for n in random.integers(10**6, size=15)]
        names[:spoilt] = [name.encode().decode("latin-1") for name in names[:spoilt]]
        return period(pa.table({"town": names}), number)

    past = replayed(map(day, range(9)), {})
    one, every = (replayed([day(9, count)], {}, past)[0] for count in (1, 15))
    assert all(past) and one.passed and failures(every) == [("town", "format")]
    assert "those in a wrong encoding are 0% in the baseline, 100% now" in str(every)


def test_a_time_that_is_constant_is_noted_as_a_time():
    result = dv.validate(pa.table({"at": np.full(5, np.datetime64("2026-03-09T08:00:00"))}), [])
    assert [each.text for each in result.findings] == ["always 2026-03-09 08:00:00"]


def test_weeks_pass_with_days_of_the_month_and_ids_that_overlap():
    def week(number):
        random = np.random.default_rng(number)
        days = np.datetime64(date(7 * number)) + random.integers(7, size=2000)
        columns = {
            "day": (days - days.astype("datetime64[M]")).astype(int) + 1,
            "weekday": (days.astype(int) + 3) % 7,
            "basket": 10**10 + 10**6 * number + random.integers(2 * 10**6, size=2000),
        }
        return period(pa.table(columns), 7 * number)

    results = replayed(map(week, range(12)), {})
    assert [str(result) for result in results if not result] == []
    assert set(results[-1].exempt) == {"day", "basket"}


def test_what_is_exempt_is_told_by_its_behaviour_and_is_listed():
    assert three_weeks()[-1].exempt == {
        "time": "a time",
        "visit": "its values move on with each period",
        "weekday": "it has one value in a period",
        "release": "it has one value in a period",
    }


def test_the_splits_of_a_day_are_one_period(tmp_path):
    """The smallest split of the first day lacks some of the queries."""
    import pyarrow.parquet as pq

    for number in range(3):
        parts = np.random.default_rng(number).choice(3, 1500, p=[0.8, 0.15, 0.05])
        for part, name in enumerate(["train", "eval", "tune"]):
            (folder := tmp_path / str(date(number)) / f"Split-{name}").mkdir(parents=True)
            rows = table(number).take(np.flatnonzero(parts == part) * 2)
            pq.write_table(rows, folder / "part.parquet")
        assert dv.validate(folder.parent, history=tmp_path / "history").failures == []


def test_a_web_shops_days_pass(shared_data):
    import pyarrow.parquet as pq

    lines = pq.read_table(shared_data / "days" / "retail.parquet")
    dates = lines["InvoiceDate"].cast(pa.date32())
    days = sorted(pc.unique(dates).to_pylist())[:60]
    periods = (period(lines.filter(pc.equal(dates, day)), (day - MONDAY).days) for day in days)
    assert sum(not result for result in replayed(periods, {})) <= 1
