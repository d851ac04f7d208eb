"""The `tfx-dataview` command. Each sub-command is a module with `add_arguments` and `run`."""

from __future__ import annotations

import argparse
import importlib
import io
import os
import signal
import sys
import warnings
from collections.abc import Sequence
from typing import Any, NoReturn

from tfx_dataview.cli.messages import notify
from tfx_dataview.errors import DataViewError, DataViewWarning, needing_tfx
from tfx_dataview.escaping import printable

_COMMANDS = {
    "demo": "run a whole pipeline on real flights",
    "init": "start a pipeline project of your own",
    "stats": "summarise and compare data sets, in the terminal or as a report",
    "head": "print the first records",
    "verify": "check that every record is intact and decodes",
    "validate": "check data against past periods or a schema, and say what changed",
    "backtest": "show which past days the check would have stopped, and why",
    "convert": "write records as Parquet tables, or as TFRecord files",
    "models": "list the versions in a serving folder, with their days and metrics",
    "rollback": "serve an earlier model again",
}


def main(argv: Sequence[str] | None = None) -> int:
    """Run one command and return its exit status."""
    os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        with warnings.catch_warnings():
            _show_warnings_as_lines()
            try:
                return _run(list(sys.argv[1:] if argv is None else argv))
            finally:
                sys.stdout.flush()  # A closed pipe must show here, and not while Python exits.
    except KeyboardInterrupt:
        return 128 + signal.SIGINT
    except BrokenPipeError:
        _discard_stdout()
        return 128 + signal.SIGPIPE
    except (DataViewError, OSError) as error:
        notify("error", str(error))
        if isinstance(error, OSError) and not _can_flush_stdout():
            _discard_stdout()
        return 1


def _run(argv: list[str]) -> int:
    if not argv or argv[0] not in _COMMANDS:
        overview = _overview_parser()
        overview.parse_args(argv)
        overview.print_help(sys.stderr)
        return 2
    name = argv[0]
    command = importlib.import_module(f"{__name__}.{name}")
    summary = _COMMANDS[name][0].upper() + _COMMANDS[name][1:]
    parser = _Parser(prog=f"tfx-dataview {name}", description=f"{summary}.")
    command.add_arguments(parser)
    # Intermixed parsing lets options stand between paths, but loses `--` before Python 3.12.
    parse = parser.parse_args if "--" in argv else parser.parse_intermixed_args
    with needing_tfx(f"`{parser.prog}`"):
        return command.run(parse(argv[1:]))


def _overview_parser() -> argparse.ArgumentParser:
    parser = _Parser(
        prog="tfx-dataview",
        description="Look at files of records, and run TFX on the records you really log.",
        epilog="`tfx-dataview COMMAND --help` lists a command's options.",
    )
    parser.add_argument("--version", action=_Version, nargs=0, help="show the version and exit")
    commands = parser.add_subparsers(title="commands", metavar="COMMAND")
    for name, summary in _COMMANDS.items():
        commands.add_parser(name, help=summary)
    return parser


class _Parser(argparse.ArgumentParser):
    def __init__(self, **keywords: Any) -> None:
        # Were prefixes accepted, each new option could break somebody's script.
        super().__init__(allow_abbrev=False, **keywords)

    def error(self, message: str) -> NoReturn:
        self.exit(2, f"error: {printable(message)}\nSee `{self.prog} --help`.\n")


class _Version(argparse.Action):
    def __call__(self, parser: argparse.ArgumentParser, *_: Any, **__: Any) -> NoReturn:
        from tfx_dataview import __version__

        print(f"tfx-dataview {__version__}")
        parser.exit()


def _show_warnings_as_lines() -> None:
    warnings.showwarning = lambda message, *_, **__: notify("warning", str(message))
    warnings.simplefilter("default", DataViewWarning)
    if not sys.warnoptions:  # Notices from one library to another are not the user's business.
        warnings.simplefilter("ignore", FutureWarning)
        warnings.filterwarnings("ignore", "pkg_resources is deprecated")


def _can_flush_stdout() -> bool:
    try:
        sys.stdout.flush()
    except OSError:
        return False
    return True


def _discard_stdout() -> None:
    """Keep Python from complaining, as it exits, of output that it cannot flush."""
    os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
