"""How statistics scale: with workers, with ten times the records, and down to a hundred."""

import json
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import tfx_dataview as dv
from measure import measure, report
from statistics_data import copies, folder


def statistics(files: Path, workers: int | None):
    return dv.read(files).statistics(dv.StatisticsOptions(workers=workers))


def exact_figures(result) -> list:
    (dataset,) = result.datasets
    return [
        (
            dataset.num_examples,
            getattr(f, f.WhichOneof("stats")).common_stats,
            f.num_stats.min,
            f.num_stats.max,
            f"{f.num_stats.mean:.9g} {f.num_stats.std_dev:.9g}",
            f.string_stats.top_values[:1],
        )
        for f in dataset.features
    ]


def compare_workers(title: str, files: Path, repeat: int) -> dict:
    one, two = (measure(lambda n=n: statistics(files, n), repeat) for n in (1, 2))
    assert exact_figures(one.result) == exact_figures(two.result)
    return {
        "Data": title,
        "1 worker, wall s": one.wall,
        "2 workers, wall s": two.wall,
        "Ratio": one.wall / two.wall,
        "2 workers, CPU s": two.cpu,
    }


def in_new_process(files: Path, workers: int | None) -> dict:
    """Return the best of three processes that each make one call, after the imports."""
    command = [sys.executable, __file__, str(files), json.dumps(workers)]
    runs = [json.loads(subprocess.check_output(command)) for _ in range(3)]
    return {name: min(run[name] for run in runs) for name in runs[0]}


def one_call(files: str, workers: str) -> None:
    start = time.perf_counter()
    import tfx_dataview.readers.read
    import tfx_dataview.statistics.engine  # noqa: F401

    imports = time.perf_counter() - start
    cpu, wall, result = measure(lambda: statistics(Path(files), json.loads(workers)), repeat=1)
    # Unlike getrusage, this does not start from the parent's peak.
    peak = int(Path("/proc/self/status").read_text().split("VmHWM:")[1].split()[0]) / 1024
    records = result.datasets[0].num_examples
    print(
        json.dumps({"imports": imports, "cpu": cpu, "wall": wall, "MB": peak, "records": records})
    )


def compare_sizes(title: str, small: Path, large: Path, workers: int) -> dict:
    one, ten = in_new_process(small, workers), in_new_process(large, workers)
    assert ten["records"] == 10 * one["records"]
    return {
        "Data": title,
        "Workers": workers,
        "Peak MB": one["MB"],
        "Peak MB, 10x": ten["MB"],
        "Memory ratio": ten["MB"] / one["MB"],
        "CPU s": one["cpu"],
        "CPU s, 10x": ten["cpu"],
        "Time ratio": ten["cpu"] / one["cpu"],
    }


def first_call(title: str, files: Path) -> dict:
    run = in_new_process(files, None)
    return {"Data": title, "Imports s": run["imports"], "Wall s": run["wall"], "CPU s": run["cpu"]}


def main(scratch: Path) -> None:
    (file,) = folder("examples").iterdir()
    flights, tenfold, hundred = file.read_bytes(), scratch / "tenfold", scratch / "hundred"
    with tenfold.open("wb") as output:
        output.writelines([flights] * 10)
    end = 0
    for _ in range(100):
        end += 16 + int.from_bytes(flights[end : end + 8], "little")
    hundred.write_bytes(flights[:end])

    rows = [
        compare_workers("Flights as Examples", file, 7),
        compare_workers("Ten copies of them", tenfold, 3),
        compare_workers("Flights as Examples, gzip", folder("examples-gzip"), 7),
        compare_workers("Flights as SequenceExamples", folder("sequences"), 7),
        compare_workers("A million unique ids", folder("ids"), 7),
        compare_workers("500 columns, 10,000 rows", folder("wide"), 3),
        compare_workers("500 columns, ten files of them", copies("wide", 10, scratch / "wide"), 3),
    ]
    report("Two workers against one", rows)
    pairs = {"Flights": (file, tenfold), "A million unique ids": (folder("ids"), folder("ids-x10"))}
    rows = [compare_sizes(title, *pair, n) for title, pair in pairs.items() for n in (1, 2)]
    report("Ten times the records", rows)
    rows = [first_call("100 flights", hundred), first_call("336,776 flights", file)]
    report("The first call in a process", rows)


if __name__ == "__main__":
    if sys.argv[1:]:
        one_call(*sys.argv[1:])
    else:
        with tempfile.TemporaryDirectory() as temporary:
            main(Path(temporary))
