"""What `run_local.py` runs and says, on a pipeline whose steps are cheap."""

import os
import shutil
import subprocess
import sys

import pytest

import projects
import tfx_dataview as dv
from cheap_days import SETTINGS, deliver
from serving_folders import loaded, numbered
from tfx_dataview.serving.changes import roll_back
from tfx_dataview.serving.locking import locked

pytestmark = pytest.mark.slow

SCRIPT = """
import sys
from pathlib import Path

import tfx_dataview as dv

HERE = Path(__file__).parents[1]

def create_pipeline(output, day, train, push, **options):
    from tfx.orchestration.pipeline import Pipeline
    from cheap_days import daily

    nodes = daily(HERE, day, train=train, push=push)
    return Pipeline("p", f"{output}/artifacts", components=nodes, **options)

days = {"day_folder": "{YYYY}-{MM}-{DD}", "window": 3}
sys.exit(dv.run_project(create_pipeline, HERE / "project", str(HERE / "days"), **days))
"""
NOTHING = "Nothing has changed since the last run"


@pytest.fixture
def run(tmp_path, capfd):
    (tmp_path / "project/modules").mkdir(parents=True)
    (tmp_path / "project/run_local.py").write_text(SCRIPT)
    for name in ("modules/training.py", "modules/helper.py", "checks.toml", "README.md"):
        (tmp_path / "project" / name).write_text("# 1")

    def run(*flags):
        stopped = projects.run(tmp_path / "project/run_local.py", *flags)
        return capfd.readouterr().out + (stopped or "")

    return run


def checked(printed):
    return [int(line[17:19]) for line in printed.splitlines() if line.startswith("Checking")]


def rewrite(file):
    """Another content of the same size, with the same time of writing, as `cp -p` can leave."""
    before = file.stat()
    file.write_bytes(file.read_bytes()[:-1] + b"2")
    os.utime(file, ns=(before.st_atime_ns, before.st_mtime_ns))


def test_days_in_any_order_and_what_is_said_of_each(run, tmp_path, monkeypatch):
    for day, word in [(5, "5"), (6, "6"), (7, "7-bad"), (8, "8"), (9, "9")]:
        deliver(tmp_path, day, word)

    printed = run("--no-train")
    assert checked(printed) == [7, 8, 9] and "2026-03-07 did not pass. 7-bad" in printed
    assert printed.endswith("2026-03-09 passed.\n") and "  look [shift] x: 9" in printed

    printed = run("--no-push")
    assert checked(printed) == [7, 9] and "Trained on 2 days: 2026-03-08, 2026-03-09" in printed
    assert "No push was asked for" in printed and not numbered(tmp_path / "serving")

    assert "The model was pushed to" in run()
    served = loaded(tmp_path / "serving")
    printed = run("--day", "2026-03-06")
    assert checked(printed) == [5, 6] and "not pushed: its newest data is of 2026-03-06" in printed
    assert loaded(tmp_path / "serving") == served

    for _ in range(2):  # A failure is never taken for a run with nothing to do.
        assert run("--day", "2026-03-07").endswith("Stopped. 7-bad")
    deliver(tmp_path, 7, "7-mended")
    monkeypatch.setattr(SETTINGS, "is_blessed", False)
    printed = run()
    assert "Trained on 3 days" in printed and "not pushed: Evaluator did not bless it" in printed

    (tmp_path / "days/2026-03-10").mkdir()
    assert "no files for 2026-03-10" in run()
    assert "no files for 2026-03-01" in run("--day", "2026-03-01")


