"""What a check that passes costs, as a multiple of computing the statistics alone."""

import subprocess
import sys
import tempfile
from pathlib import Path

import flights_data
import tfx_dataview as dv
from measure import measure, report
from tfx_dataview.demo import flights

PERIODS = 6
WEEK = 20


def command(*arguments: object) -> None:
    program = [sys.executable, "-m", "tfx_dataview.cli", *map(str, arguments)]
    subprocess.run(program, check=True, stdout=subprocess.DEVNULL)


def stored(folder: Path, name: str, path: Path, **options: float) -> Path:
    statistics = dv.read(path).statistics(dv.StatisticsOptions(**options))
    (folder / name).write_bytes(statistics.SerializeToString())
    return folder / name


def costs(title: str, data: Path, baseline: list[Path]) -> dict[str, object]:
    flags = [part for path in baseline for part in ("--baseline", path)]
    result = dv.validate(data, baseline)
    assert result.passed, result
    alone, checked, stats, validate = (
        measure(function, repeat=5).cpu
        for function in (
            lambda: dv.read(data).statistics(),
            lambda: dv.validate(data, baseline),
            lambda: command("stats", data),
            lambda: command("validate", data, *flags),
        )
    )
    return {
        "Data": title,
        "Examples": f"{result.statistics.datasets[0].num_examples:,}",
        "statistics(), s": alone,
        "dv.validate, s": checked,
        "Ratio": checked / alone,
        "stats, s": stats,
        "validate, s": validate,
        "Ratio of commands": validate / stats,
    }


def main(folder: Path) -> None:
    table = flights.load_table("flights")
    week_of = table.time_hour.str[:10].rank(method="dense").sub(1) // 7
    weeks = [folder / f"week-{n}" for n in range(WEEK - PERIODS, WEEK + 1)]
    for number, path in enumerate(weeks, WEEK - PERIODS):
        flights.write_records(path, flights.flat_examples(table[week_of == number]))
    past_weeks = [stored(folder, f"{path.name}.pb", path) for path in weeks[:-1]]
    # There is only one year, so samples of it stand for the years before.
    year = flights_data.folder("examples")
    past_years = [
        stored(folder, f"year-{n}.pb", year, sample_rate=0.5 + n / 20) for n in range(PERIODS)
    ]
    rows = [costs("A year of flights", year, past_years), costs("A week", weeks[-1], past_weeks)]
    report(f"A check that passes, against {PERIODS} periods of stored statistics", rows)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(scratch))
