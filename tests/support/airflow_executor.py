"""Airflow's SequentialExecutor, but it forks for a task, with LocalExecutor's own code.

Each try of each task then finds TFX imported, as the scheduler has it. LocalExecutor itself would
need a database server.
"""

from airflow.executors.local_executor import LocalWorkerBase
from airflow.executors.sequential_executor import SequentialExecutor


class ForkingExecutor(SequentialExecutor):
    def sync(self):
        while self.commands_to_run:
            key, command = self.commands_to_run.pop(0)
            self.change_state(key, LocalWorkerBase._execute_work_in_fork(self, command))
