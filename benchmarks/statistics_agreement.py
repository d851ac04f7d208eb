"""Checks that our statistics and TFDV's say the same, so that their times can be compared."""

import math

from tfx_dataview.statistics import custom_stats

_COUNTS = ("num_non_missing", "num_missing", "min_num_values", "max_num_values", "tot_num_values")


def check_agreement(ours, theirs, *, sketched: bool = False) -> None:
    """Raise unless two lists of one data set agree. `sketched`: TFDV estimated its top values."""
    (mine,), (other,) = ours.datasets, theirs.datasets
    _same("num_examples", mine.num_examples, other.num_examples)
    features = {tuple(feature.path.step): feature for feature in other.features}
    _same("features", sorted(tuple(f.path.step) for f in mine.features), sorted(features))
    for feature in mine.features:
        twin, kind = features[tuple(feature.path.step)], feature.WhichOneof("stats")
        name = ".".join(feature.path.step)
        _same(f"type of {name}", (feature.type, kind), (twin.type, twin.WhichOneof("stats")))
        a, b = getattr(feature, kind), getattr(twin, kind)
        for field in _COUNTS:
            _same(f"{field} of {name}", *(getattr(s.common_stats, field) for s in (a, b)))
        if kind == "num_stats":
            _numbers(name, a, b)
        elif kind == "string_stats":
            _strings(
                name,
                a,
                b,
                sketched,
                custom_stats.read_mark(feature, custom_stats.TOP_VALUES_COUNT_ERROR),
            )


def _numbers(name: str, a, b) -> None:
    for field in ("min", "max", "num_zeros"):
        _same(f"{field} of {name}", getattr(a, field), getattr(b, field))
    for field in ("mean", "std_dev"):
        _near(f"{field} of {name}", getattr(a, field), getattr(b, field), 1e-4 * a.std_dev)
    deciles = a.histograms[1].buckets
    # TFDV's median is always an estimate.
    _same(f"median of {name}", deciles[4].low_value <= b.median <= deciles[5].high_value, True)
    for x, y in zip(a.histograms[0].buckets, b.histograms[0].buckets, strict=True):
        _near(f"a bucket of {name}", x.high_value, y.high_value, 1e-6 * (a.max - a.min))


def _strings(name: str, a, b, sketched: bool, error: float | None) -> None:
    _near(f"avg_length of {name}", a.avg_length, b.avg_length, 1e-5 * a.avg_length)
    estimated = sketched or error is not None
    _near(f"unique of {name}", a.unique, b.unique, 0.03 * b.unique * estimated)
    if not estimated:
        ranks = ([(x.label, x.sample_count) for x in s.rank_histogram.buckets] for s in (a, b))
        _same(f"top values of {name}", *ranks)
    elif a.top_values[0].frequency > 1:
        x, y = a.top_values[0], b.top_values[0]
        _same(f"top value of {name}", x.value, y.value)
        # TFDV's sketch has 1,024 counters.
        slack = (error or 0) + sketched * a.common_stats.tot_num_values / 1024
        _near(f"top count of {name}", x.frequency, y.frequency, slack)


def _same(what: str, ours, theirs) -> None:
    if ours != theirs:
        raise AssertionError(f"{what}: ours is {str(ours)[:300]}, TFDV's {str(theirs)[:300]}")


def _near(what: str, ours: float, theirs: float, tolerance: float) -> None:
    if not math.isclose(ours, theirs, abs_tol=tolerance):
        _same(what, ours, theirs)
