"""Three kinds of proto for the benchmarks, each with its definition, written once under data/."""

import functools
import importlib
import random
import shutil
import subprocess
import sys
from pathlib import Path
from typing import Any, NamedTuple

import flights_data
from tfx_dataview.demo.flights import write_records
from tfx_dataview.module_files import flights_pb2

KINDS = ("int64", "float", "string", "int32", "double")
SPARSE = "".join(f"  optional {KINDS[n % 5]} f{n} = {n + 1};\n" for n in range(1000))
DEFINITIONS = {
    "sparse": f'syntax = "proto3";\npackage sparse;\nmessage Record {{\n{SPARSE}}}\n',
    "texts": """syntax = "proto3";
package texts;
message Record {
  int64 id = 1;
  string title = 2;
  string body = 3;
  map<string, float> features = 4;
  map<string, string> labels = 5;
  repeated int64 tokens = 6;
}
""",
}


class Protos(NamedTuple):
    title: str
    folder: Path
    definition: Path
    message: Any


def _sparse(message, rng):
    for _ in range(50_000):
        numbers = rng.sample(range(1000), 20)
        values = {n: rng.randrange(10_000) for n in numbers}
        yield message(**{f"f{n}": f"v{v}" if n % 5 == 2 else v for n, v in values.items()})


def _texts(message, rng):
    words = ["".join(rng.choices("etaoinshrdlu", k=rng.randint(2, 9))) for _ in range(5000)]
    words += ["café", "naïve", "東京", "größer"] * 12  # One word in a hundred.
    for number in range(50_000):
        yield message(
            id=number,
            title=" ".join(rng.choices(words, k=8)),
            body=" ".join(rng.choices(words, k=rng.randint(30, 300))),
            features={f"feature_{n}": rng.random() for n in rng.sample(range(50), 20)},
            labels={f"label_{n}": rng.choice(words) for n in rng.sample(range(10), 4)},
            tokens=[rng.randrange(30_000) for _ in range(32)],
        )


@functools.cache
def protos(name: str) -> Protos:
    """Return "days", "sparse" or "texts"."""
    if name == "days":
        definition = Path(flights_pb2.__file__).with_name("flights.proto")
        return Protos("Flights", flights_data.folder(name), definition, flights_pb2.AircraftDay)
    title, make = {
        "sparse": ("1,000 fields, 20 set", _sparse),
        "texts": ("Maps and long strings", _texts),
    }[name]
    # The generated module suits one version of protobuf.
    types = flights_data.DATA / f"types-{sys.implementation.cache_tag}"
    types.mkdir(parents=True, exist_ok=True)
    definition = types / f"{name}.proto"
    definition.write_text(DEFINITIONS[name])
    protoc = [sys.executable, "-m", "grpc_tools.protoc", "-I.", "--python_out=.", definition.name]
    subprocess.run(protoc, cwd=types, check=True)
    sys.path.append(str(types))
    message = importlib.import_module(f"{name}_pb2").Record
    folder = flights_data.DATA / name
    if not folder.exists():
        records = (each.SerializeToString() for each in make(message, random.Random(0)))
        write_records(types / name / "part-0.tfrecord", records)
        shutil.move(types / name, folder)
    return Protos(title, folder, definition, message)
