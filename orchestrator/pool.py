"""A pool of long-lived Ray actors that grows with its queue and shrinks when idle.

An actor that waits for a node is what makes Ray's autoscaler start one. Tasks wait for any actor,
never for a certain one, so a cluster that cannot grow just runs them on fewer.
"""

import asyncio
import time
from collections import deque
from collections.abc import Callable, Coroutine
from contextlib import AbstractContextManager
from typing import Any, NamedTuple

import ray
from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy

from orchestrator.cluster import COMING, FITS, NEVER, Capacity, Cluster, ClusterError
from orchestrator.tasks import Resource
from orchestrator.worker import Worker
from storage import Store

_ONE_THREAD = dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "PJRT_NPROC"), "1")
# The rest of a card is for each process's CUDA context.
_CARD_SHARE = 0.8
_WATCH_SECONDS = 1.0
# An autoscaler looks every 5 s, so a refusal counts only once it has stood for longer.
_REFUSAL_SECONDS = 12.0
_MOST_FAILED_STARTS = 8
_DEATHS = ray.exceptions.RayActorError, ray.exceptions.OutOfMemoryError


class NoNodeError(ClusterError):
    """No node has, or will have, what a pool's actors need."""


class ActorDiedError(Exception):
    """The actor on `node` has died during a call."""

    def __init__(self, node: str) -> None:
        self.node = node


class _Actor(NamedTuple):
    handle: Any
    node: str


def _node(_: object) -> str:
    return ray.get_runtime_context().get_node_id()


async def is_alive(node: str) -> bool:
    """Whether a node can run a call. Ray's list of nodes learns of a death too late."""
    there: Any = NodeAffinitySchedulingStrategy(node, soft=False)
    probe: Any = ray.remote(num_cpus=0, max_retries=0, scheduling_strategy=there)(_node)
    answer = asyncio.wrap_future(probe.remote(None).future())
    # A call to a dead node fails only after a minute.
    while not (await asyncio.wait([answer], timeout=_WATCH_SECONDS))[0]:
        if not any(each["NodeID"] == node and each["Alive"] for each in ray.nodes()):
            answer.add_done_callback(asyncio.Future.exception)
            return False
    return answer.exception() is None


