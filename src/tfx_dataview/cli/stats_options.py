"""A flag for each field of StatisticsOptions."""

from __future__ import annotations

import argparse
import re
from typing import TYPE_CHECKING, Any

from tfx_dataview.cli.messages import flag

if TYPE_CHECKING:
    from tfx_dataview.statistics.options import StatisticsOptions

_COMMA = re.compile(r",(?![^\[]*\])")  # Unless it is inside the key of a map.
_NAMES: dict[str, Any] = {"action": "append", "metavar": "NAME"}
_COUNT: dict[str, Any] = {"type": int, "metavar": "N"}
_FIELDS: dict[str, tuple[str, dict[str, Any]]] = {
    "feature_allowlist": ("describe only this feature", _NAMES),
    "max_records": ("read only the first N records of each data set", _COUNT),
    "sample_rate": ("keep each record with this probability", {"type": float, "metavar": "P"}),
    "seed": ("picks the sample", _COUNT),
    "slice_by": (
        "also describe each value of this feature; A,B means their combinations",
        _NAMES | {"type": lambda text: tuple(_COMMA.split(text))},
    ),
    "weight_feature": ("add statistics weighted by this feature", {"metavar": "NAME"}),
    "categorical_features": ("describe these numbers by their top values", _NAMES),
    "bytes_features": ("describe these strings by their sizes alone", _NAMES),
    "num_histogram_buckets": ("buckets of equal width", _COUNT),
    "num_quantiles_histogram_buckets": ("buckets of equal count", _COUNT),
    "num_values_histogram_buckets": ("buckets for the lengths of lists", _COUNT),
    "num_top_values": ("how many frequent values to list", _COUNT),
    "num_rank_histogram_buckets": ("how many of them the rank histogram holds", _COUNT),
    "max_distinct": ("estimate quantiles and top values past N distinct values", _COUNT),
    "empty_is_missing": (
        "count an empty list as missing, as a decoder does by default",
        {"action": argparse.BooleanOptionalAction},
    ),
    "workers": ("how many cores to use (default: all)", _COUNT),
}


def add_arguments(parser: argparse.ArgumentParser, *, schema: bool = True) -> None:
    group = parser.add_argument_group("statistics", "Repeat an option to name several features.")
    for name, (summary, keywords) in _FIELDS.items():
        group.add_argument(flag(name), dest=name, help=summary, **keywords)
    if schema:
        group.add_argument(
            "--schema", metavar="FILE", help="take categorical and image features from this schema"
        )


def given_flags(args: argparse.Namespace) -> list[str]:
    """Return the flags that were given, and that would change the statistics."""
    names = [name for name in (*_FIELDS, "schema") if getattr(args, name) is not None]
    return [flag(name) for name in names if name != "workers"]


def options_of(args: argparse.Namespace) -> StatisticsOptions:
    from tfx_dataview.records.schemas import load_schema
    from tfx_dataview.statistics.options import StatisticsOptions

    given = {name: value for name in _FIELDS if (value := getattr(args, name)) is not None}
    options = StatisticsOptions(**given)
    return options if args.schema is None else options.with_schema(load_schema(args.schema))
