"""Runs the demo and prints what came of it."""

from __future__ import annotations

import atexit
import gc
import os
import traceback
from pathlib import Path

import pandas as pd

from tfx_dataview.demo import flights
from tfx_dataview.demo.progress import Stages, stages
from tfx_dataview.errors import ArgumentError, DataViewError

_LOG = "demo.log"


def run_demo(out: Path, every_nth_day: int) -> None:
    """Run the pipeline in the folder `out`, on the flights of every nth day of the year."""
    out = out.absolute()
    if out.exists() and not (out / _LOG).exists() and (out.is_file() or any(out.iterdir())):
        raise ArgumentError(f"{out} holds other files. Choose a new or empty folder with --out.")
    table = flights.load_flights(every_nth_day)
    out.mkdir(parents=True, exist_ok=True)
    with stages(out / _LOG) as shown:
        try:
            summary = _run(table, out, shown)
        except Exception as error:
            traceback.print_exc()
            raise DataViewError(
                f"{shown.current} failed: {error}\nThe whole log is in {out / _LOG}."
            ) from error
    days = "all days" if every_nth_day == 1 else f"one day in {every_nth_day}; --full takes all"
    print(f"\n{len(table):,} flights from New York in 2013 ({days}).")
    print("\n".join(summary))


def _run(table: pd.DataFrame, out: Path, shown: Stages) -> list[str]:
    os.environ["PIP_NO_INDEX"] = "1"  # TFX installs local wheels, and pip would look for updates.
    # TensorFlow and Beam make millions of lasting objects, which Python would keep searching,
    # and at the end take seconds to free.
    gc.set_threshold(100_000)
    atexit.register(gc.freeze)
    shown.begin("Import TensorFlow and TFX")
    from absl import logging
    from tfx.orchestration.local.local_dag_runner import LocalDagRunner

    from tfx_dataview.demo import pipeline, results
    from tfx_dataview.module_files.flights_transform import LATE_MINUTES

    shown.begin("Write flights as protos")
    splits = pipeline.split_by_day(table)
    records = pipeline.write_splits(splits, out)

    shown.begin("Package the modules")
    logging.set_verbosity(logging.INFO)
    LocalDagRunner().run(pipeline.create_pipeline(out))

    shown.begin("Call the pushed model")
    root = out / "pipeline"
    model = results.newest(out / "serving")
    guess = float((splits["train"].arr_delay.dropna() >= LATE_MINUTES).mean())
    statistics = results.newest(root / "DataViewStatisticsGen" / "statistics")
    check = results.newest(root / "DataViewValidator" / "anomalies")
    return [
        f"They were logged as {records:,} nested protos, one for each aircraft and day.",
        "Each was checked against its message type, and the data passed before training began.",
        "",
        f"Will a flight arrive {LATE_MINUTES} minutes late or more? On days held out of training:",
        f"  {'from':5}{'flights':>9}{'AUC':>8}{'baseline':>10}{'log loss':>12}{'baseline':>10}",
        *(
            f"  {score.name or 'all':5}{score.flights:9,}{score.auc:8.3f}{0.5:10.3f}"
            f"{score.log_loss:12.3f}{score.constant_log_loss(guess):10.3f}"
            for score in results.scores(results.newest(root / "DataViewEvaluator" / "evaluation"))
        ),
        f"The baseline gives every flight the training days' rate, {guess:.0%}.",
        "",
        *results.one_prediction(model, pipeline.records_file(out, "eval")),
        "",
        f"Pushed model       {model}",
        f"Statistics report  {statistics / 'report.html'}",
        f"Data check         {check / 'report.html'}",
        f"All artifacts      {root}",
        f"Log                {out / _LOG}",
    ]
