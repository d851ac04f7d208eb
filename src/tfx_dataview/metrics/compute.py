"""Each slice's metrics, from batches of rows, where TFMA's own evaluator takes single rows."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping
from typing import Any, NamedTuple

import apache_beam as beam
import numpy as np
import tensorflow_model_analysis as tfma
from tensorflow_model_analysis.evaluators import metrics_plots_and_validations_evaluator as stock
from tensorflow_model_analysis.metrics import metric_specs, metric_types
from tensorflow_model_analysis.utils import util

from tfx_dataview.errors import ArgumentError
from tfx_dataview.metrics.extracts import Extracts
from tfx_dataview.metrics.slices import SliceName, rows_by_slice
from tfx_dataview.metrics.sums import FORMULAS, Scored, Sums, add_up, formula_for, gain_key
from tfx_dataview.records.batches import Shard


def computations_of(config: tfma.EvalConfig) -> Any:
    """Return what TFMA computes for a configuration, sorted by what derives from what."""
    made = metric_specs.to_computations(list(config.metrics_specs), eval_config=config)
    return stock._filter_and_separate_computations(made)


class ComputeMetrics(beam.PTransform):
    """From shards to each slice's key, with its metrics and plots. `config` has no obstacle."""

    def __init__(self, extracts: Extracts, config: tfma.EvalConfig) -> None:
        super().__init__()
        self._extracts, self._config = extracts, config

    def expand(self, shards: beam.PCollection) -> beam.PCollection:
        computations = computations_of(self._config)
        basic = computations.non_derived_computations
        baseline = next((spec.name for spec in self._config.model_specs if spec.is_baseline), None)
        return (
            shards
            | "Sum" >> beam.ParDo(_Sum(self._extracts, self._config, basic))
            | "Merge" >> beam.CombinePerKey(_MergeParts([each.combiner for each in basic]))
            | "Derive"
            >> stock._AddDerivedCrossSliceAndDiffMetrics(
                computations.derived_computations, [], [], baseline
            )
            | "Finish"
            >> beam.Map(stock._add_ci_derived_metrics, computations.ci_derived_computations)
            | "Hide" >> beam.MapTuple(stock._remove_private_metrics)
        )


class _Sum(beam.DoFn):
    """Reads, predicts and sums in one step, as the Dask runner holds all that a step gives."""

    def __init__(
        self, extracts: Extracts, config: tfma.EvalConfig, computations: list[Any]
    ) -> None:
        self._extracts, self._config, self._computations = extracts, config, computations

    def setup(self) -> None:
        self._extracts.setup()

    def process(self, shard: Shard) -> Iterator[tuple[SliceName, list[_Part]]]:
        for batch in self._extracts.batches(shard):
            extracts = self._extracts.of_batch(batch)
            records = self._extracts.record_of_each_row(batch)
            yield from _parts(extracts, records, self._config, self._computations)


class _Part(NamedTuple):
    """What some rows add to one combiner: sums, and TFMA's accumulators. At most one of each."""

    sums: list[Sums]
    accumulators: list[Any]


def _parts(
    extracts: dict[str, Any], records: np.ndarray, config: tfma.EvalConfig, computations: list[Any]
) -> Iterator[tuple[SliceName, list[_Part]]]:
    terms = [_terms(each, extracts, records, config) for each in computations]
    singles = _single_rows(extracts) if any(each is None for each in terms) else []

    def part(combiner: Any, sums: Sums | None, rows: np.ndarray) -> _Part:
        if sums is not None:
            return _Part([add_up([sums.take(rows)])], [])
        inputs = [singles[row] for row in rows]
        return _Part([], [combiner.add_inputs(combiner.create_accumulator(), inputs)])

    for key, rows in rows_by_slice(extracts, config, len(records)).items():
        yield key, [part(c.combiner, t, rows) for c, t in zip(computations, terms, strict=True)]


