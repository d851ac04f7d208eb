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


def ours(baseline: Baseline) -> Check:
    return lambda now: [
        (found.feature or "", str(found))
        for found in dv.validate(now, baseline.statistics).failures
    ]


def tfdv_with(threshold: float | None) -> Callable[[Baseline], Check]:
    """With a threshold: drift comparators on the steady features, and a floor on the volume."""

    def prepare(baseline: Baseline) -> Check:
        import tensorflow_data_validation as tfdv

        schema = tfdv.infer_schema(baseline.pooled)
        previous = Statistics()
        previous.CopyFrom(baseline.pooled)
        ignored = set() if threshold is None else MOVING
        if threshold is not None:
            previous.datasets[0].num_examples //= len(baseline.statistics)
            schema.dataset_constraints.num_examples_drift_comparator.min_fraction_threshold = 0.7
            for feature in schema.feature:
                drift = feature.drift_comparator
                is_text = feature.type == 1
                (
                    drift.infinity_norm if is_text else drift.jensen_shannon_divergence
                ).threshold = threshold

        def check(now: Statistics) -> Failures:
            anomalies = tfdv.validate_statistics(now, schema, previous_statistics=previous)
            infos = [anomalies.dataset_anomaly_info, *anomalies.anomaly_info.values()]
            found = [(".".join(info.path.step), info.description) for info in infos if info.reason]
            return [each for each in found if each[0] not in ignored]

        return check

    return prepare


TOOLS = {
    "Ours": ours,
    "TFDV, inferred schema": tfdv_with(None),
    "With drift at 0.01": tfdv_with(0.01),
    "With drift at 0.1": tfdv_with(0.1),
}


def main(lists_misses: bool) -> None:
    tools = {"Ours": ours} if lists_misses else TOOLS
    note = print if lists_misses else lambda *_: None
    caught: dict[str, Counter[str]] = defaultdict(Counter)
    alarms: dict[str, Counter[str]] = defaultdict(Counter)
    weeks = data.flight_periods(7)
    for title, tables, periods, columns in [
        ("Weeks of flights, against the 6 before", weeks, PERIODS, data.FLIGHT_COLUMNS),
        (
            "Quarters of taxi trips, against the 6 before",
            data.taxi_periods(),
            PERIODS,
            data.TAXI_COLUMNS,
        ),
        ("Weeks of flights, against the one before", weeks, 1, None),
        ("Days of flights, against the 14 before", data.flight_periods(1), 14, None),
    ]:
        statistics = list(map(data.statistics_of, tables))
        checked = range(periods, len(tables))
        planted = checked[:: len(checked) // PLANTED_IN][:PLANTED_IN] if columns else ()
        for n in checked:
            baseline = Baseline(tables[n - periods : n], statistics[n - periods : n])
            checks = {name: tools[name](baseline) for name in (tools if columns else ["Ours"])}
            healthy = {name: check(statistics[n]) for name, check in checks.items()}
            alarms[title].update(["Periods", *(name for name, found in healthy.items() if found)])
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
        if periods > 1:
            alarms[f"{title} that passed"].update(
                Periods=len(checked), Ours=as_a_gate(statistics, periods)
            )
    caught["All"] = sum(caught.values(), Counter())
    report(
        "Incidents caught",
        [{"Incident": k, **{t: c[t] for t in ("Planted", *tools)}} for k, c in caught.items()],
    )
    report(
        "Healthy periods that fail",
        [
            {"Data": k, **{t: c[t] for t in ("Periods", *(["Ours"] if "passed" in k else tools))}}
            for k, c in alarms.items()
        ],
    )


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
