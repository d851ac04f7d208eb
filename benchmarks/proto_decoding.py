"""ProtoDecoder on the flights, beside struct2tensor and a Python loop; and its memory."""

import importlib.util
import os
import subprocess
import sys
import tempfile
from functools import partial

os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "2")

import numpy as np
import tensorflow as tf
from tensorflow.core.util.event_pb2 import Event
from tfx_bsl.coders.tf_graph_record_decoder import load_decoder, save_decoder

from flights_data import folder
from measure import measure, report
from tfx_dataview.decoders.proto.proto_decoder import ProtoDecoder
from tfx_dataview.module_files.flights_pb2 import AircraftDay

BATCH = 1000
FEW = ["month", "legs.origin", "legs.dep_delay", "legs.weather.temp"]


def python_all(records):
    """The values of all 20 leaves. No row splits are made, which favours this peer."""
    names = "tailnum month day weekday plane.year plane.manufacturer plane.seats plane.engines "
    names += "legs.carrier legs.flight legs.origin legs.dest legs.sched_dep_minute legs.distance "
    names += "legs.dep_delay legs.arr_delay legs.weather.temp legs.weather.wind_speed "
    names += "legs.weather.precip legs.weather.visib"
    columns = {name: [] for name in names.split()}
    adders = [column.append for column in columns.values()]
    tailnum, month, day_of_month, weekday, year, manufacturer, seats, engines = adders[:8]
    carrier, flight, origin, dest, minute, distance, dep_delay, arr_delay = adders[8:16]
    temp, wind_speed, precip, visib = adders[16:]
    for record in records:
        day = AircraftDay()
        day.ParseFromString(record)
        if day.HasField("tailnum"):
            tailnum(day.tailnum)
        month(day.month)
        day_of_month(day.day)
        weekday(day.weekday)
        if day.HasField("plane"):
            plane = day.plane
            if plane.HasField("year"):
                year(plane.year)
            manufacturer(plane.manufacturer)
            seats(plane.seats)
            engines(plane.engines)
        for leg in day.legs:
            carrier(leg.carrier)
            flight(leg.flight)
            origin(leg.origin)
            dest(leg.dest)
            minute(leg.sched_dep_minute)
            distance(leg.distance)
            if leg.HasField("dep_delay"):
                dep_delay(leg.dep_delay)
            if leg.HasField("arr_delay"):
                arr_delay(leg.arr_delay)
            weather = leg.weather
            if weather.HasField("temp"):
                temp(weather.temp)
            if weather.HasField("wind_speed"):
                wind_speed(weather.wind_speed)
            if weather.HasField("precip"):
                precip(weather.precip)
            if weather.HasField("visib"):
                visib(weather.visib)
    return columns


def python_few(records):
    columns = {name: [] for name in FEW}
    month, origin, dep_delay, temp = (column.append for column in columns.values())
    for record in records:
        day = AircraftDay()
        day.ParseFromString(record)
        month(day.month)
        for leg in day.legs:
            origin(leg.origin)
            if leg.HasField("dep_delay"):
                dep_delay(leg.dep_delay)
            weather = leg.weather
            if weather.HasField("temp"):
                temp(weather.temp)
    return columns


def struct2tensor_decoder(paths):
    from struct2tensor import calculate, calculate_options, path, prensor_util
    from struct2tensor.expression_impl import proto

    def decode(records):
        expression = proto.create_expression_from_proto(records, AircraftDay.DESCRIPTOR)
        expression = expression.project([path.Path(name.split(".")) for name in paths])
        options = calculate_options.get_options_with_minimal_checks()
        [prensor] = calculate.calculate_prensors([expression], options)
        return {str(k): v for k, v in prensor_util.get_ragged_tensors(prensor, options).items()}

    return decode


def graph_of(decode, ragged=False):
    """Trace `decode`. Unless `ragged`, each output is a list: its values, then its row splits.

    That is how tf.data and the Arrow conversion take them. A call from Python also builds a
    RaggedTensor for each output, which takes about as long as the decoding.
    """

    def flat(records):
        tensors = decode(records).items()
        return {name: tf.nest.flatten(tensor, expand_composites=True) for name, tensor in tensors}

    signature = [tf.TensorSpec([None], tf.string)]
    function = tf.function(decode if ragged else flat, signature, autograph=False)
    return function.get_concrete_function()


def values_of(batches, name):
    columns = [batch[name] for batch in batches]
    if isinstance(columns[0], list) and not tf.is_tensor(columns[0][0]):
        values = [value for column in columns for value in column]
        return np.array([v.encode() for v in values] if isinstance(values[0], str) else values)
    values = np.concatenate([tf.nest.flatten(c, expand_composites=True)[0] for c in columns])
    return values.astype(bytes) if values.dtype == object else values


