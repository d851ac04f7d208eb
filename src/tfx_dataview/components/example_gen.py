"""DataViewExampleGen: logs as they lie, as standard Examples."""

from __future__ import annotations

import os
from typing import ClassVar

from tfx import types
from tfx.components import FileBasedExampleGen
from tfx.components.example_gen import utils
from tfx.dsl.components.base import base_beam_component, executor_spec
from tfx.orchestration.data_types import RuntimeParameter
from tfx.proto import example_gen_pb2, range_config_pb2
from tfx.types import standard_artifacts
from tfx.types.component_spec import ExecutionParameter
from tfx.types.standard_component_specs import FileBasedExampleGenSpec

from tfx_dataview.arguments import whole_number
from tfx_dataview.beam.user_module import UserModule
from tfx_dataview.components import staging
from tfx_dataview.components.parameters import known_at_run_time, path_property
from tfx_dataview.errors import ArgumentError
from tfx_dataview.executors import example_gen
from tfx_dataview.files.filesystem import AnyPath
from tfx_dataview.records.containers.choosing import ContainerName, check_container
from tfx_dataview.stock.tensorflow_paths import check_pipeline_paths

_TEXTS = ("container", "record_column", "descriptor_set", "message_type", "split_by", "module_file")
_PAYLOAD_FORMATS = (
    example_gen_pb2.FORMAT_TF_EXAMPLE,
    example_gen_pb2.FORMAT_TF_SEQUENCE_EXAMPLE,
    example_gen_pb2.FORMAT_PROTO,
)


class DataViewExampleGenSpec(types.ComponentSpec):
    PARAMETERS: ClassVar = {
        **FileBasedExampleGenSpec.PARAMETERS,
        **{name: ExecutionParameter(type=str, optional=True) for name in _TEXTS},
        "max_damaged": ExecutionParameter(type=int, optional=True),
        "trust_definition": ExecutionParameter(type=int, optional=True),
        "first_definitions": ExecutionParameter(type=str, optional=True),  # Their folder.
    }
    INPUTS: ClassVar = FileBasedExampleGenSpec.INPUTS
    OUTPUTS: ClassVar = FileBasedExampleGenSpec.OUTPUTS


class DataViewExampleGen(FileBasedExampleGen):
    """Checks, splits and shuffles records of any container, in place of TFX's ImportExampleGen.

    The output `examples` is the standard artifact. Beside its splits, `damaged.json` lists each
    record that was dropped, by its source file and index. Given a message type, `definition.json`
    keeps it. Files that are run again keep the definition of their first run.

    Args:
        input_base: The folder of the files.
        input_config: The pattern of each split, with spans, versions or dates as in TFX.
        output_config: How to split one input. Without it, a third is held out as "eval".
        range_config: Which span to take. Without it, the latest.
        payload_format: FORMAT_TF_EXAMPLE, or FORMAT_PROTO given a `message_type`, unless set.
        container: "auto", "tfrecord", "delimited", "message" or "parquet".
        record_column: The column of Parquet files that holds the serialized records.
        descriptor_set: The output of `protoc --include_imports -o`, or a `.proto` file.
        message_type: The full name of the records' message. Each record is checked against it.
        split_by: A field or feature. Records with the same value of it go to the same split.
        max_damaged: How many records that are damaged or do not decode may be dropped.
        trust_definition: The records were written with this very definition, whatever an earlier
            run was given, and a field that none of them has is simply unset.
        module_file: A Python file with `keep_fn(batch)`, which returns a bool for each record, or
            `split_fn(batch)`, which returns a split's name, or both. `batch` is Arrow, of the
            module's `COLUMNS` if it has them. The custom property `left_out` counts what it drops.

    Raises:
        ArgumentError: The arguments contradict each other, or one cannot be used.
    """

    SPEC_CLASS = DataViewExampleGenSpec
    EXECUTOR_SPEC = executor_spec.BeamExecutorSpec(example_gen.Executor)
    DRIVER_CLASS = example_gen.Driver

    def __init__(
        self,
        input_base: AnyPath | RuntimeParameter,
        input_config: example_gen_pb2.Input | RuntimeParameter | None = None,
        output_config: example_gen_pb2.Output | RuntimeParameter | None = None,
        range_config: range_config_pb2.RangeConfig | RuntimeParameter | None = None,
        payload_format: int | None = None,
        *,
        container: ContainerName = "auto",
        record_column: str | None = None,
        descriptor_set: AnyPath | RuntimeParameter | None = None,
        message_type: str | RuntimeParameter | None = None,
        split_by: str | RuntimeParameter | None = None,
        max_damaged: int | RuntimeParameter = 0,
        trust_definition: bool | RuntimeParameter = False,
        module_file: AnyPath | RuntimeParameter | None = None,
    ) -> None:
        check_container(container, record_column)
        if (descriptor_set is None) != (message_type is None):
            raise ArgumentError("Give descriptor_set and message_type together, or neither.")
        if not known_at_run_time(max_damaged):
            max_damaged = whole_number("max_damaged", max_damaged, 0)
        trust: int | RuntimeParameter | None = trust_definition or None
        if trust and message_type is None:
            raise ArgumentError("trust_definition needs descriptor_set and message_type.")
        input_config = input_config or utils.make_default_input_config()
        if output_config is None and known_at_run_time(input_config):
            raise ArgumentError("With input_config as a runtime parameter, give output_config too.")
        self._descriptor_set = path_property(descriptor_set)
        self._module_file = path_property(module_file)
        spec = DataViewExampleGenSpec(
            input_base=path_property(input_base),
            input_config=input_config,
            output_config=output_config or utils.make_default_output_config(input_config),
            range_config=range_config,
            output_data_format=_payload_format(payload_format, message_type is not None),
            output_file_format=example_gen_pb2.FORMAT_TFRECORDS_GZIP,
            container=container,
            record_column=record_column,
            descriptor_set=self._descriptor_set,
            message_type=message_type,
            split_by=split_by,
            max_damaged=max_damaged,
            trust_definition=1 if trust is True else trust,
            module_file=self._module_file,
            examples=types.Channel(type=standard_artifacts.Examples),
        )
        # Kubeflow's compiler looks for the parent class, whose own __init__ takes no spec.
        base_beam_component.BaseBeamComponent.__init__(self, spec)

    def _resolve_pip_dependencies(self, pipeline_root: str) -> None:
        """Every runner calls this before it compiles the pipeline."""
        check_pipeline_paths(pipeline_root, [self])
        super()._resolve_pip_dependencies(pipeline_root)
        if isinstance(self._descriptor_set, str):
            staged = staging.stage_descriptors(self._descriptor_set, pipeline_root)
            self.spec.exec_properties["descriptor_set"] = staged
        if isinstance(self._module_file, str):
            staged = UserModule.read(self._module_file).stage(pipeline_root)
            self.spec.exec_properties["module_file"] = staged
        if self._descriptor_set is not None:
            folder = os.path.join(pipeline_root, "_definitions", self.id)
            self.spec.exec_properties["first_definitions"] = folder


def _payload_format(given: int | None, has_type: bool) -> int:
    if given is None:
        return example_gen_pb2.FORMAT_PROTO if has_type else example_gen_pb2.FORMAT_TF_EXAMPLE
    if given not in _PAYLOAD_FORMATS:
        raise ArgumentError(
            "payload_format must be FORMAT_TF_EXAMPLE, FORMAT_TF_SEQUENCE_EXAMPLE or FORMAT_PROTO, "
            f"not {given!r}. For serialized records in Parquet, give record_column. For a table, "
            "use TFX's ImportExampleGen."
        )
    return given
