"""The strategy of `validation_history`, and the validator's marks that it goes by."""

from __future__ import annotations

from typing import Any

from tfx.dsl.components.common import resolver
from tfx.types import Artifact

from tfx_dataview.stock.execution import Artifacts

# Custom properties of `checked_statistics`.
PASSED = "dataview_passed"
PERIOD = "dataview_period"


class LatestPassedStrategy(resolver.ResolverStrategy):
    """Picks the newest run of each of the last periods that passed. There may be none."""

    __module__ = "tfx_dataview.executors.validator"  # What a compiled pipeline stores.

    def __init__(self, periods: int) -> None:
        self._periods = periods

    def resolve_artifacts(self, store: Any, input_dict: Artifacts) -> Artifacts:
        return {key: self._latest(artifacts) for key, artifacts in input_dict.items()}

    def _latest(self, artifacts: list[Artifact]) -> list[Artifact]:
        runs = filter(has_passed, sorted(artifacts, key=age_of))
        periods = {run.get_string_custom_property(PERIOD): run for run in runs}
        return sorted(periods.values(), key=age_of)[-self._periods :]


def has_passed(artifact: Artifact) -> bool:
    """Statistics that no validator has written, such as imported ones, are taken on trust."""
    return not artifact.has_custom_property(PASSED) or bool(
        artifact.get_int_custom_property(PASSED)
    )


def age_of(artifact: Artifact) -> tuple[int, int]:
    return artifact.span, artifact.id
