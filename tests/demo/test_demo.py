import logging
import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from tfx_dataview.demo import flights, progress
from tfx_dataview.module_files.flights_pb2 import AircraftDay


def demo(*arguments, cwd):
    command = [sys.executable, "-m", "tfx_dataview.cli", "demo", *arguments]
    return subprocess.run(command, cwd=cwd, capture_output=True, text=True)


def test_the_protos_hold_every_flight_and_leave_unknown_delays_out():
    table = flights.load_table("flights").query("month == 2 and day == 9")  # A blizzard.
    records = flights.aircraft_days(flights.load_flights(40).query("day_of_year == 40"))
    legs = [leg for record in records for leg in AircraftDay.FromString(record).legs]
    delays = [leg.arr_delay for leg in legs if leg.HasField("arr_delay")]
    assert len(legs) == len(table) > len(delays)
    np.testing.assert_array_equal(sorted(delays), sorted(table.arr_delay.dropna()))


def test_a_folder_with_other_files_is_left_alone(tmp_path):
    (tmp_path / "notes.txt").write_text("mine")
    result = demo("--out", ".", cwd=tmp_path)
    assert result.returncode == 1
    assert "holds other files" in result.stderr
    assert [path.name for path in tmp_path.iterdir()] == ["notes.txt"]


def test_warnings_reach_the_log(tmp_path, capfd):
    with capfd.disabled(), progress.stages(tmp_path / "log"):
        logging.getLogger("absl").warning("Mind the %s.", "gap")
    assert (tmp_path / "log").read_text() == "Mind the gap.\n"


@pytest.mark.one_line("1.21")
@pytest.mark.slow
def test_the_demo_beats_its_baseline_and_says_little(tmp_path):
    result = demo(cwd=tmp_path)
    assert result.returncode == 0, result.stderr
    assert len((result.stdout + result.stderr).splitlines()) < 45

    stages = re.findall(r"^done +(\w+)", result.stderr, re.MULTILINE)
    chain = ["DataViewExampleGen", "DataViewValidator", "DataViewTransform", "Trainer"]
    assert [stage for stage in stages if stage in chain] == chain
    log = Path(re.search("^Log +(.*)", result.stdout, re.MULTILINE)[1]).read_text()
    assert "TFT does this Transform" not in log

    row = re.search(r"^  all +(.*)", result.stdout, re.MULTILINE)[1].replace(",", "")
    count, auc, _, loss, baseline_loss = map(float, row.split())
    table = flights.load_flights(5)
    assert count == table[table.day_of_year % 20 == 10].arr_delay.count()
    assert auc > 0.65
    assert loss < baseline_loss
    assert "chance of a late arrival" in result.stdout
    for name in ("Pushed model", "Statistics report", "Data check", "All artifacts"):
        assert Path(re.search(f"{name} +(.*)", result.stdout)[1]).exists()
