"""One project that `init` wrote, through a week in which its proto changes."""

import json
import random
import re

import pytest

import forked
import projects
from serving_folders import numbered
from tfrecords import write_records
from tfx_dataview.cli import main
from versions import versions

pytestmark = pytest.mark.slow

FIRST = "float price = 1; string country = 2; bool returned = 3; string note = 4;"
WIDER = FIRST + "float boost = 8;"
DOUBLE = WIDER.replace("float price", "double price")
RENAMED = DOUBLE.replace("country", "land")
REUSED = RENAMED.replace("float boost", "string coupon")


class Project:
    def __init__(self, folder, capfd):
        self.logs, self.folder, self._capfd = folder / "logs", folder / "orders", capfd
        self.script, self.serving = (
            self.folder / "run_local.py",
            self.folder / "output/local/serving",
        )
        bodies = FIRST, WIDER, DOUBLE, RENAMED, REUSED
        self._versions = dict(zip(bodies, versions(*bodies), strict=True))

    def deliver(self, day, body, factor=1, has_notes=True):
        """An order is returned if it costs over 50."""
        rng, version, records = random.Random(day), self._versions[body], []
        for _ in range(600):
            price, country = rng.uniform(1, 100), rng.choice(["DE", "FR", "US"])
            fields = {"price": price * factor, "returned": price > 50, "country": country}
            fields |= {"land": country, "boost": rng.uniform(1, 2), "coupon": "spring"}
            fields |= {"note": f"n{rng.randrange(10**9)}"} if has_notes else {}
            known = version.cls.DESCRIPTOR.fields_by_name
            records.append(version.record(**{k: v for k, v in fields.items() if k in known}))
        write_records(self.logs / f"2026-03-{day:02}/part", records)

    def define(self, body, path=None):
        return self._versions[body].arguments(path or self.folder / "records.desc")

    def edit(self, name, old, new):
        text = (self.folder / name).read_text()
        assert text.count(old) == 1
        (self.folder / name).write_text(text.replace(old, new))

    def run(self, *flags):
        projects.forget()
        self._capfd.readouterr()
        stopped = projects.run(self.script, *flags)
        return self._capfd.readouterr().out + (stopped or "")

    def served_days(self):
        manifest = numbered(self.serving)[-1].path + "/assets.extra/dataview.json"
        with open(manifest) as file:
            return [int(day["date"][-2:]) for day in json.load(file)["days"]]


@pytest.fixture
def project(tmp_path, capfd):
    made = Project(tmp_path, capfd)
    for day in (2, 3):
        made.deliver(day, FIRST)
    typed = ["--descriptor-set", made.define(FIRST, tmp_path / "m.desc")["descriptor_set"]]
    flags = ["--data", str(made.logs), "--label", "returned", "--window", "2", "--message", "M"]
    assert main(["init", str(made.folder), *typed, *flags]) == 0
    yield made
    projects.forget()


@pytest.mark.one_line("1.16")
def test_a_proto_that_changes_never_gives_a_wrong_model(project):
    # A new process prints its own lines and no others, to the end.
    first = forked.run(project.script, cwd=project.folder)
    own = "What the steps print|Checking|Trained on|On held-out|The model was pushed|  [a-zAT]"
    assert [line for line in first.splitlines() if not re.match(own, line)] == []
    assert project.served_days() == [2, 3]

    # A field is logged before the definition has it. One that the model does not use is lost.
    project.deliver(4, WIDER, has_notes=False)
    printed = project.run("--no-train")
    assert printed.count("Checking") == 1 and printed.endswith("2026-03-04 passed.\n")
    assert "field 8 is in all records, and not in your definition" in printed
    assert re.search(r"look .* note: .*the view does not decode it", printed)

    # The file is replaced, and one line adds the field to the model.
    project.define(WIDER)
    project.edit("modules/preprocessing.py", "NUMBERS = [\n", 'NUMBERS = [\n    "boost",\n')
    printed = project.run()
    assert "The window leaves out 2026-03-03: boost (field 8) is new" in printed
    assert "Trained on 1 day: 2026-03-04" in printed and "the served model's is" in printed

    # A float becomes a double.
    project.deliver(5, DOUBLE)
    stopped = project.run().partition("Stopped. ")[2]
    assert "price (field 1) is declared as float but holds an 8-byte number (double" in stopped
    project.define(DOUBLE)
    versions_before = len(numbered(project.serving))
    printed = project.run("--no-push")
    assert "The window leaves out 2026-03-04: price (field 1) is float in the span" in printed
    assert "Trained on 1 day: 2026-03-05" in printed and "Evaluator blessed it" in printed
    assert len(numbered(project.serving)) == versions_before

    # A field is renamed, and then a number is reused.
    project.deliver(6, RENAMED)
    project.define(RENAMED)
    project.edit("modules/preprocessing.py", '"country"', '"land"')
    printed = project.run("--no-train")
    assert printed.endswith("2026-03-06 passed.\n") and "look" not in printed
    project.deliver(7, REUSED)
    assert re.search(r"Stopped.*boost \(field 8\) is declared as float", project.run())
