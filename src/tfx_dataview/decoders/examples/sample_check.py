"""Compares feature specs with a sample, because a feature that is not there parses as empty."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

import tensorflow as tf

from tfx_dataview.decoders.examples.feature_specs import FeatureSpecs, Specs
from tfx_dataview.errors import DecoderError, did_you_mean
from tfx_dataview.records.batches import RawBatch
from tfx_dataview.records.columns import leaves
from tfx_dataview.records.examples.feature_decoder import FeatureDecoder, record_type_of
from tfx_dataview.records.halving import DAMAGE

_DECODERS = {
    "example": ("Examples", "ExampleDecoder"),
    "sequence": ("SequenceExamples", "SequenceExampleDecoder"),
    "example-list": ("ranking lists", "ExampleListDecoder"),
    None: ("messages of another type", "ProtoDecoder"),
}
_SAMPLE = 32


def compare_with_sample(
    record_type: str, specs: FeatureSpecs, records: Sequence[bytes]
) -> list[str]:
    """Raise if the records are not of `record_type`. Return what else looks unintended."""
    sample = list(records[:_SAMPLE])
    found = record_type_of(sample)
    plural, decoder = _DECODERS[found]
    mismatch = f"The records look like {plural}, not {_DECODERS[record_type][0]}."
    is_ranking = record_type == "example-list"
    try:
        batch = FeatureDecoder(is_ranking=found == "example-list")(RawBatch.of(sample))
        paths = [path for path, _ in leaves(batch) if path[-1]]
    except DAMAGE:
        paths = []  # A bad record is for the pass that decodes the data to name.
    # Records without any feature fit every type.
    if found is None or (paths and is_ranking != (found == "example-list")):
        raise DecoderError(f"{mismatch} Use dv.{decoder}.")
    context, nested = ({path[-1] for path in paths if len(path) == depth} for depth in (1, 2))
    doubts = []
    if nested and record_type == "example":
        doubts.append(f"{mismatch} Their feature lists are left out. Use dv.{decoder} for them.")
        nested = set()
    inner = "example_features" if is_ranking else "sequence_features"
    doubts += _absent(specs.context, context, nested, inner)
    doubts += _absent(specs.nested, nested, context, "context_features")
    return doubts


def _absent(specs: Specs, here: set[str], elsewhere: set[str], argument: str) -> Iterator[str]:
    """Yield a doubt for each absent feature with a likely cause. Others may just be rare."""
    keys = {
        getattr(spec, "value_key", None) or name
        for name, spec in specs.items()
        if not isinstance(spec, tf.io.SparseFeature)
    }
    for key in sorted(keys - here):
        if key in elsewhere:
            yield f"No sampled record has {key!r} at this level. Move it to {argument}."
        elif hint := did_you_mean(key, here - keys):
            yield f"No sampled record has a feature {key!r}{hint}"
