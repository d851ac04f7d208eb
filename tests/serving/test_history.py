"""What may be pushed to a folder, what a rollback does, and what the two commands say."""

import json
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from serving_folders import loaded, march, numbered, push, write_model
from tfx_dataview.cli import main
from tfx_dataview.errors import FileError
from tfx_dataview.serving.manifest import MANIFEST_FILE, read_manifest

STORED = Path(__file__).parents[1] / "stored/serving-v1"


@pytest.fixture
def folder(tmp_path):
    return tmp_path / "serving"


@pytest.fixture
def days(folder):
    """The versions of 7, 8 and 9 March."""
    return {day: push(folder, f"day {day}", march(day - 1), march(day)) for day in (7, 8, 9)}


@pytest.fixture
def command(folder, capsys):
    def run(name, *arguments, status=0):
        assert main([name, str(folder), *arguments]) == status
        return "".join(capsys.readouterr())

    return run


def states(listing):
    return [re.split(r"  +", line)[1] for line in listing.splitlines() if line[:1].isdigit()]


def test_a_backfill_replaces_nothing_and_a_better_model_of_the_same_day_does(folder, days):
    assert push(folder, "backfill", march(6)) == (
        f"its newest data is of 2026-03-06, and that of version {days[9].name}, which is served, "
        "is of 2026-03-09"
    )
    assert "of no known day" in push(folder, "imported")
    assert loaded(folder) == "day 9"
    shutil.rmtree(days[7].path)  # Clearing out old versions holds nothing up.
    push(folder, "mended", march(9))
    shutil.rmtree(days[9].path)
    push(folder, "mended again", march(9))
    assert loaded(folder) == "mended again"


def test_the_same_model_is_never_pushed_again(folder, days):
    assert f"same as version {days[9].name}, which is served" in push(folder, "day 9", march(9))
    assert "which was served before" in push(folder, "day 8", march(10))
    assert len(numbered(folder)) == 3


@pytest.mark.parametrize("how", ["was rolled back", "was taken out of the folder", "is served"])
def test_a_day_stays_out_until_a_newer_one_passes(folder, days, command, how):
    if how == "was rolled back":
        assert "holds until a model of data after 2026-03-09" in command("rollback")
    elif how == "was taken out of the folder":
        shutil.rmtree(days[9].path)
    else:  # Gone back by hand, with a copy under a higher number.
        shutil.copytree(days[8].path, folder / str(days[9].number + 5))
        how = "was served before"
    for name, day in [("day 9", 9), ("retrained", 9), ("retrained", 8)]:
        assert f"version {days[9].name}, which {how}" in push(folder, name, march(day))
    assert loaded(folder) == "day 8"
    assert push(folder, "day 10", march(10)).number > days[9].number
    assert loaded(folder) == "day 10"


def test_deleting_a_versions_record_lifts_its_hold(folder, days, command):
    command("rollback")
    Path(days[9].record).unlink()
    push(folder, "retrained", march(9))
    assert loaded(folder) == "retrained"


def test_rolling_back_twice_and_forward_again(folder, days, command):
    assert f"Version {days[8].name} is served" in command("rollback")
    command("rollback")
    assert loaded(folder) == "day 7"
    assert states(command("models")) == ["rolled back", "rolled back", "served"]
    assert "no model before the served one" in command("rollback", status=1)
    assert "rolled back" in push(folder, "retrained", march(8))

    command("rollback", "--to", days[9].name)
    assert loaded(folder) == "day 9"
    assert states(command("models")) == ["served", "rolled back", "earlier"]
    assert "rolled back" not in command("rollback", "--to", days[9].name)
    command("rollback")
    assert loaded(folder) == "day 7"


def test_a_version_that_cannot_be_served_is_refused(folder, days, command):
    shutil.rmtree(days[7].path)
    assert "as it is removed" in command("rollback", "--to", days[7].name, status=1)
    assert "There is no version 5" in command("rollback", "--to", "5", status=1)
    assert loaded(folder) == "day 9"


def test_plain_spans_are_ordered_as_numbers(folder, command):
    for span in (0, 9, 10):
        push(folder, f"span {span}", *range(max(span - 3, 0), span + 1, 3))
    assert "of span 9, and that of" in push(folder, "late", 9)
    assert isinstance(push(folder, "late", 0), str)
    assert "span 7 to span 10 (2 of 4)" in command("models")


def test_without_spans_a_rollback_holds_until_the_files_change(folder, command):
    push(folder, "first", 0, source="a")
    push(folder, "second", 0, source="b")
    assert "a model of other data" in command("rollback")
    assert "is of the same files too" in push(folder, "retrained", 0, source="b")
    push(folder, "third", 0, source="c")
    assert loaded(folder) == "third"


