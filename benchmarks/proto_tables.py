"""Protos to typed Arrow tables, beside ptars, pybufarrow and chdb; and at ten times the data.

python benchmarks/proto_tables.py [days] [sparse] [texts] [scaling]

The peers need TFX 1.21's protobuf and pyarrow. One that is not installed is left out.
"""

import importlib
import os
import subprocess
import sys
import tempfile
from pathlib import Path

import pyarrow as pa
from google.protobuf.internal.encoder import _VarintBytes

import tfx_dataview as dv
from measure import race, report
from proto_data import protos
from tfx_dataview.protos.descriptors import types_of
from tfx_dataview.protos.typed import Selection, TypedDecoder
from tfx_dataview.records.source import Source

FEW = ["month", "legs.origin", "legs.dep_delay", "legs.weather.temp"]
# ptars is given its best of these.
BATCH_SIZES = (1024, 8192, 65536)
PEAK = """
import sys, time, tfx_dataview as dv, pyarrow
def kilobytes(name):
    return next(int(x.split()[1]) for x in open("/proc/self/status") if x.startswith(name))
records = dv.read(sys.argv[3:], descriptor_set=sys.argv[1], message_type=sys.argv[2])
before, start = kilobytes("VmRSS"), time.process_time()
print(sum(map(len, records.batches())), time.process_time() - start, kilobytes("VmHWM") - before)
"""


def installed(name):
    try:
        return importlib.import_module(name)
    except ImportError as error:
        print(f"Leaving out {name}: {error}", file=sys.stderr)


def from_memory(data, batches, columns=None):
    source = Source([], TypedDecoder(Selection(types_of(data.message), columns)))
    return lambda: pa.Table.from_batches([d.columns for raw in batches for d in source.decode(raw)])


def from_file(data, columns=None):
    return lambda: dv.read(data.folder, data.message, columns=columns).to_arrow()


def with_ptars(ptars, data, records, size):
    descriptor = data.message.DESCRIPTOR
    handler = ptars.HandlerPool([descriptor.file]).get_for_message(descriptor)
    arrays = [pa.array(records[at : at + size], pa.binary()) for at in range(0, len(records), size)]
    return lambda: pa.Table.from_batches(map(handler.array_to_record_batch, arrays))


def with_bufarrow(bufarrow, data, records):
    names = data.definition.name, data.message.DESCRIPTOR.name
    folders = {"import_paths": [str(data.definition.parent)]}
    parser = bufarrow.HyperType(*names, **folders)
    transcoder = bufarrow.Transcoder.from_proto_file(*names, hyper_type=parser, **folders)

    def run():
        for record in records:  # It takes one at a time.
            transcoder.append(record)
        return pa.Table.from_batches([transcoder.flush()])

    return run


def with_chdb(chdb, data, records, scratch, columns):
    """chdb reads only files. Its result is left in its own columns, and not made into Arrow."""
    (scratch / "records").write_bytes(b"".join(_VarintBytes(len(x)) + x for x in records))
    schema = f"{data.definition}:{data.message.DESCRIPTOR.name}"
    query = (
        f"select count() from file('{scratch}/records', Protobuf) where not ignore({columns}) "
        f"settings format_schema='{schema}', max_threads=1"
    )
    return lambda: range(int(str(chdb.query(query))))


def check_agreement(ours, theirs):
    """Compare rows from all over the table. The order of a map's entries is the wire's in both."""
    assert len(ours) == len(theirs)
    for start in range(0, len(ours), len(ours) // 20):
        assert ours.slice(start, 20).to_pylist() == theirs.slice(start, 20).to_pylist()


def compare(name, scratch):
    data = protos(name)
    batches = list(Source(list(data.folder.iterdir())).raw_batches())
    records = [record for batch in batches for record in batch.to_list()]
    routes = {"memory": from_memory(data, batches), "file": from_file(data)}
    if name == "days":
        routes |= {"few memory": from_memory(data, batches, FEW), "few file": from_file(data, FEW)}
    if ptars := installed("ptars"):
        routes |= {size: with_ptars(ptars, data, records, size) for size in BATCH_SIZES}
    times = race(routes, repeat=5)
    peers = {"ptars": min((times[n] for n in BATCH_SIZES), key=lambda t: t.cpu)} if ptars else {}
    if ptars:
        check_agreement(times["file"].result, peers["ptars"].result)
    slower = {}
    if bufarrow := installed("pybufarrow"):
        slower["pybufarrow"] = with_bufarrow(bufarrow, data, records)
    if chdb := installed("chdb"):
        slower["chdb"] = with_chdb(chdb, data, records, scratch, "*")
    peers |= race(slower, repeat=2)
    assert {len(each.result) for each in (times | peers).values()} == {len(records)}
    for fields, prefix in [("all", ""), ("4 of 20", "few ")][: 1 + (name == "days")]:
        for start, route in ("bytes in memory", "memory"), ("the file", "file"):
            ours = times[prefix + route].cpu
            row = {"Data": data.title, "Fields": fields, "Ours, from": start, "CPU s": ours}
            yield row | {f"Times {peer}": timing.cpu / ours for peer, timing in peers.items()}


def scaling():
    """Stream the batches of one file, and of ten copies of it, in a new process each."""
    for name in "days", "sparse", "texts":
        data, runs = protos(name), []
        with tempfile.TemporaryDirectory() as scratch:
            content = next(data.folder.iterdir()).read_bytes()
            for copies in 1, 10:
                Path(scratch, "part").write_bytes(content * copies)
                arguments = [data.definition, data.message.DESCRIPTOR.full_name, f"{scratch}/part"]
                printed = subprocess.check_output([sys.executable, "-c", PEAK, *arguments])
                runs.append([float(figure) for figure in printed.split()])
        (rows, seconds, kilobytes), (more_rows, more_seconds, more_kilobytes) = runs
        assert more_rows == 10 * rows
        yield {
            "Data": data.title,
            "Memory added, MB": kilobytes / 1024,
            "At ten times": more_kilobytes / 1024,
            "Time ratio": more_seconds / seconds,
        }


if __name__ == "__main__":
    os.sched_setaffinity(0, [max(os.sched_getaffinity(0))])
    wanted = sys.argv[1:] or ["days", "sparse", "texts", "scaling"]
    with tempfile.TemporaryDirectory() as folder:
        rows = [row for name in wanted if name != "scaling" for row in compare(name, Path(folder))]
    report("Protos to Arrow", rows)
    if "scaling" in wanted:
        report("Streaming ten times the records", list(scaling()))
