"""Tasks: a plain function, a frozen config and input tasks."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Literal

from orchestrator.keys import content_key

Resource = Literal["cpu", "gpu"]


@dataclass(frozen=True)
class TaskType:
    """A function `(config, *inputs) -> xarray object`, and how to run it.

    Raise `version` whenever its numbers change. A "gpu" task runs on a CPU where there is no GPU.
    A `resumable` function also receives `checkpoint`. With `lazy_inputs`, inputs arrive unread.
    """

    name: str
    version: int
    function: Callable[..., Any]
    resource: Resource = "cpu"
    resumable: bool = False
    lazy_inputs: bool = False

    def __call__(self, config: Any, *inputs: "Task") -> "Task":
        """One task of this type. Nothing runs until a `Runner` is asked for it."""
        return Task(self, config, inputs)


@dataclass(frozen=True, eq=False)
class Task:
    """A node of the graph."""

    type: TaskType
    config: Any
    inputs: tuple["Task", ...]

    @cached_property
    def key(self) -> str:
        """The hash of all that decides this task's result."""
        input_keys = [task.key for task in self.inputs]
        return content_key(self.type.name, self.type.version, self.config, input_keys)
