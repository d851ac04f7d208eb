"""Made-up days of a shop, as columns, their statistics, and files of Examples."""

import numpy as np
import pyarrow as pa

from tfrecords import example, write_records
from tfx_dataview.statistics.accumulator import Accumulator
from tfx_dataview.statistics.options import StatisticsOptions


def day(number, rows=600):
    """Healthy columns, among them each kind that moves daily. None is a missing value."""
    random = np.random.default_rng(number)
    columns = {
        "price": random.lognormal(2.5, 0.6, rows).astype(np.float32),
        "change": random.normal(0, 5, rows).astype(np.float32),
        "refund": (random.lognormal(2, 0.5, rows) * (random.random(rows) < 0.08)),
        "payment": random.choice(["card", "cash", "gift"], rows, p=[0.6, 0.3, 0.1]),
        "status": random.choice([1, 2, 3], rows),
        "clicked": (random.random(rows) < 0.04).astype(int),
        "order": np.arange(rows) + number * rows,
        "session": [f"{n:x}" for n in random.integers(2**62, size=rows)],
        "created": 1_700_000_000 + number * 86_400 + random.integers(86_400, size=rows),
        "slot": [f"2024-03-{number + 1:02}T{hour:02}" for hour in random.integers(24, size=rows)],
        "batch": [f"b{number * 4 + n}" for n in random.integers(4, size=rows)],
        "dayOfWeek": [number % 7] * rows,
        "release": [f"v{number // 6}"] * rows,
    }
    columns = {name: np.asarray(column).tolist() for name, column in columns.items()}
    columns["items"] = [[1, 2, 3][:n] for n in random.integers(1, 4, rows)]
    return columns


def every(step, value):
    """Return a fault that puts `value` in every `step`th row of a column."""
    return lambda column: [value if i % step == step - 1 else old for i, old in enumerate(column)]


def with_faults(columns, **faults):
    return columns | {name: fault(columns[name]) for name, fault in faults.items()}


def statistics(columns):
    accumulator = Accumulator(StatisticsOptions())
    accumulator.add(pa.RecordBatch.from_pydict(columns))
    return accumulator.to_proto()


def records(columns):
    rows = (zip(columns, row, strict=True) for row in zip(*columns.values(), strict=True))
    return [example({name: value for name, value in row if value is not None}) for row in rows]


def write(path, columns):
    return write_records(path, records(columns))
