"""Runs the manual: each page's `python` blocks in one namespace, and its `tfx-dataview` lines."""

import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from protoc import protoc
from tfx_dataview import module_files
from tfx_dataview.cli import main
from tfx_dataview.demo import flights

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
BLOCK = re.compile(r"^```(python|sh)\n(.*?)^```", re.MULTILINE | re.DOTALL)


def examples(page):
    for language, code in BLOCK.findall(page.read_text()):
        if language == "python":
            yield language, code
            continue
        for line in code.replace("\\\n", " ").splitlines():
            # tests/demo runs the demo.
            if line.startswith("tfx-dataview ") and not line.startswith("tfx-dataview demo"):
                yield language, line


@pytest.fixture(scope="module")
def sample_folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("manual")
    table = flights.load_flights(every_nth_day=150)
    for name, records in {
        "days": flights.aircraft_days(table),
        "sequences": flights.aircraft_sequences(table),
        "lists": flights.departure_lists(table),
        "examples": flights.flat_examples(flights.load_table("flights").iloc[::200]),
    }.items():
        flights.write_records(folder / name / "part-0.tfrecord", records)
    early = flights.load_table("flights").query("month == 1 and day <= 3")[::4]
    for day, rows in early.groupby("day"):
        flights.write_records(folder / f"logs/2013-01-0{day}/part-0", flights.flat_examples(rows))
    for source in Path(module_files.__file__).parent.glob("[a-z]*.*"):
        shutil.copy(source, folder)
    shutil.copy(folder / "flights_decoder.py", folder / "decoder.py")
    protoc(folder, "-oflights.desc", "flights.proto")
    return folder


@pytest.mark.parametrize("page", [p for p in PAGES if any(examples(p))], ids=lambda p: p.name)
def test_examples_run(page, sample_folder, tmp_path, monkeypatch):
    folder = shutil.copytree(sample_folder, tmp_path / "work")
    monkeypatch.chdir(folder)
    monkeypatch.syspath_prepend(folder)
    namespace = {"__name__": "manual"}
    for language, code in examples(page):
        if language == "python":
            exec(compile(code, f"<{page.name}>", "exec"), namespace)
        elif not re.search(r"[|<>*$~;&]", code):  # A new process would import TensorFlow again.
            assert main(shlex.split(code, comments=True)[1:]) == 0, code
        else:
            line = code.replace(
                "tfx-dataview", f"{shlex.quote(sys.executable)} -m tfx_dataview.cli", 1
            )
            result = subprocess.run(["bash", "-c", line], capture_output=True, text=True)
            assert result.returncode == 0, f"{code}\n{result.stderr}"


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    prose = re.sub(r"(?ms)^```.*?^```", "", page.read_text())
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", prose):
        target = page.parent / path if path else page
        assert target.exists(), path
        if anchor:
            titles = re.findall(r"^#+ (.*)", target.read_text(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", t.lower()).replace(" ", "-") for t in titles]
