"""Chooses how the batches of a decoder get their one schema."""

from __future__ import annotations

from collections.abc import Sequence

from tfx_dataview.protos.typed import TypedDecoder
from tfx_dataview.readers.predictions.prediction_decoder import Predictions
from tfx_dataview.readers.predictions.schema import PredictionSchema
from tfx_dataview.readers.tables.uniform import FixedSchema, UniformSchema
from tfx_dataview.records.arrow_decoder import ArrowDecoder
from tfx_dataview.records.origins import WithOrigin
from tfx_dataview.records.tables import TableDecoder


def is_fixed(decoder: ArrowDecoder) -> bool:
    """Tell whether its batches need no pass to find their schema, and no conforming."""
    return isinstance(_without_origin(decoder), TypedDecoder | TableDecoder)


def schema_for(
    decoder: ArrowDecoder, order: Sequence[str] | None, bytes_features: Sequence[str]
) -> UniformSchema:
    """Return a schema that has observed nothing yet."""
    if is_fixed(decoder):
        return FixedSchema(decoder.schema)
    if isinstance(logs := _without_origin(decoder), Predictions):
        origin = decoder.fields if isinstance(decoder, WithOrigin) else ()
        record = schema_for(logs.record, order, bytes_features) if logs.record else None
        return PredictionSchema(logs, record, [*logs.last, *(field.name for field in origin)])
    return UniformSchema(decoder, order, bytes_features)


def _without_origin(decoder: ArrowDecoder) -> ArrowDecoder:
    return decoder.decoder if isinstance(decoder, WithOrigin) else decoder