def check_agreement(ours, theirs, names, drops_zeros):
    for name in names:
        both = [values_of(result, name) for result in (ours, theirs)]
        if drops_zeros:
            both = [values[values != values.dtype.type()] for values in both]
        np.testing.assert_array_equal(*both, name)


def timed(function, batches):
    function(batches[0])
    return measure(lambda: [function(batch) for batch in batches])


def speed(records):
    batches = [records[start : start + BATCH] for start in range(0, len(records), BATCH)]
    tensors = [tf.constant(batch) for batch in batches]
    rows = []
    for title, fields, loop in ("all 20", None, python_all), ("4 of 20", FEW, python_few):
        decoder = ProtoDecoder(AircraftDay, fields)
        names = list(decoder.output_type_specs())
        python = timed(loop, batches)
        for form, ragged in ("values and splits", False), ("RaggedTensors", True):
            ours = timed(graph_of(decoder.decode_record, ragged), tensors)
            check_agreement(ours.result, python.result, names, drops_zeros=False)
            row = {
                "Fields": title,
                "Outputs as": form,
                "Records a CPU second": len(records) / ours.cpu,
                "Times a Python loop's speed": python.cpu / ours.cpu,
            }
            if importlib.util.find_spec("struct2tensor"):
                peer = timed(graph_of(struct2tensor_decoder(names), ragged), tensors)
                # struct2tensor leaves out a proto3 zero.
                check_agreement(ours.result, peer.result, names, drops_zeros=True)
                row["Times struct2tensor's speed"] = peer.cpu / ours.cpu
            rows.append(row)
    report(f"ProtoDecoder on {len(records):,} aircraft-days, in batches of {BATCH:,}", rows)


def start_up():
    rows = []
    for message in AircraftDay, Event:
        decoder = ProtoDecoder(message, max_depth=1)
        with tempfile.TemporaryDirectory() as view:
            saving = measure(partial(save_decoder, decoder, view), repeat=1)
            loading = measure(lambda: load_decoder(view).decode_record(tf.constant([b""])), 1)
        function = graph_of(decoder.decode_record)
        rows.append(
            {
                "Message": message.DESCRIPTOR.full_name,
                "Outputs": len(function.structured_outputs),
                "Graph nodes": len(function.graph.get_operations()),
                "Trace and save, CPU s": saving.cpu,
                "Load and first run, CPU s": loading.cpu,
            }
        )
    report("The saved decoder of every field", rows)


def memory_of(case):
    """Print the megabytes that one long record adds to this process's peak."""

    def record(count):
        if case == "messages":
            return AircraftDay(legs=[{"origin": "JFK", "dep_delay": 1}]).SerializeToString() * count
        feature = {"int64_list" if case == "integers" else "bytes_list": {"value": [one] * count}}
        return tf.train.Feature(**feature).SerializeToString()

    one = 12345 if case == "integers" else b"value"
    decode = graph_of(
        ProtoDecoder(AircraftDay if case == "messages" else tf.train.Feature).decode_record
    )
    usual = [record(3)] * BATCH
    skewed = tf.constant([record(100_000), *usual[1:]])
    decode(tf.constant(usual))
    with open("/proc/self/clear_refs", "w") as file:
        file.write("5")  # Resets the peak to the present size.
    before = peak_kilobytes()
    tensors = decode(skewed)
    assert max(len(parts[0]) for parts in tensors.values()) == 100_000 + 3 * 999
    print((peak_kilobytes() - before) / 1024)


def peak_kilobytes():
    with open("/proc/self/status") as file:
        return next(int(line.split()[1]) for line in file if line.startswith("VmHWM"))


def memory():
    rows = []
    for case in "integers", "strings", "messages":
        # A process each, because the allocator keeps what an earlier case freed.
        command = [sys.executable, __file__, case]
        added = subprocess.run(command, check=True, capture_output=True, text=True).stdout
        rows.append({"100,000": case, "Peak memory added, MB": float(added)})
    report(f"One long record in a batch of {BATCH:,}", rows)


def read_days():
    files = [str(path) for path in folder("days").iterdir()]
    batches = tf.data.TFRecordDataset(files).batch(BATCH).as_numpy_iterator()
    return [record for batch in batches for record in batch]


if __name__ == "__main__":
    if sys.argv[1:]:
        memory_of(sys.argv[1])
    else:
        speed(read_days())
        start_up()
        memory()
