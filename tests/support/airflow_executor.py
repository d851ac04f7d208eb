"""Airflow's SequentialExecutor, but it forks for a task, with LocalExecutor's own code.

The scheduler then imports TFX once, and not each try of each task. LocalExecutor itself would need
a database server.
"""

import importlib

from airflow.executors.local_executor import LocalWorkerBase
from airflow.executors.sequential_executor import SequentialExecutor


class ForkingExecutor(SequentialExecutor):
    def start(self):
        importlib.import_module("tfx.v1")

    def sync(self):
        while self.commands_to_run:
            key, command = self.commands_to_run.pop(0)
            self.change_state(key, LocalWorkerBase._execute_work_in_fork(self, command))
