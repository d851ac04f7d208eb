"""Statistics of a message type: names of enums, dates, and a feature for each key of a map."""

from collections import Counter

import numpy as np
import pytest
from rich.console import Console
from tensorflow_serving.apis.prediction_log_pb2 import PredictionLog

import tfx_dataview as dv
from events import events, types
from tfrecords import write_records
from tfx_dataview.report.overview import overview
from tfx_dataview.report.terminal import render_text
from tfx_dataview.statistics import custom_stats, map_keys


def features_of(dataset):
    return {feature.path.step[0]: feature for feature in dataset.features}


def statistics(source, decoder=None, **options):
    return dv.read(source, decoder or types().Event).statistics(dv.StatisticsOptions(**options))


@pytest.fixture
def log(tmp_path):
    return write_records(tmp_path / "log", events())


def test_a_view_has_its_own_features_and_the_graph_gives_the_same_figures(log):
    class InTheGraph(dv.ProtoDecoder):
        def decode_record(self, records):
            return super().decode_record(records)

    (typed,), (flat,), (graph,) = (
        statistics(log, decoder).datasets
        for decoder in (None, dv.ProtoDecoder(types().Event), InTheGraph(types().Event))
    )
    assert [feature for name, feature in features_of(typed).items() if "[" not in name] == [
        *flat.features
    ]
    added = (custom_stats.NAMED_VALUES, custom_stats.IS_TIMESTAMP)
    for feature in flat.features:
        for mark in [mark for mark in feature.custom_stats if mark.name in added]:
            feature.custom_stats.remove(mark)
    assert flat == graph


@pytest.mark.parametrize("categorical", [[], ["surface", "clicked"]])
def test_enums_and_bools_are_counted_by_name(log, categorical):
    found = features_of(statistics(log, categorical_features=categorical).datasets[0])
    surfaces = Counter(["HOME", "SEARCH", "CART"][event.surface] for event in events())
    assert custom_stats.named_values(found["surface"]) == surfaces
    clicks = Counter(str(event.clicked).lower() for event in events())
    assert custom_stats.named_values(found["clicked"]) == clicks


def test_the_terminal_shows_names_and_dates(log):
    lines = render_text(overview(statistics(log)), Console(width=160)).splitlines()
    rows = {line.split()[0]: line for line in reversed(lines) if line}
    assert "2023-11-14 22:13:20 to 2023-11-15 01:32:20" in rows["ts"]
    assert all(name in rows["surface"] for name in ("HOME", "SEARCH", "CART"))
    assert f"true {np.mean([e.clicked for e in events()]):.1%}".replace(".0", "") in rows["clicked"]


def test_each_key_is_a_feature_also_in_slices_and_with_weights(log):
    options = {"slice_by": ["clicked"], "weight_feature": "surface"}
    whole, _, clicked = statistics(log, **options).datasets
    for dataset, rows in ((whole, events()), (clicked, [e for e in events() if e.clicked])):
        found = features_of(dataset)
        for key in ("ctr_7d", "a.b"):
            having = [event for event in rows if key in event.features]
            values, weights = [e.features[key] for e in having], [e.surface for e in having]
            stats = found[f"features[{key}]"].num_stats
            assert stats.mean == pytest.approx(np.mean(values))
            assert stats.weighted_numeric_stats.mean == pytest.approx(
                np.average(values, None, weights)
            )
            assert stats.common_stats.num_missing == len(rows) - len(having)
        counts = [[i.counts["u"] for i in event.items if "u" in i.counts] for event in rows]
        stats = found["items.counts[u]"].num_stats
        assert stats.mean == pytest.approx(np.concatenate(counts).mean())
        assert stats.common_stats.num_missing == counts.count([])


def test_keys_past_the_limit_are_the_same_however_the_data_is_cut(tmp_path, monkeypatch):
    monkeypatch.setattr(map_keys, "MAX_KEYS", 5)
    rng = np.random.default_rng(0)
    keys = [{f"k{n:02}": float(n) for n in rng.choice(30, 3)} for _ in range(60)]
    records = [types().Event(features=each) for each in keys]
    results = []
    for files, workers in ((1, 1), (20, 1), (20, 2)):
        for n in range(files):
            write_records(tmp_path / f"in-{files}" / f"part-{n}", records[n::files])
        with pytest.warns(dv.DataViewWarning, match=r"over 5 keys.*features\[KEY\]"):
            found = statistics(tmp_path / f"in-{files}", workers=workers).datasets[0]
        results.append({name: f for name, f in features_of(found).items() if "[" in name})
    assert results[0] == results[1] == results[2]
    assert {name: f.num_stats.common_stats.num_non_missing for name, f in results[0].items()} == {
        f"features[k0{n}]": sum(f"k0{n}" in each for each in keys) for n in range(5)
    }
    named = statistics(tmp_path / "in-20", feature_allowlist=["features[k29]"]).datasets[0]
    assert features_of(named)["features[k29]"].num_stats.mean == 29


def test_options_take_keys_and_messages(log):
    slices = statistics(log, slice_by=["items.counts[u]"]).datasets[1:]
    values = Counter(
        n for e in events() for n in {i.counts["u"] for i in e.items if "u" in i.counts}
    )
    assert {each.name: each.num_examples for each in slices} == {
        f"items.counts[u]_{value}": count for value, count in values.items()
    }
    found = features_of(statistics(log, feature_allowlist=["user", "features"]).datasets[0])
    assert {"user.id", "features.key", "features[price]"} <= set(found) and "tags" not in found


@pytest.mark.parametrize("key", [".value", "[scores]"])
@pytest.mark.parametrize("is_named", [False, True])
def test_prediction_logs(tmp_path, key, is_named):
    logs = [PredictionLog(), PredictionLog()]
    for each, score in zip(logs, (0.25, 0.75), strict=True):
        each.predict_log.response.outputs["scores"].float_val.append(score)
    name = f"predict_log.response.outputs{key}.float_val"
    path = write_records(tmp_path / "data", logs)
    result = statistics(path, PredictionLog, feature_allowlist=[name] if is_named else None)
    found = features_of(result.datasets[0])
    assert found[name].num_stats.mean == 0.5
    assert len(found) < 20  # Of over 10,000 that the type has.


@pytest.mark.filterwarnings("error::tfx_dataview.DataViewWarning")
@pytest.mark.parametrize(
    ("columns", "allowed"), [(None, ["clicked"]), (["clicked"], None), (None, None), (None, ["ts"])]
)
def test_options_take_a_timestamp_by_the_name_that_is_shown(columns, allowed, tmp_path):
    records = dv.read(write_records(tmp_path / "log", events(2)), types().Event, columns=columns)
    options = dv.StatisticsOptions(slice_by=["ts"], weight_feature="ts", feature_allowlist=allowed)
    whole, *slices = records.statistics(options).datasets
    assert [each.name for each in slices] == ["ts_2023-11-14T22:13:20", "ts_2023-11-14T22:14:20"]
    assert whole.weighted_num_examples == sum(event.ts.seconds for event in events(2))
    is_wanted = "clicked" not in (columns or allowed or ())
    assert {"ts.seconds", "ts.nanos"}.isdisjoint(features_of(whole)) != is_wanted


def test_only_a_timestamp_stands_for_its_seconds(log):
    with pytest.warns(dv.DataViewWarning, match="'dwell', which no example has"):
        assert len(statistics(log, slice_by=["dwell"]).datasets) == 1
