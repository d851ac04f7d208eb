"""Serve an earlier model again."""

from __future__ import annotations

import argparse

from tfx_dataview.cli.models import FOLDER_HELP, days_of
from tfx_dataview.escaping import printable
from tfx_dataview.serving.changes import roll_back
from tfx_dataview.serving.folder import ServingFolder


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("folder", metavar="FOLDER", help=FOLDER_HELP)
    parser.add_argument(
        "--to",
        type=int,
        metavar="VERSION",
        help="the version to serve, also one that was rolled back (default: the one before)",
    )


def run(args: argparse.Namespace) -> int:
    """Say what is served now, what was taken out, and how long that holds."""
    served, withdrawn = roll_back(args.folder, args.to)
    print(f"Version {served.name} is served. Its days: {days_of(served)}.")
    for version in withdrawn:
        print(printable(f"Version {version.name} was rolled back, and is kept in {version.kept}."))
    above = [v.manifest for v in ServingFolder(args.folder).versions if v.number > served.number]
    if dated := [manifest for manifest in above if manifest and manifest.days]:
        newest = max(dated, key=lambda manifest: manifest.span)
        data = f"data after {newest.data_name}" if newest.span else "other data"
        print(f"This holds until a model of {data} has passed.")
    elif withdrawn:
        print(
            "Its days are unknown, so DataViewPusher will keep out only that very model. "
            "TFX's own Pusher would push it again."
        )
    return 0
