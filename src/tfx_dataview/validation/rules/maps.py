"""Reports a change in a map's keys once, though it shows in several features.

The statistics of a map `m` have `m.key` and `m.value`, and may have `m[KEY]` for each key.
"""

from __future__ import annotations

from collections.abc import Iterable

from tfx_dataview.validation.findings import Finding

OF_VALUES = ("new-values", "lost-values")


def without_echoes(found: list[Finding], ignored: Iterable[str]) -> list[Finding]:
    """`ignored` names features. A key among them would still show in its map's own two."""
    with_ignored_keys = {name.partition("[")[0] for name in ignored if "[" in name}
    failures = [(finding.feature or "", finding.kind) for finding in found if finding.fails]
    by_key = {name.partition("[")[0] for name, _ in failures if "[" in name}
    in_keys = {
        name.removesuffix(".key")
        for name, kind in failures
        if name.endswith(".key") and kind in OF_VALUES
    }

    def is_echo(finding: Finding) -> bool:
        name = finding.feature or ""
        holder = name.removesuffix(".key") if name.endswith(".key") else name.split(".value")[0]
        if holder == name:
            return False
        if holder in with_ignored_keys or (holder in by_key and not name.endswith(".key")):
            return True
        if finding.kind == "shifted" or not finding.fails:
            return holder in by_key or holder in in_keys
        # Past their limit, keys have no feature of their own, so only the same fault is an echo.
        kind = {"new-values": "new-feature", "lost-values": "absent"}.get(
            finding.kind, finding.kind
        )
        return any(other.startswith(f"{holder}[") and its == kind for other, its in failures)

    holders = by_key | in_keys | with_ignored_keys
    return [finding for finding in found if not is_echo(finding)] if holders else found
