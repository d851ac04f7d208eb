"""The model that `init` writes, unedited, beside scikit-learn's boosted trees, on a later day.

Each project runs as a whole pipeline. The trees get the fields that `init` chose, and the records
that the model trained and stopped by. They are fitted with their defaults, and again with early
stopping and up to 1,000 rounds; each figure is the better of the two on the later day.
"""

import argparse
import itertools
import runpy
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import tensorflow as tf
from sklearn import ensemble, metrics
from tfx_bsl.coders.tf_graph_record_decoder import load_decoder

import first_model_data as data
from measure import report
from tfx_dataview.demo.flights import write_records

SETS = {
    "flights": data.late_flights,
    "taxi": data.taxi_tips,
    "lists": data.ranking_lists,
    "search": data.search_logs,
}
MOST_CATEGORIES = 254  # The trees take no more. The rest become one.


def run_project(case: data.Case, folder: Path) -> Path:
    """Return the artifacts of a new project's run."""
    write_records(folder / "data/part", case.past)
    project = folder / "project"
    for command in (
        ["-m", "tfx_dataview.cli", "init", project, "--data", folder / "data", *case.flags],
        [project / "run_local.py", "--no-push"],
    ):
        subprocess.run([sys.executable, *command], check=True, stdout=sys.stderr)
    return project / "output/local/artifacts"


def table_of(decoded: dict[str, Any], plan: dict[str, Any], dots: bool) -> pd.DataFrame:
    """Return a column for each field, with its first value, and for each place of a vector."""

    def padded(name: str, width: int = 1) -> np.ndarray:
        field = decoded[name]
        if field.dtype != tf.string:
            field = tf.cast(field, tf.float64)
        if isinstance(field, tf.Tensor):
            return field.numpy()[:, None]
        absent = b"" if field.dtype == tf.string else np.nan
        return field.merge_dims(1, -1).to_tensor(absent, shape=[None, width]).numpy()

    names = [plan["LABEL"], *plan["NUMBERS"], *plan["CATEGORIES"], "record_index"]
    columns = {name: padded(name)[:, 0] for name in names if name in decoded}
    for name, ticks in plan["TIMES"].items():
        columns |= plan["calendar_parts"](padded(name)[:, 0] // ticks)
    vectors = {name: padded(name, length) for name, length in plan["VECTORS"].items()}
    for name, vector in vectors.items():
        columns |= {f"{name} {place}": values for place, values in enumerate(vector.T)}
    for a, b in itertools.combinations(vectors if dots else [], 2):
        columns[f"{a} times {b}"] = (vectors[a] * vectors[b]).sum(1)
    return pd.DataFrame(columns)


def by_trees(past: pd.DataFrame, later: pd.DataFrame, plan: dict[str, Any]) -> list[np.ndarray]:
    past = past.dropna(subset=plan["LABEL"])
    labels, unused = past[plan["LABEL"]], [plan["LABEL"], "record_index"]
    past, later = (each.drop(columns=unused, errors="ignore") for each in (past, later))
    for name in plan["CATEGORIES"]:
        common = past[name].value_counts().index[:MOST_CATEGORIES]
        past[name], later[name] = (common.get_indexer(each[name]) + 1 for each in (past, later))
    predictions = []
    for options in ({}, {"early_stopping": True, "max_iter": 1000}):
        options |= {"categorical_features": plan["CATEGORIES"] or None, "random_state": 0}
        if plan["TASK"] == "number":
            trees = ensemble.HistGradientBoostingRegressor(**options).fit(past, labels)
            predictions.append(trees.predict(later))
        else:
            trees = ensemble.HistGradientBoostingClassifier(**options).fit(past, labels)
            predictions.append(trees.predict_proba(later)[:, 1])
    return predictions


def ndcg(later: pd.DataFrame, label: str, scores: np.ndarray) -> float:
    """By scikit-learn, over the lists that have a gain."""
    lists = later.assign(score=scores).dropna(subset=label).groupby("record_index")
    return np.mean(
        [
            metrics.ndcg_score([each[label]], [each.score], k=10) if len(each) > 1 else 1
            for _, each in lists
            if each[label].max() > 0
        ]
    )


def figures(later: pd.DataFrame, plan: dict[str, Any], scores: np.ndarray) -> dict[str, float]:
    known = later[plan["LABEL"]].notna()
    pair = later[plan["LABEL"]][known], scores[known]
    if plan["TASK"] == "number":
        return {"RMSE": metrics.mean_squared_error(*pair) ** 0.5}
    return {"AUC": metrics.roc_auc_score(*pair), "Log loss": metrics.log_loss(*pair)}


def compare(case: data.Case) -> list[tuple[str, str, float]]:
    """Return each model's figures."""
    with tempfile.TemporaryDirectory() as folder:
        artifacts = run_project(case, Path(folder))
        plan = runpy.run_path(f"{folder}/project/modules/preprocessing.py")
        view = load_decoder(str(next(artifacts.glob("DataViewProvider/data_view/*"))))
        model = tf.saved_model.load(next(artifacts.glob("Trainer/model/*/Format-Serving")))
        seen = data.records_of(artifacts.glob("DataViewExampleGen/examples/*/Split-t*/*"), "GZIP")
        served = model.signatures["serving_default"](tf.constant(case.later))
    decoded = [view.decode_record(tf.constant(records)) for records in (seen, case.later)]
    past, later = (table_of(each, plan, dots=False) for each in decoded)
    predictions = {
        "First model": [served["value" if plan["TASK"] == "number" else "probability"].numpy()],
        "Trees": by_trees(past, later, plan),
        "Constant": [np.full(len(later), past[plan["LABEL"]].mean())],
    }
    if len(plan["VECTORS"]) > 1:
        tables = (table_of(each, plan, dots=True) for each in decoded)
        predictions["Trees, given the dot product"] = by_trees(*tables, plan)
    found = [
        (name, metric, value)
        for name, tries in predictions.items()
        for scores in tries
        for metric, value in figures(later, plan, scores).items()
    ]
    if "ranking" in case.flags:
        del predictions["Constant"]
        predictions["Logged order"] = [-np.arange(len(later))]
        found += [
            (name, "NDCG@10", ndcg(later, plan["LABEL"], scores))
            for name, tries in predictions.items()
            for scores in tries
        ]
    return found


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sets", nargs="*", default=list(SETS), metavar="|".join(SETS))
    rows: dict[tuple[str, str], dict[str, Any]] = {}
    for name in parser.parse_args().sets:
        if name in ("taxi", "lists") and not data.SHARED.exists():
            print(f"{name} is left out: there is no {data.SHARED}.", file=sys.stderr)
            continue
        cases = list(SETS[name]())
        for number, case in enumerate(cases, 1):
            title = f"{name}, day {number}" if len(cases) > 1 else name
            for model, metric, value in compare(case):
                row = rows.setdefault((title, metric), {"Data": title, "Metric": metric})
                better = max if metric in ("AUC", "NDCG@10") else min
                row[model] = f"{better(value, float(row.get(model, value))):.3f}"
    report("The first model on a later day", list(rows.values()))


if __name__ == "__main__":
    main()
