"""A view for Examples, SequenceExamples or ranking lists, from what all their records hold."""

from __future__ import annotations

from tfx_dataview.decoders import examples
from tfx_dataview.decoders.arrow import ViewDecoder
from tfx_dataview.decoders.example_specs import infer_source
from tfx_dataview.errors import DecoderError
from tfx_dataview.records.source import Source


def inferred_view(source: Source) -> ViewDecoder:
    """Read every record, and return a view that fits them all."""
    specs = infer_source(source, losses=[])  # The pass that delivers the data reports losses.
    if not any(specs):
        raise DecoderError(
            f"{source.paths[0]} shows no features to make tensors of. "
            "Pass a decoder that names them, such as dv.ExampleDecoder(features)."
        )
    if getattr(source.decoder, "is_ranking", False):
        return ViewDecoder(examples.ExampleListDecoder(*specs))
    if specs.nested:
        return ViewDecoder(examples.SequenceExampleDecoder(*specs))
    return ViewDecoder(examples.ExampleDecoder(specs.context))
