"""The data of first_model.py: records to learn from, and those of a later day."""

from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np
import tensorflow as tf
from tensorflow_serving.apis.input_pb2 import ExampleListWithContext

from tfx_dataview import module_files
from tfx_dataview.demo import flights

SHARED = Path(__file__).resolve().parents[2] / "shared" / "data"
FLIGHT_DAYS = (74, 166, 258, 349)  # 15 March, June, September and December.


class Case(NamedTuple):
    past: list[bytes]
    later: list[bytes]
    flags: list[str]  # For `init`.


def late_flights() -> Iterator[Case]:
    """Will a flight be over 15 minutes late? From the timetable, the weather and the last week."""
    table = flights.load_flights()
    table["arr_delay"] = (table.arr_delay > 15).astype(float).where(table.arr_delay.notna())
    flags = ["--label", "legs.arr_delay", "--exclude", "legs.dep_delay"]
    flags += ["--descriptor-set", str(Path(module_files.__file__).with_name("flights.proto"))]
    flags += ["--message", "flights.AircraftDay"]
    for day in FLIGHT_DAYS:
        past, later = (
            table[table.day_of_year.between(*d)] for d in [(day - 7, day - 1), (day, day)]
        )
        yield Case(list(flights.aircraft_days(past)), list(flights.aircraft_days(later)), flags)


def taxi_tips() -> Iterator[Case]:
    """The newest fifth of the trips is the later day."""

    def start(record: bytes) -> list[int]:
        features = tf.train.Example.FromString(record).features.feature
        return list(features["trip_start_timestamp"].int64_list.value)

    trips = sorted(records_of(SHARED.glob("taxi/Split-*/*"), "GZIP"), key=start)
    cut = len(trips) * 4 // 5
    yield Case(trips[:cut], trips[cut:], ["--label", "tips"])


def ranking_lists() -> Iterator[Case]:
    """These have no times, so their own test file stands for the later day."""
    past, later = (
        records_of([SHARED / f"ranking/{name}_numerical_elwc.tfrecord"])
        for name in ("train", "test")
    )
    yield Case(past, later, ["--label", "utility", "--task", "ranking"])


def search_logs() -> Iterator[Case]:
    past = [record for day in range(3) for record in searches(day)]
    yield Case(past, list(searches(3)), ["--label", "clicked", "--task", "ranking"])


def searches(day: int, requests: int = 2000) -> Iterator[bytes]:
    """Yield ten results for each request, in the order of a ranker that sees part of the truth.

    A click follows how well the two embeddings match, the item's appeal, which only its id and
    its stars tell, its brand, and on a phone its price. Lower places are seen less.
    """
    items, size, shown = 2000, 16, 10
    rng = np.random.default_rng(0)
    topics = rng.normal(size=(30, size))

    def embeddings(count: int) -> np.ndarray:
        vectors = topics[rng.integers(len(topics), size=count)] + rng.normal(size=(count, size))
        return vectors / np.linalg.norm(vectors, axis=1, keepdims=True)

    embedding, quality = embeddings(items), rng.normal(size=items)
    price, brand = rng.lognormal(3, 0.8, items), rng.integers(40, size=items)
    stars, is_rated = 4 + 0.3 * quality + rng.normal(0, 0.4, items), rng.random(items) < 0.7
    appeal = 0.6 * quality + rng.normal(0, 0.3, 40)[brand]

    rng = np.random.default_rng([1, day])
    for number, query in enumerate(embeddings(requests)):
        match, platform = embedding @ query, rng.choice(["web", "ios", "android"])
        retrieval = 4 * match - np.log(10 + np.arange(items)) + rng.gumbel(size=items)
        found = np.argpartition(-retrieval, shown)[:shown]
        logits = -3 + 3 * match + appeal - 0.8 * (price > 40) * (platform != "web")
        found = found[np.argsort(-logits[found] + rng.normal(0, 2, shown))]
        clicks = rng.random(shown) < 0.95 ** np.arange(shown) / (1 + np.exp(-logits[found]))

        record = ExampleListWithContext()
        context = record.context.features.feature
        context["request_id"].bytes_list.value.append(f"{day}-{number}".encode())
        context["platform"].bytes_list.value.append(platform.encode())
        context["query_embedding"].float_list.value.extend(query)
        for item, click in zip(found, clicks, strict=True):
            features = record.examples.add().features.feature
            features["item_id"].int64_list.value.append(item + 1)
            features["brand"].bytes_list.value.append(b"brand %d" % brand[item])
            features["price"].float_list.value.append(round(price[item], 2))
            features["stars"].float_list.value.extend([round(stars[item], 1)] * int(is_rated[item]))
            features["embedding"].float_list.value.extend(embedding[item])
            features["clicked"].int64_list.value.append(int(click))
        yield record.SerializeToString(deterministic=True)


def records_of(paths: Iterator[Path] | list[Path], compression: str = "") -> list[bytes]:
    files = tf.data.TFRecordDataset(sorted(map(str, paths)), compression)
    return [record for batch in files.batch(1000) for record in batch.numpy()]
