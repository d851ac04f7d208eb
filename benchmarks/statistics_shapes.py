"""Statistics of awkward shapes of data, each beside a plain one, and at ten times the records."""

import sys
import tempfile
from pathlib import Path

import numpy as np

import tfx_dataview as dv
from measure import measure, report
from statistics_data import example_of, folder
from tfx_dataview.demo.flights import write_records
from tfx_dataview.records.source import Source


def repeated(records, copies, into, files=1):
    """Write the records so many times over, in so many files."""
    write_records(into / "one", records)
    data, ends = (into / "one").read_bytes(), np.cumsum([0, *(len(r) + 16 for r in records)])
    (into / "one").unlink()
    edges = ends[np.linspace(0, len(records), files + 1).astype(int)]
    for copy in range(copies):
        for number in range(files):
            name = f"part-{copy}-{number}" if files > 1 else "part"
            with open(into / name, "ab") as file:
                file.write(data[edges[number] : edges[number + 1]])
    return into


def sparse(names):
    rng = np.random.default_rng(0)
    rows = (rng.choice(names, 50, replace=False).tolist() for _ in range(10_000))
    return [example_of({f"f{n:05}": int(rng.integers(100)) for n in row}) for row in rows]


def embeddings():
    rng = np.random.default_rng(0)
    rows = rng.normal(size=(10_000, 768)).tolist()
    return [example_of({"id": number, "embedding": row}) for number, row in enumerate(rows)]


def flights(count=None):
    batches = Source(list(folder("examples").iterdir())).raw_batches()
    return [record for batch in batches for record in batch.to_list()][:count]


# Records, how many copies of them are the usual size, in how many files each, and the options.
SHAPES = {
    "50 of 100 names": (lambda: sparse(100), 5, 1, {}),
    "50 of 10,000 names": (lambda: sparse(10_000), 5, 1, {}),
    "10 slices, one file": (lambda: flights(10_000), 1, 1, {"slice_by": ["day"]}),
    "10 slices, 20 records a file": (lambda: flights(10_000), 1, 500, {"slice_by": ["day"]}),
    "A sample, 5 records a file": (lambda: flights(10_000), 1, 2000, {"sample_rate": 0.5}),
    "No slices": (flights, 1, 1, {}),
    "105 slices": (flights, 1, 1, {"slice_by": ["dest"]}),
    "Embeddings of 768 floats": (embeddings, 1, 1, {}),
}


def row(title):
    make, copies, files, options = SHAPES[title]
    records, seconds = make(), []
    for factor in 1, 10:
        with tempfile.TemporaryDirectory() as scratch:
            data = repeated(records, copies * factor, Path(scratch), files)
            chosen = dv.StatisticsOptions(workers=1, **options)
            timing = measure(
                lambda d=data, o=chosen: dv.read(d).statistics(o), 2 if factor < 2 else 1
            )
        counted = timing.result.datasets[0].num_examples / options.get("sample_rate", 1)
        assert abs(counted / (len(records) * copies * factor) - 1) < 0.05 * bool(options) + 1e-9
        seconds.append(timing.cpu)
    count = len(records) * copies
    return {
        "Data": title,
        "Records": f"{count:,}",
        "CPU s": seconds[0],
        "At ten times": seconds[1],
        "µs for each further record": (seconds[1] - seconds[0]) / (9 * count) * 1e6,
    }


if __name__ == "__main__":
    titles = [title for title in SHAPES if any(word in title for word in sys.argv[1:] or [""])]
    report("Statistics on one core", list(map(row, titles)))
