"""Takes the place of TFX's TransformProcessor, and calls on that for whatever we do not accept."""

from __future__ import annotations

import functools
import os
from collections.abc import Mapping
from typing import Any

import tensorflow as tf
import tensorflow_transform as tft
from absl import logging
from tensorflow_metadata.proto.v0.schema_pb2 import Schema
from tensorflow_transform import tf2_utils
from tensorflow_transform.tf_metadata import metadata_io
from tfx.components.transform import executor, labels
from tfx.components.transform.stats_options_util import StatsType
from tfx.proto.example_gen_pb2 import PayloadFormat
from tfx.utils import io_utils

from tfx_dataview.errors import ArgumentError, FileError, MissingExtraError
from tfx_dataview.files.filesystem import look_up
from tfx_dataview.transform.accepted import accept
from tfx_dataview.transform.analyzer import LeftToTFT
from tfx_dataview.transform.cache import Cache
from tfx_dataview.transform.cluster import Cluster
from tfx_dataview.transform.digests import Digests
from tfx_dataview.transform.inputs import ExampleInputs, Inputs, SequenceInputs, ViewInputs
from tfx_dataview.transform.last_pass import AFTER, BEFORE, Wanted, run_last_pass
from tfx_dataview.transform.phases import run_phase
from tfx_dataview.transform.reports import Report
from tfx_dataview.transform.spans import Span
from tfx_dataview.transform.traces import Preprocessing, Trace

_FOLDERS = {
    BEFORE: (
        labels.PRE_TRANSFORM_OUTPUT_STATS_PATH_LABEL,
        labels.PRE_TRANSFORM_OUTPUT_SCHEMA_PATH_LABEL,
    ),
    AFTER: (
        labels.POST_TRANSFORM_OUTPUT_STATS_PATH_LABEL,
        labels.POST_TRANSFORM_OUTPUT_SCHEMA_PATH_LABEL,
        labels.POST_TRANSFORM_OUTPUT_ANOMALIES_PATH_LABEL,
    ),
}
# What TFX's executor may ask of its processor, and we follow.
_ACCEPTED = {
    *(labels.PREPROCESSING_FN, labels.STATS_OPTIONS_UPDATER_FN, labels.MAKE_BEAM_PIPELINE_FN),
    *(labels.SCHEMA_PATH_LABEL, labels.EXAMPLES_DATA_FORMAT_LABEL, labels.DATA_VIEW_LABEL),
    *(labels.ANALYZE_DATA_PATHS_LABEL, labels.ANALYZE_PATHS_FILE_FORMATS_LABEL),
    *(labels.TRANSFORM_DATA_PATHS_LABEL, labels.TRANSFORM_PATHS_FILE_FORMATS_LABEL),
    *(labels.CACHE_INPUT_PATH_LABEL, labels.CACHE_OUTPUT_PATH_LABEL, labels.TEMP_OUTPUT_LABEL),
    *(labels.TRANSFORM_METADATA_OUTPUT_PATH_LABEL, labels.TRANSFORM_MATERIALIZE_OUTPUT_PATHS_LABEL),
    *(labels.DISABLE_STATISTICS_LABEL, labels.SAVE_OPTIONS_LABEL, labels.FORCE_TF_COMPAT_V1_LABEL),
    *_FOLDERS[BEFORE],
    *_FOLDERS[AFTER],
}


class Processor(executor.TransformProcessor):
    """TFX's executor hands it the user's functions and every path."""

    def Transform(
        self, inputs: Mapping[str, Any], outputs: Mapping[str, Any], status_file: str | None = None
    ) -> None:
        run = _Run({**inputs, **outputs})
        try:
            finished, wanted = run.analyze()
        except LeftToTFT as left:
            reason = str(left)
        else:
            run.write(finished, wanted)
            return
        if run.cluster.runner == "DaskRunner":
            raise ArgumentError(
                f"This Transform needs TFT, because of {reason}, and Beam's Dask runner gets "
                "TFT's steps wrong. Give this component another runner, with "
                "`with_beam_pipeline_args`."
            )
        logging.warning("TFT does this Transform, value by value, because of %s.", reason)
        cache = {labels.CACHE_INPUT_PATH_LABEL: run.cache_for_tft()}
        super().Transform({**inputs, **cache}, outputs, status_file)


