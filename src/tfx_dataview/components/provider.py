"""DataViewProvider: saves a decoder as a DataView artifact."""

from __future__ import annotations

import os
from collections.abc import Mapping, Sequence
from typing import Any, ClassVar, TypeAlias

from tfx import types
from tfx.components.util import udf_utils
from tfx.dsl.components.base import base_component, executor_spec
from tfx.orchestration.data_types import RuntimeParameter
from tfx.types import standard_artifacts
from tfx.types.component_spec import ChannelParameter, ExecutionParameter

from tfx_dataview.components import staging
from tfx_dataview.components.parameters import json_property, known_at_run_time, path_property
from tfx_dataview.errors import ArgumentError
from tfx_dataview.executors import provider
from tfx_dataview.executors.artifact import DataView
from tfx_dataview.stock.tensorflow_paths import check_pipeline_paths

_Path: TypeAlias = str | os.PathLike[str] | RuntimeParameter


class DataViewProviderSpec(types.ComponentSpec):
    PARAMETERS: ClassVar = {
        name: ExecutionParameter(type=str, optional=True)
        for name in (
            "module_file",
            "module_path",  # The packaged module file.
            "source_digest",  # Of a dotted path's module. Only the cache key reads it.
            "edits",  # How often the staged decoder has changed. The same.
            "create_decoder_func",
            "custom_config",
            "descriptor_set",
            "message_type",
            "fields",
            "defaults",
            "rows",
            "enum_names",
            "max_depth",
        )
    }
    INPUTS: ClassVar = {
        "examples": ChannelParameter(type=standard_artifacts.Examples, optional=True)
    }
    OUTPUTS: ClassVar = {"data_view": ChannelParameter(type=DataView)}


class DataViewProvider(base_component.BaseComponent):
    """Checks a decoder and saves it as a DataView artifact, the output `data_view`.

    Name the decoder in one of three ways: a `module_file`; a dotted `create_decoder_func` alone;
    or, with no code, a `descriptor_set` and a `message_type`.

    Args:
        module_file: A Python file. It is packaged with the `.py` files beside it.
        create_decoder_func: The function that returns a `TFGraphRecordDecoder`: its name in
            `module_file`, or else its dotted path on the worker.
        custom_config: Passed to that function. It must fit in JSON.
        descriptor_set: The output of `protoc --include_imports -o`, or a `.proto` file. Beside
            a `module_file`, its function finds a copy at `custom_config["descriptor_set"]`.
        message_type: The full name of the records' message.
        fields: As in `ProtoDecoder`.
        defaults: As in `ProtoDecoder`.
        rows: As in `ProtoDecoder`.
        enum_names: As in `ProtoDecoder`.
        max_depth: As in `ProtoDecoder`.
        examples: Records to try the decoder on before it is published.
    """

    SPEC_CLASS = DataViewProviderSpec
    EXECUTOR_SPEC = executor_spec.ExecutorClassSpec(provider.Executor)

    def __init__(
        self,
        module_file: _Path | None = None,
        create_decoder_func: str | RuntimeParameter = provider.DEFAULT_FUNCTION,
        custom_config: Any = None,
        *,
        descriptor_set: _Path | None = None,
        message_type: str | RuntimeParameter | None = None,
        fields: Sequence[str] | Mapping[str, str] | RuntimeParameter | None = None,
        defaults: Mapping[str, Any] | RuntimeParameter | None = None,
        rows: str | RuntimeParameter | None = None,
        enum_names: bool | Sequence[str] | RuntimeParameter | None = None,
        max_depth: int | RuntimeParameter | None = None,
        examples: types.BaseChannel | None = None,
    ) -> None:
        with_code = {
            "module_file": path_property(module_file),
            "create_decoder_func": create_decoder_func,
            "custom_config": json_property("custom_config", custom_config),
        }
        without_code = {
            "descriptor_set": path_property(descriptor_set),
            "message_type": message_type,
            "fields": json_property("fields", fields),
            "defaults": json_property("defaults", defaults),
            "rows": rows,
            "enum_names": json_property("enum_names", enum_names),
            "max_depth": json_property("max_depth", max_depth),
        }
        self._arguments = _one_way(with_code, without_code)
        output = types.Channel(type=DataView)
        super().__init__(
            DataViewProviderSpec(**self._arguments, examples=examples, data_view=output)
        )

    def _resolve_pip_dependencies(self, pipeline_root: str) -> None:
        """Every runner calls this before it compiles the pipeline; Trainer packages here too."""
        check_pipeline_paths(pipeline_root)
        super()._resolve_pip_dependencies(pipeline_root)
        fixed = {k: v for k, v in self._arguments.items() if not known_at_run_time(v)}
        staged: dict[str, str | None] = {}
        if "descriptor_set" in fixed:
            path = staging.stage_descriptors(fixed["descriptor_set"], pipeline_root)
            staged = {"descriptor_set": path}
        if "module_file" in fixed and udf_utils.should_package_user_modules():
            key = staging.stage_module(self.id, fixed["module_file"], pipeline_root)
            staged |= {"module_file": None, "module_path": key}
        if staged:
            staged["edits"] = staging.count_edits(self.id, fixed | staged, pipeline_root)
        elif "create_decoder_func" in fixed and "module_file" not in self._arguments:
            staged = {"source_digest": staging.source_digest(fixed["create_decoder_func"])}
        self.spec.exec_properties.update(staged)


def _one_way(with_code: dict[str, Any], without_code: dict[str, Any]) -> dict[str, Any]:
    """Return the given arguments, if they name a decoder in exactly one way."""
    code = {name: value for name, value in with_code.items() if value is not None}
    no_code = {name: value for name, value in without_code.items() if value is not None}
    function = code.get("create_decoder_func", provider.DEFAULT_FUNCTION)
    if "module_file" in code and no_code.keys() == {"descriptor_set"}:
        return code | no_code
    if not no_code:
        if "module_file" not in code and isinstance(function, str) and "." not in function:
            raise ArgumentError(
                "DataViewProvider needs a `module_file`, a dotted path such as "
                f"create_decoder_func='my_package.decoders.{function}', or a `descriptor_set` "
                "and a `message_type`."
            )
        return code
    if isinstance(function, str) and function == provider.DEFAULT_FUNCTION:
        code.pop("create_decoder_func", None)
    if code:
        raise ArgumentError(
            f"`{next(iter(code))}` is for a decoder written in code, and `{next(iter(no_code))}` "
            "for one made from a descriptor set. Use one or the other."
        )
    for name in ("descriptor_set", "message_type"):
        if name not in no_code:
            raise ArgumentError(f"DataViewProvider has `{next(iter(no_code))}` but no `{name}`.")
    return no_code
