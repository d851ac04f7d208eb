"""The view: how raw records become tensors, for statistics, Transform, Trainer and serving."""

import tfx_dataview as dv
from record_descriptors import DESCRIPTORS

LABEL = "legs.arr_delay"
# Only these are decoded.
FIELDS = [
    LABEL,
    "weekday",
    "plane.seats",
    "legs.distance",
    "legs.weather.wind_speed",
    "legs.carrier",
    "legs.dest",
    # "tailnum",  # Left out: zero or absent throughout the sample.
    # "month",  # Left out: zero or absent throughout the sample.
    # "day",  # Left out: zero or absent throughout the sample.
    # "plane.year",  # Left out: zero or absent throughout the sample.
    # "plane.manufacturer",  # Left out: zero or absent throughout the sample.
    # "plane.engines",  # Left out: zero or absent throughout the sample.
    # "legs.flight",  # Left out: zero or absent throughout the sample.
    # "legs.origin",  # Left out: zero or absent throughout the sample.
    # "legs.sched_dep_minute",  # Left out: zero or absent throughout the sample.
    # "legs.dep_delay",  # Left out: zero or absent throughout the sample.
    # "legs.weather.temp",  # Left out: zero or absent throughout the sample.
    # "legs.weather.precip",  # Left out: zero or absent throughout the sample.
    # "legs.weather.visib",  # Left out: zero or absent throughout the sample.
]


def create_decoder_func() -> dv.ProtoDecoder:
    # When your .proto file changes, put its _pb2.py in this folder, import it, and return
    # dv.ProtoDecoder(your_pb2.YourMessage, FIELDS, ...) with the same options.
    return dv.ProtoDecoder.from_descriptor_set(
        DESCRIPTORS,
        "flights.AircraftDay",
        FIELDS,
        defaults={LABEL: None},  # An absent label stays so, even if the .proto gives a default.
        rows="legs",  # Each element has a label, so each is an example.
        enum_names=True,
    )
