import ast
import contextlib
import datetime
import glob
import hashlib
import os
import random
import re
import runpy
import sys
from pathlib import Path
from unittest import mock

import pytest

import containers
import events
import projects
import shop
from tfrecords import example, example_list, sequence_example, write_records
from tfx_dataview.cli import main
from tfx_dataview.validation.config import Config


@pytest.fixture(scope="module")
def data(tmp_path_factory):
    return shop.write_orders(tmp_path_factory.mktemp("data"), 60)


def constants(file):
    """The literals that a generated module assigns at its top level."""
    found = {}
    for node in ast.parse(file.read_text()).body:
        if isinstance(node, ast.Assign):
            with contextlib.suppress(ValueError):
                found[node.targets[0].id] = ast.literal_eval(node.value)
    return found


def contents(folder):
    return {p.relative_to(folder): p.read_bytes() for p in folder.rglob("*") if p.is_file()}


def init(tmp_path, records, label, *flags):
    """Make `tmp_path/new` for records of any kind, and return its preprocessing constants."""
    data = write_records(tmp_path / "data", records)
    assert main(["init", str(tmp_path / "new"), "--data", data, "--label", label, *flags]) == 0
    return constants(tmp_path / "new/modules/preprocessing.py")


def decoded(project, records):
    with mock.patch.object(sys, "path", [str(project / "modules"), *sys.path]):
        projects.forget()
        decoder = runpy.run_path(project / "modules/record_decoder.py")["create_decoder_func"]()
        projects.forget()
    return {name: tensor.to_list() for name, tensor in decoder.decode_record(records).items()}


def lint(folder):
    shop.run_python(
        "-m", "ruff", "check", "--isolated", "--select=E,F", "--line-length=100", folder
    )


@pytest.mark.parametrize("days", [[""], ["2024-01-30", "2024-01-31"]])
def test_the_orchestrators_share_everything_but_the_runner(tmp_path, days):
    data, projects = tmp_path / "data", {}
    for day in days:
        shop.write_orders(data / day, 20)
    for name in ("local", "airflow", "kubeflow"):
        assert shop.init(tmp_path / name / "shop", data, "express", "--orchestrator", name) == 0
        projects[name] = contents(tmp_path / name / "shop")

    shared = {path: text for path, text in projects["local"].items() if path.suffix == ".py"}
    assert shared.items() <= projects["airflow"].items() & projects["kubeflow"].items()
    assert projects["airflow"].keys() - projects["local"].keys() == {Path("airflow_dag.py")}
    shipped = (Path(__file__).parents[2] / "Dockerfile").read_bytes()
    assert projects["kubeflow"][Path("Dockerfile")] == shipped
    lint(tmp_path)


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
    assert Config.of(tmp_path / "checks.toml").is_label((label,))
    decoder = (tmp_path / "modules/record_decoder.py").read_text()
    assert f'rows="{rows}"' in decoder if rows else "rows=" not in decoder


def test_fields_are_sorted_by_kind_and_the_useless_are_named(tmp_path, data, capsys):
    assert shop.init(tmp_path, data, "stars") == 0

    module = constants(tmp_path / "modules/preprocessing.py")
    assert {"coupons", "express", "tip", "(shop.discount)", "scores[risk]"} < {*module["NUMBERS"]}
    assert {"customer.tier", "items.tags"} < set(module["CATEGORIES"])
    assert module["TIMES"] == {"paid.seconds": 1}
    printed = capsys.readouterr().out
    decoder = (tmp_path / "modules/record_decoder.py").read_text()
    reasons = {"receipt": "bytes", "never_set": "zero", "complaint": "in a oneof", "id": "an id"}
    for name, reason in (reasons | {"placed_ns": "an id", "shop": "the same"}).items():
        assert re.search(rf"\b{name}\b.* \({reason}", printed)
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


