"""A provider module: decodes `flights.AircraftDay` records, with one row for each leg."""

import flights_pb2
import tfx_dataview as dv


def create_decoder_func() -> dv.ProtoDecoder:
    # Outputs are named by path, as in `legs.weather.temp`. The aircraft's fields repeat on each
    # of its legs, and a value that can be absent is a list of length 0 or 1.
    return dv.ProtoDecoder(flights_pb2.AircraftDay, rows="legs")
