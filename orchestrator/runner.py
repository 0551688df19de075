"""Runs a graph of tasks: each key once, and only if the store lacks it."""

import asyncio
import sys
from collections.abc import Awaitable, Callable, Iterable, Sequence
from contextlib import closing, redirect_stdout, suppress
from dataclasses import replace
from functools import partial

from orchestrator.cluster import Cluster
from orchestrator.dispatch import Dispatcher
from orchestrator.generations import StoredKeys
from orchestrator.libraries import versions_behind
from orchestrator.paths import with_inputs
from orchestrator.progress import Progress
from orchestrator.tasks import Done, Task
from orchestrator.worker import DamagedInputs
from storage import Failure, Store, StoreError
from storage.leases import lease

# A failure is announced this much later, unless the study has ended and reported it by then.
_NOTICE_SECONDS = 3.0
_MOST_NOTICES = 5
# A long list of tasks is worked off this many at a time, so that the rest take no memory.
_LANES = 512
_MOST_REPAIRS = 5


class TaskFailedError(Exception):
    """A task, or one that it needs, has failed. `Runner.failures` says why."""


class Runner:
    """What a study awaits its tasks through.

    A remote cluster is sent a copy of the `packages`. `keys` says what is to be recomputed.
    """

    def __init__(
        self,
        store: Store,
        cluster: Cluster | None = None,
        progress: Progress | None = None,
        packages: Sequence[str] = (),
        keys: StoredKeys | None = None,
    ) -> None:
        self.store = store
        self.progress = progress or Progress()
        self.failures: list[Failure] = []
        #: The libraries and versions behind the results that were found in the store.
        self.reused_versions: set[tuple[str, str]] = set()
        cluster = cluster or Cluster()
        self._lanes = max(_LANES, 2 * (cluster.max_actors or 0))
        self.keys = keys or StoredKeys(store)
        self._dispatcher = Dispatcher(store, cluster, packages, self.progress.say)
        self._outcomes: dict[str, Done | None] = {}
        self._unfinished: dict[str, asyncio.Task[None] | None] = {}

    def execute[T](self, study: Callable[[Runner], Awaitable[T]]) -> T:
        """Run a study to its end, showing progress, and stop every process that it started."""

        async def main() -> T:
            display = asyncio.create_task(self.progress.show())
            reports = asyncio.create_task(self.progress.show_reports(self._last_report))
            try:
                return await study(self)
            finally:
                display.cancel()
                reports.cancel()

        # Ray prints its notices of lost actors to the standard output, which is for results.
        with redirect_stdout(sys.stderr), lease(self.store.files), closing(self._dispatcher):
            result = asyncio.run(main())
        self.progress.say(self.progress.line())
        return result

    async def run(self, task: Task) -> Done:
        """The task's key and scalars, computing it and its inputs if need be."""
        return (await self.run_all([task]))[0]

    async def run_all(self, tasks: Iterable[Task]) -> list[Done]:
        """The same for tasks that run side by side. A failure is raised once all have ended."""
        tasks = list(tasks)
        # One that was done may meanwhile have been found damaged, and be under way again.
        while waiting := self._not_done(tasks):
            queue = iter(waiting)
            await asyncio.gather(*(self._work_off(queue) for _ in waiting[: self._lanes]))
        done = [outcome for task in tasks if (outcome := self._outcomes[task.key])]
        if len(done) < len(tasks):
            raise TaskFailedError(f"{len(tasks) - len(done)} of {len(tasks)} tasks failed")
        return done

    async def run_verified(self, task: Task) -> Done:
        """`run`, for a result that no later task reads: a stored one is checked in full."""
        stored = not self._not_done([task])
        if stored and not self.store.find_intact(self.keys(task)):
            self._repair(task)
        return await self.run(task)

    def results_beside(self, task: Task) -> list[str]:
        """The stored keys of the results that were asked for, but that `task` is not made from."""
        behind = {each.key for each in with_inputs([task])}
        return [done.key for key, done in self._outcomes.items() if done and key not in behind]

    def _last_report(self, task: Task) -> str | None:
        """What a running task last said of its progress. An outage must not hold this up."""
        with suppress(OSError, StoreError):
            checkpoint = self.store.checkpoint(self.keys(task))
            return replace(checkpoint, files=checkpoint.files.impatient()).last_report()
        return None

    def _repair(self, task: Task) -> None:
        """Count a damaged result as not done, unless another task has already had that seen to."""
        if self._outcomes.get(task.key):
            del self._outcomes[task.key]
            self._unfinished[task.key] = None
            self.progress.queue(task)
            self.progress.say(f"A result of {task.type.name} is damaged; computing it again.")

    def _not_done(self, tasks: list[Task]) -> list[Task]:
        """Look up the tasks that are new, and return those that have not ended."""
        new = {
            task.key: task
            for task in tasks
            if task.key not in self._outcomes and task.key not in self._unfinished
        }
        commits = self.store.files.map(self.store.find, list(map(self.keys, new.values())))
        for task, commit in zip(new.values(), commits, strict=True):
            if commit:
                self._outcomes[task.key] = Done.of(commit)
                self.reused_versions.update(versions_behind(commit))
                self.progress.counts["cached"] += 1
            else:
                self._unfinished[task.key] = None
                self.progress.queue(task)
        return [task for task in tasks if task.key in self._unfinished]

    async def _work_off(self, queue: Iterable[Task]) -> None:
        for task in queue:
            if task.key in self._unfinished:
                running = self._unfinished[task.key] or asyncio.create_task(self._settle(task))
                self._unfinished[task.key] = running
                await asyncio.shield(running)

    async def _settle(self, task: Task) -> None:
        try:
            outcome = await self._compute(task)
        except TaskFailedError:
            outcome = None
        if isinstance(outcome, Failure):
            self._record(outcome)
        word = "computed" if isinstance(outcome, Done) else "failed" if outcome else "blocked"
        self.progress.finish(task, word)
        self._outcomes[task.key] = outcome if isinstance(outcome, Done) else None
        del self._unfinished[task.key]

    async def _compute(self, task: Task) -> Done | Failure:
        key = self.keys(task)
        running = partial(self.progress.running, task)
        for _ in range(_MOST_REPAIRS):
            inputs = [done.key for done in await self.run_all(task.inputs)]
            outcome = await self._dispatcher.run(task, key, inputs, running)
            if not isinstance(outcome, DamagedInputs):
                return outcome
            for each in task.inputs:
                if self.keys(each) in outcome.keys:
                    self._repair(each)
            failure = outcome.failure
        return failure

    def _record(self, failure: Failure) -> None:
        self.failures.append(failure)
        if len(self.failures) <= _MOST_NOTICES:
            cause = failure.message.strip().partition("\n")[0]
            notice = f"{failure.task} failed, and the rest goes on: {cause}"
            asyncio.get_running_loop().call_later(_NOTICE_SECONDS, self.progress.say, notice)
        # With a full disk the failure cannot be stored, but must still be reported.
        with suppress(OSError, StoreError):
            self.store.record_failure(failure)
