"""A private Ray on this machine that listens and connects on loopback only.

Left to its defaults, Ray listens on every interface and asks cloud metadata addresses where it
runs. This is the only module that may start it.
"""

import logging
import os
import secrets
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass

from orchestrator.janitor import janitor, marking

# Ray reads these on import. The first one, despite its name, binds to loopback on Linux too.
_ENVIRONMENT = {
    "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",
    "RAY_USAGE_STATS_ENABLED": "0",
    "RAY_USAGE_STATS_REPORT_URL": "disabled",
    "RAY_ENABLE_UV_RUN_RUNTIME_ENV": "0",
    "RAY_AUTH_MODE": "token",
    "RAY_AUTH_TOKEN": secrets.token_hex(32),
}
# glibc would hand large arrays back to the system, and actors spend a sixth of their time on that.
_KEEP_MEMORY = {"MALLOC_MMAP_THRESHOLD_": str(2**25), "MALLOC_TRIM_THRESHOLD_": str(2**27)}
# Arrays travel through the store, so Ray's own object store holds next to nothing.
_OBJECT_STORE_BYTES = 100 * 2**20
# Ray's sockets lie below its temporary folder, and a socket's path is limited to 103 bytes.
_LONGEST_TEMP_ROOT = 20


@dataclass(frozen=True)
class Cluster:
    """How many actors may run, and for how long an idle one is kept.

    Without `max_actors` there is one CPU actor per core. Each of `gpus` gets one more.
    """

    max_actors: int | None = None
    gpus: int | None = 0
    idle_seconds: float = 30.0
    retries: int = 2


@contextmanager
def embedded_ray(cluster: Cluster) -> Iterator[dict[str, int]]:
    """Start Ray, yield the number of actors that fit per resource, and stop it."""
    os.environ.update(_KEEP_MEMORY | _ENVIRONMENT)
    import ray
    from ray._private import ray_constants, utils
    from ray._private.accelerators import NvidiaGPUAcceleratorManager
    from ray._private.node import Node

    if ray_constants.ENABLE_RAY_CLUSTER or ray.is_initialized():
        raise RuntimeError(
            "Ray was imported or started before gwsweep could confine it to loopback; "
            "let gwsweep import it first"
        )
    # This process asks the metadata addresses even with the dashboard and statistics off.
    Node.start_api_server = _skipped  # type: ignore[method-assign]
    # Nothing here autoscales or forwards logs, and each of these takes a second to start.
    Node.start_monitor = Node.start_log_monitor = _skipped  # type: ignore[method-assign]

    cpus = cluster.max_actors or _usable_cores(int(utils.get_num_cpus(True)))
    gpus = cluster.gpus
    if gpus is None:
        visible = NvidiaGPUAcceleratorManager.get_current_process_visible_accelerator_ids()
        gpus = NvidiaGPUAcceleratorManager.get_current_node_num_accelerators()
        gpus = gpus if visible is None else min(gpus, len(visible))
    root = tempfile.gettempdir()
    folder = tempfile.mkdtemp(prefix="gws", dir=root if len(root) <= _LONGEST_TEMP_ROOT else "/tmp")
    with janitor(folder), ExitStack() as cleanup:
        cleanup.callback(ray.shutdown)
        with marking(folder):
            ray.init(
                address="local",
                include_dashboard=False,
                num_cpus=cpus + gpus,
                num_gpus=gpus,
                # Counting TPUs would ask a metadata address.
                resources={"TPU": 0},
                object_store_memory=_OBJECT_STORE_BYTES,
                log_to_driver=False,
                logging_level=logging.ERROR,
                _temp_dir=folder,
            )
        yield {"cpu": cpus, "gpu": gpus}


def _skipped(*args: object, **kwargs: object) -> None:
    pass


def _usable_cores(counted: int) -> int:
    """Under Slurm or taskset, Ray counts cores that this process may not use."""
    allowed = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else counted
    return max(1, min(counted, allowed))
