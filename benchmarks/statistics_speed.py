"""Our statistics against TFDV's, on the same files and one core. Arguments pick data sets."""

import logging
import os
import sys
import tempfile
from pathlib import Path

import apache_beam as beam
import tensorflow_data_validation as tfdv
from tfx_bsl.public import tfxio
from tfx_bsl.tfxio.record_to_tensor_tfxio import TFRecordToTensorTFXIO

import tfx_dataview as dv
from measure import measure, report
from statistics_agreement import check_agreement
from statistics_data import folder
from tfx_dataview.module_files import flights_pb2
from tfx_dataview.views.store import save_view

DATA_SETS = {
    "examples": "Flights as Examples",
    "examples-gzip": "Flights as Examples, gzip",
    "sequences": "Flights as SequenceExamples",
    "days": "Flights as nested protos, through a view",
    "wide": "500 columns, 10,000 rows",
    "long-strings": "50,000 strings of 0.5 to 8 kB",
    "ids": "A million unique ids",
}
# Where we estimate the top values, TFDV is also timed with its own sketches for them.
ESTIMATED = ("long-strings", "ids")


def run_tfdv(name: str, view: Path, output: Path, sketched: bool):
    pattern, telemetry = str(folder(name) / "*"), ["benchmark"]
    if name == "days":
        reader = TFRecordToTensorTFXIO(pattern, str(view), telemetry)
    elif name == "sequences":
        reader = tfxio.TFSequenceExampleRecord(pattern, telemetry_descriptors=telemetry)
    else:
        reader = tfxio.TFExampleRecord(pattern, telemetry_descriptors=telemetry)
    options = tfdv.StatsOptions(experimental_use_sketch_based_topk_uniques=sketched)
    with beam.Pipeline(argv=["--runner=FnApiRunner"]) as pipeline:
        statistics = pipeline | reader.BeamSource() | tfdv.GenerateStatistics(options)
        statistics | tfdv.WriteStatisticsToBinaryFile(str(output))
    return tfdv.load_stats_binary(str(output))


def run_ours(name: str, view: Path):
    # TFDV counts an empty row of a view as present.
    options = dv.StatisticsOptions(workers=1, empty_is_missing=False)
    return dv.read(folder(name), view if name == "days" else None).statistics(options)


def compare(name: str, view: Path, scratch: Path) -> list[dict]:
    title = DATA_SETS[name]
    folder(name)
    ours = measure(lambda: run_ours(name, view), repeat=5)
    rows = []
    for sketched in (False, True) if name in ESTIMATED else (False,):
        theirs = measure(lambda s=sketched: run_tfdv(name, view, scratch / "out", s), repeat=1)
        check_agreement(ours.result, theirs.result, sketched=sketched)
        rows.append(
            {
                "Data": title + ", TFDV with sketches" * sketched,
                "TFDV CPU s": theirs.cpu,
                "Our CPU s": ours.cpu,
                "CPU ratio": theirs.cpu / ours.cpu,
                "TFDV wall s": theirs.wall,
                "Our wall s": ours.wall,
                "Wall ratio": theirs.wall / ours.wall,
            }
        )
        print(f"{rows[-1]['Data']}: {rows[-1]['CPU ratio']:.1f} times", file=sys.stderr)
    return rows


def main(names: list[str]) -> None:
    logging.disable(logging.WARNING)
    os.sched_setaffinity(0, [max(os.sched_getaffinity(0))])
    with tempfile.TemporaryDirectory() as scratch:
        view = Path(scratch, "view")
        save_view(dv.ProtoDecoder(flights_pb2.AircraftDay), view)
        rows = [row for name in names for row in compare(name, view, Path(scratch))]
    report(f"Statistics against TFDV {tfdv.__version__}, on one core", rows)


if __name__ == "__main__":
    main(sys.argv[1:] or list(DATA_SETS))
