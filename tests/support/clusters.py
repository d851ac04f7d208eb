"""Computes two splits, imports records and joins two logs on two workers: `beam|dask DATA OUTPUT`.

Run it in a new network namespace. It prints its own id, and each process that decodes leaves a
file worker.PID.
"""

import contextlib
import fcntl
import os
import socket
import struct
import sys
from pathlib import Path

_SET_FLAGS, _UP = 0x8914, 1
_CHOICE = b"import limits\ndef keep_fn(batch): return batch['id'].to_numpy() < limits.END"


def start_loopback():
    assert [name for _, name in socket.if_nameindex()] == ["lo"], "not in a network of its own"
    with socket.socket() as control:
        fcntl.ioctl(control, _SET_FLAGS, struct.pack("16sH22x", b"lo", _UP))


def watched(source, output):
    decoder = source.decoder

    from tfx_dataview.records.arrow_decoder import ArrowDecoder

    class Watched(ArrowDecoder):
        def __call__(self, raw):
            (output / f"worker.{os.getpid()}").touch()
            return decoder(raw)

    return type(source)(source.paths, Watched())


@contextlib.contextmanager
def runner_arguments(cluster, output):
    if cluster == "beam":
        mode = ["--direct_running_mode=multi_processing", "--direct_num_workers=2"]
        yield ["--runner=FnApiRunner", *mode]
        return
    from distributed import LocalCluster

    with LocalCluster(
        n_workers=2,
        threads_per_worker=1,
        host="127.0.0.1",
        dashboard_address=None,
        local_directory=str(output),
    ) as workers:
        runner = "--runner=apache_beam.runners.dask.dask_runner.DaskRunner"
        yield [
            runner,
            f"--dask_client_address={workers.scheduler_address}",
            "--dask_partition_size=1",
        ]


def import_records(argv, data, output):
    """Write OUTPUT/examples. One record has no `kind` to split by, and a module drops ten."""
    import apache_beam as beam

    from tfx_dataview.beam.hash_splits import HashSplits
    from tfx_dataview.beam.import_records import ImportRecords, InputSplit
    from tfx_dataview.beam.record_choice import RecordChoice
    from tfx_dataview.beam.user_module import UserModule
    from tfx_dataview.readers.opening import open_source

    output.mkdir()
    source = open_source(data, on_damage="skip")
    splits = HashSplits({"train": 1, "eval": 1}, "kind", source.decoder.project(["kind"]))
    module = UserModule("choice.py", {"choice.py": _CHOICE, "limits.py": b"END = 5990"})
    choice = RecordChoice(module, source, source.decoder.project(["id"]))
    inputs = [InputSplit(source, watched(source, output).decoder, splits, choice)]
    with beam.Pipeline(argv=argv) as pipeline:
        pipeline | ImportRecords(inputs, str(output / "examples"), 1, shard_bytes=1 << 20)


def join_records(argv, output):
    """Write two logs in OUTPUT, and their join in OUTPUT/examples."""
    import apache_beam as beam

    import late_labels
    from tfx_dataview.beam.join_fields import Into, Key
    from tfx_dataview.beam.join_records import JoinFields, JoinRecords
    from tfx_dataview.files.finding import find_files
    from tfx_dataview.records.source import Source

    clicks, purchases = late_labels.logs(0)
    parts = {"train": clicks[:150], "eval": clicks[150:], 1: purchases[:70], 2: purchases[70:]}
    late_labels.write_splits(output, parts)
    files = {name: Source(find_files(output / f"Split-{name}")) for name in parts}
    others, definition = [files.pop(1), files.pop(2)], late_labels.definition("Click")
    into = Into(definition.types, "purchases")
    fields = JoinFields(Key(definition.types, "id"), Key(into.types, "id"), into)
    folder = str(output / "examples")
    with beam.Pipeline(argv=argv) as pipeline:
        pipeline | JoinRecords(files, others, fields, definition, folder, partition_bytes=10_000)


def main(cluster, data, output):
    import apache_beam as beam

    from tfx_dataview import StatisticsOptions
    from tfx_dataview.beam.compute_profile import ComputeProfile
    from tfx_dataview.files.filesystem import write_atomically
    from tfx_dataview.readers.opening import open_source

    options = StatisticsOptions.from_json((output / "options.json").read_text())
    with runner_arguments(cluster, output) as argv:
        with beam.Pipeline(argv=argv) as pipeline:
            results = [
                pipeline
                | split
                >> ComputeProfile(watched(open_source(files), output), options, shard_bytes=1 << 20)
                | f"Name {split}"
                >> beam.Map(
                    lambda s, path=output / split: (path, s.statistics().SerializeToString())
                )
                for split, files in (("all", data), ("b", data / "b"))
            ]
            results | beam.Flatten() | beam.MapTuple(write_atomically)
        import_records(argv, data, output / "imported")
        join_records(argv, output / "joined")
    print(os.getpid())


if __name__ == "__main__":
    start_loopback()
    main(sys.argv[1], Path(sys.argv[2]), Path(sys.argv[3]))
