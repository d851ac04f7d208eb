"""Lists what users' programs rely on. Run as a program, it prints the listing of a release."""

import argparse
import ast
import importlib
import inspect
import json
import re
from pathlib import Path

import tfx_dataview as dv
from tfx_dataview import cli, errors, module_files
from tfx_dataview.demo import flights

PATHS = [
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


def commands():
    return sorted(re.findall(r"(?m)^    (\w+) ", cli._overview_parser().format_help()))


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


def stored_paths():
    """Name each class that a compiled pipeline or its cache key holds, by where we offer it."""
    found = {}
    for name in dv.__all__:
        thing = getattr(dv, name)
        if hasattr(thing, "EXECUTOR_SPEC"):
            found[name] = thing.get_class_type()
            found[f"{name} executor"] = thing.EXECUTOR_SPEC.class_path
            found[f"{name} driver"] = _full_name(thing.DRIVER_CLASS)
    records = dv.DataViewExampleGen("logs").outputs["examples"]
    statistics = dv.DataViewStatisticsGen(records).outputs["statistics"]
    validator = dv.DataViewValidator(statistics, examples=records)
    for name, node in [
        ("validation_history", dv.validation_history()),
        ("training_window", dv.training_window(validator)),
    ]:
        found[name] = _full_name(node.exec_properties["resolver_class"])
    return found | {"DataView": _full_name(dv.DataView), "DataView type": dv.DataView.TYPE_NAME}


def channels():
    """Describe each component's inputs, outputs and execution properties."""
    specs = {name: getattr(getattr(dv, name), "SPEC_CLASS", None) for name in dv.__all__}
    return {
        name: sorted(
            f"{part} {key}{' optional' * each.optional}"
            for part in ("INPUTS", "OUTPUTS", "PARAMETERS")
            for key, each in getattr(spec, part).items()
        )
        for name, spec in specs.items()
        if is_ours(spec)
    }


def _full_name(kind):
    return f"{kind.__module__}.{kind.__qualname__}"


def _paths():
    paths = [f":{name}" for name in dv.__all__]
    paths += [f"errors:{key}" for key, value in vars(errors).items() if is_ours(value)]
    paths += [f"demo.flights:{key}" for key in vars(flights) if _is_offered_by(flights, key)]
    for path in paths:
        yield path
        if inspect.isclass(resolve(path)):
            members = {key for base in filter(is_ours, resolve(path).__mro__) for key in vars(base)}
            yield from (f"{path}.{key}" for key in sorted(members) if key[0] != "_")
    yield from PATHS
    for path in stored_paths().values():
        if path.startswith("tfx_dataview.executors."):
            yield ":".join(path.removeprefix("tfx_dataview.").rsplit(".", 1))


def _is_offered_by(module, key):
    return key[0] != "_" and getattr(vars(module)[key], "__module__", "") == module.__name__


if __name__ == "__main__":
    listing = {
        "names": {path: parameters(resolve(path)) for path in _paths()},
        "errors": {
            path: [base.__name__ for base in resolve(path).__mro__]
            for path in _paths()
            if path.startswith("errors:") and inspect.isclass(resolve(path))
        },
        "flags": {command: flags(command) for command in commands()},
        "stored_paths": stored_paths(),
        "channels": channels(),
        "module_files": example_modules(),
    }
    print(json.dumps(listing, indent=1))
