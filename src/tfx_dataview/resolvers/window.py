"""The strategy of `training_window`."""

from __future__ import annotations

import contextvars
import itertools
import logging
from collections.abc import Callable, Container
from typing import Any

from tfx.dsl.components.common import resolver

from tfx_dataview.escaping import printable
from tfx_dataview.files.dates import date_of_span, span_name
from tfx_dataview.readers.artifacts import compare_spans, newest_view
from tfx_dataview.resolvers.checks import Check, checks_behind, of_this_run, taken_in
from tfx_dataview.resolvers.history import has_passed
from tfx_dataview.stock.execution import Artifacts, span_of
from tfx_dataview.validation.excuses import is_used
from tfx_dataview.validation.history import History
from tfx_dataview.validation.periods import Period
from tfx_dataview.words import listed

_LOG = logging.getLogger(__name__)
_FAILED = "it failed its check"

# The metadata store still holds a day whose files have gone, or can no longer be taken in. A runner
# that has looked at the files names those spans.
LEFT_OUT: contextvars.ContextVar[Container[int]] = contextvars.ContextVar("left_out", default=())


class PassedSpansStrategy(resolver.ResolverStrategy):
    """Picks this run's examples, and the newest that passed of each span shortly before.

    Spans that the view would misread are left out.

    The input `checked` has this run's verdict, and `earlier` those of all runs. Where `checked`
    has those of all runs, this run's is known on Airflow, and elsewhere taken to be the last.
    """

    __module__ = "tfx_dataview.executors.window"  # What a compiled pipeline stores.

    def __init__(self, spans: int, history: str | None = None) -> None:
        self._spans, self._history = spans, history

    def resolve_artifacts(self, store: Any, input_dict: Artifacts) -> Artifacts:
        own = {verdict.id for verdict in input_dict["checked"]}
        checks = checks_behind(store, [*input_dict["checked"], *input_dict.get("earlier", [])])
        now = of_this_run(store, [check for check in checks if check.verdict.id in own])
        last = span_of(now.examples)
        by_span: dict[int, list[Check]] = {}
        for check in checks:
            by_span.setdefault(span_of(check.examples), []).append(check)

        kept = _last_checks(self._history)
        window, unchecked, today = [], [], kept(last)
        for span in range(max(last - self._spans + 1, min(by_span)), last):
            if span not in by_span or span in LEFT_OUT.get():
                unchecked.append(span_name(span))
            elif not (chosen := _choose(store, by_span[span])):
                _LOG.warning("The window leaves out %s: %s.", span_name(span), _FAILED)
            elif objection := _objection(kept(span), today):
                _LOG.warning("The window leaves out %s: %s.", span_name(span), objection)
            else:
                window.append(chosen)
        if unchecked:
            reason = "no check has passed, or there are no files"
            _LOG.warning("The window leaves out %s: %s.", listed(unchecked), reason)
        window = _agreeing(window, now)
        resolved = {
            "examples": [check.examples for check in [*window, now]],
            "checked": [now.verdict],
            "earlier": [check.verdict for check in window],
        }
        return {key: resolved[key] for key in input_dict if key in resolved}


def _last_checks(folder: str | None) -> Callable[[int], Period | None]:
    """Return a function from a span to its last check in the history, which is listed once."""
    if not folder:
        return lambda span: None
    history = History(folder)
    dates = set(history.dates())
    return lambda span: history.read(date) if (date := date_of_span(span)) in dates else None


def _objection(day: Period | None, today: Period | None) -> str | None:
    """The metadata store has no verdict of a check that stopped, and not what one let through."""
    if day and day.failures:
        return _FAILED
    if day and today and (faulty := [".".join(p) for p in day.waived if is_used(p, today)]):
        names = printable(listed(list(dict.fromkeys(faulty))))
        return f"it had a fault in {names}, which the view now decodes. Run it again"
    return None


def _choose(store: Any, checks: list[Check]) -> Check | None:
    """Return the check of a span's newest examples that passed when they were last checked."""
    last = {check.examples.uri: check for check in checks}
    passed = (check for check in last.values() if has_passed(check.verdict))
    return max(passed, key=lambda c: (taken_in(store, c.examples), c.execution), default=None)


def _agreeing(earlier: list[Check], now: Check) -> list[Check]:
    """Keep those that agree with this run's view, and with the one that components will choose.

    That is another only where an earlier day was run later. This run's own span always stays, so
    that a component refuses it if need be.
    """
    judged: list[str | None] = []
    while earlier:
        spans = [check.examples for check in [*earlier, now]]
        view = newest_view(spans if judged else spans[-1:])
        if view in judged:
            break
        judged.append(view)
        found = compare_spans(spans, view)[:-1]
        for reason, names in itertools.groupby(found, lambda each: listed(each.reasons, "; ")):
            if reason:
                days = ", ".join(each.name for each in names)
                _LOG.warning("The window leaves out %s: %s.", days, reason)
        earlier = [check for check, each in zip(earlier, found, strict=True) if each.agrees]
    return earlier
