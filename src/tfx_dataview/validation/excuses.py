"""Why a finding that would fail does not: it is accepted, or it is of no concern to the model."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence

from tfx_dataview.records.columns import FeaturePath
from tfx_dataview.statistics.names import names_of
from tfx_dataview.validation.baseline import Baseline
from tfx_dataview.validation.config import Config
from tfx_dataview.validation.findings import Finding
from tfx_dataview.validation.periods import Period

# What a view gives for a map, whichever keys it has, and for a time.
_PARTS = re.compile(r"\.(key|value(\..*)?|seconds|nanos)$", re.DOTALL)
_STEP = re.compile(r"[.\[]")
UNUSED = "the view does not decode it"


def fields_used(now: Period, past: Sequence[Period]) -> list[str]:
    """Return the fields behind a view's outputs, or none if they are not known.

    An output that is named after no field was computed, and may come from any of them.
    """
    used = {_PARTS.sub("", name) for name in now.used}
    if not used or now.profile is None:
        return sorted(used)
    names = {name for period in (now, *past) for path in period.paths for name in _within(path)}
    return sorted(used) if used <= names else []


def excuse(finding: Finding, now: Period, baseline: Baseline, config: Config) -> str | None:
    """Return why a failure is none, if there is a reason."""
    if _is_accepted(finding, now, baseline, config):
        return "accepted"
    if now.is_of_a_view and _is_of_the_view(finding, now, baseline.periods):
        return "the view differs"
    if now.used and finding.kind == "new-feature" and _has_joined(finding, now, baseline.periods):
        return "it is new to the view too"
    is_unused = finding.path and not is_used(finding.path, now)
    return UNUSED if is_unused and finding.kind != "schema" else None


def is_used(path: FeaturePath, period: Period) -> bool:
    """Tell whether a period's view may decode a feature."""
    return not period.used or not set(period.used).isdisjoint(_within(path))


def _has_joined(finding: Finding, now: Period, past: Sequence[Period]) -> bool:
    """Whoever has named a new field in the view expects it."""
    names = set(_within(finding.path))
    return bool(names & {*now.used}) and all(names.isdisjoint(period.used) for period in past)


def _within(path: FeaturePath) -> Iterator[str]:
    """Yield a feature's names, and those of the messages and maps that it lies in."""
    for name in names_of(path):
        yield from (name, *(name[: step.start()] for step in _STEP.finditer(name)))


def _is_accepted(finding: Finding, now: Period, baseline: Baseline, config: Config) -> bool:
    """With `since`, a line accepts a change where it begins. Later days are compared with that."""
    if not config.accepts(finding.path, finding.kind):
        return False
    since = config.since(finding.path)
    if since is None or now.date is None:
        return True
    needs_no_history = finding.kind in ("schema", "empty", *config.thresholds(finding.path))
    return since <= now.date and (needs_no_history or not baseline.is_past_change(finding.path))


def _is_of_the_view(finding: Finding, now: Period, past: Sequence[Period]) -> bool:
    """A view has the same outputs and types for any data, so a change in those was meant."""
    holder, bracket, _ = ".".join(finding.path).partition("[")
    if bracket and (f"{holder}.key",) in now.paths:
        return False  # The view has the whole map, whose keys are data.
    if finding.kind == "absent":
        return finding.path not in now.paths
    if finding.kind == "new-feature":
        return all(finding.path not in period.paths for period in past)
    return finding.kind == "mixed-types"
