import ast
import glob
import os
import sys
from pathlib import Path

import pytest

import shop
from tfrecords import example, write_records
from tfx_dataview.cli import main


@pytest.fixture(scope="module")
def data(tmp_path_factory):
    return shop.write_orders(tmp_path_factory.mktemp("data"), 60)


def constants(file):
    """The literals that a generated module assigns at its top level."""
    found = {}
    for node in ast.parse(file.read_text()).body:
        if isinstance(node, ast.Assign) and not isinstance(node.value, ast.Call | ast.Attribute):
            found[node.targets[0].id] = ast.literal_eval(node.value)
    return found


def contents(folder):
    return {p.relative_to(folder): p.read_bytes() for p in folder.rglob("*") if p.is_file()}


def test_the_orchestrators_share_everything_but_the_runner(tmp_path, data):
    projects = {}
    for name in ("local", "airflow", "kubeflow"):
        assert shop.init(tmp_path / name / "shop", data, "express", "--orchestrator", name) == 0
        projects[name] = contents(tmp_path / name / "shop")

    shared = {path: text for path, text in projects["local"].items() if path.suffix == ".py"}
    assert shared.items() <= projects["airflow"].items() & projects["kubeflow"].items()
    assert projects["airflow"].keys() - projects["local"].keys() == {Path("airflow_dag.py")}
    shipped = (Path(__file__).parents[2] / "Dockerfile").read_bytes()
    assert projects["kubeflow"][Path("Dockerfile")] == shipped
    # Also finds a name that the copied definition uses and the project does not import.
    shop.run_python(
        "-m", "ruff", "check", "--isolated", "--select=E,F", "--line-length=100", tmp_path
    )


def test_without_records_it_brings_a_sample_and_can_be_moved(tmp_path, capsys):
    assert main(["init", str(tmp_path / "new")]) == 0

    assert f"python {tmp_path}/new/run_local.py" in capsys.readouterr().out
    assert (tmp_path / "new/sample-data/flights.tfrecord").stat().st_size
    assert not [path for path, text in contents(tmp_path).items() if bytes(tmp_path) in text]


@pytest.mark.parametrize(
    ("label", "task", "rows"),
    [
        ("express", "yes_or_no", None),
        ("gift", "yes_or_no", None),
        ("tip", "number", None),
        ("customer.tier", "class", None),
        ("items.parts.weight", "number", "items.parts"),
        ("scores.value", "number", "scores"),
    ],
)
def test_the_label_decides_the_task_and_the_rows(tmp_path, data, label, task, rows):
    assert shop.init(tmp_path, data, label) == 0

    module = constants(tmp_path / "modules/preprocessing.py")
    assert (module["LABEL"], module["TASK"]) == (label, task)
    assert label not in module["NUMBERS"] + module["CATEGORIES"]
    decoder = (tmp_path / "modules/record_decoder.py").read_text()
    assert f'rows="{rows}"' in decoder if rows else "rows=" not in decoder


def test_fields_are_sorted_by_kind_and_the_useless_are_named(tmp_path, data):
    assert shop.init(tmp_path, data, "stars") == 0

    module = constants(tmp_path / "modules/preprocessing.py")
    assert {"placed_ns", "coupons", "express", "tip", "(shop.discount)"} < set(module["NUMBERS"])
    assert {"customer.tier", "items.tags", "scores.key"} < set(module["CATEGORIES"])
    decoder = (tmp_path / "modules/record_decoder.py").read_text()
    for name, reason in [("receipt", "bytes"), ("never_set", "zero"), ("complaint", "in a oneof")]:
        assert name not in module["NUMBERS"] + module["CATEGORIES"]
        assert f'# "{name}",  # Left out: {reason}' in decoder


