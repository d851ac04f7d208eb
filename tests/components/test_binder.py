import json

import pytest
import tensorflow as tf
from tensorflow_data_validation.skew.protos.feature_skew_results_pb2 import MatchStats
from tfx import v1 as tfx
from tfx.components.experimental.data_view import binder_component, provider_component
from tfx.proto import example_diff_pb2

import tfx_dataview as dv
from pipelines import features, imported, records_in
from tfrecords import example, sequence_example, write_records

TIMES_TEN = "pipeline_modules.times_ten"


def bound(folder, payload_format="FORMAT_PROTO", factor=10, **properties):
    records = imported(folder, payload_format, **properties)
    provider = dv.DataViewProvider(None, "pipeline_modules.scaled", {"factor": factor})
    binder = dv.DataViewBinder(records.outputs["result"], provider.outputs["data_view"])
    return [records, provider, binder], binder.outputs["output_examples"]


def through_transform(examples, transform_class, **arguments):
    statistics = dv.DataViewStatisticsGen(examples)
    schema = tfx.components.SchemaGen(statistics.outputs["statistics"])
    transform = transform_class(
        examples,
        schema.outputs["schema"],
        preprocessing_fn="pipeline_modules.largest",
        disable_statistics=True,
        **arguments,
    )
    return [statistics, schema, transform]


def largest(workspace, transform):
    scaled = tf.ragged.constant([[0.0]], row_splits_dtype=tf.int32)
    return workspace.transformed(transform, scaled=scaled)["largest"].numpy()


def test_the_files_splits_span_and_version_are_the_inputs(workspace, numbers):
    nodes, _ = bound(numbers, span=7, version=2)
    output = workspace.run(*nodes).output("DataViewBinder", "output_examples")
    assert (output.uri, output.span, output.version) == (f"{numbers}/", 7, 2)
    assert json.loads(output.split_names) == ["eval", "train"]
    assert output.id != workspace.output("Records", "result").id
    assert not list((workspace.folder / "root").rglob("*.gz"))


@pytest.mark.parametrize("ending", ["", "/"])
def test_the_next_run_of_an_importer_does_not_take_up_the_bound_artifact(
    workspace, numbers, ending
):
    for _ in range(2):
        workspace.run(*bound(f"{numbers}{ending}")[0], cache=True)
    assert not workspace.output("Records", "result").has_custom_property("data_view_uri")
    assert workspace.states("DataViewBinder") == ["COMPLETE", "CACHED"]


@pytest.mark.slow
def test_stock_components_see_a_view_bound_to_tf_examples(workspace, numbers):
    nodes, examples = bound(numbers, "FORMAT_TF_EXAMPLE")
    stock = tfx.components.StatisticsGen(examples)
    ours, schema, transform = through_transform(examples, tfx.components.Transform)
    workspace.run(*nodes, stock, ours, schema, transform)
    for statistics in (stock, ours):
        found = features(workspace.statistics(statistics))
        assert list(found) == ["scaled"]
        assert found["scaled"].num_stats.max == 95
    # Stock statistics count the record without x as present.
    assert found["scaled"].num_stats.common_stats.num_missing == 1
    assert largest(workspace, transform) == [95]


@pytest.mark.slow
def test_four_sequence_examples_give_four_rows(workspace, tmp_path):
    records = [sequence_example({"x": float(x)}, {"steps": [[1], [2, 3]]}) for x in range(4)]
    for split in ("train", "eval"):
        write_records(tmp_path / "data" / f"Split-{split}" / "part", records)
    nodes, examples = bound(tmp_path / "data", "FORMAT_TF_SEQUENCE_EXAMPLE")
    *between, transform = through_transform(examples, tfx.components.Transform)
    workspace.run(*nodes, *between, transform)
    uri = workspace.output(transform, "transformed_examples").uri
    rows = map(tf.train.Example.FromString, records_in(f"{uri}/Split-train/*"))
    scaled = sorted(row.features.feature["scaled"].float_list.value[0] for row in rows)
    assert scaled == [0, 10, 20, 30]


@pytest.mark.slow
def test_example_diff_ignores_the_view(workspace, numbers, orders):
    def diff(folder):
        nodes, examples = bound(folder)
        config = example_diff_pb2.ExampleDiffConfig(
            paired_example_skew={"identifier_features": ["other"]}
        )
        diff = tfx.components.ExampleDiff(examples, examples, config, [("train", "train")])
        return workspace.run(*nodes, diff).output(diff, "example_diff_result").uri

    # Only the records have `other`, and only one of them.
    (match,) = records_in(f"{diff(numbers)}/SplitPair-train_train/match_stats*")
    assert MatchStats.FromString(match).matching_pairs_count == 1
    with pytest.raises(Exception, match="Error parsing message"):
        diff(orders[1])


def test_our_binder_takes_a_stock_view(workspace, numbers):
    records = imported(numbers)
    provider = provider_component.TfGraphDataViewProvider(create_decoder_func=TIMES_TEN)
    binder = dv.DataViewBinder(records.outputs["result"], provider.outputs["data_view"])
    statistics = dv.DataViewStatisticsGen(binder.outputs["output_examples"])
    workspace.run(records, provider, binder, statistics)
    assert features(workspace.statistics(statistics))["scaled"].num_stats.max == 95


def test_our_statistics_apply_a_stock_binders_view_and_warn_that_tfx_will_not(workspace, numbers):
    records = imported(numbers, "FORMAT_TF_EXAMPLE")
    provider = dv.DataViewProvider(create_decoder_func=TIMES_TEN)
    binder = binder_component.DataViewBinder(
        records.outputs["result"], provider.outputs["data_view"]
    )
    statistics = dv.DataViewStatisticsGen(binder.outputs["output_examples"])
    with pytest.warns(dv.DataViewWarning, match="own components will ignore it"):
        workspace.run(records, provider, binder, statistics)
    assert features(workspace.statistics(statistics))["scaled"].num_stats.max == 95


def with_analyzer_cache(folder, transform_class, factor):
    nodes, examples = bound(folder, factor=factor)
    cache = tfx.dsl.Resolver(
        tfx.dsl.experimental.LatestArtifactStrategy,
        cache=tfx.dsl.Channel(type=tfx.types.standard_artifacts.TransformCache),
    ).with_id("Cache")
    arguments = {"analyzer_cache": cache.outputs["cache"], "materialize": False}
    return [*nodes, cache, *through_transform(examples, transform_class, **arguments)]


@pytest.mark.slow
def test_the_analyzer_cache_serves_the_same_view_and_no_other(workspace, numbers):
    def run(factor):
        workspace.run(*with_analyzer_cache(numbers, dv.DataViewTransform, factor))
        return largest(workspace, "DataViewTransform")

    assert run(1) == [9.5]
    assert run(1000) == [9500]
    # Only a run that takes its result from the cache can miss this change.
    write_records(numbers / "Split-train" / "part.gz", [example({"x": 1.0})], "gzip")
    assert run(1000) == [9500]


def test_stock_transform_with_an_analyzer_cache_is_refused(workspace, numbers):
    with pytest.raises(dv.DataViewError, match=r"Use dv\.DataViewTransform"):
        workspace.run(*with_analyzer_cache(numbers, tfx.components.Transform, 1))


def test_files_that_trainer_could_not_read_are_refused(workspace, numbers):
    (numbers / "Split-eval" / ".part.crc").write_bytes(b"crc")
    with pytest.raises(dv.DataViewError, match=r"\.part\.crc is not a data file"):
        workspace.run(*bound(numbers)[0])
