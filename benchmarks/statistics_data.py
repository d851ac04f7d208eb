"""The data of the statistics benchmarks, beyond the flights. It is written once under data/."""

import os
import shutil
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path

import numpy as np

import flights_data
from flights_data import DATA


def folder(name: str) -> Path:
    """Return the folder of a data set: one of this module, or a form of the flights."""
    if name in flights_data.NAMES:
        return flights_data.folder(name)
    if not (DATA / name).exists():
        subprocess.run([sys.executable, __file__, name], check=True)
    return DATA / name


def _wide(random: np.random.Generator) -> Iterator[dict]:
    """10,000 rows of 200 floats, 200 integers and 100 strings. A value in twenty is missing."""
    for _ in range(10_000):
        row = {f"float_{i}": v for i, v in enumerate(random.normal(size=200).tolist())}
        row |= {f"int_{i}": v for i, v in enumerate(random.geometric(0.01, 200).tolist())}
        row |= {f"word_{i}": b"w%d" % v for i, v in enumerate(random.geometric(0.1, 100))}
        kept = random.random(500) > 0.05
        yield {name: value for (name, value), keep in zip(row.items(), kept, strict=True) if keep}


def _long_strings(random: np.random.Generator) -> Iterator[dict]:
    """50,000 texts of 0.5 to 8 kB, all different."""
    text = bytes(random.choice(list(b"etaoinshrdlu   "), 1 << 20).astype(np.uint8))
    for number in range(50_000):
        start, size = random.integers(len(text) - 8000), random.integers(500, 8000)
        yield {"text": b"%d " % number + text[start : start + size], "label": number % 2}


def _ids(random: np.random.Generator, millions: int) -> Iterator[bytes]:
    """A string id and an integer id, which never repeat but for one string in a thousand."""
    # Protobuf would take minutes over ten million, so one record's bytes are overwritten.
    template = example_of({"id": b"x" * 16, "number": 2**62})
    text, varint = template.index(b"x" * 16), template.index(b"\x80" * 8)
    digits = np.frombuffer(b"0123456789abcdef", np.uint8)
    for _ in range(millions):
        records = np.tile(np.frombuffer(template, np.uint8), (1_000_000, 1))
        records[:, text : text + 16] = random.choice(digits, (1_000_000, 16))
        records[::1000, text : text + 16] = digits
        records[:, varint : varint + 8] = random.integers(128, 256, (1_000_000, 8))
        yield from map(bytes, records)


def example_of(row: dict) -> bytes:
    from tensorflow.core.example.example_pb2 import Example

    example = Example()
    for name, value in row.items():
        values = value if isinstance(value, list) else [value]
        kind = {bytes: "bytes_list", float: "float_list", int: "int64_list"}[type(values[0])]
        getattr(example.features.feature[name], kind).value.extend(values)
    return example.SerializeToString()


def _write(name: str) -> None:
    from tfx_dataview.demo.flights import write_records

    partial = DATA / f".{name}-{os.getpid()}"
    random = np.random.default_rng(0)
    records = {
        "wide": map(example_of, _wide(random)),
        "long-strings": map(example_of, _long_strings(random)),
        "ids": _ids(random, 1),
        "ids-x10": _ids(random, 10),
    }[name]
    write_records(partial / "part-0.tfrecord", records)
    partial.rename(DATA / name)


def _orders(random: np.random.Generator) -> dict:
    """Order lines. Their text goes from a few values to one for every few rows."""
    rows = 456_000

    def text(form: str, count: int) -> np.ndarray:
        return np.array([form.format(n) for n in range(count)])[random.zipf(1.2, rows) % count]

    product = random.zipf(1.1, rows) % 4000
    return {
        "order": np.char.add("O", (np.arange(rows) // 6 + 500_000).astype(str)),
        "product": np.char.add("P", product.astype(str)),
        "description": np.char.add("A set of assorted articles, number ", product.astype(str)),
        "customer": text("customer-{:06}", 15_000),
        "city": text("City {}", 900),
        "country": text("C{}", 40),
        "platform": text("platform {}", 3),
        "payment": text("method {}", 6),
        "campaign": text("autumn-sale-{}", 120),
        "time": np.sort(random.integers(1_700_000_000, 1_730_000_000, rows)),
        "quantity": random.geometric(0.2, rows),
        "price": np.round(np.exp(random.normal(2, 1, 4000)), 2)[product],
        "discount": random.choice([0, 0, 0, 0.1, 0.25], rows),
        "score": random.normal(size=rows),
        "returned": random.binomial(1, 0.05, rows),
    }


def _columns(random: np.random.Generator) -> dict:
    """160 floats, 160 integers and 80 strings."""
    rows = 40_000
    columns = {f"float_{n}": random.normal(size=rows) for n in range(160)}
    columns |= {f"int_{n}": random.geometric(0.01, rows) for n in range(160)}
    words = np.array([f"w{n}" for n in range(200)])
    return columns | {f"word_{n}": words[random.geometric(0.1, rows) % 200] for n in range(80)}


def table_file(name: str) -> Path:
    """Return a Parquet file, as pyarrow writes it by default."""
    import pyarrow as pa
    import pyarrow.parquet as pq

    from tfx_dataview.demo.flights import load_table

    path, random = DATA / f"{name}.parquet", np.random.default_rng(0)
    if not path.exists():
        columns = {
            "orders": _orders,
            "columns": _columns,
            "floats": lambda _: {f"float_{n}": random.normal(size=40_000) for n in range(400)},
            "flights": lambda _: load_table("flights"),
        }[name](random)
        DATA.mkdir(exist_ok=True)
        pq.write_table(pa.table(columns), path)
    return path


def copies(name: str, count: int, into: Path) -> Path:
    """Fill a folder with `count` copies of a data set's file."""
    into.mkdir(parents=True)
    (file,) = folder(name).iterdir()
    for number in range(count):
        shutil.copy(file, into / f"{number}-{file.name}")
    return into


if __name__ == "__main__":
    for wanted in sys.argv[1:]:
        _write(wanted)
