import shutil
from pathlib import Path

import pytest
import tensorflow as tf
from tfx import v1 as tfx
from tfx_bsl.coders.tf_graph_record_decoder import load_decoder

import tfx_dataview as dv
from pipelines import features, imported
from tfrecords import example, write_records


def decoded(workspace, provider, records):
    decoder = load_decoder(workspace.output(provider, "data_view").uri)
    return {
        name: tensor.to_list() if isinstance(tensor, tf.RaggedTensor) else tensor.numpy().tolist()
        for name, tensor in decoder.decode_record(tf.constant(records)).items()
    }


def test_a_module_and_its_pb2_reach_a_worker_that_has_neither(workspace, orders):
    source, _, records = orders
    provider = dv.DataViewProvider(source / "decoder.py")
    compiled = workspace.compile(provider)
    shutil.rmtree(source)
    workspace.run_compiled(compiled)
    assert decoded(workspace, provider, records) == {
        "customer": [b"ann", b"bo"],
        "items.price": [[3, 4], []],
    }


def test_a_module_that_only_the_worker_has_works_by_dotted_path(workspace, tmp_path, monkeypatch):
    provider = dv.DataViewProvider(create_decoder_func="only_in_the_image.make")
    compiled = workspace.compile(provider)
    (tmp_path / "image").mkdir()
    (tmp_path / "image/only_in_the_image.py").write_text(
        "from pipeline_modules import times_ten as make"
    )
    monkeypatch.syspath_prepend(tmp_path / "image")
    workspace.run_compiled(compiled)
    assert decoded(workspace, provider, [example({"x": 2.0})]) == {"scaled": [[20.0]]}


@pytest.mark.slow
def test_caching_hits_until_the_module_or_its_sibling_is_edited(workspace, numbers, tmp_path):
    source = tmp_path / "source"
    source.mkdir()
    module = "import factors, pipeline_modules as m\ndef make(): return m.Scaled(factors.A * {})\n"

    def largest(own_factor, sibling_factor):
        (source / "decoder.py").write_text(module.format(own_factor))
        (source / "factors.py").write_text(f"A = {sibling_factor}\n")
        records = imported(numbers, "FORMAT_TF_EXAMPLE")
        provider = dv.DataViewProvider(source / "decoder.py", "make")
        binder = dv.DataViewBinder(records.outputs["result"], provider.outputs["data_view"])
        statistics = dv.DataViewStatisticsGen(binder.outputs["output_examples"])
        workspace.run(records, provider, binder, statistics, cache=True)
        return features(workspace.statistics(statistics))["scaled"].num_stats.max

    assert [largest(1, 1), largest(1, 1), largest(2, 1), largest(2, 3)] == [9.5, 9.5, 19, 57]
    for node in ("DataViewProvider", "DataViewBinder", "DataViewStatisticsGen"):
        assert workspace.states(node) == ["COMPLETE", "CACHED", "COMPLETE", "COMPLETE"]


def test_no_code_from_a_descriptor_set(workspace, orders):
    source, folder, records = orders
    examples = imported(folder)
    provider = dv.DataViewProvider(
        descriptor_set=source / "orders.desc",
        message_type="shop.Order",
        fields={"who": "customer", "price": "items.price"},
        rows="items",
        examples=examples.outputs["result"],
    )
    workspace.run(examples, provider)
    assert decoded(workspace, provider, records) == {
        "who": [b"ann", b"ann"],
        "price": [3, 4],
        "record_index": [[0], [0]],
    }


def test_a_changed_proto_file_is_a_cache_miss(workspace, orders):
    source, _, records = orders
    proto = source / "orders.proto"

    def outputs():
        provider = dv.DataViewProvider(descriptor_set=proto, message_type="shop.Order")
        return sorted(decoded(workspace.run(provider, cache=True), provider, records))

    assert outputs() == outputs() == ["customer", "items.price"]
    proto.write_text(proto.read_text().replace("price", "cents"))
    assert outputs() == ["customer", "items.cents"]
    assert workspace.states("DataViewProvider") == ["COMPLETE", "CACHED", "COMPLETE"]


