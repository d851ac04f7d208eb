"""A driver for a component whose result depends on more than its inputs and arguments."""

from __future__ import annotations

import uuid
from typing import Any

from tfx.dsl.components.base import base_driver
from tfx.orchestration.portable import base_driver as portable_driver
from tfx.proto.orchestration.driver_output_pb2 import DriverOutput


class KeyedDriver(base_driver.BaseDriver, portable_driver.BaseDriver):
    """Adds execution properties, which are part of the cache's key. Kubeflow runs no drivers."""

    def key(self, properties: dict[str, Any]) -> dict[str, str]:
        """Return the properties to add."""
        raise NotImplementedError

    def has_outputs(self, key: dict[str, str]) -> bool:
        """On Airflow an executor cannot withhold an output, as it can in the local runner."""
        return True

    def run(self, execution_info: Any) -> DriverOutput:
        """The local runner calls this."""
        result = DriverOutput()
        for name, value in self.key(execution_info.exec_properties).items():
            result.exec_properties[name].string_value = value
        return result

    def pre_execution(
        self, input_dict: Any, output_dict: Any, exec_properties: dict[str, Any], **others: Any
    ) -> Any:
        """The launcher of an Airflow task calls this."""
        key = self.key(exec_properties)
        outputs = output_dict if self.has_outputs(key) else {}
        return super().pre_execution(input_dict, outputs, exec_properties | key, **others)


class UncachedDriver(KeyedDriver):
    """The component runs each time."""

    def key(self, properties: dict[str, Any]) -> dict[str, str]:
        return {"dataview_try": uuid.uuid4().hex}
