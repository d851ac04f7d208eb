"""The files that 20ffee8 wrote open whole, and mean what they meant."""

import json

import numpy as np
import pyarrow as pa
import pytest
from tensorflow_metadata.proto.v0.statistics_pb2 import DatasetFeatureStatisticsList

import tfx_dataview as dv
from projects import STORED
from tfx_dataview.beam.damage_list import read_damage
from tfx_dataview.cli import main

PROJECT = STORED / "project-20ffee8"
RUNS = STORED / "runs-20ffee8/artifacts"
# Of 2 March, by their executions' ids.
EXAMPLES, VIEW = RUNS / "DataViewExampleGen/examples/1", RUNS / "DataViewProvider/data_view/3"
STATISTICS = [
    RUNS / "DataViewStatisticsGen/statistics/5",
    RUNS / "DataViewValidator/checked_statistics/6",
]


def parsed(file):
    return list(DatasetFeatureStatisticsList.FromString(file.read_bytes()).datasets)


@pytest.mark.parametrize("folder", STATISTICS, ids=lambda folder: folder.parent.name)
def test_a_components_statistics_load_with_every_custom_statistic(folder):
    loaded = {dataset.name: dataset for dataset in dv.load_statistics(folder).datasets}

    assert loaded.keys() == {"train", "tune", "eval"}
    for split, dataset in loaded.items():
        (stored,) = parsed(folder / f"Split-{split}/FeatureStats.pb")
        assert (dataset.num_examples, dataset.features) == (stored.num_examples, stored.features)
    marks = {mark.name for feature in loaded["train"].features for mark in feature.custom_stats}
    assert len(marks) == 6


@pytest.mark.parametrize("folder", STATISTICS, ids=lambda folder: folder.parent.name)
def test_a_components_statistics_are_a_baseline_for_the_next_day(folder):
    next_day = dv.read(RUNS / "DataViewExampleGen/examples/7/Split-train", VIEW)
    assert dv.validate(next_day, baseline=folder / "Split-train").passed


def test_the_commands_statistics_keep_their_slices_names_and_losses(capsys, tmp_path):
    file = STORED / "statistics-20ffee8/typed.pb"
    assert list(dv.load_statistics(file).datasets) == parsed(file)

    assert main(["stats", str(file), "--html", str(tmp_path / "page.html")]) == 0

    assert "damage" in "".join(capsys.readouterr())
    page = (tmp_path / "page.html").read_text()
    assert "CASH" in page and "2026-03-02" in page and "express" in page


def test_a_projects_view_decodes_its_examples_by_the_plan():
    prices = dv.read(EXAMPLES / "Split-train", VIEW).to_arrow()["items.price"].to_pylist()

    (stored,) = parsed(STATISTICS[0] / "Split-train/FeatureStats.pb")
    (price,) = (each for each in stored.features if each.path.step == ["items.price"])
    assert len(prices) == stored.num_examples
    assert np.mean(prices) == pytest.approx(price.num_stats.mean)
    assert read_damage(str(EXAMPLES)) == []


def test_a_validators_findings_have_no_key_that_the_command_has_lost(capsys):
    stored = json.loads((RUNS / "DataViewValidator/anomalies/12/findings.json").read_text())
    arguments = [RUNS / "DataViewStatisticsGen/statistics/11", "--baseline", STATISTICS[1]]

    assert main(["validate", *map(str, arguments), "--json"]) == 0

    verdict = json.loads(capsys.readouterr().out)
    assert {key: type(verdict[key]) for key in stored} == {k: type(v) for k, v in stored.items()}
    assert (verdict["format_version"], verdict["passed"]) == (1, stored["passed"])


def day(seed, rows=1000):
    random = np.random.default_rng(seed)
    return {
        "debug.size": random.lognormal(2, 0.5, rows).tolist(),
        "items.price": random.lognormal(2, 0.5, rows).tolist(),
        "weight": random.lognormal(2, 0.5, rows).tolist(),
        "country": random.choice(["DE", "FR", "US"], rows).tolist(),
    }


def changed(name, change):
    columns = day(99)
    return columns | {name: [change(*each) for each in enumerate(columns[name])]}


@pytest.mark.parametrize(
    ("columns", "is_allowed"),
    [
        (changed("debug.size", lambda _, size: size * 100), True),
        (day(99, rows=200), True),
        (changed("weight", lambda row, weight: weight if row % 2 else None), True),
        (changed("items.price", lambda _, price: price * 100), True),
        (changed("country", lambda row, country: country if row % 5 else "??"), True),
        (changed("weight", lambda _, weight: weight * 100), False),
    ],
    ids=["ignore", "accept", "thresholds", "a feature's accept", "a feature's thresholds", "none"],
)
def test_each_setting_of_a_checks_file_keeps_its_meaning(columns, is_allowed):
    def passes(config):
        past = [dv.read(pa.table(day(seed))) for seed in range(7)]
        return dv.validate(dv.read(pa.table(columns)), past, config=config).passed

    assert not passes(PROJECT / "checks.toml")  # As `init` wrote it, it allows nothing.
    assert passes(STORED / "checks-v1/checks.toml") == is_allowed
