"""What each release offered still stands. `tests/support/released.py` made the listings."""

import importlib.util
import json
from pathlib import Path

import pytest

import released
import tfx_dataview as dv
from tfx_dataview import errors
from tfx_dataview.cli import main

STORED = Path(__file__).parent / "stored"
LISTINGS = {
    name: json.loads((STORED / f"released-{name}.json").read_text()) for name in ("0.1", "20ffee8")
}
# `dv.read` makes one. Its further arguments came later, and were never for users.
LISTINGS["20ffee8"]["names"][":Records"] = LISTINGS["0.1"]["names"][":Records"]


@pytest.fixture(params=LISTINGS)
def listing(request):
    return LISTINGS[request.param]


def breaks(old, new):
    """Return the parameters that could break a call. Optional additions cannot."""
    by_position = [p for p in old if "POSITIONAL" in p.split()[0]]
    moved = [p for n, p in enumerate(by_position) if not any(is_kept(p, q) for q in new[n : n + 1])]
    lost = [p for p in old if not any(is_kept(p, q) for q in new)]
    required = [p for p in new if p not in old and "=" not in p and not p.startswith("VAR_")]
    return sorted({*moved, *lost, *required})


def is_kept(old, new):
    return new == old or ("=" not in old and new.startswith(f"{old}="))


def test_the_comparison_allows_only_additions():
    a, b, c = "POSITIONAL_OR_KEYWORD a", "POSITIONAL_OR_KEYWORD b=1", "KEYWORD_ONLY c=2"
    assert not breaks([a, c], [f"{a}=0", b, "KEYWORD_ONLY d=3", c])
    for new in [[a], [b, a], [a, f"{b}0"], [a, "KEYWORD_ONLY b=1"], [a, b, "KEYWORD_ONLY d"]]:
        assert breaks([a, b], new)


def test_names_and_signatures(listing):
    for path, old in listing["names"].items():
        thing = released.resolve(path)
        assert not (old and breaks(old, released.parameters(thing))), path
    assert {p[1:] for p in listing["names"] if p[0] == ":" and "." not in p} <= set(dv.__all__)


def test_errors_are_caught_as_before(listing):
    for path, bases in listing["errors"].items():
        assert set(bases) <= {base.__name__ for base in released.resolve(path).__mro__}
    assert dv.DataViewError is errors.DataViewError


@pytest.mark.parametrize(
    ("release", "command"), [(name, each) for name in LISTINGS for each in LISTINGS[name]["flags"]]
)
def test_flags(release, command):
    assert command in released.commands()
    flags = released.flags(command)
    for spelling, old in LISTINGS[release]["flags"][command].items():
        new = flags.pop(spelling)
        assert set(old["choices"]) <= set(new["choices"]), spelling
        assert new | {"choices": old["choices"]} == old, spelling
    assert not [spelling for spelling, new in flags.items() if new["required"]]


def test_paths_that_compiled_pipelines_and_dockerfiles_store():
    from tfx_dataview.records.kernel.library import RECORDS

    assert RECORDS.load()
    assert importlib.util.find_spec("tfx_dataview.executors.kubeflow_task")


def test_pipelines_compile_to_the_same_classes():
    """A component's and its executor's paths are in the cache's keys, and in a store's types."""
    assert LISTINGS["20ffee8"]["stored_paths"].items() <= released.stored_paths().items()


def test_components_keep_their_channels_and_need_no_new_input():
    found = released.channels()
    for name, old in LISTINGS["20ffee8"]["channels"].items():
        assert all(each in found[name] or f"{each} optional" in found[name] for each in old), name
        added = set(found[name]) - set(old)
        assert all(each.startswith("OUTPUTS") or each.endswith("optional") for each in added), name


def test_module_files(listing):
    found = released.example_modules()
    for name, functions in listing["module_files"].items():
        assert set(functions) <= set(found[name]), name


def known_part(new, old):
    """Return `new` without the keys that were added since `old`."""
    if isinstance(old, dict):
        return {key: known_part(new[key], value) for key, value in old.items()}
    if isinstance(old, list):
        return [known_part(*pair) for pair in zip(new, old, strict=True)]
    return pytest.approx(new) if isinstance(new, float) else new


def test_the_json_summary_keeps_format_1(capsys):
    stored = json.loads((STORED / "summary-v1/summary.json").read_text())
    assert main(["stats", str(STORED / "summary-v1/examples.tfrecord"), "--json"]) == 0
    assert known_part(json.loads(capsys.readouterr().out), stored) == stored
