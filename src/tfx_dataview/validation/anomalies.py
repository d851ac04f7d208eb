"""Findings to and from TensorFlow Metadata's `Anomalies`."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator

from tensorflow_metadata.proto.v0.anomalies_pb2 import Anomalies, AnomalyInfo
from tensorflow_metadata.proto.v0.schema_pb2 import Schema
from tensorflow_metadata.proto.v0.statistics_pb2 import (
    DatasetFeatureStatistics,
    DatasetFeatureStatisticsList,
)

from tfx_dataview.errors import ArgumentError
from tfx_dataview.escaping import printable
from tfx_dataview.statistics.figures import Path
from tfx_dataview.validation.findings import KINDS, Blame, Finding

# The other kinds have no like among TFDV's.
_TYPES = {
    "empty": AnomalyInfo.NO_DATA_IN_SPAN,
    "volume": AnomalyInfo.COMPARATOR_LOW_NUM_EXAMPLES,
    "mixed-types": AnomalyInfo.UNEXPECTED_DATA_TYPE,
    "absent": AnomalyInfo.SCHEMA_MISSING_COLUMN,
    "new-feature": AnomalyInfo.SCHEMA_NEW_COLUMN,
    "non-finite": AnomalyInfo.FLOAT_TYPE_HAS_NAN,
    "more-missing": AnomalyInfo.FEATURE_TYPE_LOW_FRACTION_PRESENT,
    "empty-lists": AnomalyInfo.FEATURE_TYPE_LOW_NUMBER_VALUES,
    "new-values": AnomalyInfo.ENUM_TYPE_UNEXPECTED_STRING_VALUES,
}
_PLAIN_STEP = re.compile(r"\([^()]*\)|[^().']+")


def against_schema(
    now: DatasetFeatureStatistics,
    previous: DatasetFeatureStatistics | None,
    schema: Schema,
    environment: str | None,
) -> Iterator[Finding]:
    """Yield what TFDV's validator finds. `previous` is for the schema's drift comparators."""
    if environment is not None and environment not in schema.default_environment:
        raise ArgumentError(
            f"The schema has no environment {environment!r}, only "
            f"{list(schema.default_environment)}."
        )
    import tensorflow_data_validation as tfdv

    anomalies = tfdv.validate_statistics(
        DatasetFeatureStatisticsList(datasets=[now]),
        schema,
        environment,
        None if previous is None else DatasetFeatureStatisticsList(datasets=[previous]),
    )
    infos = [info for _, info in sorted(anomalies.anomaly_info.items())]
    for info in (anomalies.dataset_anomaly_info, *infos):
        path, fails = tuple(info.path.step), info.severity != AnomalyInfo.WARNING
        for reason in info.reason:
            text, blame = printable(reason.description.strip()), _blame(reason.type, path, schema)
            yield Finding("schema", path, 0, text, fails, blame=blame, reason=reason)


def to_anomalies(findings: Iterable[Finding], schema: Schema | None) -> Anomalies:
    """Return the failures as errors. TFX takes any anomaly for a failure, so the rest stay out."""
    anomalies = Anomalies(anomaly_name_format=Anomalies.SERIALIZED_PATH, baseline=schema)
    for finding in findings:
        if not finding.fails:
            continue
        key = _serialized(finding.path)
        info = anomalies.anomaly_info[key] if finding.path else anomalies.dataset_anomaly_info
        info.path.step[:] = finding.path
        info.severity = AnomalyInfo.ERROR
        reason = info.reason.add(
            type=_TYPES.get(finding.kind, AnomalyInfo.CUSTOM_VALIDATION),
            short_description=KINDS[finding.kind].title,
            description=finding.text,
        )
        if finding.reason is not None:
            reason.CopyFrom(finding.reason)
        if finding.split:
            reason.description = f"{printable(finding.split)}: {reason.description}"
        is_first = len(info.reason) == 1
        info.short_description = reason.short_description if is_first else "Multiple errors"
        info.description = " ".join(each.description for each in info.reason)
        anomalies.data_missing |= finding.kind == "empty"
    return anomalies


def _serialized(path: Path) -> str:
    """As TFDV writes a path: a step that holds a dot, a quote or a bracket is quoted."""
    return ".".join(
        step if _PLAIN_STEP.fullmatch(step) else "'{}'".format(step.replace("'", "''"))
        for step in path
    )


def _blame(kind: int, path: Path, schema: Schema) -> Blame | None:
    """Say which records TFDV's reason is about, where the schema tells."""
    features, feature = schema.feature, None
    for step in path:
        if (feature := next((f for f in features if f.name == step), None)) is None:
            return Blame("present") if kind == AnomalyInfo.SCHEMA_NEW_COLUMN else None
        features = feature.struct_domain.feature
    name = AnomalyInfo.Type.Name(kind)
    if name == "FEATURE_TYPE_LOW_FRACTION_PRESENT":
        return Blame("missing")
    if name in ("FLOAT_TYPE_HAS_NAN", "FLOAT_TYPE_HAS_INF"):
        return Blame("non-finite")
    if feature is not None and name == "ENUM_TYPE_UNEXPECTED_STRING_VALUES":
        shared = (domain for domain in schema.string_domain if domain.name == feature.domain)
        return Blame("not-among", tuple(next(shared, feature.string_domain).value))
    if feature is not None and re.fullmatch(r"(INT|FLOAT)_TYPE_(BIG|SMALL)_\1", name):
        domain = feature.int_domain if name.startswith("INT") else feature.float_domain
        ends = (-float("inf"), domain.max) if "BIG" in name else (domain.min, float("inf"))
        return Blame("outside", ends)
    return None