def test_a_folder_that_tfx_filled(folder, command):
    for number, name in [(9, "a"), (10, "b"), (9999999999, "c")]:
        write_model(folder / str(number), name)
    (folder / "README").write_text("Not a version.")
    assert "9999999999  served   unknown" in command("models")
    assert "same as version 10" in push(folder, "b", march(8))

    # A rerun gives the served model again, and so tells the folder its days.
    assert "which is served" in push(folder, "c", march(9))
    assert "is of 2026-03-09" in push(folder, "backfill", march(6))
    assert push(folder, "d", march(10)).name == "10000000000"


def test_a_model_of_tfx_stays_out_too(folder, command):
    for number in (1, 2, 3):
        write_model(folder / str(number), f"model {number}")
    assert "Its days are unknown" in command("rollback")
    assert "which was rolled back" in push(folder, "model 3", march(9))
    assert "which was rolled back" in push(folder, "retrained", march(9))
    shutil.rmtree(folder / "2")
    assert "taken out of the folder" in push(folder, "model 2", march(8))
    assert loaded(folder) == "model 1"


def test_what_tfx_left_half_written_is_not_served(folder, days, command):
    half = write_model(folder / str(days[9].number + 1), "half", ["variables/variables.data"])
    listing = command("models")
    assert states(listing)[:2] == ["unfinished", "served"] and "loads nothing" in listing
    command("rollback", "--to", days[9].name)
    assert not Path(half).exists() and loaded(folder) == "day 9"


def test_a_model_of_another_kind(folder, command):
    push(folder, "small", march(1), files=["model.tflite"])
    assert states(command("models")) == ["served"]


def test_an_absent_or_empty_folder_or_a_file(folder, command):
    assert "does not exist" in command("models", status=1)
    assert "nothing to roll back" in command("rollback", status=1)
    folder.mkdir()
    assert "has no models" in command("models")
    assert "nothing to roll back" in command("rollback", status=1)
    folder.rmdir()  # Neither command has written anything.
    folder.touch()
    assert "is a file" in command("models", status=1)


@pytest.mark.parametrize(
    "damage", [b"", b"\xff{", b"[]", b'{"format_version": "1"}', b'{"format_version": 1}']
)
def test_a_damaged_manifest(folder, days, command, damage):
    Path(days[9].path, MANIFEST_FILE).write_bytes(damage)
    assert "is of 2026-03-09" in push(folder, "backfill", march(8))  # By the folder's own copy.

    Path(days[9].record).write_bytes(damage)
    with pytest.raises(FileError, match=r"dataview\.json is damaged"):
        push(folder, "backfill", march(8))
    assert "dataview.json is damaged" in command("models")
    command("rollback")
    assert "rolled back" in push(folder, "day 9", march(9))
    push(folder, "day 10", march(10))
    assert loaded(folder) == "day 10"


def test_a_manifest_of_a_later_release(folder, days, command):
    Path(days[9].path, MANIFEST_FILE).write_text('{"format_version": 2}')
    with pytest.raises(FileError, match=r"format version 2.*Upgrade"):
        push(folder, "day 10", march(10))
    listing = command("models")
    assert "Upgrade" in listing and "2026-03-07 to 2026-03-08" in listing
    command("rollback")
    assert loaded(folder) == "day 8"


def test_a_metrics_name_stays_text(folder, command):
    push(folder, "model", march(1), metrics={"a\x1b[2J\n": 0.5, "b": None})
    assert "a\\x1b[2J\\n 0.5, b -" in command("models")


def test_format_1_opens_whole_and_needs_no_tensorflow(folder):
    shutil.copytree(STORED, folder)
    for path in [*folder.glob(".dataview/*.json"), *folder.glob(f"*/{MANIFEST_FILE}")]:
        stored, written = json.loads(path.read_text()), json.loads(read_manifest(path).to_json())
        assert {key: written[key] for key in stored} == stored
    assert "which was rolled back" in push(folder, "retrained", march(5))

    program = (
        "import sys; from tfx_dataview.cli import main; "
        "main(['models', sys.argv[1]]); main(['rollback', sys.argv[1]]); "
        "assert not {'tensorflow', 'tfx', 'apache_beam'} & set(sys.modules)"
    )
    printed = subprocess.check_output([sys.executable, "-c", program, folder], text=True)
    assert states(printed) == ["rolled back", "served", "earlier"]
    assert re.search(r"served +2026-03-02 to 2026-03-04 +900 .*prediction/auc 0\.999", printed)
    assert "Its days: 2026-03-02 to 2026-03-03" in printed


def test_a_model_that_was_only_saved_again_is_the_same(folder):
    push(folder, "first", march(9), computation="x - 1")
    assert "it is the same as" in push(folder, "again", march(9), computation="x - 1")
    push(folder, "mended", march(9), computation="x + 1")
    assert loaded(folder) == "mended"
