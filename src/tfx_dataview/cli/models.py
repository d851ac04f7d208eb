"""List the versions in a serving folder."""

from __future__ import annotations

import argparse

from tfx_dataview.cli.messages import notify
from tfx_dataview.errors import FileError
from tfx_dataview.escaping import printable
from tfx_dataview.files.dates import span_name
from tfx_dataview.files.filesystem import look_up
from tfx_dataview.serving.folder import ServingFolder, Version
from tfx_dataview.words import number

FOLDER_HELP = "the folder or URL that models are pushed to"


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("folder", metavar="FOLDER", help=FOLDER_HELP)


def run(args: argparse.Namespace) -> int:
    """Print a line for each version, the newest first."""
    folder = ServingFolder(args.folder)
    if not folder.versions:
        if not look_up(args.folder):
            raise FileError(f"{args.folder} does not exist. The first model's push creates it.")
        print(printable(f"{args.folder} has no models. A version is a folder named by a number."))
        print("A project's local runs push to output/local/serving within it.")
        return 0
    rows = [["Version", "State", "Days", "Records", "Notes", "Metrics"]]
    rows += map(_row, reversed(folder.versions))
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    for row in rows:
        print("  ".join(map(str.ljust, row, widths)).rstrip())
    for version in folder.versions:
        if version.problem:
            notify("warning", str(version.problem))
    top = [version for version in folder.versions if version.is_present][-1:]
    if top and not top[0].is_whole:
        notify(
            "warning",
            f"{top[0].path} is not whole, so a server that starts now loads nothing. "
            "Unless a push is under way, run that push again, or delete the folder.",
        )
    elif not folder.served:
        notify("warning", "No model is served.")
    return 0


def days_of(version: Version) -> str:
    """Return the days that a version was trained on, as one short phrase."""
    spans = sorted({day.span for day in version.manifest.days}) if version.manifest else []
    if not any(spans):
        return "no spans" if spans else "unknown"
    if len(spans) == 1:
        return span_name(spans[0])
    covered = spans[-1] - spans[0] + 1
    gaps = f" ({len(spans)} of {covered})" if len(spans) < covered else ""
    return f"{span_name(spans[0])} to {span_name(spans[-1])}{gaps}"


def _row(version: Version) -> list[str]:
    row = [version.name, version.state, days_of(version)]
    manifest = version.manifest
    if manifest is None:
        return [*row, "-", "-", "-"]
    counts = [count for day in manifest.days for count in day.records.values()]
    metrics = [
        f"{printable(name)} {number(value, 3)}"
        for name, value in manifest.metrics.items()
        if not name.endswith("example_count")
    ]
    records = f"{sum(counts):,}" if counts else "-"
    return [*row, records, str(len(manifest.notes) or "-"), ", ".join(metrics) or "-"]
