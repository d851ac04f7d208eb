"""How many planted incidents a check catches, and how many healthy periods it fails, beside TFDV.

Both tools judge the same statistics, which tests/statistics/test_against_tfdv.py compares with
TFDV's own. `--misses` also lists each of our misses and false alarms, and leaves TFDV out.
"""

import re
import sys
from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from functools import cached_property

import pyarrow as pa
from tensorflow_metadata.proto.v0.schema_pb2 import BYTES, FLOAT, Schema
from tensorflow_metadata.proto.v0.statistics_pb2 import DatasetFeatureStatisticsList

import tfx_dataview as dv
import validation_data as data
from measure import report

Statistics = DatasetFeatureStatisticsList
Failures = list[tuple[str, str]]  # Each feature, "" for the data set, and what was said of it.
Check = Callable[[Statistics], Failures]

PERIODS = 6
PLANTED_IN = 4  # How many periods of each data set get all the incidents.
# Whoever sets TFDV's thresholds knows that these move, and leaves them out.
MOVING = {"year", "month", "day", "weekday", "time_hour", "observed", "row", "tailnum"}
MOVING |= {"trip_start_timestamp", "trip_start_month"}


class Baseline:
    def __init__(self, tables: Sequence[data.Table], statistics: Sequence[Statistics]) -> None:
        self._tables, self.statistics = tables, list(statistics)

    @cached_property
    def pooled(self) -> Statistics:
        """TFDV compares with one data set, so it gets all the periods as one."""
        names = self._tables[0]
        return data.statistics_of(
            {n: pa.concat_arrays([t[n] for t in self._tables]) for n in names}
        )


def ours(baseline: Baseline, periods: int = 0) -> Check:
    return lambda now: [
        (found.feature or "", str(found))
        for found in dv.validate(now, baseline.statistics[-periods:]).failures
    ]


def tfdv_with(threshold: float | None) -> Callable[[Baseline], Check]:
    """With a threshold, the schema is also edited as its user would, with a floor on the volume."""

    def prepare(baseline: Baseline) -> Check:
        import tensorflow_data_validation as tfdv

        schema = tfdv.infer_schema(baseline.pooled)
        previous = Statistics()
        previous.CopyFrom(baseline.pooled)
        ignored = set() if threshold is None else MOVING
        if threshold is not None:
            previous.datasets[0].num_examples //= len(baseline.statistics)
            schema.dataset_constraints.num_examples_drift_comparator.min_fraction_threshold = 0.7
            _set_by_hand(schema, baseline.pooled, threshold)

        def check(now: Statistics) -> Failures:
            anomalies = tfdv.validate_statistics(now, schema, previous_statistics=previous)
            infos = [anomalies.dataset_anomaly_info, *anomalies.anomaly_info.values()]
            found = [(".".join(info.path.step), info.description) for info in infos if info.reason]
            return [each for each in found if each[0] not in ignored]

        return check

    return prepare


def _set_by_hand(schema: Schema, pooled: Statistics, threshold: float) -> None:
    """Allow 1% of new values and a tenth less presence, refuse NaN, and set the drift."""
    (dataset,) = pooled.datasets
    found = {f.path.step[0]: getattr(f, f.WhichOneof("stats")) for f in dataset.features}
    for feature in schema.feature:
        present = found[feature.name].common_stats.num_non_missing
        feature.presence.min_fraction = 0.9 * present / dataset.num_examples
        feature.ClearField("shape")
        if feature.HasField("domain"):
            feature.distribution_constraints.min_domain_mass = 0.99
        if feature.type == FLOAT:
            feature.float_domain.disallow_nan = True
        drift = feature.drift_comparator
        distance = drift.infinity_norm if feature.type == BYTES else drift.jensen_shannon_divergence
        distance.threshold = threshold


TOOLS = {"Ours": ours, "Ours, one period": lambda baseline: ours(baseline, 1)}
TOOLS |= {"TFDV, inferred schema": tfdv_with(None)}
TOOLS |= {f"By hand, drift {limit}": tfdv_with(limit) for limit in (0.1, 0.3, 0.6)}


def main(lists_misses: bool) -> None:
    tools = {"Ours": ours} if lists_misses else TOOLS
    note = print if lists_misses else lambda *_: None
    caught: dict[str, Counter[str]] = defaultdict(Counter)
    alarms: dict[str, Counter[str]] = defaultdict(Counter)
    weeks, days = data.flight_periods(7), data.flight_periods(1)
    for title, tables, periods, columns in [
        ("Weeks of flights, against the 6 before", weeks, PERIODS, data.FLIGHT_COLUMNS),
        (
            "Quarters of taxi trips, against the 6 before",
            data.taxi_periods(),
            PERIODS,
            data.TAXI_COLUMNS,
        ),
        ("Days of flights, against the 14 before", days, 14, None),
    ]:
        statistics = list(map(data.statistics_of, tables))
        checked = range(periods, len(tables))
        planted = checked[:: len(checked) // PLANTED_IN][:PLANTED_IN] if columns else ()
        for n in checked:
            baseline = Baseline(tables[n - periods : n], statistics[n - periods : n])
            checks = {name: tools[name](baseline) for name in tools if columns or "Ours" in name}
            healthy = {name: check(statistics[n]) for name, check in checks.items()}
            alarms[title].update({"Periods": 1} | {n: int(bool(f)) for n, f in healthy.items()})
            for _, text in healthy["Ours"]:
                note(f"False alarm. {title}, {n}: {text}")
            for kind, feature, table in (
                data.incidents(tables[n], columns, n) if n in planted else ()
            ):
                now = data.statistics_of(table)
                hits = [name for name, check in checks.items() if names(check(now), feature)]
                caught[kind].update(["Planted", *hits])
                if "Ours" not in hits:
                    note(f"Missed. {title}, {n}: {kind}, {feature}")
        failed = as_a_gate(statistics, periods)
        alarms[f"{title} that passed"].update(Periods=len(checked), Ours=failed)
    caught["All"] = sum(caught.values(), Counter())
    report(
        "Incidents caught",
        [{"Incident": k, **{t: c[t] for t in ("Planted", *tools)}} for k, c in caught.items()],
    )
    report("Healthy periods that fail", [{"Data": title, **c} for title, c in alarms.items()])


def names(failures: Failures, feature: str) -> bool:
    """Whether a failure is of the feature, or of a part of it if it is a map."""
    return any(re.split(r"[.\[]", name)[0] == feature for name, _ in failures)


def as_a_gate(statistics: list[Statistics], periods: int) -> int:
    """Count the failures where, as in a pipeline, a period that fails stays out of the history."""
    history = statistics[:periods]
    for now in statistics[periods:]:
        if dv.validate(now, history[-periods:]):
            history.append(now)
    return len(statistics) - len(history)


if __name__ == "__main__":
    main("--misses" in sys.argv)
