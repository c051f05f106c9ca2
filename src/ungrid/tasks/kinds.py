"""The four tasks, by name."""

from ungrid.errors import unknown_name
from ungrid.tasks.cross_modal import CrossModal
from ungrid.tasks.forecast import Forecast
from ungrid.tasks.imputation import CausalImputation, Imputation
from ungrid.tasks.task import WindowTask

TASKS = {task.name: task for task in (Forecast, Imputation, CausalImputation, CrossModal)}
CAUSAL_TASKS = (Forecast.name, CausalImputation.name)


def task_kind(name: str) -> type[WindowTask]:
    """The task class of this name."""
    if name not in TASKS:
        raise unknown_name("task", name, TASKS)
    return TASKS[name]
