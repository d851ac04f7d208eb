"""Profiles add up, are stored whole, and stand in for statistics."""

import json
import pickle
import random
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from rich.console import Console

import tfx_dataview as dv
from events import events, types
from random_features import made_up
from statistics_runs import buckets_of, common_of, differences, features_of, top_of
from tfrecords import example, write_records
from tfx_dataview.cli import main
from tfx_dataview.errors import ArgumentError, FileError
from tfx_dataview.records.declared import Declared
from tfx_dataview.report.overview import overview
from tfx_dataview.report.terminal import render_text
from tfx_dataview.statistics import custom_stats, map_keys
from tfx_dataview.statistics.profile import figures_of, splits_of

STORED = Path(__file__).parents[1] / "stored"


def stored(profile, path):
    profile.save(path)
    return dv.load_profile(path)


def of_table(options=None, **columns):
    return dv.read(pa.table(columns)).profile(options)


def for_the_gate(profile):
    (split,) = splits_of(profile).values()
    figures = {p: f.by_slice for p, f in split.whole.features.items() if f.by_slice is not None}
    return {
        "hashes": [each.tolist() for each in split.records.arrays()],
        "slices": dict(zip(split.slicing.places, split.slicing.rows, strict=True)),
        "figures": {path: each.round(6).tolist() for path, each in figures.items() if each.any()},
    }


@pytest.mark.filterwarnings("ignore::tfx_dataview.errors.DataViewWarning")
@pytest.mark.parametrize("form", ["example", "sequence", "example-list", "proto", "rows"])
def test_any_cut_saved_and_loaded_adds_up_to_the_whole(tmp_path, monkeypatch, form):
    monkeypatch.setattr(map_keys, "MAX_KEYS", 2)
    is_proto = form in ("proto", "rows")
    how = {"decoder": types().Event} if is_proto else {"record_type": form}
    how |= {"rows": "items"} if form == "rows" else {}
    for seed in range(2 if is_proto else 8):
        rng = random.Random(seed)
        records = events(20, seed) if is_proto else list(made_up(form, rng))
        options = dv.StatisticsOptions(
            slice_by=["surface" if is_proto else "by"],
            weight_feature="w" if seed % 2 and not is_proto else None,
            categorical_features=["i"] if seed % 3 == 1 else [],
            empty_is_missing=seed % 3 == 2 or None,
        )
        edges = [0, *sorted(rng.choices(range(len(records)), k=4)), len(records)]
        parts = []
        for n in range(5):
            path = write_records(tmp_path / f"{n}", records[edges[n] : edges[n + 1]])
            parts.append(stored(dv.read(path, **how).profile(options), tmp_path / "profile"))
        before = [part.statistics() for part in parts]
        total = stored(sum(rng.sample(parts, 5)), tmp_path / "total")
        whole = dv.read(write_records(tmp_path / "whole", records), **how)
        assert differences(total.statistics(), whole.statistics(options)) == [], seed
        assert for_the_gate(total) == for_the_gate(whole.profile(options)), seed
        assert [part.statistics() for part in parts] == before


def test_a_month_of_estimates_keeps_its_bounds_and_each_day_its_size(tmp_path):
    rng = np.random.default_rng(0)
    days = [(rng.lognormal(n / 10, 1, 25_000), rng.zipf(1.2, 25_000)) for n in range(30)]
    options = dv.StatisticsOptions(max_distinct=2000)
    profiles = [of_table(options, x=x, s=pa.array(s).cast(pa.string())) for x, s in days]
    month = features_of(stored(sum(profiles), tmp_path / "month").statistics())
    numbers, words = (np.concatenate(each) for each in zip(*days, strict=True))
    stats, error = (
        month["x"].num_stats,
        custom_stats.read_mark(month["x"], custom_stats.QUANTILES_RANK_ERROR),
    )
    assert (stats.mean, stats.std_dev) == pytest.approx((numbers.mean(), numbers.std()), rel=1e-12)
    assert 0 < error < 0.001
    for decile, (_, edge, _) in enumerate(buckets_of(stats.histograms[1]), 1):
        assert np.mean(numbers <= edge) == pytest.approx(decile / 10, abs=error)
    assert top_of(month["s"].string_stats)[:3] == [(str(n), (words == n).sum()) for n in (1, 2, 3)]
    assert month["s"].string_stats.unique == pytest.approx(len(np.unique(words)), rel=0.03)

    sizes = []
    for rows in 60_000, 750_000:
        of_table(
            x=numbers[:rows], id=pa.array(rng.permutation(10**6)[:rows]).cast(pa.string())
        ).save(tmp_path / "p")
        sizes.append((tmp_path / "p").stat().st_size)
    assert sizes[1] < 1.2 * sizes[0]


