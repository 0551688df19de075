"""Tasks: a plain function, a frozen config and input tasks."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import islice
from typing import Any, Literal, NamedTuple

from orchestrator.costs import Cost
from orchestrator.keys import content_key
from orchestrator.own_code import Importer, any_own_code, calling_namespace, importer_behind
from orchestrator.own_objects import OwnFunction, WithOwnCode, importers_of_classes, state_of
from storage import Commit

Resource = Literal["cpu", "gpu"]
#: The numbers and texts of a result that have no dimension, by their path in it.
Scalars = dict[str, Any]


@dataclass(frozen=True)
class TaskType:
    """A function `(config, *inputs, **named_inputs) -> xarray object`, and how to run it.

    Attributes
    ----------
    name
        What progress lines, `study=status` and `recompute` call its tasks.
    version
        Raise it whenever the function's numbers change. A type that a user's own code defines
        needs no new version: that code is part of its keys, as are the values that its function
        carries.
    function
        It runs on an actor, and must not change its inputs.
    resource
        A "gpu" task runs on a CPU where there is no GPU.
    resumable
        Whether the function also receives `checkpoint`.
    lazy_inputs
        Whether the inputs arrive unread.
    estimate
        For a dry run. It is called like the function, with each input's `Cost` in place of its
        result, and returns the task's own.
    shared_code
        The versions of the code that it shares with other types, by name. They are part of its
        keys, so that one new version renews every type that rests on that code.
    """

    name: str
    version: int
    function: Callable[..., Any]
    resource: Resource = "cpu"
    resumable: bool = False
    lazy_inputs: bool = False
    estimate: Callable[..., Cost] | None = None
    shared_code: Mapping[str, int] = field(default_factory=dict, hash=False)
    #: The importer of the user's own code that defines this type, if any does.
    owner: Importer | None = field(
        init=False, compare=False, default_factory=lambda: importer_behind(calling_namespace())
    )

    @cached_property
    def state_key(self) -> str | None:
        """For a user's own type, the hash of the values that its function carries."""
        if self.owner is None:
            return None
        return content_key(state_of(self.function))

    def __call__(self, config: Any, /, *inputs: Task, **named: Task | Sequence[Task]) -> Task:
        """Make one task of this type. Nothing runs until a `Runner` is asked for it.

        Parameters
        ----------
        config
            Frozen settings, which are part of the key.
        *inputs
            Tasks whose results the function receives by position.
        **named
            Tasks whose results it receives by name. A sequence of tasks gives a list of results.
        """
        if self.resumable and "checkpoint" in named:
            raise TypeError(f"{self.name} is resumable, so no input can be named checkpoint")
        tasks = list(inputs)
        lengths: list[tuple[str, int | None]] = []
        for name, value in sorted(named.items()):
            if isinstance(value, Sequence):
                tasks.extend(value)
                lengths.append((name, len(value)))
            else:
                tasks.append(value)
                lengths.append((name, None))
        for task in tasks:
            if not isinstance(task, Task):
                raise TypeError(f"an input of {self.name} is a {type(task).__name__}, not a task")
        return Task(self, config, tuple(tasks), InputNames(len(inputs), tuple(lengths)))


class InputNames(NamedTuple):
    """How a task's flat list of inputs is passed to its function.

    Attributes
    ----------
    positional
        How many come first, by position.
    named
        The names of the others, each with the length of its list, or None for a single input.
    """

    positional: int
    named: tuple[tuple[str, int | None], ...]

    def arrange[T](self, values: Iterable[T]) -> tuple[list[T], dict[str, T | list[T]]]:
        """Turn one value for each input into positional and named arguments."""
        remaining = iter(values)
        positional = list(islice(remaining, self.positional))
        named: dict[str, T | list[T]] = {}
        for name, length in self.named:
            named[name] = next(remaining) if length is None else list(islice(remaining, length))
        return positional, named


@dataclass(frozen=True, eq=False)
class Task:
    """A node of the graph. Calling a `TaskType` makes one.

    Attributes
    ----------
    type, config
        What to run, and its settings.
    inputs, input_names
        The tasks whose results it receives, and how they are passed.
    """

    type: TaskType
    config: Any
    inputs: tuple[Task, ...]
    input_names: InputNames

    def input(self, name: str) -> Task:
        """The single input that was given under a name."""
        task = self.input_names.arrange(self.inputs)[1][name]
        if not isinstance(task, Task):
            raise TypeError(f"{name} of {self.type.name} is a list of tasks")
        return task

    @cached_property
    def key(self) -> str:
        """The hash of all that decides this task's result."""
        return self.key_from([task.key for task in self.inputs])

    def key_from(self, input_keys: list[str], *more: Any) -> str:
        """The key that the task has on these inputs."""
        if self.input_names.named:
            more = (*more, self.input_names.named)
        if self.type.shared_code:
            more = (*more, self.type.shared_code)
        if self._importers:
            more = (*more, self.type.state_key, [importer.code for importer in self._importers])
        return content_key(self.type.name, self.type.version, self.config, input_keys, *more)

    @cached_property
    def _importers(self) -> tuple[Importer, ...]:
        """Those of the own code that defines the type, or any class in the config."""
        importers = importers_of_classes(self.config) if any_own_code() else []
        if self.type.owner and self.type.owner not in importers:
            importers.append(self.type.owner)
        return tuple(importers)

    def for_actor(self) -> tuple[object, object]:
        """The type and the config, in a form that brings their own code along when pickled."""
        if not self._importers:
            return self.type, self.config
        task_type = replace(self.type, function=OwnFunction(self._importers, self.type.function))
        return WithOwnCode(self._importers, task_type), WithOwnCode(self._importers, self.config)


class Done(NamedTuple):
    """What the driver keeps of a result: its `key` in the store, and its `scalars` by path."""

    key: str
    scalars: Scalars

    @classmethod
    def of(cls, commit: Commit) -> Done:
        """Without the commit's list of files and its provenance."""
        return cls(commit.key, commit.scalars)
