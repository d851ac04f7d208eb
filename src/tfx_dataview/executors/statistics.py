"""The executor of DataViewStatisticsGen."""

from __future__ import annotations

import os
from typing import Any

import apache_beam as beam
from tfx.dsl.components.base import base_beam_executor
from tfx.types import Artifact, artifact_utils

from tfx_dataview.beam.compute_profile import ComputeProfile
from tfx_dataview.errors import ArgumentError, did_you_mean
from tfx_dataview.files.filesystem import write_atomically
from tfx_dataview.readers.artifacts import split_names
from tfx_dataview.readers.opening import examples_source
from tfx_dataview.report.html import render_html
from tfx_dataview.statistics.options import StatisticsOptions
from tfx_dataview.statistics.profile import Profile
from tfx_dataview.statistics.storage import load_profile, save_in_folder
from tfx_dataview.stock.execution import Artifacts, json_argument, schema_of, single, span_of


class Executor(base_beam_executor.BaseBeamExecutor):
    """Writes the profile and the statistics of each split, and a report over all of them."""

    def Do(
        self, input_dict: Artifacts, output_dict: Artifacts, exec_properties: dict[str, Any]
    ) -> None:
        examples = input_dict["examples"]
        splits = _chosen_splits(examples, json_argument(exec_properties, "exclude_splits") or [])
        options = _options(input_dict, exec_properties)
        output = single(output_dict, "statistics")
        output.split_names = artifact_utils.encode_split_names(splits)
        output.span = max(map(span_of, examples))

        with self._make_beam_pipeline() as pipeline:
            results = [
                pipeline
                | f"Compute[{split}]" >> ComputeProfile(examples_source(examples, split), options)
                | f"Address[{split}]"
                >> beam.Map(_addressed, artifact_utils.get_split_uri([output], split))
                for split in splits
            ]
            # One sink for all splits: Beam's Dask runner drops a second one.
            results | beam.Flatten() | "Write" >> beam.MapTuple(save_in_folder)

        page = render_html(load_profile(output.uri))
        write_atomically(os.path.join(output.uri, "report.html"), page.encode())


def _chosen_splits(examples: list[Artifact], excluded: list[str]) -> list[str]:
    if not isinstance(excluded, list):
        raise ArgumentError(f'`exclude_splits` must be a list, as in ["eval"], not {excluded!r}.')
    names = split_names(examples)
    for name in excluded:
        if name not in names:
            raise ArgumentError(
                f"`exclude_splits` has {name!r}, but the splits are {names}"
                f"{did_you_mean(name, names) or '.'}"
            )
    chosen = [name for name in names if name not in excluded]
    if not chosen:
        raise ArgumentError(f"No split is left to compute statistics of; the splits are {names}.")
    return chosen


def _options(input_dict: Artifacts, properties: dict[str, Any]) -> StatisticsOptions:
    text = properties.get("options")
    options = StatisticsOptions.from_json(text) if text else StatisticsOptions()
    return options.with_schema(schema_of(input_dict))


def _addressed(profile: Profile, folder: str) -> tuple[str, Profile]:
    return folder, profile
