"""Lists what users' programs rely on. Run as a program, it prints the listing of a release."""

import argparse
import ast
import importlib
import inspect
import json
from pathlib import Path

import tfx_dataview as dv
from tfx_dataview import errors, module_files

COMMANDS = ["demo", "head", "init", "stats", "verify"]
PATHS = [
    *(
        f"executors.{n}:Executor"
        for n in ["binder", "bulk_inferrer", "provider", "statistics", "transform"]
    ),
    "executors.artifact:DataView",
    "executors.evaluation:custom_extractors",
    "module_files.flights_pb2:AircraftDay",
]


def resolve(path):
    module, _, names = path.partition(":")
    found = importlib.import_module(f"tfx_dataview.{module}".rstrip("."))
    for name in names.split("."):
        found = getattr(found, name)
    return found


def is_ours(thing):
    return str(getattr(thing, "__module__", "")).startswith("tfx_dataview")


def parameters(thing):
    """Describe the parameters of our own function or constructor, as `KIND name=default`."""
    if not is_ours(thing.__init__ if inspect.isclass(thing) else thing) or not callable(thing):
        return []
    return [
        f"{p.kind.name} {p.name}" + ("" if p.default is p.empty else f"={shown(p.default)}")
        for p in inspect.signature(thing).parameters.values()
    ]


def shown(value):
    return getattr(value, "__name__", None) or repr(value)


def flags(command):
    """Describe each argument of a command, by each of its spellings."""
    parser = argparse.ArgumentParser(add_help=False)
    importlib.import_module(f"tfx_dataview.cli.{command}").add_arguments(parser)
    return {
        spelling: {
            "values": action.nargs,
            "repeats": isinstance(action, argparse._AppendAction),
            "required": action.required,
            "default": repr(action.default),
            "choices": list(action.choices or []),
        }
        for action in parser._actions
        for spelling in action.option_strings or ["(positional)"]
    }


def example_modules():
    """Name the functions of each file. They are not imported, as they expect to be on the path."""
    return {
        file.name: [
            node.name
            for node in ast.parse(file.read_text() if file.suffix == ".py" else "").body
            if isinstance(node, ast.FunctionDef) and node.name[0] != "_"
        ]
        for file in sorted(Path(module_files.__file__).parent.glob("[a-z]*.*"))
    }


def _paths():
    paths = [f":{name}" for name in dv.__all__]
    paths += [f"errors:{key}" for key, value in vars(errors).items() if is_ours(value)]
    for path in paths:
        yield path
        if inspect.isclass(resolve(path)):
            members = {key for base in filter(is_ours, resolve(path).__mro__) for key in vars(base)}
            yield from (f"{path}.{key}" for key in sorted(members) if key[0] != "_")
    yield from PATHS


if __name__ == "__main__":
    listing = {
        "names": {path: parameters(resolve(path)) for path in _paths()},
        "errors": {
            path: [base.__name__ for base in resolve(path).__mro__]
            for path in _paths()
            if path.startswith("errors:") and inspect.isclass(resolve(path))
        },
        "flags": {command: flags(command) for command in COMMANDS},
        "module_files": example_modules(),
    }
    print(json.dumps(listing, indent=1))
