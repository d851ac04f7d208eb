"""Runs the statistics engine for tests, and compares its results."""

import math

from tfx_dataview.files.finding import find_files
from tfx_dataview.records.examples.feature_decoder import example_decoder
from tfx_dataview.records.source import Source
from tfx_dataview.statistics.engine import compute_statistics
from tfx_dataview.statistics.options import StatisticsOptions


def source_of(files, on_damage="fail"):
    paths = find_files(files)
    return Source(paths, example_decoder(paths), on_damage)


def statistics_of(files, **options):
    return compute_statistics(source_of(files), StatisticsOptions(**options))


def features_of(dataset):
    """Return the features by dotted path. A list stands for its first data set."""
    dataset = dataset.datasets[0] if hasattr(dataset, "datasets") else dataset
    return {feature.name or ".".join(feature.path.step): feature for feature in dataset.features}


def common_of(feature):
    return getattr(feature, feature.WhichOneof("stats")).common_stats


def buckets_of(histogram):
    return [(b.low_value, b.high_value, b.sample_count) for b in histogram.buckets]


def top_of(stats):
    return [(top.value, top.frequency) for top in stats.top_values]


def differences(a, b, tolerance=1e-9, path=""):
    """Return the place and both values wherever two messages differ by more than rounding."""
    if hasattr(a, "ListFields"):
        if a.SerializeToString() == b.SerializeToString():
            return []
        names = dict.fromkeys(field.name for m in (a, b) for field, _ in m.ListFields())
        pairs = [(f"{path}.{name}", getattr(a, name), getattr(b, name)) for name in names]
    elif isinstance(a, float):
        same = math.isclose(a, b, rel_tol=tolerance) or (math.isnan(a) and math.isnan(b))
        return [] if same else [(path, a, b)]
    elif isinstance(a, int | str | bytes):
        return [] if a == b else [(path, a, b)]
    elif len(a) != len(b):
        return [(f"{path}.length", len(a), len(b))]
    else:
        pairs = [(f"{path}[{i}]", x, y) for i, (x, y) in enumerate(zip(a, b, strict=True))]
    return [found for place, x, y in pairs for found in differences(x, y, tolerance, place)]
