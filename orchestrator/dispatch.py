"""Gets one task to an actor: starts or joins Ray, picks a pool, and tries again after a death."""

from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager, ExitStack
from typing import TYPE_CHECKING

from orchestrator.cluster import Cluster, ClusterError
from orchestrator.embedded import embedded_ray
from orchestrator.inputs import MissingFiles, upload
from orchestrator.remote import remote_ray
from orchestrator.tasks import Done, Resource, Task
from orchestrator.worker import DamagedInputs, NoGpu, failure_of
from storage import Failure, Store

if TYPE_CHECKING:
    from orchestrator.pool import Pool

# A lost node is not the task's fault, unless that happens this often.
_MOST_ATTEMPTS = 20


class Dispatcher:
    """Ray starts with the first task, and stops with `close`. `say` tells the user."""

    def __init__(
        self, store: Store, cluster: Cluster, packages: Sequence[str], say: Callable[[str], None]
    ) -> None:
        self._store = store
        self._cluster = cluster
        self._say = say
        self._packages = "orchestrator", "storage", *packages
        self._pools: dict[Resource, Pool] = {}
        self._uploaded: set[str] = set()
        self._start_error: Exception | None = None
        self._cleanup = ExitStack()

    def close(self) -> None:
        """Stop every process that was started."""
        self._cleanup.close()

    async def run(
        self,
        task: Task,
        key: str,
        inputs: list[str],
        running: Callable[[], AbstractContextManager[None]],
    ) -> Done | Failure | DamagedInputs:
        """Run a task on an actor.

        Parameters
        ----------
        task, key
            The task, and the key under which its result is stored.
        inputs
            The keys under which the store holds its inputs' results.
        running
            It makes a context that lasts for as long as an actor works on the task.
        """
        self._connect()
        from orchestrator.pool import ActorDiedError, NoNodeError, is_alive

        deaths = crashes = 0
        while True:
            pool = self._pools.get(task.type.resource, self._pools["cpu"])
            try:
                task_type, config = task.for_actor()
                outcome = await pool.call(running, task_type, key, config, inputs, task.input_names)
                if isinstance(outcome, NoGpu):
                    unusable = NoNodeError(
                        f"JAX cannot use the GPU ({outcome.reason.rstrip('.')}). See "
                        "docs/clusters.md for what it needs, or set cluster.gpus=0"
                    )
                    pool.fail(unusable)
                    raise unusable
                if not isinstance(outcome, MissingFiles):
                    return outcome
                upload(self._store, outcome, self._uploaded)
            except NoNodeError as error:
                if pool is self._pools["cpu"] or self._cluster.gpus:
                    raise
                if self._pools.pop("gpu", None):
                    self._say(f"Fits run on CPUs: {error}.")
            except ActorDiedError as death:
                deaths += 1
                crashes += not self._cluster.address or await is_alive(death.node)
                if crashes > self._cluster.retries or deaths >= _MOST_ATTEMPTS:
                    crash = ChildProcessError(
                        f"its actor died on each of {deaths} attempts. If memory ran out, "
                        "lower cluster.max_actors or raise cluster.actor_memory_gb"
                    )
                    crash.__cause__ = death.__cause__
                    return failure_of(key, task.type.name, crash)
            except ClusterError:
                raise
            except Exception as error:
                return failure_of(key, task.type.name, error)

    def _connect(self) -> None:
        if self._start_error:
            raise self._start_error
        if self._pools:
            return
        cluster = self._cluster
        try:
            self._store.check_writable()
            ray = remote_ray(cluster, self._packages) if cluster.address else embedded_ray(cluster)
            capacity = self._cleanup.enter_context(ray)
        except Exception as error:
            self._start_error = error
            raise
        from orchestrator.pool import Pool

        self._pools["cpu"] = Pool(self._store, "cpu", capacity, cluster)
        if capacity.gpus:
            self._pools["gpu"] = Pool(self._store, "gpu", capacity, cluster)
