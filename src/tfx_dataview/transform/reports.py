"""Transform's own statistics, before or after: their options, and the files that go with them."""

from __future__ import annotations

import copy
import dataclasses
import os
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import Any

import tensorflow_data_validation as tfdv
from google.protobuf import text_format
from tensorflow_metadata.proto.v0.schema_pb2 import Schema

from tfx_dataview.errors import ArgumentError
from tfx_dataview.files.filesystem import write_atomically
from tfx_dataview.statistics.accumulator import Accumulator
from tfx_dataview.statistics.options import StatisticsOptions
from tfx_dataview.transform.analyzer import LeftToTFT


@dataclasses.dataclass(frozen=True)
class Report:
    """The options, and the folders of the statistics, of their schema and of any anomalies."""

    options: StatisticsOptions
    schema: bytes | None
    folders: tuple[str, ...]

    @classmethod
    def of(
        cls,
        update: Callable[[tfdv.StatsOptions], tfdv.StatsOptions],
        schema: Schema,
        vocabularies: Mapping[str, str] | None,
        folders: tuple[str, ...],
    ) -> Report:
        """Give the user's function the options that TFX would, and take on what it returns."""
        given = tfdv.StatsOptions(
            schema=copy.deepcopy(schema),
            vocab_paths=vocabularies,
            experimental_use_sketch_based_topk_uniques=True,
        )
        wanted = copy.copy(update(given))
        wanted.vocab_paths = None  # Only statistics of natural language read them.
        for reason in _only_in_tfdv(wanted):
            raise LeftToTFT(f"statistics with {reason}, which disable_statistics=True turns off")
        try:
            options = StatisticsOptions.of(wanted)
        except ArgumentError as error:
            reason = str(error).partition(". ")[0]
            raise LeftToTFT(f"the stats_options_updater_fn ({reason})") from error
        return cls(options, wanted.schema and wanted.schema.SerializeToString(), folders)

    def accumulator(self) -> Accumulator:
        return Accumulator(self.options)

    def write(self, parts: Iterable[Accumulator]) -> None:
        total = self.accumulator()
        for part in parts:
            total.merge(part)
        statistics = total.to_proto()
        files = {"FeatureStats.pb": statistics.SerializeToString()}
        if self.schema is not None:
            schema = Schema.FromString(self.schema)
            files["schema.pbtxt"] = text_format.MessageToString(schema).encode()
            if self.folders[2:]:
                anomalies = tfdv.validate_statistics(statistics, schema)
                files["SchemaDiff.pb"] = anomalies.SerializeToString()
        for folder, name in zip(self.folders, files, strict=False):
            write_atomically(os.path.join(folder, name), files[name])


def _only_in_tfdv(options: Any) -> Iterator[str]:
    if options.sample_rate is not None:
        yield "a sample_rate"
    if options.slicing_config is not None:
        yield "slices"
    if options.schema is not None:
        if options.schema.weighted_feature:
            yield "a weighted_feature"
        yield from _special_features(options.schema)


def _special_features(holder: Any) -> Iterator[str]:
    for feature in holder.sparse_feature:
        yield f"the sparse_feature {feature.name}"
    for feature in holder.feature:
        if feature.HasField("natural_language_domain"):
            yield f"the natural_language_domain of {feature.name}"
        yield from _special_features(feature.struct_domain)
