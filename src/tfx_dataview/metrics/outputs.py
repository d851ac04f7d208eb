"""Writes TFMA's files through one sink. TFMA has five, and Beam's Dask runner drops all but one."""

from __future__ import annotations

import os
from collections.abc import Iterable, Iterator
from typing import Any

import apache_beam as beam
import tensorflow as tf
import tensorflow_model_analysis as tfma
from tensorflow_model_analysis.evaluators import metrics_validator
from tensorflow_model_analysis.metrics import metric_types
from tensorflow_model_analysis.writers import eval_config_writer
from tensorflow_model_analysis.writers import metrics_plots_and_validations_writer as stock

from tfx_dataview.files.filesystem import write_atomically
from tfx_dataview.metrics.slices import SliceName

_METRICS = "metrics-00000-of-00001.tfrecord"
_PLOTS = "plots-00000-of-00001.tfrecord"
_ATTRIBUTIONS = "attributions-00000-of-00001.tfrecord"
_VALIDATIONS = "validations.tfrecord"
_CONFIG = "eval_config.json"


class WriteEvaluation(beam.PTransform):
    """Takes each slice's key, with its metrics and plots, and checks the thresholds too."""

    def __init__(self, folder: str, config: tfma.EvalConfig, models: dict[str, str]) -> None:
        super().__init__()
        self._folder, self._config, self._models = folder, config, models

    def expand(self, slices: beam.PCollection) -> beam.PCollection:
        run = eval_config_writer._serialize_eval_run(
            self._config, "<user provided PCollection>", "<unknown>", self._models
        )
        write_atomically(os.path.join(self._folder, _CONFIG), f"{run}\n".encode())
        # Each file is written even when there are no rows.
        blanks = [(name, None) for name in (_METRICS, _PLOTS, _ATTRIBUTIONS, _VALIDATIONS)]
        parts = [
            slices | "Serialize" >> beam.FlatMap(_records, self._config),
            slices.pipeline | "Files" >> beam.Create(blanks, reshuffle=False),
        ]
        return (
            parts
            | beam.Flatten()
            | beam.GroupByKey()
            | "Write" >> beam.Map(_write, self._folder, self._config)
        )


def _records(
    sliced: tuple[SliceName, dict[Any, Any]], config: tfma.EvalConfig
) -> Iterator[tuple[str, bytes | None]]:
    key, results = sliced
    plots = {k: v for k, v in results.items() if isinstance(k, metric_types.PlotKey)}
    metrics = {k: v for k, v in results.items() if k not in plots}
    for name, message in (
        (_METRICS, stock.convert_slice_metrics_to_proto((key, metrics), None)),
        (_PLOTS, stock.convert_slice_plots_to_proto((key, plots), None)),
        (_ATTRIBUTIONS, stock.convert_slice_attributions_to_proto((key, {}))),
        (_VALIDATIONS, metrics_validator.validate_metrics((key, metrics), config)),
    ):
        yield name, message.SerializeToString()


def _write(file: tuple[str, Iterable[bytes | None]], folder: str, config: tfma.EvalConfig) -> None:
    name, parts = file
    records: Iterable[bytes] = (part for part in parts if part is not None)
    if name == _VALIDATIONS:
        verdict = stock.CombineValidations(config).apply(
            map(tfma.ValidationResult.FromString, records)
        )
        records = [verdict.SerializeToString()]
    _write_records(os.path.join(folder, name), records)


def add_faults(folder: str, faults: list[str]) -> None:
    """Add the verdict on the newest day to TFMA's, for all that read `load_validation_result`."""
    verdict = tfma.load_validation_result(folder)
    if verdict.missing_thresholds:  # The newest day is then all that there is to judge by.
        verdict = tfma.ValidationResult(validation_ok=True)
    if faults:
        verdict.validation_ok = False
        failures = verdict.metric_validations_per_slice.add(slice_key={}).failures
        for fault in faults:
            failures.add(metric_key={"name": "newest_day"}, message=fault)
    _write_records(os.path.join(folder, _VALIDATIONS), [verdict.SerializeToString()])


def _write_records(path: str, records: Iterable[bytes]) -> None:
    with tf.io.TFRecordWriter(path) as writer:
        for record in records:
            writer.write(record)
