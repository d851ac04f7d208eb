"""The executor from end to end. test_against_tft.py has the comparisons with TFX's."""

import subprocess
import sys
from pathlib import Path

import pytest
import tensorflow as tf
import tensorflow_transform as tft
from tfx.components.transform import executor
from tfx.components.transform.stats_options_util import StatsType

import tfx_dataview as dv
from statistics_runs import features_of
from tfrecords import example_list
from tfx_dataview.views.store import save_view
from transforms import EVERYTHING, STATISTICS, span, transform

SPEC = {"x": tf.io.FixedLenFeature([], tf.float32), "word": tf.io.FixedLenFeature([], tf.string)}
ROWS = [{"x": float(x), "word": word} for x, word in enumerate("abb")]


@pytest.fixture
def without_tft(monkeypatch):
    monkeypatch.setattr(executor.TransformProcessor, "Transform", lambda *_: None)


def test_two_phases_and_two_spans_with_a_custom_config_and_statistics(tmp_path):
    def preprocessing_fn(inputs, custom_config):
        number = tft.compute_and_apply_vocabulary(inputs["word"], vocab_filename="words")
        return {"number": number, "sum": number + tft.sum(number) * custom_config["factor"]}

    def stats_options_updater_fn(kind, options):
        if kind == StatsType.POST_TRANSFORM:
            assert options.vocab_paths["words"].endswith("transform_fn/assets/words")
            options.schema.feature[1].int_domain.max = 20
        options.num_top_values = 1
        return options

    spans = [span(tmp_path / n, train=ROWS, eval=[{"x": 9.0, "word": n}]) for n in "az"]
    module = {f.__name__: f for f in (preprocessing_fn, stats_options_updater_fn)}
    config = '{"factor": 10}'
    result = transform(tmp_path, module, spans, SPEC, outputs=EVERYTHING, custom_config=config)

    assert result.left_to_tft is None
    assert result.asset("words") == b"b\na\n"
    assert result.examples("0/Split-train")[0] == {"number": [1, 0, 0], "sum": [21, 20, 20]}
    assert result.examples("*/Split-eval")[0] == {"number": [1, -1], "sum": [21, 19]}
    before, after = (result.statistics(when).datasets[0] for when in ("pre", "post"))
    assert (before.num_examples, list(features_of(before))) == (6, ["word"])
    assert after.num_examples == 8
    assert len(features_of(after)["number"].string_stats.top_values) == 1
    assert list(result.anomalies()) == ["sum"]
    domain = tft.TFTransformOutput(f"{tmp_path}/transform_graph").transformed_domains()["number"]
    assert (domain.min, domain.max) == (-1, 1)
    assert not (tmp_path / "transform_graph/.temp_path").exists()


def test_a_view_with_many_rows_to_a_record(tmp_path):
    save_view(dv.ExampleListDecoder({}, {"x": SPEC["x"]}), tmp_path / "view")
    lists = [example_list({}, [{"x": x} for x in items]) for items in ([1.0, 2.0], [], [5.0])]
    spans = [span(tmp_path / "data", view=tmp_path / "view", train=lists, eval=lists[1:2])]

    def function(inputs):
        return {"x": tft.scale_to_0_1(inputs["x"])}

    result = transform(tmp_path, function, spans, {}, outputs=EVERYTHING)
    assert result.left_to_tft is None
    assert list(result.examples()[0].values()) == [[0, 0.25, 1]]
    assert not list(tmp_path.glob("pre_transform_*/*"))


def sampled(_, options):
    options.sample_rate = 0.5
    return options


def with_a_label(_, options):
    options.label_feature = "x"
    return options


@pytest.mark.parametrize(
    ("reason", "module", "arguments"),
    [
        ("force_tf_compat_v1", {}, {"force_tf_compat_v1": 1}),
        ("a sample_rate", {"stats_options_updater_fn": sampled}, {}),
        ("label_feature", {"stats_options_updater_fn": with_a_label}, {}),
        (
            "the sparse_feature x",
            {"preprocessing_fn": lambda x: {"x": tf.sparse.from_dense(x["x"][:, None, None])}},
            {},
        ),
    ],
)
def test_the_log_says_why_tft_does_the_work(tmp_path, without_tft, reason, module, arguments):
    spans = [span(tmp_path / "data", train=ROWS)]
    module = {"preprocessing_fn": lambda inputs: inputs, **module}
    result = transform(tmp_path, module, spans, SPEC, outputs=STATISTICS, **arguments)
    assert reason in result.left_to_tft


def test_results_never_go_to_another_analyzer(tmp_path, without_tft):
    names = ["x", "y"]

    def function(inputs):
        names.reverse()
        return {name: inputs[name] - tft.max(inputs[name]) for name in names}

    spans = [span(tmp_path / "data", train=[{"x": 1.0, "y": 2.0}])]
    result = transform(tmp_path, function, spans, dict.fromkeys(names, SPEC["x"]))
    assert "change from one trace to the next" in result.left_to_tft


@pytest.mark.one_line("1.16")
@pytest.mark.slow
def test_two_worker_processes(tmp_path):
    pytest.importorskip("distributed")
    isolated = ["unshare", "--user", "--map-root-user", "--net"]
    if subprocess.run([*isolated, "true"], capture_output=True).returncode:
        pytest.skip("this machine allows no network namespace")
    script = Path(__file__).parents[1] / "support/transform_on_workers.py"
    command = [*isolated, sys.executable, script, "dask", tmp_path]
    done = subprocess.run(command, capture_output=True, text=True, timeout=900)
    assert done.returncode == 0, done.stderr[-3000:]
