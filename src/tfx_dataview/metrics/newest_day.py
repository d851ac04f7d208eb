"""Scores the new model and the served one on the same records, for `judgement`."""

from __future__ import annotations

import functools
import json
import os
from collections.abc import Iterable, Iterator, Mapping
from typing import Any, NamedTuple

import apache_beam as beam
import numpy as np
import tensorflow as tf
import tensorflow_model_analysis as tfma

from tfx_dataview.errors import ArgumentError, did_you_mean
from tfx_dataview.files.dates import date_of
from tfx_dataview.files.filesystem import write_atomically
from tfx_dataview.metrics.extracts import Extracts
from tfx_dataview.metrics.judgement import Scores, Tally, judge, tally
from tfx_dataview.metrics.results import NEWEST_DAY_FILE
from tfx_dataview.metrics.slices import RowValues
from tfx_dataview.records.batches import Shard
from tfx_dataview.records.source import Decoded, Source


class Judged(NamedTuple):
    """The names of the outputs to judge. One of them may be None."""

    prediction: str | None
    loss: str | None


class JudgeDay(beam.PTransform):
    """Judges by all the records of one span, and writes the figures and faults into `folder`."""

    def __init__(
        self,
        source: Source,
        span: int,
        models: Mapping[str, str],
        config: tfma.EvalConfig,
        judged: Judged,
        folder: str,
    ) -> None:
        super().__init__()
        self._score = _Score(source, models, config, judged)
        self._judge = functools.partial(
            judge,
            has_prediction=bool(judged.prediction),
            has_loss=bool(judged.loss),
            has_served=len(models) > 1,
        )
        self._span, self._path = span, os.path.join(folder, NEWEST_DAY_FILE)

    def expand(self, shards: beam.PCollection) -> beam.PCollection:
        blank = shards.pipeline | "Blank" >> beam.Create([("", Tally())], reshuffle=False)
        return (
            [shards | "Score" >> beam.ParDo(self._score), blank]
            | beam.Flatten()
            | beam.GroupByKey()
            | "Write" >> beam.Map(_write, self._judge, self._span, self._path)
        )


def _write(grouped: tuple[str, Iterable[Tally]], judge: Any, span: int, path: str) -> None:
    figures, faults = judge(functools.reduce(Tally.merged, grouped[1]))
    fields = {"date": date_of(span), "span": span, **figures, "faults": faults}
    write_atomically(path, json.dumps(fields, indent=1).encode())


class _Rows(NamedTuple):
    """What one model makes of a batch. A row with no label has NaN."""

    labels: np.ndarray
    weights: np.ndarray
    scores: Scores
    is_class: bool


class _Score(beam.DoFn):
    """Gives the tally of each shard. Each model decodes the raw records with its own view."""

    def __init__(
        self, source: Source, models: Mapping[str, str], config: tfma.EvalConfig, judged: Judged
    ) -> None:
        self._new, *self._served = (
            Extracts(source, [models[spec.name]], tfma.EvalConfig(model_specs=[spec]))
            for spec in sorted(config.model_specs, key=lambda spec: spec.is_baseline)
        )
        self._judged = judged
        measured = {name for spec in config.metrics_specs for name in spec.output_names}
        self._needed = sorted(filter(None, {*measured, *judged}))

    def setup(self) -> None:
        for model in [self._new, *self._served]:
            model.setup()

    def process(self, shard: Shard) -> Iterator[tuple[str, Tally]]:
        total = Tally()
        for batch in self._new.batches(shard):
            new, served = self._rows(self._new, batch), None
            if self._served and not total.obstacle:
                try:
                    served = _comparable(self._rows(self._served[0], batch), new)
                except ArgumentError as error:
                    total = total._replace(obstacle=str(error))
                except (tf.errors.InvalidArgumentError, tf.errors.DataLossError):
                    total = total._replace(obstacle="The model fails on these records.")
            records = self._new.record_of_each_row(batch)
            total = total.merged(tally(records, new.labels, new.weights, new.scores, served))
        yield "", total

    def _rows(self, model: Extracts, batch: Decoded) -> _Rows:
        extracts = model.of_batch(batch)
        outputs = model.named_outputs(extracts)
        for name in self._needed:
            if name not in outputs:
                hint = did_you_mean(name, outputs) or f", only {', '.join(outputs)}."
                raise ArgumentError(f"The model has no output {name!r}{hint}")
        labels, weights = (
            found.get(self._judged.prediction or self._judged.loss)
            if isinstance(found := extracts.get(key), Mapping)
            else found
            for key in (tfma.LABELS_KEY, tfma.EXAMPLE_WEIGHTS_KEY)
        )
        if labels is None:
            raise ArgumentError("The model has no label. Check `label_key` in eval_config.")
        column = _column(labels, "The label")
        return _Rows(
            column,
            np.ones(len(column)) if weights is None else _column(weights, "The weight"),
            Scores(
                *(_column(outputs[n], f"The output {n!r}") if n else None for n in self._judged)
            ),
            RowValues(labels).values.dtype.kind != "f",
        )


def _column(feature: Any, what: str) -> np.ndarray:
    """Return a number for each row: NaN where the row has none."""
    rows = RowValues(feature)
    lengths = np.diff(rows.bounds)
    if lengths.max() > 1 or rows.values.dtype.kind not in "biuf":
        raise ArgumentError(f"{what} must be one number for each row, to judge the newest day by.")
    column = np.full(len(lengths), np.nan)
    column[lengths == 1] = rows.values
    return column


def _comparable(served: _Rows, new: _Rows) -> Scores:
    """Its predictions are held against the new model's labels, since its own view may misread them.

    Its own loss can be trusted only if it sees the same labels. The ids of classes may differ.
    """
    counts = np.isfinite(new.labels) & (new.weights > 0)
    if not all(np.isfinite(each[counts]).all() for each in served.scores if each is not None):
        raise ArgumentError("Some of the model's outputs are not finite.")
    if served.scores.loss is not None and not (
        np.array_equal(served.weights > 0, new.weights > 0)
        and (new.is_class or np.allclose(served.labels[counts], new.labels[counts]))
    ):
        raise ArgumentError("The model sees other labels in these records.")
    return served.scores
