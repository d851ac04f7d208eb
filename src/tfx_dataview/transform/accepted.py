"""The analyzers and settings that we accept. Anything else raises LeftToTFT.

TFT describes an analyzer as a chain of nodes, which starts at tensors that its graph has already
reduced or filtered. We know each chain and the ops before it, and take the values before those.
"""

from __future__ import annotations

import collections
import dataclasses
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import tensorflow as tf
from tensorflow_transform import analyzer_nodes as nodes
from tensorflow_transform import analyzers, tf_utils

from tfx_dataview.transform.analyzer import Analyzer, LeftToTFT
from tfx_dataview.transform.reductions import Extremes, Moments, Quantiles, Sum
from tfx_dataview.transform.vocabularies import KeyCounts, Vocabulary, VocabularySettings

# Each kind of node, with the settings that we follow or that cannot matter. All have a `label`.
_SETTINGS: dict[Any, str] = {
    nodes.TensorSource: "tensors",
    nodes.CacheableCombineAccumulate: "combiner",
    nodes.CacheableCombineMerge: "combiner",
    nodes.ExtractCombineMergeOutputs: "output_tensor_info_list",
    nodes.CacheableCombinePerKeyAccumulate: "combiner",
    nodes.CacheableCombinePerKeyMerge: "combiner",
    nodes.CacheableCombinePerKeyFormatKeys: "combiner",
    nodes.VocabularyAccumulate: "vocab_ordering_type input_dtype",
    nodes.VocabularyMerge: "vocab_ordering_type use_adjusted_mutual_info min_diff_from_avg",
    nodes.VocabularyPrune: "top_k frequency_threshold informativeness_threshold key_fn input_dtype "
    "coverage_top_k coverage_frequency_threshold coverage_informativeness_threshold",
    nodes.VocabularyOrderAndWrite: "vocab_filename store_frequency input_dtype file_format "
    "fingerprint_shuffle input_is_sorted",
    nodes.VocabularyCount: "",
}
_COMBINED = (
    nodes.CacheableCombineAccumulate,
    nodes.CacheableCombineMerge,
    nodes.ExtractCombineMergeOutputs,
)
_PER_KEY = (
    nodes.CacheableCombinePerKeyAccumulate,
    nodes.CacheableCombinePerKeyMerge,
    nodes.CacheableCombinePerKeyFormatKeys,
)
_TALLIED = (nodes.VocabularyAccumulate, nodes.VocabularyMerge)
# In the order of `Vocabulary.results`.
_OF_A_VOCABULARY = [
    (*_TALLIED, nodes.VocabularyPrune, nodes.VocabularyOrderAndWrite),
    (*_TALLIED, nodes.VocabularyCount),
    (*_TALLIED, nodes.VocabularyPrune, nodes.VocabularyCount),
]
_NOT_A_LINE = rb"^$|\C*[\n\r]\C*"
_UNKNOWN_KIND = "is not of an accepted kind"
_UNKNOWN_WAY = "takes its values in an unknown way"

_Made = tuple[Analyzer, list[tf.Tensor]]


@dataclasses.dataclass(frozen=True)
class Call:
    """One use of an analyzer by the `preprocessing_fn`."""

    name: str
    tensors: Sequence[tf.Tensor]  # What TFT would give its analyzer.
    sinks: Sequence[Any]  # TFT's stand-ins for its outputs.


@dataclasses.dataclass(frozen=True)
class Accepted:
    """Our analyzer for a call."""

    analyzer: Analyzer
    tensors: list[tf.Tensor]  # What it takes.
    outputs: dict[str, tuple[int, tf.DType]]  # By the name of a stand-in: which of its results.


class _Unaccepted(Exception):
    """The message completes "the analyzer NAME, which ..."."""


def calls_of(sinks: Sequence[Any]) -> list[Call]:
    """Group TFT's stand-ins by the call that made them."""
    by_source = collections.defaultdict(list)
    for sink in sinks:
        by_source[_chain(sink)[0]].append(sink)
    return [
        Call(_name(source), getattr(source.operation_def, "tensors", ()), own)
        for source, own in by_source.items()
    ]


