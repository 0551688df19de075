"""Joining a Ray cluster that is already running. Nothing here can start one."""

import logging
import os
import re
import socket
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from importlib import import_module
from urllib.parse import urlsplit

from orchestrator.cluster import (
    COMING,
    FITS,
    KEEP_MEMORY,
    NEVER,
    QUIET_RAY,
    Capacity,
    Cluster,
    ClusterError,
    live_outlook,
)

_DEFAULT_ACTORS = 64
_ANSWER_SECONDS = 10


def check_address(address: str) -> None:
    """Refuse all but "auto" and HOST:PORT. Given "local", Ray would start an open cluster."""
    host, _, port = address.rpartition(":")
    # The address is recorded with each run, and is left out here in case it holds a secret.
    if address != "auto" and not (host and port.isdecimal() and not set(host) & set("/@?")):
        raise ClusterError(
            "cluster.address, or RAY_ADDRESS, must be auto or the head's HOST:PORT, on a node of "
            "the cluster. From anywhere else, use ray job submit"
        )


@contextmanager
def remote_ray(cluster: Cluster, packages: Sequence[str]) -> Iterator[Capacity]:
    """Join the cluster for a block. Its actors run this process's copy of the `packages`."""
    address = str(cluster.address)
    if address == "auto":
        address = os.environ.get("RAY_ADDRESS") or address
    check_address(address)
    os.environ.update(QUIET_RAY)
    import ray

    try:
        if address != "auto":
            # Ray itself would try for many minutes.
            parts = urlsplit(f"//{address}")
            socket.create_connection((parts.hostname, parts.port), _ANSWER_SECONDS).close()
        ray.init(
            address=address,
            runtime_env={
                "py_modules": [next(iter(import_module(name).__path__)) for name in packages],
                "excludes": ["__pycache__"],
                "env_vars": KEEP_MEMORY,
            },
            log_to_driver=False,
            logging_level=logging.ERROR,
        )
    except (OSError, RuntimeError, ValueError, ray.exceptions.RayError) as error:
        raise ClusterError(f"cannot join the Ray cluster at {address}: {error}") from error
    try:
        gpus = cluster.max_gpus if cluster.gpus is None else cluster.gpus
        yield Capacity(cluster.max_actors or _DEFAULT_ACTORS, gpus, _outlook)
    finally:
        ray.shutdown()


def _outlook(request: dict[str, float]) -> str:
    """Ray does not say what nodes it could start, but it does say what it could not place."""
    if live_outlook(request) == FITS:
        return FITS
    from ray.core.generated import autoscaler_pb2
    from ray.experimental import internal_kv

    client = internal_kv.internal_kv_get_gcs_client()
    reply = autoscaler_pb2.GetClusterStatusReply  # type: ignore[attr-defined]
    state = reply.FromString(client.get_cluster_status()).autoscaling_state
    if not state.autoscaler_state_version:
        # The older autoscaler refuses nothing. Where it only watches, each node is its own type.
        status = internal_kv._internal_kv_get("__autoscaling_status")
        return COMING if status and not re.search(rb'"node_[0-9a-f]{56}"', status) else NEVER
    refused = any(
        {name: need for name, need in each.resources_bundle.items() if need} == request
        for each in state.infeasible_resource_requests
    )
    trying = state.pending_instances or state.pending_instance_requests
    # A cloud that is out of spot nodes may have some later.
    return NEVER if refused and not (trying or state.failed_instance_requests) else COMING
