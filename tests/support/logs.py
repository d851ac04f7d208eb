"""Made-up days of a search log, and faults to plant in any table. The benchmarks use them too."""

import datetime
import functools
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

MONDAY = datetime.date(2026, 1, 5)


class Log(NamedTuple):
    """How the world behaves."""

    seed: int = 0
    rows: int = 3000
    weekend: float = 0.5  # Its share of a weekday's traffic. It also has another mix.
    growth: float = 0.0  # Each day.
    group: int = 1  # How many rows a visit has, on average. They share its user and its time.

    def day(self, date):
        random = np.random.default_rng([self.seed, date.toordinal()])
        number, is_weekend = (date - MONDAY).days, date.weekday() >= 5
        size = self.rows * (1 + self.growth) ** number * random.lognormal(0, 0.04)
        visits = random.poisson(size * (self.weekend if is_weekend else 1) / self.group)
        lines = 1 + random.negative_binomial(1, 1 / self.group, visits)
        visit = np.repeat(np.arange(visits), lines)
        rows = len(visit)

        def of_visit(values, shares):
            return random.choice(values, visits, p=np.divide(shares, np.sum(shares)))[visit]

        platform = of_visit(["web", "ios", "android"], [30, 40, 30] if is_weekend else [55, 25, 20])
        countries = ["US", "DE", "GB", "FR", *(f"X{letter}" for letter in "ABCDEFGHIJKLMNOP")]
        country = of_visit(countries, [40, 20, 15, 10, *(8 / 1.9**n for n in range(16))])
        hours = np.sort(random.normal(15 if is_weekend else 13, 5, visits) % 24)[visit]
        start = np.datetime64(date, "s")
        product = random.zipf(1.3, rows) % 2000
        words = np.array(["red", "café", "wool", "größe", "large", "desk", "lamp", "blue"])
        title = functools.reduce(
            np.char.add,
            [words[product % 8], " ", words[product // 8 % 8], " ", product.astype(str)],
        )
        price = np.exp(3 + np.sin(product * 12.9) + 0.1 * is_weekend + random.normal(0, 0.3, rows))
        has_coupon = random.random(visits)[visit] < np.where(platform == "web", 0.1, 0.4)
        return pa.table(
            {
                "time": start + (hours * 3600).astype("timedelta64[s]"),
                "visit": 10**6 * (number + 400) + visit,
                "user": np.char.add("u", (random.zipf(1.2, visits) % 50_000).astype(str))[visit],
                "platform": platform,
                "country": country,
                "query": np.char.add("q", (random.zipf(1.4, rows) % 80).astype(str)),
                "sku": np.char.add("P-", product.astype(str)),
                "title": title,
                "price": price.round(2),
                "coupon": pa.array(random.choice([5.0, 10.0, 20.0], rows), mask=~has_coupon),
                "orders_per_day": random.poisson(3, visits)[visit],
                "file_bytes": random.lognormal(21.4, 0.15, rows).astype(int),
                "score": random.normal(0.01 * random.normal(), 1, rows),
                "weekday": np.full(rows, date.weekday()),
                "release": np.full(rows, f"v{(number + 400) // 17}"),
                "clicked": (random.random(rows) < np.where(platform == "web", 0.12, 0.09)).astype(
                    int
                ),
            }
        )

    def days(self, count, first=MONDAY):
        dates = (first + datetime.timedelta(n) for n in range(count))
        return {date: self.day(date) for date in dates}


class Columns(NamedTuple):
    """Where faults are planted: all columns but times, ids and those that are mostly empty."""

    numbers: str
    categories: str
    texts: str = ""
    time: str = ""
    slice_by: str = ""
    amount: str = ""
    label: str = ""


COLUMNS = Columns(
    "price orders_per_day file_bytes score",
    "platform country query",
    "sku title",
    "time",
    "platform",
    "price",
    "clicked",
)


def replaced(table, name, values, where=None):
    """Return the table with other values in a column: in all rows, or `where` a mask is true."""
    column = table[name].combine_chunks()
    if where is not None:
        values = pc.if_else(
            where,
            values if isinstance(values, pa.Array) else pa.scalar(values, column.type),
            column,
        )
    return table.set_column(table.schema.get_field_index(name), name, values)


def times(table, name, factor, where=None):
    return replaced(table, name, pc.multiply(table[name].combine_chunks(), factor), where)


def is_value(table, name, value):
    return pc.fill_null(pc.equal(table[name].combine_chunks(), value), False)


def _ranked(table, name):
    counts = pc.value_counts(table[name].drop_null())
    order = np.argsort(-counts.field(1).to_numpy(), kind="stable")
    return counts.field(0).take(order).to_pylist()


def _of_numbers(table, name, some):
    column = table[name].combine_chunks()
    yield "Numbers become strings", replaced(table, name, column.cast(pa.string()))
    yield "Times 100", times(table, name, 100)
    yield "-9999 in 1%", replaced(table, name, -9999, some(0.01))
    if pa.types.is_floating(column.type):
        yield "NaN in 1%", replaced(table, name, float("nan"), some(0.01))
    low, high = pc.quantile(column, [0.1, 0.9], interpolation="nearest")
    yield (
        "Shifted by the width of the middle 80%",
        replaced(table, name, pc.add(column, pc.subtract(high, low))),
    )


def _of_categories(table, name, some):
    first, second, *_ = *_ranked(table, name), None
    yield "A new value in 5%", replaced(table, name, "NEW", some(0.05))
    if second is not None:
        yield (
            "The second value is lost",
            replaced(table, name, first, is_value(table, name, second)),
        )


def _of_texts(table, name, _):
    values = table[name].to_pylist()
    yield "Text changes its case", replaced(table, name, pc.utf8_swapcase(table[name]))
    garbled = [value and value.encode().decode("latin-1") for value in values]
    yield "Text is read as Latin-1", replaced(table, name, pa.array(garbled))


def _of_the_day(table, columns, earlier, some):
    yield "60% of the records are lost", table.filter(some(0.4))
    yield "The day is delivered twice", pa.concat_tables([table, table])
    yield "Yesterday's files", earlier[-1]
    if len(earlier) >= 21:
        yield "Files three weeks old", earlier[-21]
    if columns.time:
        ordered = table.sort_by(columns.time)
        yield "Only the first half", ordered[: len(table) // 2]
        yield (
            "A third is missing in the middle",
            pa.concat_tables([ordered[: len(table) // 3], ordered[2 * len(table) // 3 :]]),
        )


def faults(table, columns, earlier, seed):
    """Yield each fault's title, the features of which a check should name one, and the data."""
    random = np.random.default_rng(seed)

    def some(share):
        return pa.array(random.permutation(len(table)) < round(share * len(table)))

    found = [("A feature appears", ["extra"], table.append_column("extra", table[0]))]
    found += [
        (title, [None], changed) for title, changed in _of_the_day(table, columns, earlier, some)
    ]
    for name in f"{columns.numbers} {columns.categories}".split():
        zero = "" if pa.types.is_string(table[name].type) else 0
        usual = next((value for value in table[name].to_pylist() if value), zero)
        own = {
            "A feature vanishes": table.drop([name]),
            "Missing in 30%": replaced(table, name, None, some(0.3)),
            "Zero or empty in 30%": replaced(table, name, zero, some(0.3)),
            "Stuck on one value": replaced(table, name, usual, some(1)),
        }
        found += [(title, [name], changed) for title, changed in own.items()]
    for names, plant in zip(columns, (_of_numbers, _of_categories, _of_texts), strict=False):
        found += [
            (title, [n], changed) for n in names.split() for title, changed in plant(table, n, some)
        ]
    if len(texts := columns.texts.split()) == 2:
        swapped = replaced(replaced(table, texts[0], table[texts[1]]), texts[1], table[texts[0]])
        found.append(("Two text columns swap", texts, swapped))
    if columns.slice_by:
        # The second largest slice, unless it has under a tenth of the rows.
        slices = (
            is_value(table, columns.slice_by, value)
            for value in _ranked(table, columns.slice_by)[1::-1]
        )
        where = next(mask for mask in slices if pc.mean(mask).as_py() >= 0.1)
        amount, label = columns.amount, columns.label
        found.append(("Times 3 in one slice", [amount], times(table, amount, 3, where)))
        found.append(("Missing in one slice", [amount], replaced(table, amount, None, where)))
        if label:
            found.append(
                ("No positive label in one slice", [label], replaced(table, label, 0, where))
            )
    if columns.label:
        found.append(
            (
                "The label's rate falls by 60%",
                [columns.label],
                replaced(table, columns.label, 0, some(0.6)),
            )
        )
    return [each for each in found if not each[2].equals(table)]
