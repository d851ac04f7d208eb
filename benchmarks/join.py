"""DataViewJoin against Beam's CoGroupByKey on parsed messages, on made-up clicks and purchases.

Both read and write gzip TFRecord files on Beam's in-process runner. Each runs in a process of its
own, which times the run apart from its imports. `join.py N` takes N clicks.
"""

import json
import random
import subprocess
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path

import apache_beam as beam

from measure import measure, report
from tfx_dataview import buffers
from tfx_dataview.beam.join_fields import Into, Key
from tfx_dataview.beam.join_records import JoinFields, JoinRecords
from tfx_dataview.files.finding import find_files
from tfx_dataview.protos.definition import Definition
from tfx_dataview.protos.descriptors import types_in
from tfx_dataview.protos.survey import Survey
from tfx_dataview.records.source import Source
from tfx_dataview.records.writing import write_tfrecord

CLICKS = 500_000
SPLITS = ("train", "eval")
# The share of clicks that have one and the same key.
CASES = {"Each click has its own key": 0.0, "Half of the clicks share a key": 0.5}
PROTO = """
syntax = "proto3";
message Click {
  string id = 1;
  int64 time = 2;
  string query = 3;
  repeated Item items = 4;
  repeated Purchase purchases = 5;
}
message Item { int64 id = 1; float price = 2; float score = 3; }
message Purchase { string id = 1; int64 time = 2; float amount = 3; }
"""


def write_logs(folder: Path, count: int, common: float) -> None:
    """A tenth of the clicks are bought, on one of two days. As many purchases have no click."""
    from shop_pb2 import Click, Purchase

    rng = random.Random(0)
    logs: dict[str, list[bytes]] = {name: [] for name in (*SPLITS, "day-1", "day-2")}
    logs["day-1"].append(Purchase(id="common", amount=1).SerializeToString())
    for number in range(count):
        key, time = f"{rng.getrandbits(64):016x}", 1_772_409_600 + rng.randrange(86_400)
        click = Click(id=key, time=time, query=f"query {rng.randrange(5000)}")
        for _ in range(4):
            click.items.add(id=rng.randrange(10**6), price=rng.randrange(100), score=rng.random())
        for bought in (key, f"no {key}") if rng.random() < 0.1 else ():
            purchase = Purchase(id=bought, time=time + 3600, amount=rng.randrange(100))
            logs[rng.choice(["day-1", "day-2"])].append(purchase.SerializeToString())
        if rng.random() < common:
            click.id = "common"
        logs[SPLITS[number % 3 == 0]].append(click.SerializeToString())
    for name, records in logs.items():
        write_tfrecord(str(folder / name / "part.gz"), [buffers.from_bytes(records)], gzip=True)


def ours(pipeline: beam.Pipeline, folder: Path, output: Path) -> None:
    types = types_in(folder.parent / "shop.desc", "Click")
    into = Into(types, "purchases")
    pipeline | JoinRecords(
        {name: Source(find_files(folder / name)) for name in SPLITS},
        [Source(find_files(day)) for day in sorted(folder.glob("day-*"))],
        JoinFields(Key(types, "id"), Key(into.types, "id"), into),
        Definition(types, Survey()),
        str(output),
    )


def co_group_by_key(pipeline: beam.Pipeline, folder: Path, output: Path) -> None:
    """Only bytes are shuffled, which Beam encodes faster than messages."""
    from shop_pb2 import Click, Purchase

    def read(name: str) -> beam.PCollection:
        return pipeline | name >> beam.io.ReadFromTFRecord(f"{folder}/{name}/*.gz", validate=False)

    def attach(_: str, groups: tuple[list[bytes], ...]):
        purchases = list(map(Purchase.FromString, groups[-1]))
        for split, records in zip(SPLITS, groups, strict=False):
            for record in records:
                if purchases:
                    click = Click.FromString(record)
                    click.purchases.extend(purchases)
                    record = click.SerializeToString()
                yield beam.pvalue.TaggedOutput(split, record)

    def keyed(name: str, parse: Callable[[bytes], object]) -> beam.PCollection:
        by_id = beam.Map(lambda record: (parse(record).id, record))
        return read(name) | f"Key {name}" >> by_id.with_output_types(tuple[str, bytes])

    sides = [keyed(name, Click.FromString) for name in SPLITS]
    sides.append(keyed("day-*", Purchase.FromString))
    joined = sides | beam.CoGroupByKey() | beam.FlatMapTuple(attach).with_outputs(*SPLITS)
    for name in SPLITS:
        prefix = f"{output}/Split-{name}/part"
        joined[name] | f"Write {name}" >> beam.io.WriteToTFRecord(prefix, file_name_suffix=".gz")


ROUTES = {"CoGroupByKey": co_group_by_key, "DataViewJoin": ours}


def run(route: str, folder: Path) -> None:
    def pipeline() -> None:
        with beam.Pipeline(argv=["--runner=FnApiRunner"]) as built:
            ROUTES[route](built, folder, folder / route)

    def peak() -> int:  # Unlike `getrusage`, it does not count the parent.
        return int(Path("/proc/self/status").read_text().split("VmHWM:")[1].split()[0])

    before = peak()
    print(json.dumps([measure(pipeline, 1).cpu, (peak() - before) / 1024]))


def contents(folder: Path) -> list[list[bytes]]:
    batches = (Source(find_files(folder / f"Split-{name}")).raw_batches() for name in SPLITS)
    return [sorted(record for batch in split for record in batch.to_list()) for split in batches]


def compare(case: str, folder: Path, count: int) -> list[dict]:
    write_logs(folder, count, CASES[case])
    commands = ([sys.executable, __file__, route, folder] for route in ROUTES)
    runs = [json.loads(subprocess.check_output(each).splitlines()[-1]) for each in commands]
    expected, found = (contents(folder / route) for route in ROUTES)
    assert found == expected and sum(map(len, found)) == count
    return [
        {"Keys": case, "Route": route, "CPU s": cpu, "Ratio": runs[0][0] / cpu, "Memory, MiB": peak}
        for route, (cpu, peak) in zip(ROUTES, runs, strict=True)
    ]


def main(count: int) -> None:
    with tempfile.TemporaryDirectory() as scratch:
        Path(scratch, "shop.proto").write_text(PROTO)
        protoc = ["grpc_tools.protoc", "-I.", "--python_out=.", "-oshop.desc", "shop.proto"]
        subprocess.run([sys.executable, "-m", *protoc], cwd=scratch, check=True)
        sys.path.append(scratch)
        cases = enumerate(CASES)
        rows = [row for n, case in cases for row in compare(case, Path(scratch, str(n)), count)]
    report(f"Joining {count:,} clicks with their purchases", rows)


if __name__ == "__main__":
    if sys.argv[2:]:
        sys.path.append(str(Path(sys.argv[2]).parent))
        run(sys.argv[1], Path(sys.argv[2]))
    else:
        main(int(sys.argv[1]) if sys.argv[1:] else CLICKS)
