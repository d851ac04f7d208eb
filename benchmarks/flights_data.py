"""All 336,776 flights in each form that the benchmarks read, written once under data/."""

import subprocess
import sys
from pathlib import Path

DATA = Path(__file__).parent / "data"
NAMES = ("examples", "examples-gzip", "sequences", "days", "lists")


def folder(name: str) -> Path:
    """Return a folder with one TFRecord file of the flights, in the form `name`."""
    if not (DATA / name).exists():
        # In a process of its own, so that the caller's memory and imports stay as they are.
        subprocess.run([sys.executable, __file__, name], check=True)
    return DATA / name


def _write(name: str) -> None:
    import gzip
    import os

    from tfx_dataview.demo import flights

    partial = DATA / f".{name}-{os.getpid()}"
    if name == "examples-gzip":
        plain = (folder("examples") / "part-0.tfrecord").read_bytes()
        partial.mkdir(parents=True)
        (partial / "part-0.tfrecord.gz").write_bytes(gzip.compress(plain, compresslevel=6))
    elif name == "examples":
        records = flights.flat_examples(flights.load_table("flights"))
        flights.write_records(partial / "part-0.tfrecord", records)
    else:
        make = {
            "sequences": flights.aircraft_sequences,
            "days": flights.aircraft_days,
            "lists": flights.departure_lists,
        }[name]
        flights.write_records(partial / "part-0.tfrecord", make(flights.load_flights()))
    partial.rename(DATA / name)


if __name__ == "__main__":
    for wanted in sys.argv[1:] or NAMES:
        if not (DATA / wanted).exists():
            _write(wanted)
