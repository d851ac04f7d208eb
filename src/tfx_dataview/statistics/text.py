"""Values as the strings that summaries keep of them."""

from __future__ import annotations

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from tfx_dataview.buffers import from_bytes, from_numpy, to_bytes, to_numpy, validity_of
from tfx_dataview.kernel.strings import label


def as_binary(array: pa.Array) -> pa.Array:
    """Return strings as large binary, and numbers as the text that Python prints for them."""
    if pa.types.is_dictionary(array.type):
        return pc.take(as_binary(array.dictionary), array.indices)
    if pa.types.is_floating(array.type):
        distinct, places = np.unique(to_numpy(array).astype(float) + 0.0, return_inverse=True)
        indices = pc.if_else(
            from_numpy(validity_of(array)), from_numpy(places), pa.nulls(len(array))
        )
        return pc.take(from_bytes(distinct.astype(bytes).tolist()), indices)
    if pa.types.is_boolean(array.type):
        array = pc.cast(array, pa.int8())
    if pa.types.is_integer(array.type):
        array = pc.cast(array, pa.large_string())
    return pc.cast(array, pa.large_binary())


def encoded(values: pa.Array) -> tuple[pa.Array, np.ndarray]:
    """Return the distinct ones of values that are not null, and each value's place among them."""
    if not pa.types.is_dictionary(values.type):
        values = pc.dictionary_encode(values)
        return values.dictionary, to_numpy(values.indices)
    used = pc.dictionary_encode(values.indices)
    return pc.take(values.dictionary, used.dictionary), to_numpy(used.indices)


def labels_of(values: pa.Array) -> list[bytes]:
    """Return each value as a summary has it: a long one as its start, size and checksum."""
    return list(map(label, to_bytes(as_binary(values))))
