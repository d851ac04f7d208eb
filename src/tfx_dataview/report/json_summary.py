"""Statistics as plain JSON for scripts: numbers are numbers, and a zero is not left out."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

from tfx_dataview.report.attention import findings
from tfx_dataview.report.overview import Overview
from tfx_dataview.statistics.figures import Bucket, DataSet, Path, Summary
from tfx_dataview.validation.findings import Finding
from tfx_dataview.validation.verdict import Validation

FORMAT_VERSION = 1


def json_summary(overview: Overview) -> dict[str, Any]:
    """Return a value that `json.dumps` writes as strict JSON."""
    return spell_non_finite(
        {
            "format_version": FORMAT_VERSION,
            "datasets": [_dataset(dataset) for dataset in overview.datasets],
            "attention": [
                {
                    "kind": finding.kind,
                    "feature": finding.feature,
                    "score": finding.score,
                    "text": finding.text,
                }
                for finding in findings(overview)
            ],
        }
    )


def json_verdict(result: Validation) -> dict[str, Any]:
    """Return the result of a check as a value that `json.dumps` writes as strict JSON."""
    return spell_non_finite(
        {
            "format_version": FORMAT_VERSION,
            "passed": result.passed,
            "period": result.data.date and result.data.date.isoformat(),
            "baseline": [period.name for period in result.baseline],
            "findings": list(map(_finding, result.findings)),
            "exempt": result.exempt,
            "accept": result.advice[1],
        }
    )


def json_backtest(results: Sequence[Validation]) -> dict[str, Any]:
    """Return the result of each period's check, the oldest first."""
    periods = [
        {
            "name": result.data.name,
            "passed": result.passed,
            "num_examples": result.data.digest.examples,
            "findings": list(map(_finding, result.findings)),
        }
        for result in results
    ]
    return spell_non_finite({"format_version": FORMAT_VERSION, "periods": periods})


def _finding(finding: Finding) -> dict[str, Any]:
    trend = finding.trend
    return {
        "kind": finding.kind,
        "fails": finding.fails,
        "feature": finding.feature,
        "split": finding.split or None,
        "text": finding.text,
        "figure": trend and trend.title,
        "before": trend and [figure for _, figure in trend.points[:-1]],
        "now": trend and trend.points[-1][1],
        "records": [{"file": path, "index": index} for path, index in finding.records],
        "num_records": finding.num_records,
        "slice": finding.slice and dict(zip(("feature", "value"), finding.slice, strict=True)),
    }


def spell_non_finite(value: Any) -> Any:
    """JSON has no NaN or infinity, so they become the strings that protobuf's JSON uses."""
    if isinstance(value, dict):
        return {key: spell_non_finite(item) for key, item in value.items()}
    if isinstance(value, list):
        return [spell_non_finite(item) for item in value]
    if isinstance(value, float) and not math.isfinite(value):
        return "NaN" if math.isnan(value) else "Infinity" if value > 0 else "-Infinity"
    return value


def _dataset(dataset: DataSet) -> dict[str, Any]:
    return {
        "name": dataset.name,
        "title": dataset.title,
        "is_slice": dataset.is_slice,
        "num_examples": dataset.examples,
        "num_records": dataset.examples if dataset.records is None else dataset.records,
        "num_losses": dataset.losses,
        "sample_rate": dataset.sample_rate,
        "features": [_feature(*item) for item in dataset.features.items()],
    }


def _feature(path: Path, summary: Summary) -> dict[str, Any]:
    feature = {
        "name": ".".join(path),
        "path": list(path),
        "type": summary.type,
        "declared_type": summary.declared_type,
        "num_non_missing": summary.levels[0].present,
        "num_missing": summary.levels[0].missing,
        "num_values": summary.values,
        "levels": [level._asdict() for level in summary.levels],
        "estimated": summary.estimated,
    }
    if numbers := summary.numbers:
        feature |= {
            "mean": numbers.mean,
            "std_dev": numbers.std_dev,
            "min": numbers.min,
            "median": numbers.median,
            "max": numbers.max,
            "unique": numbers.distinct,
            "num_zeros": numbers.zeros,
            "num_nan": numbers.nans,
            "num_infinite": numbers.infinities,
            "histogram": _buckets(numbers.histogram),
            "quantiles": _buckets(numbers.quantiles),
        }
    if categories := summary.categories:
        top = list(categories.top.items())[: categories.listed]
        feature |= {
            "unique": categories.unique,
            "avg_length": categories.mean_bytes,
            "invalid_utf8_count": categories.invalid_utf8,
            "top_values": [{"value": value, "count": _count(count)} for value, count in top],
        }
    if summary.items:
        feature["items"] = {"present": summary.items.present, "missing": summary.items.missing}
    if summary.named:
        feature["named_values"] = {name: _count(count) for name, count in summary.named.items()}
    if summary.is_timestamp:
        feature["is_timestamp"] = True
    return feature | {"other": summary.extras}


def _buckets(buckets: list[Bucket]) -> list[dict[str, float]]:
    return [{"low": low, "high": high, "count": _count(size)} for low, high, size in buckets]


def _count(count: float) -> float:
    """The proto stores counts as floats, but only a sketch's have fractions."""
    return int(count) if count == int(count) else count
