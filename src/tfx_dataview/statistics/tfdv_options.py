"""Reads what TFDV's `StatsOptions` and a schema ask for, without importing TFDV."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from tensorflow_metadata.proto.v0 import schema_pb2

from tfx_dataview.errors import ArgumentError, ArgumentTypeError

_SAME_IN_TFDV = (
    "weight_feature",
    "sample_rate",
    "num_histogram_buckets",
    "num_quantiles_histogram_buckets",
    "num_values_histogram_buckets",
    "num_top_values",
    "num_rank_histogram_buckets",
)
# TFDV's options that change its answer and that we lack, each with the value that leaves it off.
_ONLY_IN_TFDV = {
    "generators": None,
    "add_default_generators": True,
    "label_feature": None,
    "experimental_slice_functions": None,
    "experimental_slice_sqls": None,
    "frequency_threshold": 1,
    "weighted_frequency_threshold": 1,
    "infer_type_from_schema": False,
    "enable_semantic_domain_stats": False,
    "vocab_paths": None,
    "experimental_result_partitions": 1,
    "experimental_filter_read_paths": False,
}


def arguments_of(stats_options: Any) -> dict[str, Any]:
    """Return the arguments of equal `StatisticsOptions`, but for those of the schema."""
    if not all(hasattr(stats_options, name) for name in _SAME_IN_TFDV):
        raise ArgumentTypeError(
            "options must be a StatisticsOptions or TFDV's StatsOptions, "
            f"not {type(stats_options).__name__}."
        )
    if lacking := list(_unsupported(stats_options)):
        raise ArgumentError(
            f"These StatsOptions are not supported: {', '.join(lacking)}. Leave them at their "
            "defaults, or use stock StatisticsGen. To slice, list feature_keys in "
            "slicing_config, or pass StatisticsOptions(slice_by=[...])."
        )
    allowlist = [
        name if isinstance(name, str) else ".".join(name.steps())
        for name in getattr(stats_options, "feature_allowlist", None) or ()
    ]
    return {
        "feature_allowlist": allowlist or None,
        "slice_by": [s.feature_keys for s in _slicing_specs(stats_options) if s.feature_keys],
        **{name: getattr(stats_options, name) for name in _SAME_IN_TFDV},
    }


def categories_and_images(schema: schema_pb2.Schema) -> tuple[list[str], list[str]]:
    """Return the names of the categorical numbers, and of the images."""
    if not isinstance(schema, schema_pb2.Schema):
        raise ArgumentTypeError(f"schema must be a Schema proto, not {type(schema).__name__}.")
    leaves = dict(_leaves(schema.feature))
    categorical = [name for name, leaf in leaves.items() if _is_categorical(leaf)]
    images = [name for name, leaf in leaves.items() if leaf.HasField("image_domain")]
    return categorical, images


def _slicing_specs(stats_options: Any) -> Sequence[Any]:
    config = getattr(stats_options, "slicing_config", None)
    return () if config is None else config.slicing_specs


def _unsupported(stats_options: Any) -> Iterator[str]:
    for name, off in _ONLY_IN_TFDV.items():
        value = getattr(stats_options, name, off)
        if value != off and (value or off):
            yield name
    weights = getattr(stats_options, "example_weight_map", None)
    if weights is not None and weights.all_weight_features() - {stats_options.weight_feature}:
        yield "per_feature_weight_override"
    specs = _slicing_specs(stats_options)
    for name in ("feature_values", "slice_keys_sql"):
        if any(getattr(spec, name, None) for spec in specs):
            yield f"slicing_config.{name}"
    config = getattr(stats_options, "per_feature_stats_config", None)
    if config is not None and vars(config) != vars(config.default()):
        yield "per_feature_stats_config"


def _leaves(features: Iterable[Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    for feature in features:
        if feature.type == schema_pb2.STRUCT:
            yield from _leaves(feature.struct_domain.feature, f"{prefix}{feature.name}.")
        else:
            yield prefix + feature.name, feature


def _is_categorical(feature: Any) -> bool:
    if feature.type == schema_pb2.INT:
        domain = feature.WhichOneof("domain_info")
        return feature.int_domain.is_categorical or domain in (
            "bool_domain",
            "natural_language_domain",
        )
    return feature.type == schema_pb2.FLOAT and feature.float_domain.is_categorical
