"""A task says what its labels mean and what its predictions look like. Each is one file."""

from olo_stream.settings import Settings

from .base import Task
from .binary import Binary
from .regression import Regression

TASKS: dict[str, type[Task]] = {"binary": Binary, "regression": Regression}


def task_for(settings: Settings) -> Task:
    return TASKS[settings.task](settings)


__all__ = ["TASKS", "Task", "task_for"]