def test_saving_or_pickling_changes_no_figure_and_the_file_is_arrow(tmp_path):
    rng = np.random.default_rng(0)
    profile = of_table(
        wide=rng.normal(size=50_000) * 1e300, ns=17 * 10**17 + rng.integers(10**6, size=50_000)
    )
    assert stored(profile, tmp_path / "p").statistics() == profile.statistics()
    assert pickle.loads(pickle.dumps(profile)).statistics() == profile.statistics()
    assert dv.load_statistics(tmp_path / "p") == profile.statistics()
    states = pa.ipc.open_file(tmp_path / "p").read_all()["state"].to_pylist()
    assert [json.loads(state).get("name") for state in states] == [None, "wide", "ns"]
    assert repr(profile) == "<Profile of 50,000 examples and 2 features>"


def test_any_damage_is_named(tmp_path):
    of_table(x=[1.5, 2], s=["a", "b"]).save(path := tmp_path / "p")
    content = path.read_bytes()
    flipped = (
        content[:n] + bytes([content[n] ^ 4]) + content[n + 1 :] for n in range(0, len(content), 7)
    )
    for damaged in [*flipped, *(content[:n] for n in range(9, len(content), 97)), content + b"\0"]:
        path.write_bytes(damaged)
        with pytest.raises(FileError, match=r"damaged|Upgrade"):
            dv.load_profile(path)


def test_a_later_format_asks_for_an_upgrade(tmp_path):
    of_table(x=[1]).save(tmp_path / "p")
    table = pa.ipc.open_file(tmp_path / "p").read_all()
    table = table.replace_schema_metadata(table.schema.metadata | {b"format_version": b"2"})
    with pa.ipc.new_file(tmp_path / "later", table.schema) as writer:
        writer.write_table(table)
    with pytest.raises(FileError, match=r"format version 2, .* Upgrade it"):
        dv.load_profile(tmp_path / "later")


def test_profiles_that_count_different_things_are_not_added():
    plain = of_table(x=[1, 2], w=[1, 1])
    for options, cause in [
        ({"weight_feature": "w"}, "weight_feature=None"),
        ({"slice_by": ["w"]}, "slice_by"),
        ({"sample_rate": 0.999}, "sample_rate"),
        ({"categorical_features": ["x"]}, "'x' is among the categorical_features"),
    ]:
        with pytest.raises(ArgumentError, match=cause):
            plain + of_table(dv.StatisticsOptions(**options), x=[1, 2], w=[1, 1])
    with pytest.raises(ArgumentError, match=r"'x' is int in .* and bytes in"):
        plain + of_table(x=["a"])
    with pytest.raises(TypeError):
        plain + plain.statistics()


def test_signed_and_unsigned_integers_add_up():
    total = of_table(x=[-4, 2]) + of_table(x=pa.array([2**63, 2], pa.uint64()))
    stats = features_of(total.statistics())["x"].num_stats
    assert (stats.min, stats.median, stats.max, stats.mean) == (-4, 2, 2.0**63, 2.0**61)


