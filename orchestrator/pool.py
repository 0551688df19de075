"""A pool of long-lived Ray actors that grows with its queue and shrinks when idle."""

import asyncio
from collections.abc import Callable
from typing import Any

import ray

from orchestrator.embedded import Cluster
from orchestrator.tasks import Resource, Task
from orchestrator.worker import Worker, failure_of
from storage import Commit, Failure, Store

_ONE_THREAD = dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "PJRT_NPROC"), "1")
# An actor without a GPU can still see one, and JAX would claim most of its memory.
_ENVIRONMENTS = {"cpu": _ONE_THREAD | {"JAX_PLATFORMS": "cpu"}, "gpu": _ONE_THREAD}


class Pool:
    """Up to `size` actors of one resource class. Import this module only once Ray is running."""

    def __init__(self, store: Store, resource: Resource, size: int, cluster: Cluster) -> None:
        self._cluster = cluster
        self._arguments = store, _ENVIRONMENTS[resource]
        self._actor_class: Any = ray.remote(num_cpus=1, num_gpus=int(resource == "gpu"))(Worker)
        self._slots = asyncio.Semaphore(size)
        self._idle: dict[Any, asyncio.TimerHandle] = {}

    async def run(
        self, task: Task, key: str, inputs: list[Commit], on_start: Callable[[], None]
    ) -> Commit | Failure:
        """Run a task on the next free actor, and on a fresh one if that actor dies."""
        async with self._slots:
            on_start()
            for _ in range(self._cluster.retries + 1):
                actor = self._acquire()
                try:
                    outcome = await actor.run.remote(task.type, key, task.config, inputs)
                except (ray.exceptions.RayActorError, ray.exceptions.OutOfMemoryError) as error:
                    ray.kill(actor)
                    cause: Exception = error
                    continue
                except Exception as error:
                    outcome = failure_of(key, task.type.name, error)
                self._release(actor)
                return outcome
        crash = ChildProcessError(
            f"its actor died on each of {self._cluster.retries + 1} attempts. If memory ran out, "
            "lower cluster.max_actors"
        )
        crash.__cause__ = cause
        return failure_of(key, task.type.name, crash)

    def _acquire(self) -> Any:
        if not self._idle:
            return self._actor_class.remote(*self._arguments)
        # The most recently used actor is the warmest, and lets the others time out.
        actor, timer = self._idle.popitem()
        timer.cancel()
        return actor

    def _release(self, actor: Any) -> None:
        loop = asyncio.get_running_loop()
        self._idle[actor] = loop.call_later(self._cluster.idle_seconds, self._retire, actor)

    def _retire(self, actor: Any) -> None:
        del self._idle[actor]
        ray.kill(actor)
