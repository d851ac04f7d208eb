"""Calls a loaded model's signatures on raw records, where a record may give many rows."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import tensorflow as tf
from tfx_bsl.coders.tf_graph_record_decoder import LoadedDecoder

from tfx_dataview.errors import ArgumentError
from tfx_dataview.signatures.making import RECORD_INDEX


class Served(NamedTuple):
    """A signature's outputs. Record `i` has the rows from `bounds[i]` up to `bounds[i + 1]`."""

    outputs: dict[str, np.ndarray]
    bounds: np.ndarray


def call_signature(model: Any, name: str, records: Sequence[bytes]) -> Served:
    """Call a loaded model's signature on raw records, and tell which rows are whose."""
    if name not in model.signatures:
        raise ArgumentError(f"The model has no signature {name!r}, only {list(model.signatures)}.")
    signature, tensor = model.signatures[name], tf.constant(records, tf.string)
    # By name: otherwise TensorFlow first words an error that prints the records, and then goes on.
    keywords = dict.fromkeys(signature.structured_input_signature[1], tensor)
    result = signature(**keywords) if len(keywords) == 1 else signature(tensor)
    outputs = {key: tensor.numpy() for key, tensor in result.items()}
    index = outputs.pop(RECORD_INDEX, np.arange(len(records)))
    for key, values in outputs.items():
        if values.shape[:1] != index.shape:
            raise ArgumentError(
                f"The output {key!r} of the signature {name!r} has the shape {values.shape}, where "
                f"{len(index)} rows were expected. Export the model with dv.serving_signatures, "
                "which tells what record each row came from."
            )
    # A view need not keep a record's rows together, as when it joins two repeated fields.
    order = np.argsort(index, kind="stable")
    bounds = np.searchsorted(index[order], np.arange(len(records) + 1))
    return Served({key: values[order] for key, values in outputs.items()}, bounds)


def view_index_name(model: Any) -> str | None:
    """Return the name that a view which fits a loaded model would give to a record index."""
    steps = getattr(model, "tfx_dataview_steps", None)
    if steps is None:
        return RECORD_INDEX
    view = LoadedDecoder(steps.view)
    usual = None if RECORD_INDEX in view.output_type_specs() else RECORD_INDEX
    return view.record_index_tensor_name or usual
