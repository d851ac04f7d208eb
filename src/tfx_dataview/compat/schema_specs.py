"""From stored statistics to a schema, and from a schema to a feature spec."""

from __future__ import annotations

from typing import Any

from tensorflow_metadata.proto.v0.schema_pb2 import Schema

from tfx_dataview.errors import ArgumentError, FileError
from tfx_dataview.statistics.storage import join_statistics, load_statistics


def infer_schema(statistics_path: Any) -> Schema:
    """Infer the schema of the first data set, as TFDV and SchemaGen do."""
    statistics = join_statistics({"": load_statistics(statistics_path)})
    if not statistics.datasets:
        raise FileError(f"The statistics in {statistics_path} hold no data set.")
    del statistics.datasets[1:]
    import tensorflow_data_validation as tfdv

    return tfdv.infer_schema(statistics)


def feature_spec_of(schema: Schema) -> dict[str, Any]:
    """Return the features to parse, as Transform reads them from a schema."""
    from tensorflow_transform.tf_metadata import schema_utils

    try:
        return schema_utils.schema_as_feature_spec(schema).feature_spec
    except (ValueError, TypeError) as error:
        raise ArgumentError(f"The schema gives no feature spec for Examples: {error}") from error
