"""Lets Beam remember two answers that it works out again for every step of every pipeline.

They take a fifth of the time of a small pipeline. Beam's own code still gives each answer.
"""

import copy
import functools
import inspect

from apache_beam.options.pipeline_options import PipelineOptions, TypeOptions
from apache_beam.transforms import core

_view_as, _arguments_of = PipelineOptions.view_as, core.get_function_args_defaults
_arguments_by_method = {}


@functools.lru_cache(maxsize=8)
def _type_options(options):
    return _view_as(options, TypeOptions)  # A view shares its values with the options.


def _remembered_view(options, kind):
    return _type_options(options) if kind is TypeOptions else _view_as(options, kind)


def _remembered_arguments(function):
    if not inspect.ismethod(function):
        return _arguments_of(function)
    if function.__func__ not in _arguments_by_method:
        _arguments_by_method[function.__func__] = _arguments_of(function)
    return tuple(map(copy.copy, _arguments_by_method[function.__func__]))


PipelineOptions.view_as = _remembered_view
core.get_function_args_defaults = _remembered_arguments
