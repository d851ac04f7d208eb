"""An Airflow of its own in a folder, with a real scheduler.

    airflow = Airflow(tmp_path / "airflow")
    (airflow.dags / "my_dag.py").write_text(...)  # With a `schedule`, such as "@once".
    assert airflow.schedule("my-dag", runs=1) == ["success"], airflow.logs()
    (tasks,) = airflow.tasks("my-dag")  # {"Trainer": ("success", 2), ...}: state and tries

Each try of a task is a process of its own, forked from the scheduler. DAG files and tasks can
import the modules of this folder.
"""

import contextlib
import functools
import os
import signal
import sqlite3
import tempfile
import time
from pathlib import Path

import forked
from shop import run_python

# What docs/orchestrators.md tells a user to set.
DOCUMENTED = {
    "AIRFLOW__CORE__DAGBAG_IMPORT_TIMEOUT": "300",
    "AIRFLOW__CORE__DAG_FILE_PROCESSOR_TIMEOUT": "360",
    "AIRFLOW__SCHEDULER__MIN_FILE_PROCESS_INTERVAL": "600",
}


def settings(home):
    """The environment variables of an Airflow in the folder `home`."""
    return {
        **DOCUMENTED,
        "AIRFLOW_HOME": str(home),
        "AIRFLOW__CORE__LOAD_EXAMPLES": "False",
        "AIRFLOW__CORE__DAGS_ARE_PAUSED_AT_CREATION": "False",
        "AIRFLOW__CORE__HOSTNAME_CALLABLE": "socket.gethostname",  # Asks no name server.
        "AIRFLOW__USAGE_DATA_COLLECTION__ENABLED": "False",
    }


@functools.cache
def _new_database():
    with tempfile.TemporaryDirectory() as home:
        run_python("-m", "airflow", "db", "migrate", env=os.environ | settings(home), cwd=home)
        return Path(home, "airflow.db").read_bytes()


class Airflow:
    def __init__(self, home):
        self.home = Path(home)
        self.dags = self.home / "dags"
        self.dags.mkdir(parents=True)
        self.env = os.environ | settings(self.home)
        (self.home / "airflow.db").write_bytes(_new_database())

    def python(self, *arguments):
        """Run Python with this Airflow's settings, and return all that it printed."""
        return forked.run(*arguments, env=self.env, cwd=self.home)

    def schedule(self, dag, runs, timeout=900):
        """Run a scheduler until `runs` runs of a DAG have ended, and return their states."""
        ended = "select state from dag_run where dag_id = ? and end_date is not null order by id"
        deadline = time.monotonic() + timeout
        with self._scheduler() as scheduler:
            while len(states := self._query(ended, dag)) < runs:
                assert not (errors := self._query("select stacktrace from import_error")), errors
                assert scheduler.is_alive() and time.monotonic() < deadline, self.logs()
                time.sleep(1)
        return [state for (state,) in states]

    def tasks(self, dag):
        """For each run of a DAG, the state of each task and the number of its tries."""
        query = "select task_id, state, try_number from task_instance where dag_id=? and run_id=?"
        return [
            {task: (state, tries) for task, state, tries in self._query(query, dag, run)}
            for (run,) in self._query("select run_id from dag_run where dag_id=? order by id", dag)
        ]

    def logs(self):
        """The end of the scheduler's log, and of each try's."""
        files = [self.home / "scheduler.log", *sorted(self.home.glob("logs/dag_id=*/**/*.log"))]
        return "\n".join(f"== {file}\n{file.read_text(errors='replace')[-2000:]}" for file in files)

    @contextlib.contextmanager
    def _scheduler(self):
        # The server of logs would listen on every interface.
        command = ["-m", "airflow", "scheduler", "--skip-serve-logs"]
        env = self.env | {"AIRFLOW__CORE__EXECUTOR": "airflow_executor.ForkingExecutor"}
        scheduler = forked.start(*command, log=self.home / "scheduler.log", env=env, cwd=self.home)
        try:
            yield scheduler
        finally:
            scheduler.terminate()  # It then ends its parser of DAG files.
            scheduler.join(60)
            if scheduler.is_alive():
                os.killpg(scheduler.pid, signal.SIGKILL)
                scheduler.join()

    def _query(self, query, *values):
        with contextlib.closing(sqlite3.connect(self.home / "airflow.db", timeout=60)) as database:
            return database.execute(query, values).fetchall()
