import json

import numpy as np
import pytest
from tensorflow_metadata.proto.v0 import schema_pb2

from tfx_dataview import DataViewError, StatisticsOptions


@pytest.mark.parametrize(
    "options, kind, words",
    [
        ({"feature_allowlist": "x"}, TypeError, r"Write \['x'\]"),
        ({"feature_allowlist": []}, ValueError, "None for all"),
        ({"categorical_features": [1]}, TypeError, "feature names, not 1"),
        ({"slice_by": [[]]}, ValueError, "empty list"),
        ({"max_records": -1}, ValueError, "at least 0, not -1"),
        ({"workers": 0}, ValueError, "at least 1"),
        ({"workers": True}, TypeError, "whole number"),
        ({"num_histogram_buckets": 2.5}, TypeError, "whole number, not 2.5"),
        ({"seed": None}, TypeError, "whole number"),
        ({"sample_rate": 0}, ValueError, "above 0"),
        ({"sample_rate": float("nan")}, ValueError, "above 0"),
        ({"weight_feature": ["w"]}, TypeError, "str or None"),
    ],
)
def test_bad_options_are_refused_by_name(options, kind, words):
    with pytest.raises(kind, match=f"{next(iter(options))}.*{words}") as error:
        StatisticsOptions(**options)
    assert isinstance(error.value, DataViewError)


def test_json_keeps_everything():
    options = StatisticsOptions(
        feature_allowlist={"b", "a"}, slice_by=["a", ["a", "b"]], max_records=np.int64(5), seed=3
    )
    assert StatisticsOptions.from_json(options.to_json()) == options
    assert json.loads(options.to_json())["feature_allowlist"] == ["a", "b"]


def test_json_of_the_first_format_still_reads():
    options = StatisticsOptions.from_json('{"format_version": 1, "sample_rate": 0.5}')
    assert options == StatisticsOptions(sample_rate=0.5)


@pytest.mark.parametrize(
    "text, words",
    [
        ("{", "not JSON"),
        ("[]", "JSON object"),
        ('{"format_version": 2}', "Upgrade"),
        ('{"sample_rat": 1}', "did you mean sample_rate"),
    ],
)
def test_bad_json_is_explained(text, words):
    with pytest.raises(DataViewError, match=words):
        StatisticsOptions.from_json(text)


def test_a_schema_names_categories_and_images():
    code = {"name": "code", "type": "INT", "int_domain": {"is_categorical": True}}
    schema = schema_pb2.Schema(
        feature=[
            code,
            {"name": "count", "type": "INT"},
            {"name": "flag", "type": "INT", "bool_domain": {}},
            {"name": "photo", "type": "BYTES", "image_domain": {}},
            {"name": "##SEQUENCE##", "type": "STRUCT", "struct_domain": {"feature": [code]}},
        ]
    )
    options = StatisticsOptions(categorical_features=["own"]).with_schema(schema)
    assert options.categorical_features == ("own", "code", "flag", "##SEQUENCE##.code")
    assert options.bytes_features == ("photo",)


def test_other_objects_are_not_options():
    with pytest.raises(DataViewError, match="StatisticsOptions or TFDV's StatsOptions, not dict"):
        StatisticsOptions.of({"workers": 1})
