"""How often DataViewEvaluator's judgement of the newest day refuses a model, on the real flights.

Each day, a linear model is fitted to seven days, and judged on the held-out aircraft of the last
one, against the model that was last let through. Beside it stand fixed thresholds, as in TFMA.
"""

from collections import Counter
from collections.abc import Callable

import numpy as np
import pandas as pd

from measure import report
from tfx_dataview.demo.flights import load_flights
from tfx_dataview.metrics.judgement import Scores, judge, tally

WINDOW = 7
Model = Callable[[np.ndarray], np.ndarray]


def fitted(x: np.ndarray, y: np.ndarray, is_rate: bool) -> Model:
    """Return a ridge regression, or a logistic one by Newton's method."""
    ridge = np.diag([0.0, *[10.0] * (x.shape[1] - 1)]) + 1e-6 * np.eye(x.shape[1])
    if not is_rate:
        solved = np.linalg.solve(x.T @ x + ridge, x.T @ y)
        return lambda rows: rows @ solved
    weights = np.zeros(x.shape[1])
    for _ in range(8):
        p = 1 / (1 + np.exp(-x @ weights))
        weights += np.linalg.solve((x.T * p * (1 - p)) @ x + ridge, x.T @ (y - p) - ridge @ weights)
    return lambda rows: 1 / (1 + np.exp(-rows @ weights))


def year(flights: pd.DataFrame, label: pd.Series, inputs: list[str]) -> dict[str, str]:
    known = flights[label.notna()]
    y, day = label.dropna().to_numpy(float), known.day_of_year.to_numpy()
    numbers = known[inputs].fillna(known[inputs].median())
    numbers = ((numbers - numbers.mean()) / numbers.std()).clip(-5, 5)
    x = np.c_[np.ones(len(y)), numbers, pd.get_dummies(known[["carrier", "origin"]])].astype(float)
    record = pd.factorize(known.tailnum.astype(str) + known.day_of_year.astype(str))[0]
    random = np.random.default_rng(0)
    is_held_out = (random.random(record.max() + 1) < 1 / 3)[record]
    is_rate, served, counts, sizes = set(y) <= {0, 1}, None, Counter[str](), []

    for today in range(WINDOW, 366):
        train = (today - WINDOW < day) & (day <= today) & ~is_held_out
        test = (day == today) & is_held_out
        model = fitted(x[train], y[train], is_rate)
        new, old = model(x[test]), served(x[test]) if served else None

        def judged(predictions: np.ndarray, old=old, test=test):
            before = None if old is None else Scores(old)
            found = tally(record[test], y[test], np.ones(test.sum()), Scores(predictions), before)
            return judge(found, has_prediction=True, has_loss=False, has_served=old is not None)

        figures, faults = judged(new)
        served = served if faults else model
        # The odds of 0.57 are 10.7 times those of 0.11, and it is 1.5 deviations above.
        planted = 10.7 * new / (9.7 * new + 1) if is_rate else new + 1.5 * y[train].std()
        counts["Refused"] += bool(faults)
        counts["As worse"] += any("loss" in fault for fault in faults)
        counts["Any loss above the served"] += figures["loss"] > figures.get("served_loss", np.inf)
        counts["Planted, refused"] += bool(judged(planted).faults)
        sizes.append(figures["records"])
    shares = {name: f"{count / len(sizes):.1%}" for name, count in counts.items()}
    return {"Held-out records": f"{np.median(sizes):.0f}", **shares}


def main() -> None:
    flights = load_flights().reset_index(drop=True)
    before = ["sched_dep_minute", "distance", "temp", "wind_speed", "precip", "visib"]
    delay = flights.arr_delay
    late = (delay > 15).where(delay.notna()).astype(float)
    tasks = {
        "Late, known at take-off": (late, [*before, "dep_delay"]),
        "Late, from the timetable and the weather": (late, before),
        "Cancelled": (flights.dep_delay.isna().astype(float), before),
        "Minutes late, from the timetable and the weather": (delay, before),
        "Minutes in the air": (flights.air_time, before),
    }
    rows = [{"Label": name, **year(flights, *task)} for name, task in tasks.items()]
    report("The judgement of the newest day, over 359 days", rows)


if __name__ == "__main__":
    main()
