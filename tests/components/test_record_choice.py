"""DataViewExampleGen with a module that keeps and splits records."""

import json
import os
import runpy
import textwrap
from pathlib import Path

import pytest
from tfx import v1 as tfx
from tfx.components.example_gen import base_example_gen_executor as stock
from tfx.types import standard_artifacts

import shop
import tfx_dataview as dv
from containers import Format
from pipelines import BEAM_ARGS, records_in
from steps import without_beam
from tfrecords import example, example_list, sequence_example, write_records
from tfx_dataview.beam.counts import read_counts
from tfx_dataview.beam.damage_list import read_damage
from tfx_dataview.executors import example_gen

HEADER = "import numpy as np\nimport pyarrow as pa\nimport pyarrow.compute as pc\n"
PROTO = tfx.proto.PayloadFormat.FORMAT_PROTO


@pytest.fixture(scope="module")
def orders():
    return list(shop.orders(120))


@pytest.fixture
def typed(tmp_path, orders):
    write_records(tmp_path / "data/part", orders)
    (tmp_path / "shop.desc").write_bytes(shop.descriptors().SerializeToString())
    return {"descriptor_set": tmp_path / "shop.desc", "message_type": "shop.Order"}


@pytest.fixture
def run(tmp_path):
    """Run the executor on the folder `data`, with a module of this source."""

    def run(source, *, on_beam=False, **arguments):
        module = tmp_path / "choice.py"
        module.write_text(HEADER + textwrap.dedent(source))
        examples = standard_artifacts.Examples()
        examples.uri = str(tmp_path / f"out-{len(list(tmp_path.glob('out-*')))}")
        component = dv.DataViewExampleGen(tmp_path / "data", module_file=module, **arguments)
        component._resolve_pip_dependencies(str(tmp_path / "root"))
        executor = example_gen.Executor(example_gen.Executor.Context(list(BEAM_ARGS)))
        if not on_beam:
            without_beam(executor)
        executor.Do({}, {"examples": [examples]}, component.exec_properties)
        return examples

    return run


def splits_of(examples):
    names = json.loads(examples.split_names)
    return {name: sorted(records_in(f"{examples.uri}/Split-{name}/*")) for name in names}


def kept(examples):
    return sorted(record for split in splits_of(examples).values() for record in split)


def test_a_filter_and_a_split_by_time(orders, typed, run):
    source = """
        import datetime
        COLUMNS = ["customer.country", "paid"]
        LATE = datetime.datetime.fromtimestamp(1_700_400_000, datetime.timezone.utc)

        def keep_fn(batch):
            assert batch.schema.names == COLUMNS
            return pc.not_equal(pc.fill_null(batch["customer.country"], ""), "US")

        def split_fn(batch):
            assert "US" not in batch["customer.country"].to_pylist()
            late = pa.scalar(LATE, batch["paid"].type)
            return pc.if_else(pc.less(batch["paid"], late), "train", "test")
    """
    names = [{"name": name, "hash_buckets": 1} for name in ("test", "train")]
    config = tfx.proto.Output(split_config={"splits": names})
    examples = run(source, **typed, output_config=config, on_beam=True)

    expected = {"train": [], "test": []}
    for record in sorted(orders):
        order = shop.order_class().FromString(record)
        if order.customer.country != "US":
            expected["train" if order.paid.seconds < 1_700_400_000 else "test"].append(record)
    assert splits_of(examples) == expected and all(expected.values())
    left_out = len(orders) - sum(map(len, expected.values()))
    assert examples.get_int_custom_property("left_out") == left_out > 0
    assert read_counts(examples.uri) == {"kept": len(orders) - left_out, "left_out": left_out}


def test_with_no_columns_named_both_functions_get_what_dv_read_gives(orders, typed, run, tmp_path):
    schema = dv.read(tmp_path / "data", **typed).schema
    source = f"""
        def keep_fn(batch): return batch["express"]
        def split_fn(batch):
            assert str(batch.schema) == {str(schema)!r}
            return pa.array(["eval", "train"]).take(batch["gift"]).dictionary_encode()
    """
    parsed = {record: shop.order_class().FromString(record) for record in sorted(orders)}
    assert splits_of(run(source, **typed)) == {
        name: [record for record, order in parsed.items() if order.express and order.gift == gift]
        for gift, name in enumerate(["eval", "train"])
    }