class _Run:
    def __init__(self, given: Mapping[str, Any]) -> None:
        self._given = given
        self._folder = given[labels.TRANSFORM_METADATA_OUTPUT_PATH_LABEL]
        self._view = given[labels.DATA_VIEW_LABEL]
        self._cache = Cache(
            given.get(labels.CACHE_INPUT_PATH_LABEL), given.get(labels.CACHE_OUTPUT_PATH_LABEL)
        )
        self._first: Trace | None = None
        self.cluster = Cluster(given[labels.MAKE_BEAM_PIPELINE_FN])

    def analyze(self) -> tuple[Trace, Wanted]:
        """Return the finished trace, or raise LeftToTFT. Of the outputs, write only the cache."""
        self._check()
        temporary = self._given[labels.TEMP_OUTPUT_LABEL]
        function = self._given[labels.PREPROCESSING_FN]
        preprocessing = Preprocessing(function, self._inputs.specs, temporary)
        trace = Trace(preprocessing, {}, is_final=False)
        trace.check()
        self._first = trace
        accept(trace.calls)
        wanted, wiring = self._wanted(trace), trace.wiring()
        known: dict[str, tf.Tensor] = {}
        while True:
            if trace.calls:
                cache = Cache() if known else self._cache
                known |= run_phase(trace, self._inputs, wanted.analyzed, self.cluster, cache)
            is_final = len(known) == len(wiring)
            trace = Trace(preprocessing, known, is_final=is_final)
            if trace.wiring() != wiring or not (is_final or trace.ready_calls()):
                raise LeftToTFT("analyzers that change from one trace to the next")
            if is_final:
                return trace, wanted

    def write(self, finished: Trace, wanted: Wanted) -> None:
        logging.info("Transform has analyzed the data a batch at a time.")
        raw = os.path.join(self._folder, tft.TFTransformOutput.RAW_METADATA_DIR)
        metadata_io.write_metadata(tft.DatasetMetadata(self._schema), raw)
        schema = finished.write(self._folder, self._given[labels.SAVE_OPTIONS_LABEL])
        run_last_pass(finished, schema, self._inputs, wanted, self.cluster)

    def cache_for_tft(self) -> str | None:
        """Return the input cache, unless TFT would take stale results from it."""
        first, cache = self._first, self._cache
        if first is None or not (cache.old or cache.new):
            return cache.old
        cache.clear()
        digests = Digests(first, self._inputs.recipes())
        return cache.for_tft({c.name: digests.of(c.tensors) for c in first.ready_calls()}).old

    def _check(self) -> None:
        given = self._given
        for label in sorted(given.keys() - _ACCEPTED):
            if given[label]:
                raise LeftToTFT(f"the setting {label}")
        if tf2_utils.use_tf_compat_v1(given[labels.FORCE_TF_COMPAT_V1_LABEL]):
            raise LeftToTFT("force_tf_compat_v1, or TensorFlow 1's behaviour")
        formats = given[labels.ANALYZE_PATHS_FILE_FORMATS_LABEL]
        for name in {*formats, *given[labels.TRANSFORM_PATHS_FILE_FORMATS_LABEL]}:
            if name != labels.FORMAT_TFRECORD:
                raise LeftToTFT(f"the file format {name}")
        try:
            look_up(self._folder)
        except (FileError, MissingExtraError) as error:
            raise LeftToTFT(f"the output folder ({str(error).rstrip('.')})") from error

    @functools.cached_property
    def _schema(self) -> Schema:
        if self._view:
            record = {executor.RAW_EXAMPLE_KEY: tf.io.FixedLenFeature([], tf.string)}
            return tft.DatasetMetadata.from_feature_spec(record).schema
        return io_utils.SchemaReader().read(self._given[labels.SCHEMA_PATH_LABEL])

    @functools.cached_property
    def _inputs(self) -> Inputs:
        if self._view:
            return ViewInputs(self._view)
        payload = PayloadFormat.Name(self._given[labels.EXAMPLES_DATA_FORMAT_LABEL])
        if payload == "FORMAT_TF_EXAMPLE":
            return ExampleInputs(self._schema)
        if payload == "FORMAT_TF_SEQUENCE_EXAMPLE" and self._schema.tensor_representation_group:
            return SequenceInputs(self._schema)
        raise LeftToTFT(f"records of {payload} with no view")

    def _wanted(self, first: Trace) -> Wanted:
        given, span = self._given, functools.cache(Span)
        schema = first.plain_schema()  # Even if it is not needed, this refuses unfit outputs early.
        if not first.graph.sources(first.graph.upstream(t.name for t in first.flat_outputs())):
            raise LeftToTFT("outputs that depend on no input")
        wanted = Wanted(
            [span(pattern) for pattern in given[labels.ANALYZE_DATA_PATHS_LABEL]],
            [span(pattern) for pattern in given[labels.TRANSFORM_DATA_PATHS_LABEL]],
            given[labels.TRANSFORM_MATERIALIZE_OUTPUT_PATHS_LABEL],
            {} if given[labels.DISABLE_STATISTICS_LABEL] else self._reports(first, schema),
            first.columns(),
        )
        for each in wanted.spans():
            each.tasks(self.cluster)
        return wanted

    def _reports(self, first: Trace, schema: Schema) -> dict[str, Report]:
        given = self._given
        if not (given.get(_FOLDERS[AFTER][0]) and given[labels.TRANSFORM_DATA_PATHS_LABEL]):
            raise LeftToTFT("statistics that have no output, or no split to describe")
        update = given[labels.STATS_OPTIONS_UPDATER_FN] or (lambda _, options: options)
        assets = os.path.join(
            self._folder, tft.TFTransformOutput.TRANSFORM_FN_DIR, tf.saved_model.ASSETS_DIRECTORY
        )
        files = {key: os.path.join(assets, name) for key, name in first.assets.items()}
        # As in TFX, there are no statistics of a view's outputs.
        kinds = {} if self._view else {BEFORE: (StatsType.PRE_TRANSFORM, self._schema, None)}
        return {
            name: Report.of(
                functools.partial(update, kind),
                described,
                vocabularies,
                tuple(given[label] for label in _FOLDERS[name]),
            )
            for name, (kind, described, vocabularies) in {
                **kinds,
                AFTER: (StatsType.POST_TRANSFORM, schema, files),
            }.items()
        }
