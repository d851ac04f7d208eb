"""The lines of `checks.toml` that accept a period's failures."""

from __future__ import annotations

import datetime
import json
from collections.abc import Collection, Sequence

from tfx_dataview.escaping import printable
from tfx_dataview.validation.config import Config
from tfx_dataview.validation.findings import Finding
from tfx_dataview.validation.periods import Period


def accepting(
    failures: Sequence[Finding], now: Period, past: Sequence[Period], config: Config
) -> tuple[str, str]:
    """Return a sentence on where the lines go, and the lines, as TOML."""
    kinds: dict[str | None, dict[str, None]] = {}
    for finding in sorted(failures, key=lambda finding: finding.feature is not None):
        kinds.setdefault(finding.feature, {})[finding.kind] = None
    blocks = []
    for feature, own in kinds.items():
        lines = [] if feature is None else [f"[features.{toml_string(feature)}]"]
        lines.append(f"accept = {json.dumps(list(own))}")
        if now.date:
            start = _start(feature, now.date, past)
            path = next(finding.path for finding in failures if finding.feature == feature)
            # What is accepted from that day already, and fails, has changed again.
            has_moved_on = config.since(path) == start and all(config.accepts(path, k) for k in own)
            lines.append(f"since = {now.date if has_moved_on else start}")
        blocks.append("\n".join(lines))
    if not blocks:
        return "", ""
    where = "If this change is meant, accept it with these lines in " + _place(kinds, config)
    return where, "\n\n".join(blocks)


def _place(features: Collection[str | None], config: Config) -> str:
    if not config.file:
        return "a TOML file, and give that as the config."
    text, settings = f"{printable(config.file)}.", config.settings
    # In TOML, a key belongs to the table before it.
    if None in features and {"features", "thresholds"} & settings.keys():
        text += " They go just above its first [table]."
    if {*settings.get("features", ()), *[None] * ("accept" in settings)} & set(features):
        text += " They replace the `accept` and `since` that are there."
    return text


def _start(feature: str | None, date: datetime.date, past: Sequence[Period]) -> datetime.date:
    """Return the first day of the failures that have lasted up to this one."""
    for period in reversed(past):
        if not period.date or all(failure.feature != feature for failure in period.failures):
            break
        date = period.date
    return date


def toml_string(name: str) -> str:
    """As a TOML string in which nothing is hidden, or obeyed by a terminal."""
    plain = (c if c.isprintable() and c not in '"\\' else f"\\U{ord(c):08x}" for c in name)
    return '"{}"'.format("".join(plain))
