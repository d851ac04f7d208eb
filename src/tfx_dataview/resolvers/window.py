"""The strategy of `training_window`."""

from __future__ import annotations

from typing import Any

from absl import logging
from tfx.dsl.components.common import resolver

from tfx_dataview.files.dates import span_name
from tfx_dataview.resolvers.checks import Check, checks_behind, of_this_run, taken_in
from tfx_dataview.resolvers.history import has_passed
from tfx_dataview.stock.execution import Artifacts, span_of
from tfx_dataview.words import listed


class PassedSpansStrategy(resolver.ResolverStrategy):
    """Picks this run's examples, and the newest that passed of each span shortly before.

    The input `checked` has this run's verdict, and `earlier` those of all runs. Where `checked`
    has those of all runs, this run's is known on Airflow, and elsewhere taken to be the last.
    """

    __module__ = "tfx_dataview.executors.window"  # What a compiled pipeline stores.

    def __init__(self, spans: int) -> None:
        self._spans = spans

    def resolve_artifacts(self, store: Any, input_dict: Artifacts) -> Artifacts:
        own = {verdict.id for verdict in input_dict["checked"]}
        checks = checks_behind(store, [*input_dict["checked"], *input_dict.get("earlier", [])])
        now = of_this_run(store, [check for check in checks if check.verdict.id in own])
        last = span_of(now.examples)
        by_span: dict[int, list[Check]] = {}
        for check in checks:
            by_span.setdefault(span_of(check.examples), []).append(check)

        window, unchecked = [], []
        for span in range(max(last - self._spans + 1, min(by_span)), last):
            if span not in by_span:
                unchecked.append(span_name(span))
            elif isinstance(chosen := _choose(store, by_span[span], now), Check):
                window.append(chosen)
            else:
                logging.warning("The window leaves out %s: %s.", span_name(span), chosen)
        if unchecked:
            logging.warning("The window leaves out %s: no check has passed.", listed(unchecked))
        resolved = {
            "examples": [check.examples for check in [*window, now]],
            "checked": [now.verdict],
            "earlier": [check.verdict for check in window],
        }
        return {key: resolved[key] for key in input_dict if key in resolved}


def _choose(store: Any, checks: list[Check], now: Check) -> Check | str:
    """Return the check of a span's newest examples that can be used, or else why none can."""
    reasons = []
    for check in sorted(checks, key=lambda c: (taken_in(store, c.examples), c.execution))[::-1]:
        if not (reason := _objection(check, now)):
            return check
        reasons.append(reason)
    return reasons[0]


def _objection(earlier: Check, now: Check) -> str:
    """Return why earlier examples cannot be trained on beside this run's, or "" if they can."""
    return "" if has_passed(earlier.verdict) else "it failed its check"
