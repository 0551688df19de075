"""`study=prune`: says what no run refers to, and deletes it if asked."""

from experiments.config import Config
from experiments.errors import require_at_least
from storage import Store
from storage.pruning import delete, unreferenced


def prune(config: Config) -> str:
    """What is, or would be, deleted."""
    require_at_least("prune", config.prune, days=0)
    attempts = unreferenced(store := Store(config.store), 86400 * config.prune.days)
    size = sum(attempts.values())
    what = (
        f"{len(attempts)} results ({size / 1e6:.1f} MB) that are part of no run, and over "
        f"{config.prune.days:g} days old"
    )
    if not config.prune.delete:
        return (
            f"There are {what}. Unfinished commands may need them; prune.delete=true deletes them."
        )
    delete(store, list(attempts))
    return f"Deleted {what}."