@pytest.mark.parametrize("seed", range(8))
def test_records_too_few_to_fill_each_split_are_warned_of(tmp_path, capsys, seed):
    rng = random.Random(seed)
    items = [[{"x": rng.random(), "y": n % 2} for n in range(3)] for _ in range(30)]
    # Twenty lists have no label.
    items[10:] = [[{"x": item["x"]} for item in each] for each in items[10:]]
    records = [example_list({}, each) for each in items]

    init(tmp_path, records, "y")

    # As in TFX's ExampleGen.
    buckets = {int(hashlib.sha256(record).hexdigest(), 16) % 6 for record in records[:10]}
    warning = "".join(re.findall("30 records are too few.*", capsys.readouterr().err))
    assert ("tune" in warning, "eval" in warning) == (4 not in buckets, 5 not in buckets)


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


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("--data DATA --message y", "also needs --descriptor-set and --label"),
        ("--label y", "also needs --data"),
        ("--data DATA --label express", "also needs --descriptor-set and --message"),
        ("--data DATA --label express --window 0", "1 or more"),
        ("--data DATA --label express --window 3", "needs folders such as 2024-01-31/"),
        ("--exclude legs.distnce", "did you mean legs.distance?"),
    ],
)
def test_flags_that_do_not_fit_are_refused(tmp_path, data, capsys, flags, message):
    words = [str(data) if word == "DATA" else word for word in flags.split()]
    assert main(["init", str(tmp_path), *words]) == 1
    assert message in capsys.readouterr().err


def test_common_map_keys_are_features_and_a_timestamp_is_a_time(tmp_path, capsys):
    made = events.events()
    made[0].features["once"] = 1
    (tmp_path / "event.proto").write_text(events.PROTO)
    flags = ["--descriptor-set", str(tmp_path / "event.proto"), "--message", "Event"]

    module = init(tmp_path, made, "clicked", *flags, "--exclude", "items.counts[w]")

    keys = ["features[a.b]", "features[ctr_7d]", "features[price]"]
    assert module["NUMBERS"] == ["items.price", *keys, "items.counts[u]", "items.counts[v]"]
    assert module["CATEGORIES"] == ["surface", "tags", "items.sku"]
    printed = capsys.readouterr()
    for line in [
        "hour and weekday of ts.seconds",
        "user.id (an id that seldom recurs)",
        "[...] (1 rarer key)",
    ]:
        assert line in printed.out
    assert printed.err == ""

    parts = runpy.run_path(tmp_path / "new/modules/preprocessing.py")["calendar_parts"]
    for seconds in range(-(10**6), 2 * 10**9, 10**8 + 7):
        time = datetime.datetime.fromtimestamp(seconds, datetime.timezone.utc)
        assert parts(seconds) == {"hour": time.hour, "weekday": time.weekday()}


def test_ids_are_told_from_amounts_and_categories(tmp_path):
    rng = random.Random(0)
    fields = {
        "row": lambda n: n,
        "hash": lambda n: rng.getrandbits(63),
        "userId": lambda n: rng.randrange(60),
        "session": lambda n: f"s{rng.randrange(10**6)}",
        "image": lambda n: b"\xff" * (1 + n % 2),
        "cents": lambda n: rng.randrange(10**7),
        "paid": lambda n: rng.randrange(10**3),
        "store_id": lambda n: rng.randrange(5),
        "city": lambda n: f"c{rng.randrange(40)}",
        "created_ms": lambda n: 1_700_000_000_000 + rng.randrange(10**9),
        "y": lambda n: rng.random(),
    }
    records = [example({name: make(n) for name, make in fields.items()}) for n in range(300)]

    module = init(tmp_path, records, "y")

    assert (module["NUMBERS"], module["CATEGORIES"]) == (
        ["cents", "paid"],
        ["city", "store_id", "userId"],
    )
    assert module["TIMES"] == {"created_ms": 1000}


@pytest.mark.parametrize(
    ("label", "leak"),
    [
        (lambda x: x, lambda x, noise: 3 * x + noise / 10),
        (lambda x: x, lambda x, noise: f"band {int(x * 5)}"),
        (lambda x: int(x > 0.9), lambda x, noise: noise if x > 0.9 else None),
        (lambda x: int(0.3 < x < 0.7), lambda x, noise: x),
        (lambda x: "abc"[int(x * 3)], lambda x, noise: [7, 2, 4][int(x * 3)]),
    ],
)
def test_a_field_that_gives_the_label_away_is_warned_of(tmp_path, capsys, label, leak):
    rng = random.Random(0)
    draws = [(rng.random(), rng.random()) for _ in range(300)]
    rows = [
        {"y": label(x), "leak": leak(x, noise), "hint": x + 2 * noise, "city": f"c{noise:.2f}"}
        for x, noise in draws
    ]

    init(tmp_path, map(example, rows), "y")

    (warning,) = capsys.readouterr().err.splitlines()
    assert warning.startswith("warning: leak all but gives the label away")