def accept(calls: Sequence[Call]) -> list[Accepted]:
    """Return our analyzer for each of the calls."""
    found, files = [], set()
    for call in calls:
        try:
            found.append(_accepted(call))
            if isinstance(analyzer := found[-1].analyzer, Vocabulary):
                if analyzer.settings.filename in files:
                    raise _Unaccepted("has the vocab_filename of another")
                files.add(analyzer.settings.filename)
        except _Unaccepted as reason:
            raise LeftToTFT(f"the analyzer {call.name}, which {reason}") from None
    return found


def _chain(sink: Any) -> list[Any]:
    chain = [sink.future.parent_operation]
    while chain[0].inputs:
        chain.insert(0, chain[0].inputs[0].parent_operation)
    return chain


def _name(node: Any) -> str:
    return node.operation_def.label.partition("[")[2].removesuffix("]").replace("#", "/")


def _accepted(call: Call) -> Accepted:
    chains = [_chain(sink) for sink in call.sinks]
    kinds = [tuple(type(node.operation_def) for node in chain[1:]) for chain in chains]
    places = [sink.future.value_index for sink in call.sinks]
    make: Callable[[list[Any], Sequence[tf.Tensor]], _Made]
    if set(kinds) == {_COMBINED}:
        make, chain = _combined, chains[0]
    elif set(kinds) == {_PER_KEY}:
        make, chain = _per_key, chains[0]
    elif set(kinds) == set(_OF_A_VOCABULARY):
        make, chain = _vocabulary, chains[kinds.index(_OF_A_VOCABULARY[0])]
        places = [_OF_A_VOCABULARY.index(kind) for kind in kinds]
    else:
        raise _Unaccepted(_UNKNOWN_KIND)
    for node in {node for each in chains for node in each}:
        known = ["label", *_SETTINGS.get(type(node.operation_def), "").split()]
        for setting in set(node.operation_def._fields).difference(known):
            raise _Unaccepted(f"has the unknown setting {setting}")
    outputs = {
        sink.tensor.name: (place, sink.tensor.dtype)
        for sink, place in zip(call.sinks, places, strict=True)
    }
    return Accepted(*make(chain, call.tensors), outputs)


def _combined(chain: list[Any], tensors: Sequence[tf.Tensor]) -> _Made:
    combiner = chain[1].operation_def.combiner
    kind, count = type(combiner), len(tensors)
    if kind is analyzers.QuantilesCombiner:
        if any(tensor.dtype == tf.string for tensor in tensors):
            raise _Unaccepted("takes strings")
        return Quantiles(combiner), list(tensors)
    if kind is analyzers.WeightedMeanAndVarCombiner and len(combiner.output_tensor_infos()) == 2:
        total = _op(tensors[1], "DivNoNan").inputs[0]
        per_element, is_sparse, values = _reduced(total, "Sum")
        values[is_sparse] = _before(values[is_sparse], "SelectV2", "IsFinite")
        return Moments(combiner, per_element, is_sparse), values
    if _sums(combiner) and count == 1:
        per_element, is_sparse, values = _reduced(tensors[0], "Sum")
        return Sum(combiner, per_element, is_sparse), values
    if kind is analyzers.NumPyCombiner and combiner._fn in (np.max, np.nanmax) and count == 2:
        # For a sparse tensor, TFT then marks the elements that have no value.
        least, most = (t.op.inputs[2] if t.op.type == "SelectV2" else t for t in tensors)
        per_element, is_sparse, values = _reduced(most, "Max")
        if _op(_reduced(least, "Max")[2][is_sparse], "Sub").inputs[1] is not values[is_sparse]:
            raise _Unaccepted(_UNKNOWN_WAY)
        return Extremes(combiner, per_element, is_sparse), values
    raise _Unaccepted(_UNKNOWN_KIND)


def _per_key(chain: list[Any], tensors: Sequence[tf.Tensor]) -> _Made:
    if not (_sums(chain[1].operation_def.combiner) and len(tensors) == 2):
        raise _Unaccepted("does more for each key than count it")
    unique = _op(tensors[1], "UniqueWithCounts")
    if [tensor.name for tensor in tensors] != [unique.outputs[0].name, unique.outputs[2].name]:
        raise _Unaccepted(_UNKNOWN_WAY)
    return KeyCounts(), [unique.inputs[0]]


