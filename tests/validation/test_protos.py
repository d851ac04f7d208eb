"""Checks of a message type, whose statistics know enums, times and the keys of maps."""

import pytest

import tfx_dataview as dv
from events import START, bad_events, events, types
from tfrecords import write_records

ROWS = 400


@pytest.fixture
def check(tmp_path):
    def run(now, before=None, decoder=None):
        old = write_records(tmp_path / "old", before or events(ROWS, 0))
        new = write_records(tmp_path / "new", now)
        return dv.validate(new, old, decoder=decoder or types().Event)

    return run


def changed(change, step=1):
    made = events(ROWS, 1)
    for event in made[step - 1 :: step]:
        change(event)
    return made


def only_failure(result):
    (finding,) = result.failures
    return str(finding), [place.index for place in finding.records]


def test_a_later_day_passes(check):
    later = changed(lambda event: event.ts.FromSeconds(event.ts.seconds + 86_400))
    for event in later:
        event.ts.nanos = 500
    assert check(later).findings == []


def test_four_faults_give_four_failures(check):
    found = {f.feature: f.kind for f in check(bad_events(ROWS, 1)).failures}
    assert found == {
        "features[ctr_7d]": "absent",
        "user.id": "more-missing",
        "items.price": "scale",
        "surface": "new-values",
    }


def test_a_view_shows_a_lost_key_as_a_message_type_does(check):
    lost = changed(lambda event: event.features.pop("ctr_7d", None))
    text, _ = only_failure(check(lost, decoder=dv.ProtoDecoder(types().Event)))
    share = f"{sum('ctr_7d' in event.features for event in events(ROWS, 0)) / ROWS:.1%}"
    assert text == f"features[ctr_7d]: in {share} of examples in the baseline, in none now"
    assert text == only_failure(check(lost))[0]


def test_enums_go_by_their_names(check):
    before = events(ROWS, 0)
    for event in before:
        event.surface %= 2
    now = changed(lambda event: setattr(event, "surface", event.surface % 2))
    for event in now[24::25]:
        event.surface = 2
    assert only_failure(check(now, before)) == (
        "surface: CART in 4% of examples now, and not among the 2 values of the baseline",
        [24, 49, 74],
    )
    text, _ = only_failure(check(changed(lambda event: event.ClearField("surface"))))
    assert text.startswith("surface: the default, HOME, ") and text.endswith("100% now")


def test_times_are_dates(check):
    go_zero = changed(lambda event: setattr(event.ts, "seconds", -62135596800), step=100)
    text, records = only_failure(check(go_zero))
    assert text.startswith("ts: 2023-11-14 22:13:20 to 2023-11-15 04:52:20 in the baseline")
    assert "min 0001-01-01 00:00:00 now" in text and records == [99, 199, 299]
    text, _ = only_failure(check(changed(lambda event: setattr(event.ts, "seconds", START))))
    assert text.startswith("ts: 2023-11-14 22:13:20 was at most")


def test_the_records_behind_one_key_are_named(check):
    def first(events, test):
        return [number for number, event in enumerate(events) if test(event.features)][:3]

    now = changed(lambda event: event.features.pop("price", None), step=2)
    text, records = only_failure(check(now))
    assert text.startswith("features[price]: missing")
    assert records == first(now, lambda features: "price" not in features)

    now = changed(lambda event: event.features.update(price=float("nan")), step=150)
    text, records = only_failure(check(now))
    assert text.startswith("features[price]: NaN") and records == [149, 299]

    now = changed(lambda event: event.features.update(fresh=1), step=4)
    text, records = only_failure(check(now))
    assert text.startswith("features[fresh]: in 0%") and records == [3, 7, 11]


@pytest.mark.parametrize(
    ("change", "config"),
    [
        (lambda m: m.update(tmp_x=1e6), {"ignore": ["features[tmp_*]"]}),
        (lambda m: m.update(price=m["price"] * 100), {"ignore": ["features[price]"]}),
        (lambda m: m.update(price=m["price"] * 100), {"ignore": ["features"]}),
        (
            lambda m: m.update(price=m["price"] * 100),
            {"features": {"features[price]": {"accept": ["scale"]}}},
        ),
    ],
)
def test_a_fault_in_one_key_fails_once_and_a_decision_on_that_key_is_enough(
    tmp_path, change, config
):
    old = write_records(tmp_path / "old", events(ROWS, 0))
    new = write_records(
        tmp_path / "new", changed(lambda e: "price" in e.features and change(e.features))
    )
    assert len(dv.validate(new, old, decoder=types().Event).failures) == 1
    assert dv.validate(new, old, decoder=types().Event, config=config).passed


def test_a_key_that_some_items_lack_is_counted_by_items(check):
    def with_keys(seed, lacking):
        made = events(ROWS, seed)
        for event in made:
            del event.items[:]
            for number in range(5):
                counts = {"views": 2} | ({} if number == lacking else {"buys": 1})
                event.items.add().counts.update(counts)
        return made

    text, _ = only_failure(check(with_keys(1, 2), with_keys(0, None)))
    assert text == "items.counts[buys]: missing 0% in the baseline, 20% now"


def test_a_new_field_that_is_never_set_is_said_to_be_so(tmp_path):
    old = write_records(tmp_path / "old", events(ROWS, 0))
    new = write_records(tmp_path / "new", changed(lambda event: event.ClearField("surface")))
    before = dv.read(old, decoder=types().Event, columns=["ts"])
    result = dv.validate(dv.read(new, decoder=types().Event, columns=["ts", "surface"]), before)
    assert result.passed and "unset or zero in all of them now" in str(result)
