"""Statistics of Parquet tables, beside Polars and DuckDB. All are held to one thread."""

import os
import sys

os.environ["POLARS_MAX_THREADS"] = "1"

import duckdb
import numpy as np
import polars as pl
import pyarrow as pa

import tfx_dataview as dv
from measure import race, report
from statistics_data import table_file

TABLES = {
    "orders": "456,000 rows of 15 columns, 9 of them text",
    "columns": "40,000 rows of 400 columns",
    "floats": "40,000 rows of 400 floats",
    "flights": "Flights",
}
DECILES = [n / 10 for n in range(1, 10)]


def polars_figures(path, quantiles):
    """Moments, bounds and deciles of numbers; the distinct count and the top values of text."""
    frame = pl.read_parquet(path)
    numbers = [name for name, kind in frame.schema.items() if kind != pl.String]
    figures = {}
    for name in numbers:
        column = frame[name].to_physical()
        moments = column.null_count(), column.mean(), column.std(ddof=0), column.min(), column.max()
        figures[name] = (*moments, quantiles(column))
    for name in set(frame.columns) - set(numbers):
        counts = frame[name].drop_nulls().value_counts()
        figures[name] = frame[name].null_count(), len(counts), counts.top_k(20, by="count")
    return figures


def by_one_sort(column):
    ordered = column.drop_nulls().sort()
    return ordered.gather([int(share * len(ordered)) for share in DECILES])


def by_quantile(column):
    return column.quantile(DECILES, "higher")


def described(path):
    frame = pl.read_parquet(path)
    text = [name for name, kind in frame.schema.items() if kind == pl.String]
    return frame.describe(DECILES), [frame[name].value_counts(sort=True).head(20) for name in text]


def check(ours, theirs):
    for feature in ours.datasets[0].features:
        figures = theirs[feature.path.step[0]]
        if feature.HasField("num_stats"):
            stats = feature.num_stats
            assert np.allclose([stats.mean, stats.std_dev, stats.min, stats.max], figures[1:5])
        else:
            stats = feature.string_stats
            assert abs(stats.unique / figures[1] - 1) < 0.03
            assert stats.top_values[0].frequency == figures[2]["count"].max()
        assert stats.common_stats.num_missing == figures[0]


def row(name):
    path, options = str(table_file(name)), dv.StatisticsOptions(workers=1)
    database = duckdb.connect(config={"threads": 1})
    times = race(
        {
            "ours": lambda: dv.read(path).statistics(options),
            "profile": lambda: dv.read(path).profile(options),
            "sort": lambda: polars_figures(path, by_one_sort),
            "quantile": lambda: polars_figures(path, by_quantile),
            "describe": lambda: described(path),
            "duckdb": lambda: database.execute("SUMMARIZE FROM read_parquet(?)", [path]).fetchall(),
        },
        repeat=5,
    )
    check(times["ours"].result, times["sort"].result)
    ours, best = times["ours"].cpu, min(times[way].cpu for way in ("sort", "quantile", "describe"))
    return {
        "Table": TABLES[name],
        "Our CPU s": ours,
        "Times Polars at its best": best / ours,
        "Times Polars' describe": times["describe"].cpu / ours,
        "Times DuckDB": times["duckdb"].cpu / ours,
        "A profile, CPU s": times["profile"].cpu,
    }


if __name__ == "__main__":
    pa.set_cpu_count(1)
    title = f"Statistics of Parquet, beside Polars {pl.__version__} and DuckDB {duckdb.__version__}"
    report(title, [row(name) for name in sys.argv[1:] or TABLES])
