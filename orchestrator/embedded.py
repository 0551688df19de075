"""A private Ray on this machine that listens and connects on loopback only.

Left to its defaults, Ray listens on every interface and asks cloud metadata addresses where it
runs. This is the only module that may start it.
"""

import logging
import os
import secrets
import tempfile
import warnings
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

from orchestrator.cluster import KEEP_MEMORY, QUIET_RAY, Capacity, Cluster, live_outlook
from orchestrator.janitor import janitor, marking

# Ray reads these on import. The first one, despite its name, binds to loopback on Linux too.
CONFINED = QUIET_RAY | {
    "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",
    "RAY_AUTH_MODE": "token",
    "RAY_AUTH_TOKEN": secrets.token_hex(32),
}
# Arrays travel through the store, so Ray's own object store holds next to nothing.
OBJECT_STORE_BYTES = 100 * 2**20
# Ray's sockets lie below its temporary folder, and a socket's path is limited to 103 bytes.
_LONGEST_TEMP_ROOT = 20


@contextmanager
def confined(autoscaler: bool = False) -> Iterator[str]:
    """Keep the nodes that this process starts on loopback, and yield a folder for them.

    Start them while `marking` that folder, and they end with this block.
    """
    os.environ.update(KEEP_MEMORY | CONFINED)
    # JAX warns of every fork once it has run, but Ray's children exec at once.
    warnings.filterwarnings("ignore", r"os\.fork\(\) was called")
    import ray
    from ray._private import ray_constants
    from ray._private.node import Node

    if ray_constants.ENABLE_RAY_CLUSTER or ray.is_initialized():
        raise RuntimeError(
            "Ray was imported or started before gwsweep could confine it to loopback; "
            "let gwsweep import it first"
        )
    # This process asks the metadata addresses even with the dashboard and statistics off.
    Node.start_api_server = _skipped  # type: ignore[method-assign]
    # Each of these takes a second to start.
    Node.start_log_monitor = _skipped  # type: ignore[method-assign]
    if not autoscaler:
        Node.start_monitor = _skipped  # type: ignore[method-assign]
    root = tempfile.gettempdir()
    folder = tempfile.mkdtemp(prefix="gws", dir=root if len(root) <= _LONGEST_TEMP_ROOT else "/tmp")
    with janitor(folder):
        yield folder


@contextmanager
def embedded_ray(cluster: Cluster) -> Iterator[Capacity]:
    """Start Ray for a block, with one CPU actor per core unless `cluster` says otherwise."""
    with confined() as folder, ExitStack() as cleanup:
        import ray
        from ray._private import utils
        from ray._private.accelerators import NvidiaGPUAcceleratorManager as Nvidia

        cpus = cluster.max_actors or _usable_cores(int(utils.get_num_cpus(True)))
        if (gpus := cluster.gpus) is None:
            visible = Nvidia.get_current_process_visible_accelerator_ids()
            gpus = min(Nvidia.get_current_node_num_accelerators(), cluster.max_gpus)
            gpus = gpus if visible is None else min(gpus, len(visible))
        cleanup.callback(ray.shutdown)
        with marking(folder):
            ray.init(
                address="local",
                include_dashboard=False,
                num_cpus=cpus,
                num_gpus=gpus,
                # Counting TPUs would ask a metadata address.
                resources={"TPU": 0},
                object_store_memory=OBJECT_STORE_BYTES,
                log_to_driver=False,
                logging_level=logging.ERROR,
                _temp_dir=folder,
            )
        yield Capacity(cpus, gpus, live_outlook)


def _skipped(*args: object, **kwargs: object) -> None:
    pass


def _usable_cores(counted: int) -> int:
    """Under Slurm or taskset, Ray counts cores that this process may not use."""
    allowed = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else counted
    return max(1, min(counted, allowed))
