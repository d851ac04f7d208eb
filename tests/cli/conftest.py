import json
from pathlib import Path
from typing import NamedTuple

import pytest
from google.protobuf.descriptor_pb2 import FileDescriptorSet

from tfrecords import write_records
from tfx_dataview.cli import main


class Result(NamedTuple):
    status: int
    out: str
    err: str

    @property
    def lines(self):
        """Of JSON Lines. Strict, as NaN and Infinity are not JSON."""
        return [json.loads(line, parse_constant=pytest.fail) for line in self.out.splitlines()]

    @property
    def datasets(self):
        """Of `stats --json`, by name, with their features by name."""
        assert self.status == 0, self.err
        return {
            dataset["name"]: dataset | {"features": {f["name"]: f for f in dataset["features"]}}
            for dataset in self.lines[0]["datasets"]
        }


@pytest.fixture
def cli(capsys, monkeypatch):
    """Runs the command in this process."""
    for name in ("COLUMNS", "FORCE_COLOR", "TTY_COMPATIBLE"):
        monkeypatch.delenv(name, raising=False)

    def run(*arguments):
        try:
            status = main([str(argument) for argument in arguments])
        except SystemExit as error:
            status = error.code
        return Result(status, *capsys.readouterr())

    return run


class Days(NamedTuple):
    path: Path
    messages: list
    options: list


@pytest.fixture
def days(tmp_path):
    """Three flights.AircraftDay records, and the options that decode them."""
    from tfx_dataview.module_files import flights_pb2

    legs = [{"carrier": "UA", "dep_delay": 0.1}, {"carrier": "AA", "distance": 700}]
    messages = [
        flights_pb2.AircraftDay(tailnum="N1", month=1, plane={"seats": 149}, legs=legs),
        flights_pb2.AircraftDay(month=2),
        flights_pb2.AircraftDay(month=-3, legs=[{"carrier": "UA", "dep_delay": -4}]),
    ]
    files = FileDescriptorSet()
    flights_pb2.DESCRIPTOR.CopyToProto(files.file.add())
    (tmp_path / "flights.desc").write_bytes(files.SerializeToString())
    options = ["--descriptor-set", tmp_path / "flights.desc", "--message", "AircraftDay"]
    return Days(Path(write_records(tmp_path / "days", messages)), messages, options)
