"""How Examples, SequenceExamples and ranking lists are laid out in Arrow."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence

import pyarrow as pa

from tfx_dataview.errors import UndecodableError

SEQUENCE_COLUMN = "##SEQUENCE##"
EXAMPLES_COLUMN = "##EXAMPLES##"

FeaturePath = tuple[str, ...]  # The structs that hold a column, if any, and its own name.


def assemble(
    rows: int, context: Mapping[str, pa.Array], nested_name: str, nested: Mapping[str, pa.Array]
) -> pa.RecordBatch:
    """Return the context's columns by name, then one struct of the nested ones, if any."""
    names = sorted(context)
    arrays = [context[name] for name in names]
    if nested:
        if nested_name in context:
            raise UndecodableError(f"a feature has the reserved name {nested_name}")
        children = sorted(nested)
        names.append(nested_name)
        arrays.append(pa.StructArray.from_arrays([nested[name] for name in children], children))
    if not arrays:
        # The only way to a batch that has rows and no columns.
        no_fields = pa.Array.from_buffers(pa.struct([]), rows, [None], children=[])
        return pa.RecordBatch.from_struct_array(no_fields)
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
