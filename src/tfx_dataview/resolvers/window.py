"""The strategy of `training_window`."""

from __future__ import annotations

from typing import Any

from ml_metadata.proto import Event
from tfx.dsl.components.common import resolver

from tfx_dataview.resolvers.history import has_passed
from tfx_dataview.stock.execution import Artifacts, span_of


class PassedSpansStrategy(resolver.ResolverStrategy):
    """Picks the examples of the newest check, and of the last that passed for each span before."""

    __module__ = "tfx_dataview.executors.window"  # What a compiled pipeline stores.

    def __init__(self, spans: int) -> None:
        self._spans = spans

    def resolve_artifacts(self, store: Any, input_dict: Artifacts) -> Artifacts:
        checked = {artifact.id: artifact for artifact in input_dict["checked"]}
        examples = {artifact.id: artifact for artifact in input_dict["examples"]}
        # By execution and not by artifact, since a cache hit gives an old artifact again.
        results = _by_execution(store.get_events_by_artifact_ids(list(checked)), Event.OUTPUT)
        events = store.get_events_by_execution_ids(list(results))
        inputs = _by_execution([e for e in events if e.artifact_id in examples], Event.INPUT)
        *earlier, (now, result) = (
            (examples[inputs[run]], checked[results[run]]) for run in sorted(inputs)
        )
        window = {
            span_of(each): each
            for each, verdict in earlier
            if has_passed(verdict) and 0 < span_of(now) - span_of(each) < self._spans
        }
        return {"examples": [*map(window.__getitem__, sorted(window)), now], "checked": [result]}


def _by_execution(events: list[Event], kind: int) -> dict[int, int]:
    return {event.execution_id: event.artifact_id for event in events if event.type == kind}