def test_a_day_that_has_gone_or_no_longer_passes_is_not_trained_on(run, tmp_path, monkeypatch):
    from cheap_days import Take

    def failing(*arguments):
        monkeypatch.undo()
        raise dv.errors.DecoderError("One:\n  two\nthree")

    for day in (1, 2, 3):
        deliver(tmp_path, day, str(day))
    assert "Trained on 3 days" in run()

    deliver(tmp_path, 2, "2-anew")
    monkeypatch.setattr(Take, "work", failing)
    printed = run()
    assert "did not pass. One:\n  two\n  To see more, run with --day 2026-03-02.\n" in printed
    assert "Trained on 2 days: 2026-03-01, 2026-03-03" in printed

    shutil.rmtree(tmp_path / "days/2026-03-01")
    printed = run()
    assert "The window leaves out 2026-03-01" in printed
    assert "Trained on 2 days: 2026-03-02, 2026-03-03" in printed


def test_a_run_has_nothing_to_do_only_if_nothing_has_changed(run, tmp_path, monkeypatch):
    monkeypatch.setattr(SETTINGS, "has_findings", False)
    project, serving = tmp_path / "project", tmp_path / "serving"
    deliver(tmp_path, 1, "1")
    run()
    deliver(tmp_path, 2, "2")
    ending = run().splitlines()[-1]
    (project / "README.md").write_text("It is no input.")
    assert run() == f"{NOTHING}, which ended:\n{ending}\n"

    changes = [
        (lambda: rewrite(project / "modules/training.py"), [2]),
        (lambda: rewrite(project / "checks.toml"), [2]),
        (lambda: (project / "records.desc").touch(), [2]),
        (lambda: rewrite(project / "modules/helper.py"), [1, 2]),
        (lambda: rewrite(tmp_path / "days/2026-03-01/1"), [1, 2]),
        (lambda: roll_back(serving), [2]),
        (lambda: shutil.rmtree(serving), [2]),
        (lambda: shutil.rmtree(project / "output/local/artifacts/Trainer"), [1, 2]),
        (lambda: (project / "output/local/last_run.json").write_text("[]"), [1, 2]),
    ]
    for number, (change, days) in enumerate(changes):
        change()
        assert checked(run()) == days, number
        assert NOTHING in run(), number
    assert NOTHING not in run("--no-push")


def test_a_day_with_notes_is_checked_again_when_its_excuse_may_have_gone(
    run, tmp_path, monkeypatch
):
    """A fault is a note until the model takes its field, or until an `accept` is removed."""
    for day in (1, 2, 3):
        deliver(tmp_path, day, str(day))
    run("--day", "2026-03-01", "--no-train")
    monkeypatch.setattr(SETTINGS, "has_findings", False)
    assert checked(run("--no-train")) == [2, 3]
    (tmp_path / "project/modules/training.py").touch()
    assert checked(run("--no-train")) == [3]
    (tmp_path / "project/modules/preprocessing.py").touch()
    assert checked(run("--no-train")) == [1, 3]


def test_a_second_run_waits_and_with_nothing_to_do_imports_no_tensorflow(run, tmp_path):
    deliver(tmp_path, 1, "1")
    run()
    (script := tmp_path / "project/run_local.py").with_name("cron.log").touch()
    program = (
        "import atexit, runpy, sys; atexit.register(lambda: print(*sys.modules));"
        "runpy.run_path(sys.argv.pop())"
    )
    with locked(str(tmp_path / "project/output/local")):  # As if another run were under way.
        command = [sys.executable, "-c", program, script]
        second = subprocess.Popen(command, stdout=subprocess.PIPE, text=True)
        with pytest.raises(subprocess.TimeoutExpired):
            second.wait(2)
    printed, _ = second.communicate()
    assert printed.startswith(NOTHING) and "tfx_dataview" in printed.split()
    assert not {"tensorflow", "tfx", "apache_beam"} & set(printed.split())


def test_an_error_that_may_be_the_machines_is_tried_again(run, tmp_path, monkeypatch):
    from cheap_days import Take

    def once(*arguments):
        monkeypatch.undo()
        raise dv.errors.FileError("The disk is away.")

    for day in (1, 2):
        deliver(tmp_path, day, str(day))
    monkeypatch.setattr(Take, "work", once)
    assert "Trained on 1 day" in run()
    assert "Trained on 2 days" in run()
