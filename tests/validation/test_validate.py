import math

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from google.protobuf import text_format
from tensorflow_metadata.proto.v0.anomalies_pb2 import AnomalyInfo
from tensorflow_metadata.proto.v0.schema_pb2 import Schema

import tfx_dataview as dv
from shop_days import day, every, statistics, with_faults, write
from tfrecords import sequence_example, write_records


def named(result):
    return {f.feature: [place.index for place in f.records] for f in result.failures}


def test_each_kind_of_bad_record_is_named(tmp_path):
    faults = {
        "price": every(3, None),
        "items": every(4, []),
        "created": every(5, 0),
        "payment": every(20, "wallet"),
        "status": every(30, 4),
        "change": every(40, -999.0),
        "refund": every(600, math.nan),
    }
    path = write(tmp_path / "bad", with_faults(day(1), **faults))
    result = dv.validate(path, write(tmp_path / "good", day(0)))
    assert not result
    assert named(result) == {
        "price": [2, 5, 8],
        "items": [3, 7, 11],
        "created": [4, 9, 14],
        "payment": [19, 39, 59],
        "status": [29, 59, 89],
        "change": [39, 79, 119],
        "refund": [599],
    }
    assert {place.path for finding in result.failures for place in finding.records} == {path}


def test_a_bad_step_names_its_record(tmp_path):
    def sequences(bad):
        steps = ([1.0, 2.0, math.nan if n == bad else 3.0] for n in range(50))
        return [sequence_example({}, {"x": each}) for each in steps]

    now, before = (write_records(tmp_path / str(bad), sequences(bad)) for bad in (17, None))
    assert named(dv.validate(now, before)) == {"##SEQUENCE##.x": [17]}


def test_splits_are_compared_by_name(tmp_path):
    for folder, number in (("old", 0), ("new", 1)):
        write(tmp_path / folder / "Split-train" / "part", day(number))
        faults = {"price": every(2, None)} if number else {}
        write(tmp_path / folder / "Split-eval" / "part", with_faults(day(number, 100), **faults))
    (finding,) = dv.validate(tmp_path / "new", tmp_path / "old").failures
    assert (finding.split, finding.feature) == ("eval", "price")
    assert finding.records[0] == (str(tmp_path / "new" / "Split-eval" / "part"), 1)


def test_every_form_of_a_period_gives_the_same(tmp_path):
    old = write(tmp_path / "old", day(0))
    new = write(tmp_path / "new", with_faults(day(1), price=every(2, None)))
    stored = dv.read(old).statistics()
    (tmp_path / "old.pb").write_bytes(stored.SerializeToString())
    forms = [old, [old], [[old]], {"Monday": old}, dv.read(old), stored, tmp_path / "old.pb"]
    assert len({str(dv.validate(new, form)) for form in [*forms, dv.validate(old, [])]}) == 1
    assert dv.validate(new, old, columns=["payment"]).passed


def test_nothing_to_compare_with_is_refused(tmp_path):
    with pytest.raises(dv.DataViewError, match="baseline, a schema or both"):
        dv.validate(statistics(day(0)))
    with pytest.raises(dv.DataViewError, match="baseline Monday has no examples"):
        dv.validate(statistics(day(0)), {"Monday": statistics({"x": []})})


SCHEMA = """
feature { name: "a.b" type: FLOAT presence { min_fraction: 1 } float_domain { max: 5 } }
feature { name: "kind" type: BYTES domain: "kinds" }
feature { name: "label" type: INT presence { min_count: 1 } not_in_environment: "SERVING" }
string_domain { name: "kinds" value: "x" }
default_environment: ["TRAINING", "SERVING"]
"""


def test_a_schema_gives_what_tfdv_gives_and_the_records(tmp_path):
    import tensorflow_data_validation as tfdv

    schema = text_format.Parse(SCHEMA, Schema())
    path = write(tmp_path / "data", {"a.b": [1.0, None, 9.0], "kind": ["y", "x", "x"]})
    result = dv.validate(path, schema=schema)

    def reasons(anomalies):
        return {key: list(info.reason) for key, info in anomalies.anomaly_info.items()}

    assert reasons(result.anomalies) == reasons(tfdv.validate_statistics(result.statistics, schema))
    assert [(f.feature, [p.index for p in f.records]) for f in result.failures] == [
        ("a.b", [1]),
        ("a.b", [2]),
        ("kind", [0]),
        ("label", []),
    ]
    config = {"ignore": ["a.*", "kind"]}
    assert dv.validate(path, schema=schema, environment="SERVING", config=config).passed


def test_anomalies_hold_the_failures_and_open_in_tfdv():
    from tensorflow_data_validation.utils.display_util import get_anomalies_dataframe

    now = with_faults(day(6, 200), price=every(2, None))
    result = dv.validate(statistics(now), statistics(day(5)))
    assert [f.feature for f in result.findings if not f.fails] == ["release"]
    anomalies = result.anomalies
    assert anomalies.dataset_anomaly_info.reason[0].type == AnomalyInfo.COMPARATOR_LOW_NUM_EXAMPLES
    assert list(anomalies.anomaly_info) == ["price"]
    assert "missing 0% in the baseline, 50% now" in get_anomalies_dataframe(anomalies).to_csv()


def test_a_first_day_has_the_findings_of_its_statistics():
    result = dv.validate(pa.table({"fare": [math.nan] * 50}), baseline=[])
    assert [str(finding) for finding in result.findings] == ["fare: 50 NaN"]


def test_a_feature_that_was_always_zero_may_not_become_huge():
    before, now = (pa.table({"x": [value] * 500}) for value in (0.0, 1e38))
    assert [f.kind for f in dv.validate(now, [before] * 3).failures] == ["out-of-range"]


def test_integers_that_pandas_turns_into_floats_are_the_same_feature():
    before, now = (pd.DataFrame({"n": [*range(2999), last]}) for last in (2999, None))
    assert dv.validate(now, before).findings == []


def test_a_feature_with_an_empty_name_has_its_own_records(tmp_path):
    columns = {"": [1.0, 2.0, 3.0] * 100, "x": [None, 1, 1] * 100}
    now = write(tmp_path / "now", with_faults(columns, **{"": every(2, None)}))
    assert named(dv.validate(now, write(tmp_path / "before", columns))) == {"": [1, 3, 5]}


@pytest.mark.parametrize(
    "arguments",
    [{"options": dv.StatisticsOptions(slice_by=["shop"])}, {"config": {"slices": ["shop"]}}],
)
def test_slices_that_are_named_are_checked(arguments):
    def sales(seed, factor=1):
        shop = np.arange(8000) % 20  # With so many values, a number is not chosen unasked.
        price = np.random.default_rng(seed).lognormal(0, 0.5, 8000)
        return pa.table({"shop": shop, "price": price * np.where(shop == 7, factor, 1)})

    assert dv.validate(sales(1, 6), sales(0)).passed
    (finding,) = dv.validate(sales(1, 6), sales(0), **arguments).failures
    assert (finding.feature, finding.slice) == ("price", ("shop", "7"))
    assert ([place.index for place in finding.records], finding.num_records) == ([7, 27, 47], 400)
    stored = [dv.read(sales(seed)).profile() for seed in (0, 1)]
    (note,) = dv.validate(*stored, config={"slices": ["shop"]}).findings
    assert "the statistics have no such slices" in note.text
