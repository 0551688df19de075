"""What a study provides, and finding one by its name."""

from importlib import import_module
from typing import Any, Protocol, cast

import xarray as xr

from experiments.config import Config
from experiments.errors import InputError
from experiments.studies.common.own import OwnStudy
from experiments.studies.declarations import built_in_studies
from orchestrator import Runner, Scalars, Task


class Study(Protocol):
    """The functions of a study's module."""

    def plan(self, config: Config) -> Any:
        """Check the config, before anything runs, and return what `run` needs."""

    async def run(self, plan: Any, runner: Runner) -> Task:
        """Await the tasks that decide what else runs, and return the one that gives the result."""

    def headline(self, scalars: Scalars) -> str:
        """One line on a result."""

    def table(self, tree: xr.DataTree) -> str:
        """The main numbers of a run with one cell."""


def load_study(kind: str) -> Study:
    """Import a study only when it is asked for, as each brings its own libraries.

    Parameters
    ----------
    kind
        The name of a built-in study, or the path of a user's own.
    """
    if kind.endswith(".py"):
        return OwnStudy.read(kind)
    if kind not in built_in_studies():
        raise InputError(f"study={kind} computes nothing, so it cannot be part of this sweep")
    return cast(Study, import_module(f"{__package__}.{kind}.study"))
