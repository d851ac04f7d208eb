"""Runs docs/training-set.md: it writes the page's files, and runs the page's commands."""

import datetime
import json
import random
import re
import runpy
import shlex
import sys
from pathlib import Path

import pytest
from google.protobuf import descriptor_pool

from random_protos import message_class
from tfrecords import write_records
from tfx_dataview.cli import main
from tfx_dataview.protos.descriptors import load_descriptor_set

PAGE = (Path(__file__).parents[1] / "docs" / "training-set.md").read_text()
FILES = re.findall(r"(?ms)^```\w+\n(?:#|//) (\w+\.\w+)\n(.*?)^```", PAGE)
COMMANDS = [shlex.split(line) for line in re.findall(r"(?m)^\$ (.*)", PAGE)]


@pytest.fixture
def shop(tmp_path, monkeypatch):
    """Write the page's files and its logs. Return the class of a click, and each day's truth."""
    monkeypatch.chdir(tmp_path)
    for name, text in FILES:
        Path(name).write_text(text)
    pool = descriptor_pool.DescriptorPool()
    for file in load_descriptor_set("shop.proto").file:
        pool.AddSerializedFile(file.SerializeToString())
    click, purchase = (message_class(pool.FindMessageTypeByName(n)) for n in ("Click", "Purchase"))
    rng, purchases, days = random.Random(0), {day: [] for day in range(1, 5)}, {}
    for day in (1, 2, 3):
        start = int(datetime.datetime(2026, 3, day, tzinfo=datetime.timezone.utc).timestamp())
        clicks, days[day] = [], {"train": {}, "eval": {}}
        for n in range(600):
            agent, second = rng.choice(["firefox", "safari", "googlebot"]), rng.randrange(86_400)
            made = click(id=f"{day}-{n}", agent=agent, price=rng.uniform(1, 100))
            made.time.seconds = start + second
            clicks.append(made)
            is_bought = rng.random() < (0.7 if made.price < 50 else 0.1)
            if is_bought:
                bought = purchase(click_id=made.id, amount=made.price)
                purchases[day + (rng.random() < 0.7)].append(bought)
            if agent != "googlebot":
                days[day]["train" if second < 20 * 3600 else "eval"][made.id] = int(is_bought)
        write_records(f"clicks/2026-03-0{day}/part", clicks)
    for day, logged in purchases.items():
        write_records(f"purchases/2026-03-0{day}/part", logged)
    return click, days


def test_the_sample_keeps_about_a_tenth_by_id(shop):
    import tfx_dataview as dv

    module = runpy.run_path("sample.py")
    table = dv.read("clicks/*/*", shop[0], columns=module["COLUMNS"]).to_arrow().combine_chunks()
    (batch,) = table.to_batches()
    kept = module["keep_fn"](batch)
    assert 0.07 < kept.mean() < 0.13
    assert (module["keep_fn"](batch[900:]) == kept[900:]).all()


@pytest.mark.slow
@pytest.mark.one_line("1.21")
def test_clicks_become_purchases_and_a_model_is_pushed(shop, monkeypatch, capsys):
    import tensorflow as tf

    from pipelines import records_in

    click, days = shop
    printed = []
    for program, *arguments in COMMANDS:
        if program == "python":
            monkeypatch.setattr(sys, "argv", arguments)
            runpy.run_path(arguments[0])
        else:
            capsys.readouterr()
            assert main(arguments) == 0
            printed.append(capsys.readouterr().out)
    assert 'record 17\nid: "2-17"' in printed[0]
    assert re.search(r"served +2026-03-02 to 2026-03-03", printed[1])

    outputs = sorted(
        Path("artifacts/DataViewJoin/output_examples").iterdir(), key=lambda p: int(p.name)
    )
    for day, folder in zip((2, 3), outputs, strict=True):
        for split, expected in days[day].items():
            found = map(click.FromString, records_in(folder / f"Split-{split}/*"))
            assert sorted((e.id, len(e.purchases)) for e in found) == sorted(expected.items())
        counts = json.loads((folder / "counts.json").read_text())["counts"]
        assert counts["matched"] == sum(sum(each.values()) for each in days[day].values())

    model = tf.saved_model.load(str(max(Path("serving").glob("[0-9]*"))))
    requests = tf.constant([click(price=price).SerializeToString() for price in (10, 90)])
    cheap, dear = model.signatures["serving_default"](requests)["outputs"].numpy()
    assert cheap > 0.6 and dear < 0.2