def test_an_edit_that_is_undone_gives_the_newest_view(workspace, orders):
    """Or spans that were bound in between would decide how a window is read."""
    source, *_ = orders

    def key(*fields):
        provider = dv.DataViewProvider(
            descriptor_set=source / "orders.desc", message_type="shop.Order", fields=fields
        )
        workspace.compile(provider, cache=True)
        return str(provider.exec_properties)

    first, same, edited = key("customer"), key("customer"), key("items.price")
    undone, again = key("customer"), key("customer")
    assert first == same and undone == again and len({first, edited, undone}) == 3


def test_no_code_with_enum_names_and_a_recursive_message(workspace, tmp_path):
    (tmp_path / "tree.proto").write_text(
        'syntax = "proto3"; enum Kind { OAK = 0; ELM = 1; }\n'
        "message Tree { Kind kind = 1; repeated Tree below = 2; }"
    )
    provider = dv.DataViewProvider(
        descriptor_set=tmp_path / "tree.proto", message_type="Tree", enum_names=True, max_depth=1
    )
    assert decoded(workspace.run(provider), provider, [b"\x08\x01"]) == {"kind": [b"ELM"]}


def test_the_wrong_message_type_is_caught_on_a_sample(workspace, orders):
    source, folder, _ = orders
    examples = imported(folder)
    provider = dv.DataViewProvider(
        descriptor_set=source / "orders.desc",
        message_type="shop.Item",
        examples=examples.outputs["result"],
    )
    with pytest.raises(dv.DataViewError, match=r"(?s)Split-train/part.*shop\.Item"):
        workspace.run(examples, provider)


def test_a_record_that_does_not_decode_is_named_and_no_view_is_left(workspace, tmp_path):
    write_records(tmp_path / "data/Split-train/part", [example({"x": 1.0}), example({"x": "one"})])
    examples = imported(tmp_path / "data")
    provider = dv.DataViewProvider(
        create_decoder_func="pipeline_modules.times_ten", examples=examples.outputs["result"]
    )
    with pytest.raises(dv.DataViewError, match="Split-train/part, record 1"):
        workspace.run(examples, provider)
    assert workspace.states(provider) == ["FAILED"]
    assert not list(Path(workspace.root).rglob("saved_model.pb"))


def test_module_file_and_custom_config_as_runtime_parameters(workspace, tmp_path):
    parameter = tfx.dsl.experimental.RuntimeParameter
    provider = dv.DataViewProvider(parameter("module", str), "make", parameter("config", str))
    compiled = workspace.compile(provider, cache=True)
    module = tmp_path / "source" / "decoder.py"
    module.parent.mkdir()

    def scaled(code, config):
        module.write_text(f"import pipeline_modules as m\n{code}")
        workspace.run_compiled(compiled, module=str(module), config=config)
        return decoded(workspace, provider, [example({"x": 1.0})])["scaled"]

    assert scaled("make = m.scaled", '{"factor": 2}') == [[2.0]]
    assert scaled("make = m.scaled", '{"factor": 3}') == [[3.0]]
    assert scaled("make = lambda config: m.Scaled(7)", '{"factor": 3}') == [[7.0]]
    with pytest.raises(dv.DataViewError, match="`custom_config` must be JSON"):
        scaled("make = m.scaled", "factor=3")


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({}, "needs a `module_file`, a dotted path"),
        ({"descriptor_set": "a.desc"}, "no `message_type`"),
        ({"module_file": "a.py", "fields": ["x"]}, "Use one or the other"),
        ({"module_file": "a.py", "custom_config": {"a": object()}}, "travels .* as JSON"),
    ],
)
def test_arguments_that_name_no_decoder(arguments, message):
    with pytest.raises(dv.DataViewError, match=message):
        dv.DataViewProvider(**arguments)


def test_a_missing_module_fails_before_anything_runs(workspace, tmp_path):
    with pytest.raises(dv.DataViewError, match=r"absent\.py is not a \.py file that exists"):
        workspace.compile(dv.DataViewProvider(tmp_path / "absent.py"))


@pytest.mark.parametrize("name", ["__init__.py", "decoder.v2.py", "decoder@2.py"])
def test_a_file_name_that_tfx_cannot_package_is_refused(workspace, tmp_path, name):
    (tmp_path / name).touch()
    with pytest.raises(dv.DataViewError, match="Give it a plain module name"):
        workspace.compile(dv.DataViewProvider(tmp_path / name))


def test_a_missing_function_gets_a_hint(workspace):
    with pytest.raises(dv.DataViewError, match="did you mean times_ten"):
        workspace.run(dv.DataViewProvider(create_decoder_func="pipeline_modules.time_ten"))
