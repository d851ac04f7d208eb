import subprocess
from pathlib import Path

ROOT = Path(__file__).parents[1]


def test_the_constraints_match_the_lock_and_name_no_index(tmp_path):
    subprocess.run([ROOT / "scripts/export-constraints", tmp_path / "fresh.txt"], check=True)

    text = (ROOT / "constraints/pip.txt").read_text()
    assert text == (tmp_path / "fresh.txt").read_text(), "run scripts/export-constraints"
    pins = [line for line in text.splitlines() if not line.startswith("#")]
    assert all("==" in pin and "://" not in pin for pin in pins)
    assert [pin[:9] for pin in pins if pin.startswith("tfx==")] == ["tfx==1.16", "tfx==1.21"]
