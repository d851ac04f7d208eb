"""A view for Examples, SequenceExamples or ranking lists, from what all their records hold."""

from __future__ import annotations

from tfx_dataview.decoders.examples import decoder
from tfx_dataview.decoders.examples.feature_specs import infer_source
from tfx_dataview.errors import DecoderError
from tfx_dataview.records.examples.decoder import FeatureDecoder
from tfx_dataview.records.source import Source
from tfx_dataview.views.decoder import ViewDecoder


def inferred_view(source: Source) -> ViewDecoder:
    """Read every record, and return a view that fits them all."""
    specs = infer_source(source, losses=[])  # The pass that delivers the data reports losses.
    if not any(specs):
        raise DecoderError(
            f"{source.paths[0]} shows no features to make tensors of. "
            "Pass a decoder that names them, such as dv.ExampleDecoder(features)."
        )
    if isinstance(source.decoder, FeatureDecoder) and source.decoder.is_ranking:
        return ViewDecoder(decoder.ExampleListDecoder(*specs))
    if specs.nested:
        return ViewDecoder(decoder.SequenceExampleDecoder(*specs))
    return ViewDecoder(decoder.ExampleDecoder(specs.context))
