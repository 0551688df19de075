"""Where tasks run, and what a started or joined Ray offers."""

from collections.abc import Callable
from dataclasses import dataclass

# glibc would hand large arrays back to the system, and actors spend a sixth of their time on that.
KEEP_MEMORY = {"MALLOC_MMAP_THRESHOLD_": str(2**25), "MALLOC_TRIM_THRESHOLD_": str(2**27)}
#: Ray reads these on import.
QUIET_RAY = {
    "RAY_USAGE_STATS_ENABLED": "0",
    "RAY_USAGE_STATS_REPORT_URL": "disabled",
    "RAY_ENABLE_UV_RUN_RUNTIME_ENV": "0",
}


class ClusterError(Exception):
    """The cluster cannot be joined, or cannot run what is asked. The message says why."""


@dataclass(frozen=True)
class Cluster:
    """The Ray to use, and the limits on its actors.

    Attributes
    ----------
    address
        The Ray to join. Without one, an embedded Ray is started.
    gpus
        The number of GPUs to demand. With None, those that there are get used, up to `max_gpus`.
    max_actors, max_gpus, actors_per_gpu, actor_memory_gb
        The limits; docs/clusters.md explains each.
    idle_seconds, start_seconds
        How long an idle actor is kept, and how long a node is waited for.
    retries
        How often a task is moved to a new actor when its own dies.
    """

    address: str | None = None
    max_actors: int | None = None
    gpus: int | None = 0
    max_gpus: int = 8
    actors_per_gpu: int = 4
    actor_memory_gb: float = 0.0
    idle_seconds: float = 30.0
    start_seconds: float = 1200.0
    retries: int = 2


@dataclass(frozen=True)
class Capacity:
    """What a cluster can offer.

    Attributes
    ----------
    cpus, gpus
        The most CPU actors and GPUs to ask for.
    outlook
        From a request for resources, it says whether Ray may yet meet it.
    """

    cpus: int
    gpus: int
    outlook: Callable[[dict[str, float]], str]


#: A live node is large enough; an autoscaler is at work on one; neither.
FITS = "fits"
COMING = "coming"
NEVER = "never"


def live_outlook(request: dict[str, float]) -> str:
    """The outlook of a request where no node can be added."""
    import ray

    nodes = (node["Resources"] for node in ray.nodes() if node["Alive"])
    fits = any(all(node.get(name, 0) >= need for name, need in request.items()) for node in nodes)
    return FITS if fits else NEVER