def _terms(
    computation: Any, extracts: dict[str, Any], records: np.ndarray, config: tfma.EvalConfig
) -> Sums | None:
    """Return each row's terms, or None if the batch is not one finite number a row."""
    formula, key = formula_for(computation), computation.keys[0]
    assert formula is not None
    spec = next((spec for spec in config.model_specs if spec.name == key.model_name), None)
    count = len(records)
    if spec is None:
        return None

    steps = [step for step in (key.model_name, key.output_name) if step]

    def column(name: str) -> np.ndarray | None:
        return _numbers(_inside(extracts.get(name), steps), count)

    # Labels and weights may be the same for all models and outputs. Predictions may not, and
    # where they are not found, it is for TFMA's own combiner to refuse the rows.
    outputs = extracts[tfma.PREDICTIONS_KEY]
    for step in steps:
        outputs = outputs.get(step) if isinstance(outputs, Mapping) else None
    predictions = _numbers(_inside(outputs, [spec.prediction_key]), count)
    labels = column(tfma.LABELS_KEY)
    is_weighted = key.example_weighted and tfma.EXAMPLE_WEIGHTS_KEY in extracts
    weights = column(tfma.EXAMPLE_WEIGHTS_KEY) if is_weighted else np.ones(count)
    if name := gain_key(computation):
        features = extracts[tfma.FEATURES_KEY] | extracts[tfma.constants.TRANSFORMED_FEATURES_KEY]
        labels = _numbers(features.get(name), count)
        # TFMA's combiner takes whole queries, so single rows cannot be left to it.
        output = f"output {key.output_name!r}" if key.output_name else "prediction"
        needed = {f"gain_key {name!r}": labels, output: predictions, "weight": weights}
        for what in (what for what, values in needed.items() if values is None):
            raise ArgumentError(f"For NDCG, the {what} must be one finite number for each row.")
    if labels is None or predictions is None or weights is None:
        return None
    if formula.needs_unit_labels and (labels.min() < 0 or labels.max() > 1):
        return None
    rows = Scored(labels, predictions, weights.astype(float), records)
    with np.errstate(all="ignore"):
        return formula.terms(computation.combiner, rows)


def _inside(values: Any, steps: list[str]) -> Any:
    """Take those of the steps that `values` is keyed by."""
    for step in steps:
        values = values.get(step, values) if isinstance(values, Mapping) else values
    return values


def _numbers(values: Any, count: int) -> np.ndarray | None:
    if isinstance(values, tfma.types.RaggedTensorValue):
        is_single = all((np.diff(splits) == 1).all() for splits in values.nested_row_splits)
        values = values.values if is_single else None
    if not isinstance(values, np.ndarray) or values.size != count or values.dtype.kind not in "if":
        return None
    return values.ravel() if np.isfinite(values).all() else None


def _single_rows(extracts: dict[str, Any]) -> list[Any]:
    names = (tfma.LABELS_KEY, tfma.PREDICTIONS_KEY, tfma.EXAMPLE_WEIGHTS_KEY)
    rows = util.split_extracts({name: extracts[name] for name in names if name in extracts})
    return [metric_types.StandardMetricInputs(row) for row in rows]


class _MergeParts(beam.CombineFn):
    def __init__(self, combiners: list[Any]) -> None:
        super().__init__()
        self._combiners = combiners

    def create_accumulator(self) -> list[_Part]:
        return [_Part([], []) for _ in self._combiners]

    def add_input(self, total: list[_Part], parts: list[_Part]) -> list[_Part]:
        return [
            _Part(
                [add_up(sums)] if len(sums := left.sums + right.sums) > 1 else sums,
                _merged(combiner, left.accumulators + right.accumulators),
            )
            for combiner, left, right in zip(self._combiners, total, parts, strict=True)
        ]

    def merge_accumulators(self, totals: Iterable[list[_Part]]) -> list[_Part]:
        total = self.create_accumulator()
        for parts in totals:
            total = self.add_input(total, parts)
        return total

    def extract_output(self, total: list[_Part]) -> dict[Any, Any]:
        metrics = {}
        for combiner, part in zip(self._combiners, total, strict=True):
            made = [FORMULAS[type(combiner).__name__].accumulator(combiner, s) for s in part.sums]
            metrics.update(combiner.extract_output(*_merged(combiner, made + part.accumulators)))
        return metrics


def _merged(combiner: Any, accumulators: list[Any]) -> list[Any]:
    if len(accumulators) < 2:
        return accumulators
    # A fresh one first, since that is changed in place. An iterator, since some of TFMA's
    # combiners count the first of a list twice.
    return [combiner.merge_accumulators(iter([combiner.create_accumulator(), *accumulators]))]
