"""How Examples, SequenceExamples and ranking lists are laid out in Arrow."""

from __future__ import annotations

from collections.abc import Container, Iterator, Mapping, Sequence
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from tfx_dataview.errors import ArgumentError, UndecodableError
from tfx_dataview.records.declared import UNDECLARED, Declared
from tfx_dataview.wording import argument

SEQUENCE_COLUMN = "##SEQUENCE##"
EXAMPLES_COLUMN = "##EXAMPLES##"

FeaturePath = tuple[str, ...]  # The structs that hold a column, if any, and its own name.

# Where it is asked for, a column with a null for each ranked item, whatever features it has.
ITEMS: FeaturePath = (EXAMPLES_COLUMN, "##ITEMS##")
CONTEXT = "context."  # Tells a feature of the context from a nested one of the same name.
MAX_FEATURES = 100_000


class Scattered(NamedTuple):
    """A column that takes no room for the rows that lack it."""

    path: FeaturePath
    array: pa.Array
    rows: np.ndarray | None = (
        None  # Never falling, one for each entry of `array`. None is all rows.
    )
    declared: Declared = UNDECLARED


def scatter(batch: pa.RecordBatch) -> list[Scattered]:
    """Return the columns of a batch, each with all its rows."""
    columns = zip(batch.schema, batch.columns, strict=True)
    return [Scattered((field.name,), array, None, Declared.of(field)) for field, array in columns]


def spellings(path: FeaturePath) -> set[str]:
    """Return what a user may call a column."""
    return {path[-1], ".".join(path) if len(path) > 1 else CONTEXT + path[0]}


def require_few_features(count: int) -> None:
    if count > MAX_FEATURES:
        raise too_many_features()


def too_many_features() -> ArgumentError:
    return ArgumentError(
        f"The records have over {MAX_FEATURES:,} features, which is the limit. Name those that "
        "you need with "
        + argument("columns")
        + ", or for statistics with "
        + argument("feature_allowlist")
        + "."
    )


def require_free_name(nested_name: str, context: Container[str]) -> None:
    if nested_name in context:
        raise UndecodableError(f"a feature has the reserved name {nested_name}")


def no_fields(rows: int) -> pa.StructArray:
    return pa.Array.from_buffers(pa.struct([]), rows, [None], children=[])


def assemble(
    rows: int, context: Mapping[str, pa.Array], nested_name: str, nested: Mapping[str, pa.Array]
) -> pa.RecordBatch:
    """Return the context's columns by name, then one struct of the nested ones, if any."""
    names = sorted(context)
    arrays = [context[name] for name in names]
    if nested:
        require_free_name(nested_name, context)
        children = sorted(nested)
        names.append(nested_name)
        arrays.append(pa.StructArray.from_arrays([nested[name] for name in children], children))
    if not arrays:
        # The only way to a batch that has rows and no columns.
        return pa.RecordBatch.from_struct_array(no_fields(rows))
    return pa.RecordBatch.from_arrays(arrays, names)


def leads_to(column: str, names: Sequence[str]) -> bool:
    """Tell whether one of `names` is that of the column, or of something inside it."""
    return any(name == column or name.startswith((f"{column}.", f"{column}[")) for name in names)


def leaves(batch: pa.RecordBatch) -> Iterator[tuple[FeaturePath, pa.Array]]:
    """Yield the path and array of each column, with a struct's children in its place."""
    for name, column in zip(batch.schema.names, batch.columns, strict=True):
        if pa.types.is_struct(column.type):
            for field, child in zip(column.type, column.flatten(), strict=True):
                yield (name, field.name), child
        else:
            yield (name,), column
