"""The operator of each task. In a run that is triggered by hand, it takes the last whole period."""

from __future__ import annotations

import copy
import datetime
from typing import Any

from airflow.operators.python import PythonOperator


class ComponentOperator(PythonOperator):
    """A manual run's logical date is the moment of the trigger, whose day has not ended.

    Templates see the start of the run's data interval in its place, as in a scheduled run.
    """

    def render_template_fields(self, context: Any, jinja_env: Any = None) -> None:
        if context["dag_run"].run_type == "manual" and not self._names_a_period(context):
            start = context["data_interval_start"]
            context = copy.copy(context)
            context.update(
                logical_date=start,
                execution_date=start,
                ds=f"{start:%Y-%m-%d}",
                ds_nodash=f"{start:%Y%m%d}",
                ts=start.isoformat(),
                ts_nodash=f"{start:%Y%m%dT%H%M%S}",
                ts_nodash_with_tz=start.isoformat().replace("-", "").replace(":", ""),
            )
        super().render_template_fields(context, jinja_env)

    def _names_a_period(self, context: Any) -> bool:
        """As in `airflow dags trigger -e 2026-03-09`: a midnight, or a time of the schedule."""
        date = context["logical_date"]
        if datetime.time() in (date.time(), date.astimezone(self.dag.timezone).time()):
            return True
        just_after = date + datetime.timedelta(seconds=1)
        return bool(self.dag.timetable.infer_manual_data_interval(run_after=just_after).end == date)
