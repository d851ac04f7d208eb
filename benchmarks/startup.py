"""How long a first look at a small file takes, imports included; and a report of 2,000 features."""

import json
import os
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd
from google.protobuf.descriptor_pb2 import FileDescriptorSet

import tfx_dataview as dv
from flights_data import folder
from measure import measure, report
from tfx_dataview.demo.flights import flat_examples, write_records
from tfx_dataview.module_files.flights_pb2 import AircraftDay
from tfx_dataview.records.source import Source
from tfx_dataview.statistics.profile import join_statistics

RECORDS = 1000
FEATURES = 2000

TF_HEAD = """
import json, sys, tensorflow as tf
for record in tf.data.TFRecordDataset(sys.argv[1]).take(5):
    features = tf.train.Example.FromString(record.numpy()).features.feature
    print(json.dumps({"distance": list(features["distance"].int64_list.value)}))
"""
TFDV_STATS = """
import sys, tensorflow_data_validation as tfdv
from apache_beam.options.pipeline_options import PipelineOptions
options = PipelineOptions(["--runner=FnApiRunner"])
statistics = tfdv.generate_statistics_from_tfrecord(sys.argv[1], pipeline_options=options)
features = {feature.path.step[0]: feature for feature in statistics.datasets[0].features}
print(features["distance"].num_stats.mean)
"""


def timed(*arguments, repeat):
    command = [sys.executable, *map(str, arguments)]
    return measure(lambda: subprocess.run(command, capture_output=True, check=True).stdout, repeat)


def ours(*arguments):
    return timed("-m", "tfx_dataview.cli", *arguments, repeat=5)


def row(command, timing, peer_name=None, peer=None):
    cells = {"Command": f"`{command}`", "Records": "Examples"}
    cells |= {"Seconds": timing.wall, "CPU seconds": timing.cpu}
    if peer:
        cells |= {"Peer": peer_name, "Its seconds": peer.wall, "Ratio": peer.wall / timing.wall}
    return cells


def start_up(scratch):
    batches = Source(folder("examples") / "part-0.tfrecord").raw_batches()
    small = scratch / "small.tfrecord"
    write_records(small, next(batches).to_list()[:RECORDS])

    head, tf_head = ours("head", small, "--json"), timed("-c", TF_HEAD, small, repeat=2)
    distances = [
        [json.loads(x)["distance"] for x in t.result.splitlines()] for t in (head, tf_head)
    ]
    assert distances[0] == distances[1] and len(distances[0]) == 5

    tfdv = timed("-c", TFDV_STATS, small, repeat=2)
    (dataset,) = json.loads(ours("stats", small, "--json").result)["datasets"]
    mean = next(f["mean"] for f in dataset["features"] if f["name"] == "distance")
    assert dataset["num_examples"] == RECORDS and np.isclose(mean, float(tfdv.result))

    rows = [
        row("--help", ours("--help")),
        row("head", head, "tf.data", tf_head),
        row("stats", ours("stats", small), "TFDV", tfdv),
        row("stats --html", ours("stats", small, "--html", scratch / "small.html")),
        row("verify", ours("verify", small)),
    ]
    days = scratch / "days.tfrecord"
    batches = Source(folder("days") / "part-0.tfrecord").raw_batches()
    write_records(days, next(batches).to_list()[:RECORDS])
    descriptors = FileDescriptorSet()
    AircraftDay.DESCRIPTOR.file.CopyToProto(descriptors.file.add())
    (scratch / "days.desc").write_bytes(descriptors.SerializeToString())
    flags = ["--descriptor-set", scratch / "days.desc", "--message", "AircraftDay"]
    for command in "head", "stats", "verify":
        rows.append(row(command, ours(command, days, *flags)) | {"Records": "Protos"})
    report(f"A new process on {RECORDS:,} records", rows)


def wide_report(scratch):
    random = np.random.default_rng(0)

    def column(number):
        if number % 4:
            return random.lognormal(size=200)
        return random.zipf(1.5, 200).astype(str)

    for name in ("train", "eval"):
        table = pd.DataFrame({f"f{number}": column(number) for number in range(FEATURES)})
        write_records(scratch / name, flat_examples(table))
    statistics = join_statistics({n: dv.read(scratch / n).statistics() for n in ("train", "eval")})
    page = scratch / "wide.html"
    seconds = {"Write": measure(lambda: dv.render_report(statistics).save(page), 2).wall}
    if chromium := shutil.which(os.environ.get("CHROMIUM", "chromium")):
        seconds |= in_a_browser(chromium, page)
    report(
        f"A report of {FEATURES:,} features in two splits, {page.stat().st_size / 1e6:.1f} MB",
        [{"Step": step, "Seconds": value} for step, value in seconds.items()],
    )


def in_a_browser(chromium, file):
    from playwright.sync_api import sync_playwright

    flags = ["--disable-gpu", "--disable-background-networking", "--disable-component-update"]
    seconds = {}
    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=chromium, args=flags).new_page()
        for step, action, rows in [
            ("Open", lambda: page.goto(file.as_uri()), FEATURES),
            ("Search", lambda: page.fill("#search", "f123"), 11),
            ("Clear the search", lambda: page.fill("#search", ""), FEATURES),
            ("Sort", lambda: page.select_option("#sort", "shift"), FEATURES),
            ("Log scale", lambda: page.check("#log"), FEATURES),
        ]:
            start = time.perf_counter()
            action()
            page.evaluate("new Promise((done) => requestAnimationFrame(() => setTimeout(done)))")
            seconds[step] = time.perf_counter() - start
            assert page.locator(".feature").count() == rows
    return seconds


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as name:
        start_up(Path(name))
        wide_report(Path(name))
