"""The view that gives tensors of records which were read without one."""

from __future__ import annotations

from typing import Any

from tfx_dataview.decoders.examples import example_decoders
from tfx_dataview.decoders.examples.feature_specs import infer_source
from tfx_dataview.decoders.proto.proto_decoder import ProtoDecoder
from tfx_dataview.errors import DecoderError
from tfx_dataview.protos.typed import Selection
from tfx_dataview.records.examples.feature_decoder import FeatureDecoder
from tfx_dataview.records.source import Source
from tfx_dataview.views.view_decoder import ViewDecoder


def flat_view(selection: Selection) -> ViewDecoder:
    """Return a view with an output for each leaf of a typed table."""
    options: dict[str, Any] = {"rows": selection.rows, "max_depth": selection.max_depth}
    return ViewDecoder(ProtoDecoder(selection.types, selection.fields, **options))


def inferred_view(source: Source) -> ViewDecoder:
    """Read every record, and return a view that fits them all."""
    specs = infer_source(source, losses=[])  # The pass that delivers the data reports losses.
    if not any(specs):
        raise DecoderError(
            f"{source.paths[0]} shows no features to make tensors of. "
            "Pass a decoder that names them, such as dv.ExampleDecoder(features)."
        )
    if isinstance(source.decoder, FeatureDecoder) and source.decoder.is_ranking:
        return ViewDecoder(example_decoders.ExampleListDecoder(*specs))
    if specs.nested:
        return ViewDecoder(example_decoders.SequenceExampleDecoder(*specs))
    return ViewDecoder(example_decoders.ExampleDecoder(specs.context))
