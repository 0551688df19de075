"""From the config's `cluster` group to the orchestrator's checked settings."""

import pkgutil
from dataclasses import fields, replace
from importlib.util import find_spec

from experiments.config.commands import ClusterConfig
from experiments.errors import InputError, require_at_least, require_at_most
from orchestrator import Cluster
from orchestrator.remote import check_address


def cluster_of(config: ClusterConfig) -> Cluster:
    """Check all that can be checked without Ray."""
    require_at_least("cluster", config, max_actors=1, actors_per_gpu=1, start_seconds=1)
    zero = "gpus", "max_gpus", "actor_memory_gb", "idle_seconds", "outage_seconds", "retries"
    require_at_least("cluster", config, **dict.fromkeys(zero, 0))
    require_at_most("cluster", config, actors_per_gpu=64, actor_memory_gb=1e5)
    cluster = Cluster(**{field.name: getattr(config, field.name) for field in fields(Cluster)})
    if cluster.address is not None:
        check_address(cluster.address)
    elif not _jax_has_cuda():
        # Fits would queue for a GPU, and then compute on a few cores.
        if cluster.gpus:
            raise InputError(
                f"cluster.gpus={cluster.gpus} needs JAX's CUDA plugin; in the checkout, run: "
                'pip install ".[cuda]"'
            )
        return replace(cluster, gpus=0)
    return cluster


def _jax_has_cuda() -> bool:
    spec = find_spec("jax_plugins")
    plugins = pkgutil.iter_modules(spec.submodule_search_locations) if spec else ()
    return any("cuda" in plugin.name for plugin in plugins)