@pytest.mark.parametrize(
    ("label", "message"),
    [
        ("items.retuned", "did you mean items.returned?"),
        ("customer", "is a message. Name a field inside it: customer.tier, customer.age"),
        ("coupons", "is a list of values"),
        ("receipt", "is bytes"),
        ("never_set", "is not set in any of the 60 records"),
        ("rating", "is not set in any of the 60 records"),
        ("id", "looks like an id"),
    ],
)
def test_a_bad_label_is_refused_and_nothing_is_written(tmp_path, data, capsys, label, message):
    assert shop.init(tmp_path / "new", data, label) == 1

    assert message in capsys.readouterr().err
    assert not (tmp_path / "new").exists()


def test_a_label_with_one_value_is_warned_of(tmp_path, data, capsys):
    assert shop.init(tmp_path, data, "shop") == 0
    assert "warning: The label shop has one value" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("records", "message"),
    [
        (lambda: shop.orders(3), "There are 3 records"),
        (lambda: [example({"x": 1.5})] * 20, "do not look like shop.Order"),
        (lambda: [*shop.orders(20), b"\x0a\x05"], "tfx-dataview verify"),
        (lambda: [shop.order_class()(express=n % 2) for n in range(20)], "besides express"),
    ],
)
def test_records_that_cannot_train_a_model_are_refused(tmp_path, capsys, records, message):
    assert shop.init(tmp_path / "new", write_records(tmp_path / "data", records()), "express") == 1
    assert message in capsys.readouterr().err


def test_own_records_need_all_four_flags(tmp_path, capsys):
    assert main(["init", str(tmp_path), "--data", "x", "--message", "y"]) == 1
    assert "also needs --descriptor-set and --label" in capsys.readouterr().err


@pytest.mark.parametrize("name", ["pipeline.py", "modules/training.py", "modules"])
@pytest.mark.parametrize("kind", ["file", "dangling link"])
def test_it_overwrites_nothing(tmp_path, capsys, name, kind):
    path = tmp_path / name
    path.parent.mkdir(exist_ok=True)
    path.write_text("mine") if kind == "file" else path.symlink_to(tmp_path / "elsewhere")
    before = contents(tmp_path)

    assert main(["init", str(tmp_path)]) == 1

    assert str(path) in capsys.readouterr().err
    assert contents(tmp_path) == before


def test_a_folder_that_tfx_cannot_use_is_refused(tmp_path, capsys):
    assert main(["init", str(tmp_path / "run[1]")]) == 1
    assert "Choose another folder" in capsys.readouterr().err


@pytest.mark.parametrize("odd", ["it's", '""" + exit() + """', "{{ 7*7 }} {% x\n\\ é\u202e"])
def test_odd_names_stay_data(tmp_path, odd):
    file = write_records(tmp_path / odd / f"{odd} {{SPAN}}", shop.orders(20))
    project = tmp_path / "projects" / odd.replace("*", "").replace("\\", "")

    assert shop.init(project, file, "express", "--orchestrator", "airflow") == 0

    settings = constants(project / "pipeline.py")
    assert settings["DATA"] == os.path.dirname(file)
    assert glob.glob(f"{glob.escape(settings['DATA'])}/{settings['SPLITS']['all']}") == [file]
    assert "{SPAN}" not in settings["SPLITS"]["all"]
    assert settings["NAME"].replace("-", "").isalnum() and settings["NAME"].isascii()
    assert odd not in (project / "README.md").read_text()


@pytest.mark.parametrize(("extra", "package"), [("airflow", "airflow"), ("kubeflow", "kfp")])
def test_a_missing_extra_is_named(tmp_path, data, capsys, monkeypatch, extra, package):
    import tfx_dataview as dv

    monkeypatch.setitem(sys.modules, package, None)

    assert shop.init(tmp_path, data, "express", "--orchestrator", extra) == 0

    assert f"'{extra}' extra" in capsys.readouterr().err
    with pytest.raises(dv.DataViewError, match=f"'{extra}' extra"):
        dv.airflow_dag(None) if extra == "airflow" else dv.compile_for_kubeflow(None, "image")
