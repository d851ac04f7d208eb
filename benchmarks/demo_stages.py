"""`tfx-dataview demo --full`, in a new process: the CPU time of each stage, and the model's score.

Each argument is the `src` folder of another checkout to run first and compare with.
"""

import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path

from measure import cpu_seconds, report


def run_demo(out: Path) -> None:
    from tfx_dataview.demo import progress, run

    found, finish = {}, progress.Stages.finish

    def timed(stages: progress.Stages, *mark: str) -> None:
        found.setdefault(stages.current or "Read the flights", cpu_seconds() - sum(found.values()))
        finish(stages, *mark)

    progress.Stages.finish = timed
    run.run_demo(out, 1)
    found["All"] = cpu_seconds()

    from tfx_dataview.demo import results

    score = results.scores(results.newest(out / "pipeline/DataViewEvaluator/evaluation"))[0]
    print(json.dumps({**found, "AUC": f"{score.auc:.4f}", "Log loss": f"{score.log_loss:.4f}"}))


def in_new_process(source: str = "") -> dict[str, float | str]:
    path = os.pathsep.join(filter(None, [source, os.environ.get("PYTHONPATH")]))
    with tempfile.TemporaryDirectory() as out:
        printed = subprocess.check_output(
            [sys.executable, __file__, "--out", out], env={**os.environ, "PYTHONPATH": path}
        )
    return json.loads(printed.splitlines()[-1])


def main(others: list[str]) -> None:
    runs = {source: in_new_process(source) for source in others} | {"CPU s": in_new_process()}
    stages = dict.fromkeys(stage for run in runs.values() for stage in run)
    rows = [{"Stage": s} | {name: run.get(s, "") for name, run in runs.items()} for s in stages]
    report("The demo on all flights", rows)


if __name__ == "__main__":
    if sys.argv[1:2] == ["--out"]:
        run_demo(Path(sys.argv[2]))
    else:
        main(sys.argv[1:])