class Pool:
    """The actors of one resource class. Import this module only once Ray is running."""

    def __init__(
        self, store: Store, resource: Resource, capacity: Capacity, cluster: Cluster
    ) -> None:
        self._cluster = cluster
        self._outlook = capacity.outlook
        if resource == "cpu":
            self._size = capacity.cpus
            self._request = {"CPU": 1.0}
            # An actor without a GPU can still see one, and JAX would claim most of its memory.
            environment = {"JAX_PLATFORMS": "cpu"}
        else:
            # Ray counts in steps of 1e-4. Holding no CPU, these cannot be crowded out of a node.
            share = (10_000 // cluster.actors_per_gpu) / 10_000
            self._size = capacity.gpus * cluster.actors_per_gpu
            self._request = {"GPU": share}
            # Any platform, even if the driver, whose environment this may inherit, keeps to a CPU.
            fraction = f"{_CARD_SHARE * share:.3f}"
            environment = {"JAX_PLATFORMS": "", "XLA_CLIENT_MEM_FRACTION": fraction}
        if memory := round(cluster.actor_memory_gb * 1e9):
            self._request["memory"] = memory
        self._arguments = store, _ONE_THREAD | environment, resource
        self._actor_class: Any = ray.remote(
            num_cpus=self._request.get("CPU", 0),
            num_gpus=self._request.get("GPU", 0),
            memory=memory,
        )(Worker)
        self._waiting: deque[asyncio.Future[_Actor]] = deque()
        self._starting: dict[Any, asyncio.Task[None]] = {}
        self._idle: dict[_Actor, asyncio.TimerHandle] = {}
        self._alive = 0
        self._failed_starts = set[int]()
        self._has_run = False
        self._error: ClusterError | None = None
        self._watcher = self._spawn(self._watch())

    async def call(
        self, running: Callable[[], AbstractContextManager[None]], *arguments: Any
    ) -> Any:
        """`Worker.run` on the next free actor, inside the block that `running` gives."""
        actor = await self._acquire()
        try:
            with running():
                outcome = await actor.handle.run.remote(*arguments)
        except _DEATHS as error:
            self._discard(actor)
            raise ActorDiedError(actor.node) from error
        except Exception:
            self._offer(actor)
            raise
        self._offer(actor)
        return outcome

    async def _acquire(self) -> _Actor:
        while self._idle:
            # The most recently used actor is the warmest, and lets the others time out.
            actor, timer = self._idle.popitem()
            timer.cancel()
            try:
                # One that died while idle must not be held against the task.
                await actor.handle.__ray_ready__.remote()
                return actor
            except _DEATHS:
                self._discard(actor)
        if self._error:
            raise self._error
        self._waiting.append(turn := asyncio.get_running_loop().create_future())
        self._grow()
        return await turn

    def _grow(self) -> None:
        while len(self._starting) < min(len(self._waiting), self._size - self._alive):
            handle = self._actor_class.remote(*self._arguments)
            self._starting[handle] = self._spawn(self._start(handle))

    async def _start(self, handle: Any) -> None:
        try:
            node = await handle.__ray_call__.remote(_node)
        except ray.exceptions.RayError as error:
            ray.kill(handle)
            # All that a lost node was starting fail at once, and count as one.
            self._failed_starts.add(int(time.monotonic() / _WATCH_SECONDS))
            if len(self._failed_starts) >= _MOST_FAILED_STARTS and not self._alive:
                self.fail(ClusterError(f"actors keep failing to start: {error}"))
                return
            await asyncio.sleep(_WATCH_SECONDS)
        else:
            self._alive = self._alive + 1
            self._failed_starts = set()
            self._has_run = True
            self._offer(_Actor(handle, node))
        del self._starting[handle]
        self._grow()

    def _offer(self, actor: _Actor) -> None:
        while self._waiting:
            if not (turn := self._waiting.popleft()).done():
                return turn.set_result(actor)
        loop = asyncio.get_running_loop()
        self._idle[actor] = loop.call_later(self._cluster.idle_seconds, self._discard, actor)

    def _discard(self, actor: _Actor) -> None:
        self._idle.pop(actor, None)
        ray.kill(actor.handle)
        self._alive -= 1
        self._grow()

    def _shrink(self) -> None:
        """Take back the requests for actors that no task waits for."""
        while len(self._starting) > len(self._waiting):
            handle, start = self._starting.popitem()
            start.cancel()
            ray.kill(handle)

    def _spawn(self, work: Coroutine[None, None, None]) -> asyncio.Task[None]:
        """Run work in the background. If it died unseen, the tasks would wait for ever."""

        def report(task: asyncio.Task[None]) -> None:
            if not task.cancelled() and (error := task.exception()):
                self.fail(ClusterError(f"cannot manage Ray's actors: {error!r}"))

        task = asyncio.create_task(work)
        task.add_done_callback(report)
        return task

    def fail(self, error: ClusterError) -> None:
        """Raise `error` in every task that waits for an actor, now or later."""
        self._error = error
        while self._waiting:
            if not (turn := self._waiting.popleft()).done():
                turn.set_exception(error)
        self._shrink()

    async def _watch(self) -> None:
        needed = served = hoped = answered = time.monotonic()
        wanted = " and ".join(
            f"{need / 1e9:g} GB of memory" if name == "memory" else f"{need:g} {name}"
            for name, need in self._request.items()
        )
        while not self._error:
            await asyncio.sleep(_WATCH_SECONDS)
            now = time.monotonic()
            if len(self._starting) <= len(self._waiting):
                needed = now
            elif now - needed > self._cluster.idle_seconds:
                self._shrink()
            stalled = self._waiting and not self._alive
            try:
                outlook = self._outlook(self._request) if stalled else FITS
                answered = now
            except Exception:
                # A busy head may miss a question or two.
                if now - answered > _REFUSAL_SECONDS:
                    raise
                outlook = COMING
            # Nodes that were there once may come back, whoever starts them.
            hoped = now if outlook != NEVER or self._has_run else hoped
            served = now if outlook == FITS else served
            if now - hoped > _REFUSAL_SECONDS:
                self.fail(NoNodeError(f"no node has {wanted}, and the cluster can start none"))
            elif now - served > self._cluster.start_seconds:
                self.fail(
                    NoNodeError(
                        f"no node with {wanted} has come up within cluster.start_seconds="
                        f"{self._cluster.start_seconds:g}; see `ray status` and the cloud's quota"
                    )
                )