def test_kept_records_stay_in_the_split_that_tfx_gives_them(orders, typed, run):
    examples = run("def keep_fn(batch): return batch['express']", **typed)
    expected = {"train": [], "eval": []}
    for record in sorted(r for r in orders if shop.order_class().FromString(r).express):
        number = stock._PartitionFn(record, 2, [2, 3], tfx.proto.SplitConfig())
        expected[("train", "eval")[number]].append(record)
    assert splits_of(examples) == expected


@pytest.mark.parametrize(
    ("record", "columns", "number"),
    [
        (lambda n: example({"n": n, "x": 0.5}), ["n"], "batch['n']"),
        (lambda n: example({"n": n, "x": 0.5}), None, "batch['n']"),
        (lambda n: sequence_example({"n": n}, {"s": [[1], [2]]}), ["n", "s"], "batch['n']"),
        (
            lambda n: sequence_example({"id": n}, {"s": [[1]] * n}),
            ["s"],
            "pc.fill_null(pc.list_value_length(batch['s']), 0)",
        ),
        (
            lambda n: example_list({"id": n}, [{"label": 1}] * n),
            ["label"],
            "pc.list_value_length(batch['label'])",
        ),
        (lambda n: b"\xff" * n, None, "pc.binary_length(batch['record'])"),
    ],
    ids=["examples", "all features", "context", "feature list", "ranking lists", "unknown type"],
)
def test_every_kind_of_record(record, columns, number, run, tmp_path):
    records = [record(n) for n in range(1, 13)]
    Format("parquet", "gzip").write(tmp_path / "data", records)
    source = f"""
        COLUMNS = {columns}
        def keep_fn(batch): return pc.greater({number}, 3)
        def split_fn(batch): return np.where(np.asarray({number}) < 10, "train", "eval")
    """
    examples = run(
        source, payload_format=PROTO, record_column=Format("parquet").options["record_column"]
    )
    assert splits_of(examples) == {"train": sorted(records[3:9]), "eval": sorted(records[9:])}


def test_a_feature_that_a_whole_file_lacks_is_null_there(run, tmp_path):
    people = [example({"n": n}) for n in range(20)]
    write_records(tmp_path / "data/a", people[:10])
    write_records(tmp_path / "data/b", [example({"n": 0, "bot": "crawler"}), *people[10:]])
    source = "COLUMNS = ['bot']\ndef keep_fn(b): return pc.utf8_length(b['bot']).is_null()"
    assert kept(run(source)) == sorted(people)
    with pytest.raises(dv.DataViewError, match="No record has a feature 'bots'"):
        run(source.replace("'bot'", "'bots'"))


@pytest.mark.parametrize(
    "answer",
    [
        "[True] * len(batch)",
        "np.ones(len(batch), bool)",
        "pa.chunked_array([[True], [True] * (len(batch) - 1)])",
        "__import__('pandas').Series([True] * len(batch))",
    ],
)
def test_a_module_with_no_columns_that_keeps_everything(answer, orders, typed, run):
    examples = run(f"COLUMNS = []\ndef keep_fn(batch): return {answer}", **typed)
    assert kept(examples) == sorted(orders)
    assert examples.get_int_custom_property("left_out") == 0


def test_init_writes_one_that_keeps_everything(orders, typed, run, tmp_path):
    assert shop.init(tmp_path / "project", tmp_path / "data", "express") == 0
    component = runpy.run_path(tmp_path / "project/pipeline.py")["example_gen"]("data")
    source = Path(component.exec_properties["module_file"]).read_text()
    assert kept(run(source, **typed)) == sorted(orders)


