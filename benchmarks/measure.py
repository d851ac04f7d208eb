"""Time a function, and print results as a Markdown table."""

import gc
import os
import time
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple


class Timing(NamedTuple):
    cpu: float
    wall: float
    result: Any


def cpu_seconds() -> float:
    children = os.times()
    return time.process_time() + children.children_user + children.children_system


def measure(function: Callable[[], Any], repeat: int = 3) -> Timing:
    """Return the least CPU and wall seconds of `repeat` calls. Ended child processes count."""
    cpu = wall = float("inf")
    for _ in range(repeat):
        result = None  # Frees the last one before the clock starts.
        gc.collect()
        cpu_start, wall_start = cpu_seconds(), time.perf_counter()
        result = function()
        cpu = min(cpu, cpu_seconds() - cpu_start)
        wall = min(wall, time.perf_counter() - wall_start)
    return Timing(cpu, wall, result)


def race(routes: Mapping[Any, Callable[[], Any]], repeat: int = 3) -> dict[Any, Timing]:
    """Time the routes in turns, so that a busy moment does not fall on one of them alone."""
    rounds = [{name: measure(run, 1) for name, run in routes.items()} for _ in range(repeat)]
    return {
        name: timing._replace(
            cpu=min(each[name].cpu for each in rounds), wall=min(each[name].wall for each in rounds)
        )
        for name, timing in rounds[-1].items()
    }


def report(title: str, rows: Sequence[Mapping[str, Any]]) -> None:
    """Print rows, which map column names to values, as a Markdown table."""
    columns = list(dict.fromkeys(name for row in rows for name in row))
    lines = [columns, ["---"] * len(columns)]
    lines += [[_cell(row.get(name, "")) for name in columns] for row in rows]
    print(f"\n## {title}\n")
    print("\n".join(f"| {' | '.join(line)} |" for line in lines), flush=True)


def _cell(value: Any) -> str:
    if isinstance(value, float):
        return f"{value:,.0f}" if abs(value) >= 100 else f"{value:.3g}"
    return str(value)
