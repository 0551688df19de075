"""`study=prune`: says what no run refers to, and deletes it if asked."""

from experiments.config import Config
from experiments.errors import require_at_least
from storage import Store
from storage.errors import PruneRefusedError
from storage.pruning import delete_unreferenced, unreferenced


def prune(config: Config) -> str:
    """What is, or would be, deleted."""
    require_at_least("prune", config.prune, days=0)
    act = delete_unreferenced if config.prune.delete else unreferenced
    try:
        attempts = act(Store(config.store), 86400 * config.prune.days)
    except PruneRefusedError as reason:
        return f"Pruning stops, because {reason}."
    size = sum(attempts.values())
    what = (
        f"{len(attempts)} results ({size / 1e6:.1f} MB) that are part of no run, and over "
        f"{config.prune.days:g} days old"
    )
    if config.prune.delete:
        return f"Deleted {what}."
    return f"There are {what}. Unfinished commands may need them; prune.delete=true deletes them."
