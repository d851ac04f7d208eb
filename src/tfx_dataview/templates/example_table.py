"""Decodes a sample of Examples, SequenceExamples or ranking lists, with a column a feature."""

from __future__ import annotations

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from tfx_dataview.buffers import from_numpy, offsets_of, values_of
from tfx_dataview.errors import ArgumentError, RecordError, UndecodableError, did_you_mean
from tfx_dataview.records.batches import RawBatch
from tfx_dataview.records.columns import leaves
from tfx_dataview.records.examples.feature_decoder import FeatureDecoder, record_type_of
from tfx_dataview.templates.sample import FeaturePlace, SampledField, SampledRows, ValueKind

_DESCRIBED = {
    "example": "Examples",
    "sequence": "SequenceExamples",
    "example-list": "ranking lists",
}
_DTYPES = {pa.large_binary(): "string", pa.float32(): "float32", pa.int64(): "int64"}


def example_table(label: str, records: list[bytes]) -> SampledRows:
    """With a label in the steps or the items, each of those is a row.

    If a SequenceExample has all of its labels in one step, each value of that step is a row.
    """
    record_type = record_type_of(records[:: max(1, len(records) // 100)])
    if record_type is None:
        raise ArgumentError(
            "The records are not Examples, SequenceExamples or ranking lists, so a project also "
            "needs --descriptor-set and --message."
        )
    features, arrays = _decode(records, record_type)
    if label not in features:
        hint = did_you_mean(label, features) or f". They have {', '.join([*features][:20])}."
        raise ArgumentError(f"The label {label} is not a feature of the sampled records{hint}")

    left_out = {
        name: "never has a value in the sample" for name in features if not features[name].dtype
    }
    rows, index = None, np.arange(len(records))
    if features[label].is_nested:
        rows = "steps" if record_type == "sequence" else "items"
        if rows == "steps" and _has_all_in_one_step(arrays[label]):
            rows = "values"
            arrays |= {
                n: _a_step_for_each_value(arrays[n]) for n in arrays if features[n].is_nested
            }
        lengths = _lengths(arrays[label])
        if record_type == "sequence":
            lengths = _usual_steps(lengths, [arrays[n] for n in features if features[n].is_nested])
        index = np.repeat(index, lengths)
        for name, feature in features.items():
            own = _lengths(arrays[name])
            if not feature.is_nested:
                arrays[name] = pc.take(arrays[name], from_numpy(index))
            elif ((own == lengths) | (own == 0)).all():
                # The rows of a record that lacks the list are null.
                places = np.repeat(own > 0, lengths)
                arrays[name] = values_of(arrays[name]).take(
                    pa.array(places.cumsum() - 1, mask=~places)
                )
            else:
                left_out[name] = f"has other {rows} than the label"

    columns = {name: _column(name, array) for name, array in arrays.items()}
    target = columns.pop(label)
    if len(np.unique(target.rows)) < len(target.rows):
        raise ArgumentError(
            f"The label {label} is a list of values. Name a feature that has one value, in the "
            "record or in each of its steps or items."
        )
    kept = [column for name, column in columns.items() if name not in left_out]
    described = _DESCRIBED[record_type]
    return SampledRows(record_type, described, rows, index, target, kept, left_out, features)


def _decode(
    records: list[bytes], record_type: str
) -> tuple[dict[str, FeaturePlace], dict[str, pa.Array]]:
    """Return each feature and its values, under the name that the view gives it."""
    try:
        batch = FeatureDecoder(is_ranking=record_type == "example-list")(RawBatch.of(records))
    except (RecordError, UndecodableError) as error:
        raise ArgumentError(
            f"Some records do not decode as {_DESCRIBED[record_type]}, or a feature changes its "
            "type. To find them, run `tfx-dataview verify` on the same data."
        ) from error
    found = dict(leaves(batch))
    nested = {path[1] for path in found if len(path) > 1}
    features, arrays = {}, {}
    for path, array in found.items():
        name = f"context.{path[0]}" if len(path) == 1 and path[0] in nested else path[-1]
        kind = array.type
        while pa.types.is_large_list(kind):
            kind = kind.value_type
        features[name] = FeaturePlace(path[-1], _DTYPES.get(kind, ""), len(path) > 1)
        arrays[name] = array
    return features, arrays


def _lengths(lists: pa.Array) -> np.ndarray:
    is_list = pa.types.is_large_list(lists.type)
    return np.diff(offsets_of(lists)) if is_list else np.zeros(len(lists), np.int64)


def _has_all_in_one_step(steps: pa.Array) -> bool:
    """That is how ml4ir writes a list of items."""
    return _lengths(steps).max() == 1 and _lengths(values_of(steps)).max() > 1


def _a_step_for_each_value(steps: pa.Array) -> pa.Array:
    if not pa.types.is_large_list(steps.type):
        return steps
    singles = values_of(steps)
    bounds = np.append(0, _lengths(singles).cumsum())[np.append(0, _lengths(steps).cumsum())]
    if pa.types.is_large_list(singles.type):
        singles = pa.LargeListArray.from_arrays(np.arange(bounds[-1] + 1), values_of(singles))
    return pa.LargeListArray.from_arrays(bounds, singles)


def _usual_steps(of_label: np.ndarray, lists: list[pa.Array]) -> np.ndarray:
    """A record with no labels has the steps of the lists that elsewhere go with the label."""
    steps = of_label
    for own in map(_lengths, lists):
        if ((own == steps) | (own == 0) | (steps == 0)).all():
            steps = np.maximum(steps, own)
    return steps


def _column(name: str, array: pa.Array) -> SampledField:
    column = SampledField.of(name, "number", array)
    if not column.is_text:
        return column
    kind: ValueKind = "text"
    try:
        pa.array(column.values, pa.large_binary()).cast(pa.large_string())
    except pa.ArrowInvalid:
        kind = "bytes"
    return SampledField(name, kind, column.values, column.rows)
