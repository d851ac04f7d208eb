"""The view that gives tensors of records which were read without one."""

from __future__ import annotations

from tfx_dataview.decoders.examples import example_decoders
from tfx_dataview.decoders.examples.feature_specs import infer_source
from tfx_dataview.errors import DecoderError
from tfx_dataview.records.source import Source
from tfx_dataview.views.view_decoder import ViewDecoder


def inferred_view(source: Source) -> ViewDecoder:
    """Read every record, and return a view that fits them all."""
    specs = infer_source(source, losses=[])  # The pass that delivers the data reports losses.
    if not any(specs):
        raise DecoderError(
            f"{source.paths[0]} shows no features to make tensors of. "
            "Pass a decoder that names them, such as dv.ExampleDecoder(features)."
        )
    if source.decoder.is_ranking:
        return ViewDecoder(example_decoders.ExampleListDecoder(*specs))
    if specs.nested:
        return ViewDecoder(example_decoders.SequenceExampleDecoder(*specs))
    return ViewDecoder(example_decoders.ExampleDecoder(specs.context))
