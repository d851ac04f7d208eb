"""A Trainer module: the chance that a flight arrives late, from `flights_transform`'s features."""

from typing import Any

import tf_keras as keras

from flights_transform import CATEGORIES, NUMBERS, OPTIONAL_NUMBERS
from training import embedding, train_and_export


def run_fn(fn_args: Any) -> None:
    keras.utils.set_random_seed(0)
    inputs = {"numbers": keras.Input([len(NUMBERS + OPTIONAL_NUMBERS)], name="numbers")}
    parts = [inputs["numbers"]]
    for name in (category.removeprefix("legs.") for category in CATEGORIES):
        inputs[name] = keras.Input([], name=name, dtype="int64")
        parts.append(embedding(fn_args, name)(inputs[name]))
    hidden = keras.layers.Dense(16, activation="relu")(keras.layers.concatenate(parts))
    late = keras.layers.Dense(1, activation="sigmoid")(hidden)
    train_and_export(keras.Model(inputs, late), fn_args, "binary_crossentropy")