def test_damage_is_counted_apart_and_a_record_left_out_needs_no_key(orders, typed, run, tmp_path):
    write_records(tmp_path / "data/part", [*orders[:5], b"\x22\x02\x0a\x7f", *orders[5:]])
    source = "COLUMNS = ['carrier']\ndef keep_fn(batch): return batch['carrier'].is_valid()"
    with pytest.warns(dv.DataViewWarning, match="at least 1"):
        examples = run(source, **typed, split_by="carrier", max_damaged=1)
    expected = [r for r in orders if shop.order_class().FromString(r).HasField("carrier")]
    assert kept(examples) == sorted(expected)
    assert [each.index for each in read_damage(examples.uri)] == [5]
    assert examples.get_int_custom_property("left_out") == len(orders) - len(expected)


@pytest.mark.parametrize("columns", [[], ["n"], None])
def test_examples_are_checked_whatever_the_columns(columns, run, tmp_path):
    sound = [example({"n": n, "text": "abc"}) for n in range(20)]
    write_records(tmp_path / "data/part", [*sound, sound[0][:-1], b"\x18\x01"])
    with pytest.warns(dv.DataViewWarning, match="at least 2"):
        examples = run(
            f"COLUMNS = {columns}\ndef keep_fn(b): return [True] * len(b)", max_damaged=2
        )
    assert kept(examples) == sorted(sound)


@pytest.mark.parametrize(
    ("source", "words"),
    [
        ("def keep_fn(b): return 1 / 0", r'(?s)keep_fn of choice.py.*ZeroDiv.*"choice.py", line 4'),
        ("def keep_fn(b): return b['nil']", r'(?s)keep_fn of choice.py.*nil.*"choice.py", line 4'),
        (
            "import tfx_dataview as dv\ndef keep_fn(b): raise dv.RecordError('x', 0, 'no')",
            "keep_fn of choice.py, on the batch that starts at record 0 of .*part, failed",
        ),
        ("def split_fn(b): raise SystemExit(0)", "split_fn of choice.py.* failed"),
        ("def keep_fn(b): return [True]", "keep_fn of choice.py returned 1 value for 120 records"),
        ("def split_fn(b): return ['eval'] * 121", "split_fn .* 121 values for 120 records"),
        ("def keep_fn(b): return True", "keep_fn .* not this bool"),
        ("def keep_fn(b): pass", "keep_fn .* not this NoneType"),
        ("def split_fn(b): return 'train'", "split_fn .* not this str"),
        ("def keep_fn(b): return b['gift']", "keep_fn .* a bool for each record, not int32"),
        ("def split_fn(b): return b['express']", "split_fn .* a name for each record, not bool"),
        ("def keep_fn(b): return pc.less(b['stars'], 3)", r"null for record \d+ .*fill_null"),
        ("def split_fn(b): return ['test'] * len(b)", "'test' for record 0 .* output_config"),
        ("def keep_fn(b): return [False] * len(b)", "keeps none of the 120 records"),
        ("def keep(b): pass", "neither keep_fn"),
        ("def keep_fn(b) pass", "(?s)Importing choice.py failed. SyntaxError.*line 4"),
        ("COLUMNS = ['expres']\ndef keep_fn(b): pass", "did you mean express"),
        ("COLUMNS = [1]\ndef keep_fn(b): pass", "COLUMNS of choice.py must be a list of names"),
    ],
)
def test_a_fault_of_the_module_is_named_and_is_never_damage(source, words, typed, run):
    with pytest.raises(dv.DataViewError, match=words) as raised:
        run(source, **typed, max_damaged=1000)
    assert not isinstance(raised.value, dv.RecordError)


def test_only_one_thing_may_say_how_to_split(typed, run, tmp_path):
    source = "def split_fn(batch): return ['train'] * len(batch)"
    with pytest.raises(dv.DataViewError, match="Both split_by and split_fn"):
        run(source, **typed, split_by="id")
    splits = [{"name": name, "pattern": "*"} for name in ("train", "eval")]
    with pytest.raises(dv.DataViewError, match="Both input_config"):
        run(source, **typed, input_config=tfx.proto.Input(splits=splits))