def _vocabulary(chain: list[Any], tensors: Sequence[tf.Tensor]) -> _Made:
    prune, write = (node.operation_def for node in chain[-2:])
    if len(tensors) > 2:
        raise _Unaccepted("has labels")
    if prune.key_fn is not None:
        raise _Unaccepted("has a key_fn")
    if write.file_format not in ("text", "tfrecord_gzip"):
        raise _Unaccepted(f"has the file_format {write.file_format}")
    values = list(tensors)
    if len(values) == 2:
        values = [_before(values[0], "UniqueWithCounts"), _before(values[1], "UnsortedSegmentSum")]
    only_lines = values[0].dtype == tf.string and write.file_format == "text"
    settings = VocabularySettings(
        filename=write.vocab_filename,
        file_format=write.file_format,
        top_k=prune.top_k,
        frequency_threshold=prune.frequency_threshold,
        store_frequency=write.store_frequency,
        fingerprint_shuffle=write.fingerprint_shuffle,
        reserved_tokens=_reserved(values[0].graph, write) if chain[-1].inputs[1:] else (),
        whole_weights=not values[-1].dtype.is_floating,
        only_lines=only_lines,
        stand_in=analyzers.get_empy_vocabulary_dummy_value(write.input_dtype)[1],
    )
    return Vocabulary(settings), [_unfiltered(each) if only_lines else each for each in values]


def _reserved(graph: tf.Graph, write: Any) -> list[bytes]:
    # TFT's own function for this opens a session on the whole graph, for each vocabulary.
    place = graph.get_collection(tf_utils._VOCABULARY_RESERVED_TOKENS_IDS).index(
        write.vocab_filename
    )
    tokens = tf.get_static_value(graph.get_collection(tf_utils._VOCABULARY_RESERVED_TOKENS)[place])
    if tokens is None or np.ndim(tokens) != 1 or tokens.dtype != object:
        raise _Unaccepted("has reserved_tokens that are not a constant list of strings")
    return tokens.tolist()


def _sums(combiner: Any) -> bool:
    is_numpy = type(combiner) is analyzers.NumPyCombiner
    return is_numpy and getattr(combiner._fn, "func", None) is np.sum


def _reduced(total: tf.Tensor, how: str) -> tuple[bool, bool, list[tf.Tensor]]:
    """Return whether `total` is per element, whether it is of a sparse tensor, and that tensor."""
    is_sparse = total.op.type == f"SparseReduce{how}"
    *values, axes = (total.op if is_sparse else _op(total, how)).inputs
    if total.shape.rank == 0 and not is_sparse:
        return False, False, values
    if np.ravel(tf.get_static_value(axes)).tolist() == [0]:
        return True, is_sparse, values
    if not is_sparse and axes.op.type == "Range":  # Over all axes, of a tensor of unknown rank.
        _op(axes.op.inputs[1], "Rank")
        return False, False, values
    raise _Unaccepted(_UNKNOWN_WAY)


def _unfiltered(kept: tf.Tensor) -> tf.Tensor:
    """Step back over TFT's regular expression, which tests each value and not each distinct one."""
    values, places, _ = _op(kept, "GatherV2").inputs
    matches = _before(places, "Squeeze", "Where", "Reshape", "LogicalNot")
    if _op(matches, "StaticRegexFullMatch").get_attr("pattern") != _NOT_A_LINE:
        raise _Unaccepted("filters its tokens in an unknown way")
    return _before(values, "Reshape")


def _before(tensor: tf.Tensor, *kinds: str) -> tf.Tensor:
    """Follow the first inputs of ops, which must be of these kinds."""
    for kind in kinds:
        tensor = _op(tensor, kind).inputs[0]
    return tensor


def _op(tensor: tf.Tensor, kind: str) -> tf.Operation:
    if tensor.op.type != kind:
        raise _Unaccepted(_UNKNOWN_WAY)
    return tensor.op