@pytest.mark.parametrize(
    ("one", "other", "whole"),
    [
        ([[], None], [[1], [2, 3]], None),
        ([[None], []], [["a"], None], None),
        ([[], []], [[[1.5], []], [None]], None),
        ([[], None], [[{"a": 1}], []], None),
        ([1, 2], [None, 2.5], None),
        ([{"a": [1]}, None], [{"a": [0.5]}, {"a": []}], None),
        (pa.nulls(2, pa.string()), [1, 2], [None, None, 1, 2]),
        (pa.nulls(2, pa.float64()), ["a", "b"], [None, None, "a", "b"]),
        (
            pa.nulls(2, pa.float64()),
            pa.array([1, 2], pa.timestamp("ms")),
            pa.array([None, None, 1, 2], pa.timestamp("ms")),
        ),
    ],
)
def test_days_whose_types_were_inferred_add_up_as_their_files_do(tmp_path, one, other, whole):
    options = dv.StatisticsOptions(slice_by=["by"])
    expected = of_table(options, x=one + other if whole is None else whole, by=[0, 1, 1, 2])
    paths = [tmp_path / "0.parquet", tmp_path / "1.parquet"]
    pq.write_table(pa.table({"x": one, "by": [0, 1]}), paths[0])
    pq.write_table(pa.table({"x": other, "by": [1, 2]}), paths[1])
    a, b = (stored(dv.read(path).profile(options), tmp_path / "p") for path in paths)
    for total in a + b, b + a, dv.read(paths).profile(options):
        assert differences(total.statistics(), expected.statistics()) == []


def test_empty_lists_beside_single_values_are_counted_at_one_level(tmp_path):
    for name, column in {"a": [[], []], "b": [{"n": 1}], "c": [[]]}.items():
        pq.write_table(pa.table({"x": column}), tmp_path / f"{name}.parquet")
    found = features_of(dv.read(tmp_path).statistics(dv.StatisticsOptions(workers=1)))
    assert (common_of(found["x"]).num_non_missing, common_of(found["x"]).tot_num_values) == (4, 1)
    with pytest.raises(ArgumentError, match=r"'x' is lists 2 deep in .* and int in"):
        of_table(x=[[[]]]) + of_table(x=[[1]])


def test_a_sum_has_the_names_of_an_enum_from_every_day():
    days = [of_table(x=[0, 1]), of_table(x=[0, 2])]
    for day, names in zip(days, [{0: "A", 1: "OLD"}, {0: "A", 2: "NEW"}], strict=True):
        splits_of(day)[""].whole.features["x",].declared = Declared(names=names)
    for total in sum(days), sum(days[::-1]):
        named = custom_stats.named_values(features_of(total.statistics())["x"])
        assert named == {"A": 2, "OLD": 1, "NEW": 1}


@pytest.mark.parametrize("writer", ["ours", "TFDV"])
def test_statistics_with_no_profile_load_as_a_coarser_one(tmp_path, writer):
    rng = np.random.default_rng(0)
    columns = {
        "x": np.where(rng.random(4000) < 0.1, 0, rng.normal(50, 9, 4000)),
        "n": rng.integers(5, size=4000),
        "s": rng.zipf(1.5, 4000).astype(str),
    }
    halves = [pa.table(columns)[start : start + 2000] for start in (0, 2000)]
    if writer == "ours":
        old = dv.read(halves[0]).statistics()
    else:
        old = pytest.importorskip("tensorflow_data_validation").generate_statistics_from_dataframe(
            halves[0].to_pandas()
        )
    (tmp_path / "old.pb").write_bytes(old.SerializeToString())
    coarse = stored(dv.load_profile(tmp_path / "old.pb"), tmp_path / "again")
    assert coarse.statistics() == old

    total = features_of((coarse + dv.read(halves[1]).profile()).statistics())
    for name in "xn":
        stats, values = total[name].num_stats, columns[name]
        assert (stats.min, stats.max, stats.num_zeros) == (
            values.min(),
            values.max(),
            (values == 0).sum(),
        )
        assert (stats.mean, stats.std_dev) == pytest.approx((values.mean(), values.std()))
        error = custom_stats.read_mark(total[name], custom_stats.QUANTILES_RANK_ERROR) or 0
        assert (
            np.mean(values < stats.median) - error <= 0.5 <= np.mean(values <= stats.median) + error
        )
        assert error < 0.11 and common_of(total[name]).num_non_missing == 4000
    assert total["s"].string_stats.unique == len(set(columns["s"]))
    assert top_of(total["s"].string_stats)[0] == ("1", (columns["s"] == "1").sum())


