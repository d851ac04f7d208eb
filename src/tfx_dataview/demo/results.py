"""Reads back what the demo's pipeline made."""

from __future__ import annotations

import math
from dataclasses import dataclass
from pathlib import Path

import tensorflow as tf
import tensorflow_model_analysis as tfma

from tfx_dataview.errors import DataViewError
from tfx_dataview.module_files import flights_pb2
from tfx_dataview.records.source import Source


@dataclass(frozen=True)
class Score:
    """Evaluator's result on one slice of the held-out flights."""

    name: str
    flights: int
    late_rate: float
    auc: float
    log_loss: float

    def constant_log_loss(self, guess: float) -> float:
        """The log loss of giving every flight the same chance of being late."""
        return -(self.late_rate * math.log(guess) + (1 - self.late_rate) * math.log(1 - guess))


def newest(folder: Path) -> Path:
    """Return the last of the numbered folders that TFX writes, one for each run."""
    numbered = [path for path in folder.glob("*") if path.name.isdigit()]
    if not numbered:
        raise DataViewError(f"The pipeline left nothing in {folder}.")
    return max(numbered, key=lambda path: int(path.name))


def scores(evaluation: Path) -> list[Score]:
    """Return the score on all flights, then on each slice."""
    found = []
    for sliced in tfma.load_metrics(str(evaluation)):
        values = {m.key.name: m.value.double_value.value for m in sliced.metric_keys_and_values}
        keys = [key.bytes_value.decode() for key in sliced.slice_key.single_slice_keys]
        found.append(
            Score(
                name=" ".join(keys),
                flights=round(values["weighted_example_count"]),
                late_rate=values["mean_label"],
                auc=values["auc"],
                log_loss=values["binary_crossentropy"],
            )
        )
    return sorted(found, key=lambda score: score.name)


def one_prediction(model: Path, records: Path) -> list[str]:
    """Give the pushed model the bytes of one record with several legs, and describe its answer."""
    candidates = Source([str(records)]).sample(records=100)[0].to_list()
    record = max(candidates, key=len)
    loaded = tf.saved_model.load(str(model))
    chances = loaded.signatures["serving_default"](examples=tf.constant([record]))["outputs"]
    day = flights_pb2.AircraftDay.FromString(record)
    lines = [
        f"Aircraft {day.tailnum} on 2013-{day.month:02}-{day.day:02}, {len(record)} raw bytes:"
    ]
    for leg, (chance,) in zip(day.legs, chances.numpy(), strict=True):
        hour, minute = divmod(leg.sched_dep_minute, 60)
        outcome = f"{leg.arr_delay:+.0f} min" if leg.HasField("arr_delay") else "did not arrive"
        lines.append(
            f"  {hour:02}:{minute:02} {leg.origin} to {leg.dest}: "
            f"{chance:.0%} chance of a late arrival (actual: {outcome})"
        )
    return lines
