"""How Examples, SequenceExamples and ranking lists are laid out in Arrow."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping

import pyarrow as pa

SEQUENCE_COLUMN = "##SEQUENCE##"
EXAMPLES_COLUMN = "##EXAMPLES##"

MAX_GAPS = 1 << 24

Columns = dict[str, pa.Array]


def require_room(gaps: int) -> None:
    """Refuse a batch in which features are absent from so many rows that memory would run out.

    Each gap takes eight bytes in Arrow and none in the file. The batch is tried again in halves.
    """
    if gaps > MAX_GAPS:
        raise ValueError(f"its items lack each other's features more than {MAX_GAPS:,} times")


def has_odd_name(names: Iterable[str]) -> bool:
    """Examples and ranking lists can parse as each other, and then give names like these."""
    return any(not name or name[0] == "\n" for name in names)


def assemble(
    rows: int, context: Mapping[str, pa.Array], nested_name: str, nested: Mapping[str, pa.Array]
) -> pa.RecordBatch:
    """Return the context's columns by name, then one struct of the nested ones, if any."""
    names = sorted(context)
    arrays = [context[name] for name in names]
    if nested:
        if nested_name in context:
            raise ValueError(f"a feature has the reserved name {nested_name}")
        children = sorted(nested)
        names.append(nested_name)
        arrays.append(pa.StructArray.from_arrays([nested[name] for name in children], children))
    if not arrays:
        # The only way to a batch that has rows and no columns.
        no_fields = pa.Array.from_buffers(pa.struct([]), rows, [None], children=[])
        return pa.RecordBatch.from_struct_array(no_fields)
    return pa.RecordBatch.from_arrays(arrays, names)


def leaves(batch: pa.RecordBatch) -> Iterator[tuple[tuple[str, ...], pa.Array]]:
    """Yield the path and array of each column, with a struct's children in its place."""
    for name, column in zip(batch.schema.names, batch.columns, strict=True):
        if pa.types.is_struct(column.type):
            for field, child in zip(column.type, column.flatten(), strict=True):
                yield (name, field.name), child
        else:
            yield (name,), column
