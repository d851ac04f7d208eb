"""`make` before anything is installed, in a copy of the files that it reads."""

import os
import shutil
import subprocess
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
KERNEL = Path("src/tfx_dataview/kernel")


@pytest.fixture
def make(tmp_path):
    for folder in ("scripts", KERNEL):
        shutil.copytree(ROOT / folder, tmp_path / folder, ignore=shutil.ignore_patterns("*.so"))
    for name in ("Makefile", "pyproject.toml", "uv.lock"):
        shutil.copy(ROOT / name, tmp_path)

    def run(*arguments, **variables):
        environment = {"PATH": os.environ["PATH"], **variables}
        return subprocess.run(
            ["make", *arguments], cwd=tmp_path, env=environment, capture_output=True, text=True
        )

    return run


@pytest.mark.parametrize("variable", ["CC", "CXX"])
def test_a_missing_compiler_is_named_before_anything_is_installed(make, tmp_path, variable):
    result = make("demo", **{variable: "no-such-compiler"})

    assert result.returncode
    assert "needs a C and a C++ compiler, and 'no-such-compiler' is not there" in result.stderr
    assert "apt install build-essential" in result.stderr
    assert not list(tmp_path.glob(".*"))


@pytest.mark.parametrize("name", ["examples.pyx", "primitives.pxd", "machine.h"])
def test_a_change_to_the_kernel_installs_again(make, tmp_path, name):
    (tmp_path / ".venv").mkdir()
    (tmp_path / ".venv/.dev").touch()

    assert "setup-env" not in make("--dry-run", "test").stdout
    assert "setup-env" in make("--dry-run", f"--what-if={KERNEL / name}", "test").stdout