def visits():
    """Contexts and their steps. Some have no labels, and `size` is a name at both levels."""
    rng = random.Random(0)
    for number in range(40):
        steps = [{"size": rng.random(), "liked": rng.randrange(2)} for _ in range(1 + number % 3)]
        steps = [{"size": step["size"]} for step in steps] if number % 10 == 9 else steps
        yield {"visit": f"v{number}", "size": number % 4, "bought": number % 2}, steps


def as_sequence(context, steps):
    lists = {name: [step[name] for step in steps] for name in steps[0]}
    return sequence_example(context, lists | {"scrolls": [1, 2, 3, 4]})


@pytest.mark.parametrize("make", [as_sequence, example_list])
def test_a_label_in_steps_or_items_gives_a_row_for_each(tmp_path, capsys, make):
    records = [make(*visit) for visit in visits()]

    module = init(tmp_path, records, "liked")

    assert (module["TASK"], module["NUMBERS"]) == ("yes_or_no", ["bought", "context.size", "size"])
    printed = capsys.readouterr().out
    assert "visit (an id" in printed
    assert ("scrolls (has other steps" in printed) == (make is as_sequence)
    rows = decoded(tmp_path / "new", records)
    assert rows.keys() == {"liked", "record_index", *module["NUMBERS"]}
    steps = [step for _, steps in visits() for step in steps]
    assert rows["liked"] == [[step["liked"]] if "liked" in step else [] for step in steps]
    lint(tmp_path)


@pytest.mark.parametrize("make", [as_sequence, example_list])
def test_a_label_in_the_context_gives_a_row_for_each_record(tmp_path, make):
    records = [make(*visit) for visit in visits()]

    assert {"liked", "size"} < set(init(tmp_path, records, "bought")["NUMBERS"])

    assert decoded(tmp_path / "new", records)["bought"] == [[0], [1]] * 20


@pytest.mark.parametrize(
    ("label", "message"),
    [("tag", "did you mean tags?"), ("tags", "list of values"), ("unset", "is not set in any")],
)
def test_a_bad_label_of_examples_is_refused(tmp_path, capsys, label, message):
    data = write_records(tmp_path / "data", [example({"tags": ["a", "b"], "unset": None})] * 10)
    assert main(["init", str(tmp_path / "new"), "--data", data, "--label", label]) == 1
    assert message in capsys.readouterr().err


@pytest.mark.parametrize(
    ("write", "flags", "argument"),
    [
        (lambda records: [containers.delimited(records)], [], 'container="delimited"'),
        (lambda records: [containers.parquet({"raw": records})], [], 'record_column="raw"'),
        (
            lambda records: [containers.parquet({"key": records, "raw": records})],
            ["--record-column", "raw"],
            'record_column="raw"',
        ),
        (lambda records: records, ["--container", "message"], 'container="message"'),
    ],
)
def test_any_container_will_do(tmp_path, write, flags, argument):
    (tmp_path / "data").mkdir()
    records = [example({"x": n % 7, "y": n % 2}) for n in range(30)]
    for number, content in enumerate(write(records)):
        (tmp_path / "data" / f"part-{number}").write_bytes(content)

    arguments = [tmp_path / "new", "--data", tmp_path / "data", "--label", "y", *flags]
    assert main(["init", *map(str, arguments)]) == 0

    assert argument in (tmp_path / "new/pipeline.py").read_text()
    assert constants(tmp_path / "new/modules/preprocessing.py")["NUMBERS"] == ["x"]


def test_a_parquet_table_is_refused(tmp_path, capsys):
    (tmp_path / "table").write_bytes(containers.parquet({"y": [1, 2]}))
    assert main(["init", str(tmp_path), "--data", str(tmp_path / "table"), "--label", "y"]) == 1
    assert "give it the logs that the table was made from" in capsys.readouterr().err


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
