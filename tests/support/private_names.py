"""Finds, by reading our source, the names of other libraries that are not meant for us."""

import ast
import functools
import inspect
import re
import sys

_BY_NAME = {"getattr", "hasattr", "setattr", "delattr"}
_OF_NAMED_TUPLES = {"_asdict", "_field_defaults", "_fields", "_make", "_replace"}
# Modules that a library calls internal, though their names have no underscore.
_INTERNAL = re.compile(r"tensorflow\.python\b|.*\.(internal\b|_[^_])")


def is_private(name):
    return name == "__internal__" or bool(re.fullmatch(r"_[A-Za-z]\w*", name))


def defined_in(tree):
    """Return the names of the members of a module's classes."""
    names = set()
    for node in ast.walk(tree):
        if isinstance(node, ast.ClassDef):
            for member in node.body:
                targets = getattr(member, "targets", [getattr(member, "target", member)])
                names |= {getattr(each, "name", None) or ast.unparse(each) for each in targets}
        elif _is_own(node) and isinstance(node.ctx, ast.Store):
            names.add(node.attr)
    return names


def _is_own(node):
    return isinstance(node, ast.Attribute) and ast.unparse(node.value) in ("self", "cls", "super()")


def reached(tree, nearby, anywhere):
    """Yield the foreign names that a module imports, reads, sets or replaces.

    `nearby` are the names that its folder defines, and `anywhere` those that the package does.
    Code may use the first on any object, and the second on itself.
    """
    calls = [node for node in ast.walk(tree) if isinstance(node, ast.Call)]
    # Where attributes are looked up by a variable, any private name in a string may be one.
    is_dynamic = any(
        ast.unparse(call.func) == "vars"
        or (ast.unparse(call.func) in _BY_NAME and not isinstance(call.args[1], ast.Constant))
        for call in calls
    )
    names = []
    for node in ast.walk(tree):
        if isinstance(node, ast.Import | ast.ImportFrom):
            yield from _imported(node, tree)
        elif isinstance(node, ast.Attribute):
            if not (_is_own(node) and node.attr in anywhere):
                names.append(node.attr)
            if node.attr in ("getclosurevars", "__closure__"):
                yield node.attr
        elif is_dynamic and isinstance(node, ast.Constant) and isinstance(node.value, str):
            names.append(node.value)
    for call in calls:
        function, name = ast.unparse(call.func), call.args[1:2]
        if name and isinstance(name[0], ast.Constant):
            if function in _BY_NAME:
                names.append(name[0].value)
            elif function.endswith("patch.object") and ast.unparse(call.args[0]) != "sys":
                yield name[0].value  # Even a public name is not meant to be replaced.
    yield from set(filter(is_private, names)) - nearby - _OF_NAMED_TUPLES


def _imported(node, tree):
    module = getattr(node, "module", None)
    for alias in node.names:
        path = f"{module}.{alias.name}" if module else alias.name
        if not path.startswith(("tfx_dataview.", "__future__.")) and _INTERNAL.match(path):
            members = {
                each.attr
                for each in ast.walk(tree)
                if isinstance(each, ast.Attribute)
                and ast.unparse(each.value) == (alias.asname or alias.name)
            }
            yield from members or [alias.name]


def inherited(tree, module):
    """Yield the private names that a module's classes share with their foreign base classes."""
    for node in tree.body:
        if isinstance(node, ast.ClassDef):
            own = {each.attr for each in ast.walk(node) if _is_own(each)}
            own |= {each.name for each in node.body if isinstance(each, ast.FunctionDef)}
            for base in getattr(module, node.name).__mro__[1:]:
                library = base.__module__.partition(".")[0]
                if library != "tfx_dataview" and library not in sys.stdlib_module_names:
                    yield from filter(is_private, own & _members(base))


@functools.cache
def _members(kind):
    methods = (getattr(each, "fget", each) for each in vars(kind).values())
    used = (method.__code__.co_names for method in methods if inspect.isfunction(method))
    return set(vars(kind)).union(*used) - {"_abc_impl"}
