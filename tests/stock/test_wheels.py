"""Our wheels of users' modules, against TFX's own and pip."""

import shutil
import zipfile
from pathlib import Path

import pytest
from tfx.components.util import udf_utils
from tfx.types import Channel, standard_artifacts

import tfx_dataview as dv
from tfx_dataview.stock import wheels


@pytest.fixture
def module(tmp_path):
    for name in ("mine.py", "a,b.py", "__init__.py", "notes.txt"):
        (tmp_path / name).write_text(f"NAME = {name!r}\n")
    return tmp_path / "mine.py"


def modules_in(key):
    with zipfile.ZipFile(key.partition("@")[2]) as wheel:
        return {name: wheel.read(name) for name in wheel.namelist() if "/" not in name}


@pytest.mark.slow
def test_it_has_the_name_and_the_modules_of_tfxs_and_pip_installs_it(module, tmp_path):
    root = tmp_path / "root"
    _, theirs = udf_utils.package_user_module_file("My-step.2", str(module), str(root))
    expected = modules_in(theirs)
    shutil.rmtree(root)
    ours = wheels.package("My-step.2", str(module), str(root))
    assert (ours, modules_in(ours)) == (theirs, expected)
    udf_utils.install_to_temp_directory(ours.partition("@")[2], str(tmp_path / "installed"))
    assert (tmp_path / "installed/mine.py").read_text() == module.read_text()


def packaged(module_file, root):
    inputs = Channel(standard_artifacts.Examples), Channel(standard_artifacts.Schema)
    transform = dv.DataViewTransform(*inputs, module_file=str(module_file))
    transform._resolve_pip_dependencies(str(root))
    assert transform.exec_properties["module_file"] is None
    return transform.exec_properties["module_path"]


def test_transform_starts_no_process_and_an_edited_sibling_gives_a_new_wheel(module, monkeypatch):
    monkeypatch.delattr(udf_utils, "package_user_module_file")
    root = module.with_name("root")
    first = packaged(module, root)
    assert packaged(module, root) == first
    module.with_name("a,b.py").write_text("NAME = 2\n")
    assert modules_in(packaged(module, root))["a,b.py"] == b"NAME = 2\n"
    assert modules_in(first)["a,b.py"] == b"NAME = 'a,b.py'\n"
    assert [Path(file).suffix for file in (root / "_wheels").iterdir()] == [".whl"] * 2


def test_a_missing_module_is_refused_by_tfx(tmp_path):
    with pytest.raises(ValueError, match=r"(?s)absent\.py.*does not exist"):
        packaged(tmp_path / "absent.py", tmp_path)