def test_a_feature_has_one_name_by_message_type_view_and_parquet(tmp_path):
    path = write_records(tmp_path / "log", events())
    pq.write_table(
        dv.read(path, types().Event).to_arrow(), tmp_path / "copy.parquet", version="2.6"
    )
    view = dv.read(path, dv.ProtoDecoder(types().Event))
    profiles = [
        dv.read(path, types().Event).profile(),
        view.profile(),
        dv.read(tmp_path / "copy.parquet").profile(),
    ]
    for profile in profiles:
        rows = {feature.name: feature for feature in overview(profile).features}
        assert {
            "ts",
            "features[ctr_7d]",
            "items.counts[u]",
            "items.price",
            "user.id",
        } <= rows.keys()
        assert not {"ts.seconds", "ts.nanos"} & rows.keys()
        assert (rows["ts"].type, rows["clicked"].type) == ("timestamp", "bool")
        items = [item for event in events() for item in event.items]
        lacking = np.mean(["u" not in item.counts for item in items])
        assert rows["items.counts[u]"].summaries[0].missing_share == pytest.approx(lacking)
    assert "features[ctr_7d]" not in features_of(profiles[1].statistics())  # Schemas still hold.


def test_slices_by_an_enum_or_a_bool_are_shown_by_name(tmp_path):
    records = dv.read(write_records(tmp_path / "log", events()), types().Event)
    profile = records.profile(dv.StatisticsOptions(slice_by=["surface", "clicked"]))
    text = render_text(overview(stored(profile, tmp_path / "p")), Console(width=160))
    for shown in text, dv.render_report(profile).html:
        assert "surface_SEARCH" in shown and "clicked_true" in shown and "surface_1" not in shown
    assert " enum\n" in text and " timestamp\n" in text
    assert "surface_1" in [dataset.name for dataset in profile.statistics().datasets]


def test_a_slice_by_a_timestamp_is_shown_as_a_time(tmp_path):
    event = types().Event(ts={"seconds": 86_400})
    records = dv.read(write_records(tmp_path / "log", [event]), types().Event)
    profile = records.profile(dv.StatisticsOptions(slice_by=["ts.seconds"]))
    assert figures_of(profile)[1].title == "ts.seconds_1970-01-02"


def test_slices_are_named_by_features_that_are_not_described(tmp_path):
    records = dv.read(write_records(tmp_path / "log", events()), types().Event)
    options = dv.StatisticsOptions(slice_by=["surface", "clicked"], feature_allowlist=["ts"])
    profile = stored(records.profile(options), tmp_path / "p")
    assert {"surface_SEARCH", "clicked_true"} <= {d.title for d in figures_of(profile + profile)}


@pytest.mark.parametrize("size", [0, 3, 100])
def test_the_command_knows_a_profile_that_has_lost_nearly_all(tmp_path, capsys, size):
    of_table(x=[1]).save(path := tmp_path / "day.profile")
    path.write_bytes(path.read_bytes()[:size])
    assert main(["stats", str(path)]) == 1
    assert "its start is damaged" in capsys.readouterr().err


def test_the_command_writes_profiles_and_adds_those_of_one_name(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    for day in 1, 2, 3:
        write_records(tmp_path / f"{day}/part", [example({"x": day})] * day)
        assert main(["stats", str(day), "--profile", f"{day}/day.profile"]) == 0
    capsys.readouterr()
    assert (
        main(["stats", "a=1/day.profile", "a=2/day.profile", "b=3/day.profile", "c=3", "--json"])
        == 0
    )
    found = json.loads(capsys.readouterr().out)["datasets"]
    assert [(d["name"], d["num_examples"], d["features"][0]["min"]) for d in found] == [
        ("a", 3, 1),
        ("b", 3, 3),
        ("c", 3, 3),
    ]


def test_the_stored_profile_of_format_1_opens_and_adds_up():
    profile = dv.load_profile(STORED / "profile-v1/events.profile")
    expected = dv.load_statistics(STORED / "profile-v1/FeatureStats.pb")
    assert differences(profile.statistics(), expected) == []
    assert (profile + profile).statistics().datasets[0].num_examples == 2 * expected.datasets[
        0
    ].num_examples
    assert sum(for_the_gate(profile)["hashes"][1]) == 40
