"""A project that `init` writes, on days of about 2,000 protos: the CPU time of its second day.

That run checks the day, trains on both, and compares the model with the first day's. Then it is
run again with nothing changed. Each argument is the `src` folder of another checkout to compare
with, which writes its own project.
"""

import collections
import json
import os
import runpy
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

from measure import cpu_seconds, measure, report

_FLIGHT_DAYS = 3  # So many real days make one of ours.


def write_day(number: int, logs: Path) -> None:
    from tfx_dataview.demo import flights

    table = flights.load_flights().query("month == 9")
    chosen = table[table.day.isin(range(16 + number, 16 + 2 * _FLIGHT_DAYS, 2))]
    flights.write_records(logs / f"2013-09-{16 + number}/part-0", flights.aircraft_days(chosen))


def run_project(script: str, stages_file: str) -> None:
    """Run the script in this process, and note the CPU time of each component."""
    from absl import logging

    found: dict[str, float] = collections.defaultdict(float)
    current, log = "Import, and package the modules", logging.info

    def watched(message: Any, *arguments: Any, **options: Any) -> None:
        nonlocal current
        if message in ("Component %s is running.", "Component %s is finished."):
            found[current] += cpu_seconds() - sum(found.values())
            current = arguments[0] if "running" in message else "Between and after components"
        log(message, *arguments, **options)

    logging.info = watched
    sys.argv, sys.path[0] = [script], os.path.dirname(script)
    try:
        runpy.run_path(script, run_name="__main__")
    finally:
        found[current] += cpu_seconds() - sum(found.values())
        Path(stages_file).write_text(json.dumps(found))


def two_days(folder: Path, source: str = "") -> dict[str, Any]:
    from tfx_dataview import module_files

    path = os.pathsep.join(filter(None, [source, os.environ.get("PYTHONPATH")]))

    def python(*arguments: Any) -> str:
        environment = {**os.environ, "PYTHONPATH": path, "PIP_NO_INDEX": "1"}
        done = subprocess.run(
            [sys.executable, *arguments], cwd=folder, env=environment, capture_output=True
        )
        assert done.returncode == 0, done.stderr.decode()[-3000:]
        return done.stdout.decode()

    script, stages = folder / "project/run_local.py", folder / "stages.json"
    write_day(0, folder / "logs")
    python(
        *("-c", "from tfx_dataview.cli import main; exit(main())"),
        *("init", "project", "--data", "logs"),
        *("--descriptor-set", Path(module_files.__file__).with_name("flights.proto")),
        *("--message", "AircraftDay", "--label", "legs.arr_delay", "--exclude", "legs.dep_delay"),
    )
    python(script)
    write_day(1, folder / "logs")
    day = measure(lambda: python(Path(__file__).resolve(), "--run", script, stages), repeat=1)
    print(day.result, file=sys.stderr)  # The model's scores.
    again = measure(lambda: python(script), repeat=1)
    found = json.loads(stages.read_text())
    return found | {"Exit": day.cpu - sum(found.values()), "The day": day.cpu, "A rerun": again.cpu}


def main(others: list[str]) -> None:
    runs = {}
    for source in (*map(os.path.abspath, others), ""):
        with tempfile.TemporaryDirectory() as folder:
            runs[source or "CPU s"] = two_days(Path(folder), source)
    stages = dict.fromkeys(stage for run in runs.values() for stage in run)
    rows = [{"Stage": s} | {name: run.get(s, "") for name, run in runs.items()} for s in stages]
    report("A daily run", rows)


if __name__ == "__main__":
    if sys.argv[1:2] == ["--run"]:
        run_project(*sys.argv[2:])
    else:
        main(sys.argv[1:])
