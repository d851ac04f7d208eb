"""Real data cut into periods, and the incidents that are planted in it."""

import importlib.util
from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
from tensorflow_metadata.proto.v0.statistics_pb2 import DatasetFeatureStatisticsList

from tfx_dataview.demo import flights
from tfx_dataview.records.declared import Declared
from tfx_dataview.statistics.accumulator import Accumulator
from tfx_dataview.statistics.options import StatisticsOptions

Table = dict[str, pa.Array]
_IN_MAP = Declared(in_map=("facts", 1))
_KEYS = pa.list_(pa.binary())


def flight_periods(days: int) -> list[Table]:
    """The flights with their weather, a row number and a timestamp, in whole periods."""
    table = flights.load_flights().drop(columns=["day_of_year", "sched_dep_minute"])
    table["observed"] = table.observed.astype("int64") // 10**9
    table["row"] = np.arange(len(table))
    table["route"] = table[["origin", "dest"]].to_numpy().tolist()
    _add_map(table, ["distance", "air_time", "wind_speed"])
    day = pd.to_datetime(table[["year", "month", "day"]]).dt.dayofyear - 1
    return [_arrays(part) for number, part in table.groupby(day // days) if number < 365 // days]


def taxi_periods() -> list[Table]:
    """The 15,000 Chicago taxi trips that come with TFX, by quarter."""
    tfx = Path(importlib.util.find_spec("tfx").origin).parent
    table = pd.read_csv(tfx / "examples/chicago_taxi_pipeline/data/simple/data.csv")
    table["areas"] = table[["pickup_community_area"]].fillna(0).astype(int).to_numpy().tolist()
    _add_map(table, ["fare", "trip_miles", "trip_seconds"])
    quarter = pd.to_datetime(table.trip_start_timestamp, unit="s").dt.to_period("Q")
    return [_arrays(part) for _, part in table.groupby(quarter)]


def _add_map(table: pd.DataFrame, keys: list[str]) -> None:
    """Copy some columns into the map `facts`, as the columns that a proto's map gives."""
    rows = table[keys].to_numpy(float)
    table["facts.key"] = [np.array(keys)[known].tolist() for known in ~np.isnan(rows)]
    table["facts.value"] = [row[~np.isnan(row)].tolist() for row in rows]


def _arrays(table: pd.DataFrame) -> Table:
    return {name: pa.array(column, from_pandas=True) for name, column in table.items()}


def statistics_of(table: Table) -> DatasetFeatureStatisticsList:
    accumulator = Accumulator(StatisticsOptions())
    table = {n: c.cast(_KEYS) if n == "facts.key" else c for n, c in table.items()}
    fields = [pa.field(name, column.type) for name, column in table.items()]
    fields = [_IN_MAP.on(field) if field.name == "facts.value" else field for field in fields]
    accumulator.add(pa.RecordBatch.from_arrays(list(table.values()), schema=pa.schema(fields)))
    return accumulator.to_proto()


# The columns in which incidents are planted: all but times, ids and the empty ones.
FLIGHT_COLUMNS = {
    "numbers": "dep_time sched_dep_time dep_delay arr_time sched_arr_time arr_delay flight "
    "air_time distance temp wind_speed precip visib",
    "categories": "carrier origin dest",
    "lists": "route",
}
TAXI_COLUMNS = {
    "numbers": "fare tips trip_miles trip_seconds pickup_latitude pickup_longitude "
    "dropoff_latitude dropoff_longitude pickup_community_area dropoff_community_area",
    "categories": "payment_type company",
    "lists": "areas",
}


def _set(share: float, value: Callable[[pa.Array], object]) -> Callable:
    def plant(column: pa.Array, random: np.random.Generator) -> pa.Array:
        new, hit = value(column), random.random(len(column)) < share
        values = [new if h else old for old, h in zip(column.to_pylist(), hit, strict=True)]
        return pa.array(values, column.type)

    return plant


def _mapped(function: Callable[[pd.Series], pd.Series]) -> Callable:
    def plant(column: pa.Array, _: object) -> pa.Array:
        return pa.array(function(column.to_pandas()), from_pandas=True).cast(column.type, False)

    return plant


def _zero(column: pa.Array) -> object:
    return "" if pa.types.is_string(column.type) else 0


def _a_usual_value(column: pa.Array) -> object:
    values = column.drop_null().to_pylist()
    return next((value for value in values if value), values[0])


def _lose_second(values: pd.Series) -> pd.Series:
    first, second = values.value_counts().index[:2]
    return values.replace(second, first)


def _spread(values: pd.Series) -> float:
    return values.quantile(0.9) - values.quantile(0.1) or values.std()


INCIDENTS = {
    "A feature vanishes": ("numbers categories", lambda column, _: None),
    "Numbers become strings": ("numbers", lambda column, _: column.cast(pa.string())),
    "Missing in 30%": ("numbers categories", _set(0.3, lambda _: None)),
    "Zero or empty in 30%": ("numbers categories", _set(0.3, _zero)),
    "A new value in 2%": ("categories", _set(0.02, lambda _: "NEW")),
    "A common value is lost": ("categories", _mapped(_lose_second)),
    "Times 100": ("numbers", _mapped(lambda values: values * 100)),
    "-9999 in 1%": ("numbers", _set(0.01, lambda _: -9999)),
    "NaN in 1%": ("floats", _set(0.01, lambda _: np.nan)),
    "Stuck on one value": ("numbers categories", _set(1, _a_usual_value)),
    "Empty lists in 30%": ("lists", _set(0.3, lambda _: [])),
    "Shifted by the width of the middle 80%": ("numbers", _mapped(lambda v: v + _spread(v))),
}


def _as_map(maps: list[dict[str, float]]) -> Table:
    keys, values = [list(each) for each in maps], [list(each.values()) for each in maps]
    return {"facts.key": pa.array(keys), "facts.value": pa.array(values)}


def incidents(table: Table, columns: dict[str, str], seed: int) -> Iterator[tuple[str, str, Table]]:
    """Yield each incident's kind, the feature that a check should name, and the changed data."""
    random = np.random.default_rng(seed)
    groups = {group: names.split() for group, names in columns.items()}
    groups["floats"] = [n for n in groups["numbers"] if pa.types.is_floating(table[n].type)]
    yield "A feature appears", "extra", table | {"extra": table[groups["numbers"][0]]}
    for kind, (where, plant) in INCIDENTS.items():
        for name in (name for group in where.split() for name in groups[group]):
            changed = table | {name: plant(table[name], random)}
            if changed[name] is None or not changed[name].equals(table[name]):
                yield kind, name, {n: column for n, column in changed.items() if column is not None}
    maps = list(zip(table["facts.key"].to_pylist(), table["facts.value"].to_pylist(), strict=True))
    maps = [dict(zip(*each, strict=True)) for each in maps]
    yield "A map key appears", "facts", table | _as_map([each | {"new": 1.0} for each in maps])
    for lost in sorted({key for each in maps for key in each}):
        rest = [{key: value for key, value in each.items() if key != lost} for each in maps]
        yield "A map key vanishes", "facts", table | _as_map(rest)
    kept = pa.array(random.random(len(table[groups["lists"][0]])) < 0.4)
    yield "60% of the records are lost", "", {n: c.filter(kept) for n, c in table.items()}
