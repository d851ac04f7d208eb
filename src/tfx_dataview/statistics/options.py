"""What to compute statistics over, and in how much detail."""

from __future__ import annotations

import dataclasses
import json
import numbers
from collections.abc import Iterable, Sequence
from typing import Any

from tensorflow_metadata.proto.v0 import schema_pb2

from tfx_dataview.arguments import whole_number
from tfx_dataview.errors import ArgumentError, ArgumentTypeError, did_you_mean
from tfx_dataview.statistics import tfdv_options
from tfx_dataview.wording import argument

_FORMAT_VERSION = 1

_LEAST = {
    "max_records": 0,
    "seed": 0,
    "num_histogram_buckets": 1,
    "num_quantiles_histogram_buckets": 1,
    "num_values_histogram_buckets": 1,
    "num_top_values": 0,
    "num_rank_histogram_buckets": 0,
    "max_distinct": 16,
    "workers": 1,
}
_MAY_BE_NONE = ("max_records", "workers")


@dataclasses.dataclass(frozen=True, kw_only=True)
class StatisticsOptions:
    """Options for statistics. A feature list or an item's feature goes by its plain name.

    Attributes:
        feature_allowlist: Describe only these features. None means all.
        max_records: Read only this many records, from the start of the first file on.
        sample_rate: Keep each record that is read with this probability.
        seed: Picks the sample.
        slice_by: Also describe the examples with each value of each of these features. A tuple
            of names slices by their combinations.
        weight_feature: A feature with one number for each example. Adds weighted statistics.
        categorical_features: Numbers to describe as categories, by their top values.
        bytes_features: Strings, such as images, to describe by their sizes alone.
        num_histogram_buckets: Buckets of the equal-width histogram.
        num_quantiles_histogram_buckets: Buckets of the quantiles histogram.
        num_values_histogram_buckets: Buckets of the histograms of list lengths.
        num_top_values: How many of the most frequent values to list.
        num_rank_histogram_buckets: How many of them the rank histogram holds.
        max_distinct: A feature with more distinct values than this gets marked estimates for its
            quantiles, histograms and top values.
        empty_is_missing: Count an empty list as missing. None means yes in a view, else no.
        workers: How many cores a local run uses. None means all. Beam ignores it.
    """

    feature_allowlist: Sequence[str] | None = None
    max_records: int | None = None
    sample_rate: float | None = None
    seed: int = 0
    slice_by: Sequence[str | Sequence[str]] = ()
    weight_feature: str | None = None
    categorical_features: Sequence[str] = ()
    bytes_features: Sequence[str] = ()
    num_histogram_buckets: int = 10
    num_quantiles_histogram_buckets: int = 10
    num_values_histogram_buckets: int = 10
    num_top_values: int = 20
    num_rank_histogram_buckets: int = 1000
    max_distinct: int = 20_000
    empty_is_missing: bool | None = None
    workers: int | None = None

    def __post_init__(self) -> None:
        for name, least in _LEAST.items():
            if getattr(self, name) is not None or name not in _MAY_BE_NONE:
                self._set(name, whole_number(name, getattr(self, name), least))
        for name in ("categorical_features", "bytes_features"):
            self._set(name, _names(name, getattr(self, name)))
        if self.feature_allowlist is not None:
            self._set("feature_allowlist", _names("feature_allowlist", self.feature_allowlist))
            if not self.feature_allowlist:
                raise ArgumentError("feature_allowlist is empty. Pass None for all features.")
        crosses = (
            item if isinstance(item, str) else _names("slice_by", item)
            for item in _items("slice_by", self.slice_by)
        )
        self._set("slice_by", tuple(crosses))
        if () in self.slice_by:
            raise ArgumentError("slice_by holds an empty list of names.")
        if self.sample_rate is not None:
            self._set("sample_rate", _rate(self.sample_rate))
        for name, kind in (("weight_feature", str), ("empty_is_missing", bool)):
            value = getattr(self, name)
            if value is not None and not isinstance(value, kind):
                raise ArgumentTypeError(f"{name} must be a {kind.__name__} or None, not {value!r}.")

    def _set(self, name: str, value: Any) -> None:
        object.__setattr__(self, name, value)

    @classmethod
    def of(cls, options: Any) -> StatisticsOptions:
        """Return `options` as ours: they may be ours, TFDV's `StatsOptions`, or None."""
        if options is None:
            return cls()
        return options if isinstance(options, cls) else cls.from_tfdv(options)

    def named_features(self) -> list[tuple[str, str]]:
        """Return each feature that an option needs, as the option's name and the feature's."""
        allowlist = self.feature_allowlist
        pairs = [("feature_allowlist", name) for name in allowlist or ()]
        for item in self.slice_by:
            pairs += [("slice_by", name) for name in ([item] if isinstance(item, str) else item)]
        if self.weight_feature is not None:
            pairs.append(("weight_feature", self.weight_feature))
        for option in ("categorical_features", "bytes_features"):
            names = getattr(self, option)
            pairs += [(option, name) for name in names if allowlist is None or name in allowlist]
        return pairs

    def to_json(self) -> str:
        """Return the options as text that `from_json` reads."""
        return json.dumps({"format_version": _FORMAT_VERSION, **dataclasses.asdict(self)})

    @classmethod
    def from_json(cls, text: str) -> StatisticsOptions:
        """Read what `to_json` wrote."""
        try:
            fields = json.loads(text)
        except ValueError as error:
            raise ArgumentError(f"The statistics options are not JSON: {error}.") from error
        if not isinstance(fields, dict):
            raise ArgumentError(f"The statistics options must be a JSON object, not {fields!r}.")
        version = fields.pop("format_version", _FORMAT_VERSION)
        if version != _FORMAT_VERSION:
            raise ArgumentError(
                f"The statistics options have format version {version!r}, and this tfx-dataview "
                f"reads version {_FORMAT_VERSION}. Upgrade it."
            )
        known = [field.name for field in dataclasses.fields(cls)]
        for name in fields:
            if name not in known:
                raise ArgumentError(f"{name} is not a statistics option{did_you_mean(name, known)}")
        return cls(**fields)

    @classmethod
    def from_tfdv(cls, stats_options: Any) -> StatisticsOptions:
        """Convert TFDV's `StatsOptions`. An option that we lack is refused by name."""
        options = cls(**tfdv_options.arguments_of(stats_options))
        return options.with_schema(getattr(stats_options, "schema", None))

    def with_schema(self, schema: schema_pb2.Schema | None) -> StatisticsOptions:
        """Add the features that `schema` declares as categorical numbers or as images."""
        if schema is None:
            return self
        categorical, images = tfdv_options.categories_and_images(schema)
        return dataclasses.replace(
            self,
            categorical_features=[*self.categorical_features, *categorical],
            bytes_features=[*self.bytes_features, *images],
        )


def _rate(value: Any) -> float:
    if isinstance(value, bool) or not isinstance(value, numbers.Real):
        raise ArgumentTypeError(f"sample_rate must be a number, not {value!r}.")
    if not 0 < float(value) <= 1:
        raise ArgumentError(
            argument("sample_rate") + f" must be above 0 and at most 1, not {value}."
        )
    return float(value)


def _items(name: str, value: Any) -> list[Any]:
    if isinstance(value, str | bytes | dict) or not isinstance(value, Iterable):
        hint = f" Write [{value!r}]." if isinstance(value, str) else ""
        raise ArgumentTypeError(f"{name} must be a list of feature names, not {value!r}.{hint}")
    # Sorted, so that equal options give equal JSON, which TFX's cache compares.
    return sorted(value, key=repr) if isinstance(value, set | frozenset) else list(value)


def _names(name: str, value: Any) -> tuple[str, ...]:
    items = _items(name, value)
    for item in items:
        if not isinstance(item, str):
            raise ArgumentTypeError(f"{name} must hold feature names, not {item!r}.")
    return tuple(dict.fromkeys(items))
