"""What it costs to judge a day against 28 stored ones, beside the statistics of its records."""

import datetime
import tempfile
from collections.abc import Callable
from pathlib import Path

import numpy as np
import pyarrow as pa

import tfx_dataview as dv
from measure import measure, report
from tfx_dataview.demo import flights
from validation_data import logs

DAYS, RECORDS = 28, 100_000
OPTIONS = dv.StatisticsOptions(workers=1)


def costs(title: str, folder: Path, data: Callable[[int], object]) -> dict[str, object]:
    """The time of a check includes reading the history, and keeping the day in it."""
    history, dates = folder / title, [logs.MONDAY + datetime.timedelta(n) for n in range(DAYS + 1)]
    for number, date in enumerate(dates):
        records = dv.read(data(number))
        profile = records.profile(OPTIONS)
        result = dv.validate(profile, history=history, period=date)
    assert len(result.baseline) == DAYS
    alone, judged = (
        measure(function, repeat=5).cpu
        for function in (
            lambda: records.statistics(OPTIONS),
            lambda: dv.validate(profile, history=history, period=date),
        )
    )
    features = len(result.data.digest.features)
    return {
        "Data": title,
        "Features": features,
        "Statistics, s": alone,
        "Judging, s": judged,
        "Ratio": judged / alone,
        "Judging, ms a feature": 1000 * judged / features,
        "A stored day, KB": next(history.iterdir()).stat().st_size // 1000,
    }


def wide(features: int) -> Callable[[int], pa.Table]:
    """Floats, counts, categories and sparse floats, in turn."""

    def day(number: int) -> pa.Table:
        random = np.random.default_rng(number)
        names = pa.array([f"v{n}" for n in range(20)])
        draws = (
            lambda: random.lognormal(0, 1, RECORDS),
            lambda: random.poisson(3, RECORDS),
            lambda: names.take(random.integers(20, size=RECORDS)),
            lambda: pa.array(random.normal(0, 1, RECORDS), mask=random.random(RECORDS) < 0.8),
        )
        return pa.table({f"f{n}": draws[n % 4]() for n in range(features)})

    return day


def main(folder: Path) -> None:
    year = np.array(list(flights.flat_examples(flights.load_table("flights"))), object)

    def some_flights(number: int) -> Path:
        chosen = np.random.default_rng(number).permutation(len(year))[:RECORDS]
        flights.write_records(folder / "day.tfrecord", year[chosen].tolist())
        return folder / "day.tfrecord"

    log = logs.Log(rows=RECORDS)
    rows = [
        costs("Flights, as Examples", folder, some_flights),
        costs(
            "A search log, as a table",
            folder,
            lambda n: log.day(logs.MONDAY + datetime.timedelta(n)),
        ),
        *(costs(f"A table of {count} columns", folder, wide(count)) for count in (40, 400)),
    ]
    report(f"A day of {RECORDS:,} records, against {DAYS} stored days, in CPU time", rows)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(scratch))
