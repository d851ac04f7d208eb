"""A few made-up flights, so that a new project runs before it has records of its own."""

from __future__ import annotations

import random
from collections.abc import Iterator

from tfx_dataview.module_files import flights_pb2

LABEL = "legs.arr_delay"

_MILES = {"BOS": 187, "ORD": 740, "MIA": 1089, "LAX": 2475}
_USUAL_DELAY = {"AA": -5, "B6": 10, "UA": 25}


def aircraft_days(count: int = 300) -> Iterator[bytes]:
    """Yield serialized `flights.AircraftDay` records. A delay follows carrier and wind."""
    rng = random.Random(0)
    for _ in range(count):
        day = flights_pb2.AircraftDay(weekday=rng.randrange(7))
        if rng.random() < 0.8:
            day.plane.seats = rng.choice([55, 150, 200])
        carrier = rng.choice(list(_USUAL_DELAY))
        for _ in range(rng.randrange(4)):
            dest = rng.choice(list(_MILES))
            leg = day.legs.add(carrier=carrier, dest=dest, distance=_MILES[dest])
            wind = rng.uniform(0, 30)
            if rng.random() < 0.9:
                leg.weather.wind_speed = wind
            if rng.random() < 0.95:  # The others were cancelled.
                leg.arr_delay = _USUAL_DELAY[carrier] + wind + rng.gauss(0, 3)
        yield day.SerializeToString()
