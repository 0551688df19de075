"""The commands that work on a store's runs, and make none."""

from collections.abc import Callable
from typing import NamedTuple

from experiments.commands.export import export
from experiments.commands.prune import prune
from experiments.commands.report import redraw
from experiments.commands.status import describe_store
from experiments.config import Config


class StoreCommand(NamedTuple):
    """A command that makes no run.

    Attributes
    ----------
    function
        It does the work, and returns what to print.
    reads
        The config keys and groups that it reads.
    """

    function: Callable[[Config], str]
    reads: tuple[str, ...]


#: By the name that `study=NAME` gives.
STORE_COMMANDS = {
    "status": StoreCommand(describe_store, ()),
    "report": StoreCommand(redraw, ("name",)),
    "export": StoreCommand(export, ("name", "export")),
    "prune": StoreCommand(prune, ("prune",)),
}
