"""A dry run: what a study would reuse and what it would compute, without Ray."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import replace
from typing import NoReturn

from orchestrator.costs import Cost
from orchestrator.generations import StoredKeys
from orchestrator.paths import Step, with_inputs
from orchestrator.tasks import Done, Scalars, Task
from storage import Commit, Store


class UnforeseenError(Exception):
    """A study branches on a result that has no estimate."""


class _Guessed(Scalars):
    def __init__(self, task: str, scalars: Scalars) -> None:
        super().__init__(scalars)
        self._task = task

    def __missing__(self, name: str) -> NoReturn:
        raise UnforeseenError(self._task)


class Forecast:
    """Stands in for a `Runner`, and answers with the store's results or with estimates."""

    def __init__(self, store: Store | None, keys: StoredKeys) -> None:
        self._store = store
        self._key = keys
        self._estimates: dict[str, Cost] = {}
        self._answers: dict[str, Done] = {}
        self._asked: list[Task] = []
        self.cached: Counter[str] = Counter()
        #: The tasks that would run, by key, each with its estimate if there is one.
        self.due: dict[str, tuple[Task, Cost | None]] = {}

    async def run(self, task: Task) -> Done:
        """See `Runner`."""
        return (await self.run_all([task]))[0]

    async def run_all(self, tasks: Iterable[Task]) -> list[Done]:
        """See `Runner`."""
        tasks = list(tasks)
        new = list({task.key: task for task in tasks if task.key not in self._answers}.values())
        self._asked += new
        for task, commit in zip(new, self._commits(new), strict=True):
            if task.key in self._answers:
                continue
            if commit:
                self.cached[task.type.name] += 1
                self._answers[task.key] = Done.of(commit)
                continue
            await self.run_all(task.inputs)
            estimate = self._estimate(task)
            self.due[task.key] = task, estimate if task.type.estimate else None
            self._answers[task.key] = Done(task.key, _Guessed(task.type.name, estimate.scalars))
        return [self._answers[task.key] for task in tasks]

    def names(self) -> set[str]:
        """The names of the tasks that were asked for, and of all that they are made from."""
        return {task.type.name for task in with_inputs(self._asked)}

    def steps(self) -> dict[str, Step]:
        """The tasks that would run, for their critical path."""
        return {
            key: Step(task.type.name, cost.seconds if cost else 0, [i.key for i in task.inputs])
            for key, (task, cost) in self.due.items()
        }

    def _commits(self, tasks: list[Task]) -> list[Commit | None]:
        if (store := self._store) is None:
            return [None] * len(tasks)
        return list(store.files.map(store.find, list(map(self._key, tasks))))

    def _estimate(self, task: Task) -> Cost:
        if task.key not in self._estimates:
            estimate = Cost()
            if estimator := task.type.estimate:
                positional, named = task.input_names.arrange(map(self._estimate, task.inputs))
                estimate = estimator(task.config, *positional, **named)
            if answer := self._answers.get(task.key):
                estimate = replace(estimate, scalars=answer.scalars)
            self._estimates[task.key] = estimate
        return self._estimates[task.key]
