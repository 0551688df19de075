"""A user's own study, from a Python file outside this package."""

import runpy
from functools import cache
from pathlib import Path
from types import SimpleNamespace
from typing import Any

from experiments.errors import InputError
from orchestrator.tasks import OUTSIDE_MODULE

_DEFAULTS = {"plan": lambda config: config, "headline": lambda _: "done", "table": lambda _: ""}


@cache
def load_own_study(path: str) -> Any:
    """The file's `run`, with its `plan`, `headline` and `table` where it has them."""
    try:
        # Under a name that cannot be imported, its functions travel to the actors by value.
        names = runpy.run_path(str(Path(path).expanduser().resolve()), run_name=OUTSIDE_MODULE)
    except (Exception, SystemExit) as error:
        raise InputError(f"study.kind: running {path} raised {error!r}") from error
    if not callable(names.get("run")):
        raise InputError(f"{path} must define `async def run(plan, runner)`")
    return SimpleNamespace(run=names["run"], **{k: names.get(k, v) for k, v in _DEFAULTS.items()})