def test_an_old_day_is_not_misread_by_a_newer_descriptor(typed, run):
    source = "COLUMNS = ['gift']\ndef keep_fn(batch): return pc.equal(batch['gift'], 1)"
    run(source, **typed)
    changed = type(shop.descriptors()).FromString(typed["descriptor_set"].read_bytes())
    (gift,) = (field for field in changed.file[-1].message_type[0].field if field.name == "gift")
    gift.type = gift.TYPE_SINT32
    typed["descriptor_set"].write_bytes(changed.SerializeToString())
    with (
        pytest.warns(dv.DataViewWarning, match="another definition"),
        pytest.raises(dv.DataViewError, match=r"choice\.py would misread .* gift \(field 15\)"),
    ):
        run(source, **typed)


def test_stored_counts_open():
    folder = Path(__file__).parents[1] / "stored" / "counts-v1"
    assert read_counts(str(folder)) == {"kept": 90, "left_out": 10}


@pytest.fixture
def project(tmp_path):
    """Twenty Examples, and a module that takes its limit from a sibling when it is called."""
    write_records(tmp_path / "data/part", [example({"n": n}) for n in range(20)])
    folder = tmp_path / "project"
    folder.mkdir()
    (folder / "limits.py").write_text("MOST = 15")
    (folder / "choice.py").write_text(
        f"{HEADER}def keep_fn(b):\n    import limits\n    return pc.less(b['n'], limits.MOST)"
    )
    return folder


@pytest.mark.slow
@pytest.mark.parametrize("at_run_time", [False, True])
def test_an_edit_of_the_module_or_of_what_it_imports_is_a_cache_miss(
    at_run_time, project, workspace, tmp_path
):
    module = str(project / "choice.py")
    if at_run_time:
        module = tfx.dsl.experimental.RuntimeParameter("module", ptype=str, default=module)

    def run():
        records = dv.DataViewExampleGen(tmp_path / "data", module_file=module)
        workspace.run_compiled(workspace.compile(records, cache=True))
        left_out = workspace.output(records, "examples").get_int_custom_property("left_out")
        return workspace.states(records)[-1], left_out

    assert run() == ("COMPLETE", 5)
    (project / "training.py").write_text("STEPS = 10")
    assert run() == ("CACHED", 5)
    (project / "limits.py").write_text("MOST = 12")
    assert run() == ("COMPLETE", 8)
    (project / "choice.py").write_text(
        (project / "choice.py").read_text().replace("less", "greater")
    )
    assert run() == ("COMPLETE", 13)


@pytest.mark.slow
@pytest.mark.one_line("1.16")
def test_on_airflow_each_task_reads_the_module_anew(project, workspace, tmp_path):
    from tfx_dataview.orchestration.airflow_task import run_node

    records = dv.DataViewExampleGen(tmp_path / "data", module_file=project / "choice.py")
    pipeline = workspace.pipeline([records], cache=True)
    for number, most in enumerate([15, 15, 12]):
        (project / "limits.py").write_text(f"MOST = {most}")
        run_node(pipeline, records, f"run-{number}", {})
    written = Path(workspace.root).glob("*/examples/*/counts.json")
    assert sorted(read_counts(os.fspath(file.parent))["kept"] for file in written) == [12, 15]


@pytest.mark.slow
@pytest.mark.one_line("1.21")
def test_on_kubeflow_a_task_needs_none_of_the_files(project, workspace, tmp_path):
    import buckets
    from kubeflow_backend import Run, in_process

    records = dv.DataViewExampleGen(tmp_path / "data", module_file=project / "choice.py")
    dv.compile_for_kubeflow(workspace.pipeline([records]), "image", tmp_path / "spec.yaml")
    project.rename(tmp_path / "gone")
    with buckets.serving("gs") as store:
        outputs = Run(tmp_path / "spec.yaml", store, "run").run_task(records.id, in_process)
    assert outputs["examples"]["metadata"]["left_out"] == 5
