"""A profile's summaries as the states that its file holds: a header, and one for each feature."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence

import numpy as np

from tfx_dataview.kernel.features import SLICE_FIGURES, Lengths
from tfx_dataview.kernel.numbers import NumberSummary
from tfx_dataview.kernel.strings import StringSummary
from tfx_dataview.kernel.tallies import LeastHashes
from tfx_dataview.records.declared import Declared
from tfx_dataview.statistics.options import StatisticsOptions
from tfx_dataview.statistics.state_file import Format, State
from tfx_dataview.statistics.summaries.features import FeatureSummary
from tfx_dataview.statistics.summaries.slicing import Slicing
from tfx_dataview.statistics.summaries.splits import RECORD_HASHES, SplitSummary

FORMAT = Format("profile", 1, "compute it again")


def states_of(splits: Mapping[str, SplitSummary], stored: bytes | None) -> Iterator[State]:
    """`stored` is the proto that the summaries were made from, if they were."""
    yield {"splits": [_of_split(*item) for item in splits.items()], "statistics": stored}
    datasets = (dataset for split in splits.values() for dataset in split.datasets)
    for number, dataset in enumerate(datasets):
        features = [*dataset.features.values(), *([dataset.items] if dataset.items.levels else [])]
        yield from ({"dataset": number, **_of_feature(feature)} for feature in features)


def summaries_of(
    states: Sequence[State], origin: str
) -> tuple[dict[str, SplitSummary], bytes | None]:
    """Undo `states_of`. `origin` names the file in messages."""
    header, *features = states
    splits = {state["name"]: _split(state) for state in header["splits"]}
    datasets = [dataset for split in splits.values() for dataset in split.datasets]
    for state in features:
        _restore(datasets[state["dataset"]].feature(tuple(state["path"])), state, origin)
    return splits, header["statistics"]


def _of_split(name: str, split: SplitSummary) -> State:
    slicing = split.slicing
    return {
        "name": name,
        "options": split.options.to_json(),
        "num_losses": split.num_losses,
        "slices": list(split.slices),
        "value_names": [[by, list(names.items())] for by, names in split.value_names.items()],
        "counts": [
            [d.num_examples, d.weighted_num_examples, d.num_records] for d in split.datasets
        ],
        "record_hashes": split.records and split.records.arrays(),
        "slicing": slicing
        and {
            "named": slicing.named,
            "limits": slicing.limits and list(slicing.limits.items()),
            "slices": list(slicing.places),
            "rows": slicing.rows,
        },
    }


def _split(state: State) -> SplitSummary:
    split = SplitSummary(StatisticsOptions.from_json(state["options"]))
    split.num_losses = state["num_losses"]
    split.value_names = {by: dict(names) for by, names in state.get("value_names", ())}
    for key in state["slices"]:
        split.slice(tuple(map(tuple, key)))
    for dataset, counts in zip(split.datasets, state["counts"], strict=True):
        dataset.num_examples, dataset.weighted_num_examples, dataset.num_records = counts
    if state["record_hashes"] is not None:
        split.records = LeastHashes(RECORD_HASHES, *state["record_hashes"])
    if (stored := state["slicing"]) is not None:
        slicing = split.slicing = Slicing(stored["named"])
        slicing.limits = None if stored["limits"] is None else dict(stored["limits"])
        slicing.places = {(name, value): n for n, (name, value) in enumerate(stored["slices"])}
        slicing.rows = np.array(stored["rows"])
    return split


def _of_feature(feature: FeatureSummary) -> State:
    summaries = ("numbers", "weighted_numbers", "strings", "weighted_strings")
    return {
        "name": feature.name,
        "path": feature.path,
        "kind": feature.kind,
        "declared": feature.declared.to_json(),
        "levels": [level.state() for level in feature.levels],
        "innermost": feature.innermost.state(),
        "by_slice": feature.by_slice,
        **{name: each.state() for name in summaries if (each := getattr(feature, name))},
    }


def _restore(feature: FeatureSummary, state: State, origin: str) -> None:
    feature.kind, feature.origin = state["kind"], origin
    feature.declared = Declared.from_json(state["declared"])
    feature.levels = list(map(Lengths.restored, state["levels"]))
    feature.innermost = Lengths.restored(state["innermost"])
    if state["by_slice"] is not None:
        feature.by_slice = np.array(state["by_slice"]).reshape(-1, SLICE_FIGURES)
    for name in {"numbers", "weighted_numbers"} & state.keys():
        setattr(feature, name, NumberSummary.restored(state[name], feature.options.max_distinct))
    for name in {"strings", "weighted_strings"} & state.keys():
        setattr(feature, name, StringSummary.restored(state[name], feature.capacity))
