"""Runs a graph of tasks: each key once, and only if the store lacks it."""

import asyncio
from collections.abc import Awaitable, Callable, Iterable
from contextlib import ExitStack, suppress
from functools import partial
from typing import TYPE_CHECKING, TypeVar

from orchestrator.embedded import Cluster, embedded_ray
from orchestrator.progress import Progress
from orchestrator.tasks import Resource, Task
from storage import Commit, Failure, Store

if TYPE_CHECKING:
    from orchestrator.pool import Pool

T = TypeVar("T")

# A failure is announced this much later, unless the study has ended and reported it by then.
_NOTICE_SECONDS, _MOST_NOTICES = 3.0, 5


class TaskFailedError(Exception):
    """A task, or one that it needs, has failed. `Runner.failures` says why."""


class Runner:
    """What a study awaits its tasks through. Ray starts with the first task that has to run."""

    def __init__(
        self, store: Store, cluster: Cluster | None = None, progress: Progress | None = None
    ) -> None:
        self.store = store
        self.progress = progress or Progress()
        self.failures: list[Failure] = []
        #: The results that were found in the store.
        self.reused: list[Commit] = []
        self._generations, self._keys = store.generations(), dict[str, str]()
        self._cluster = cluster or Cluster()
        self._outcomes: dict[str, asyncio.Task[Commit | None]] = {}
        self._pools: dict[Resource, Pool] = {}
        self._start_error: Exception | None = None
        self._cleanup = ExitStack()

    def execute(self, study: Callable[["Runner"], Awaitable[T]]) -> T:
        """Run a study to its end, showing progress, and stop every process that it started."""

        async def main() -> T:
            display = asyncio.create_task(self.progress.show())
            try:
                return await study(self)
            finally:
                display.cancel()

        with self._cleanup:
            result = asyncio.run(main())
        self.progress.say(self.progress.line())
        return result

    async def run(self, task: Task) -> Commit:
        """The task's commit, computing it and its inputs if need be."""
        return (await self.run_all([task]))[0]

    async def run_all(self, tasks: Iterable[Task]) -> list[Commit]:
        """The commits of tasks that run side by side. A failure is raised once all have ended."""
        waits = []
        for task in tasks:
            if task.key not in self._outcomes:
                self._outcomes[task.key] = asyncio.create_task(self._resolve(task))
            waits.append(asyncio.shield(self._outcomes[task.key]))
        outcomes = await asyncio.gather(*waits)
        commits = [commit for commit in outcomes if commit is not None]
        if len(commits) < len(outcomes):
            raise TaskFailedError(f"{len(outcomes) - len(commits)} of {len(outcomes)} tasks failed")
        return commits

    def stored_key(self, task: Task) -> str:
        """The task's key in this store, where it or its inputs may have been started afresh."""
        if not self._generations:
            return task.key
        if task.key not in self._keys:
            afresh = filter(None, [self._generations.get(task.type.name)])
            self._keys[task.key] = task.key_from(list(map(self.stored_key, task.inputs)), *afresh)
        return self._keys[task.key]

    async def _resolve(self, task: Task) -> Commit | None:
        if commit := self.store.find(key := self.stored_key(task)):
            self.reused.append(commit)
            self.progress.counts["cached"] += 1
            return commit
        self.progress.queue(task)
        try:
            inputs = await self.run_all(task.inputs)
        except TaskFailedError:
            self.progress.finish(task, "blocked")
            return None
        pool = self._pool(task.type.resource)
        outcome = await pool.run(task, key, inputs, partial(self.progress.start, task))
        if isinstance(outcome, Commit):
            self.progress.finish(task, "computed")
            return outcome
        self.progress.finish(task, "failed")
        self.failures.append(outcome)
        if len(self.failures) <= _MOST_NOTICES:
            cause = outcome.message.strip().partition("\n")[0]
            notice = f"{outcome.task} failed, and the rest goes on: {cause}"
            asyncio.get_running_loop().call_later(_NOTICE_SECONDS, self.progress.say, notice)
        # With a full disk the failure cannot be stored, but must still be reported.
        with suppress(OSError):
            self.store.record_failure(outcome)
        return None

    def _pool(self, resource: Resource) -> "Pool":
        if self._start_error:
            raise self._start_error
        if not self._pools:
            try:
                sizes = self._cleanup.enter_context(embedded_ray(self._cluster))
            except Exception as error:
                self._start_error = error
                raise
            from orchestrator.pool import Pool

            self._pools["cpu"] = Pool(self.store, "cpu", sizes["cpu"], self._cluster)
            if sizes["gpu"]:
                self._pools["gpu"] = Pool(self.store, "gpu", sizes["gpu"], self._cluster)
        return self._pools.get(resource, self._pools["cpu"])
