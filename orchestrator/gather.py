"""The task that ends a run, by streaming its cells into one tree."""

import json
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import xarray as xr

from orchestrator.keys import content_key
from orchestrator.libraries import versions_behind
from orchestrator.runner import Runner
from orchestrator.tasks import Task, TaskType
from storage import FORMAT_VERSION, Cell, Commit, Label, StoreError, Sweep, list_runs, record_run
from storage.runs import run_id


@dataclass(frozen=True)
class CellOutcome:
    """How one combination of swept values ended.

    Attributes
    ----------
    labels
        The value of each swept key.
    status
        "ok", "unconverged" or "failed".
    task
        The task of its result, unless it failed.
    """

    labels: dict[str, Label]
    status: str
    task: Task | None


@dataclass(frozen=True)
class RunInfo:
    """What a command was asked to do.

    Attributes
    ----------
    name
        The run's name, if the user gave one.
    study, config, overrides
        The study, the resolved config and the command line.
    nested
        The swept keys that give child nodes, never dimensions.
    """

    name: str | None
    study: str
    config: dict[str, Any]
    overrides: list[str]
    nested: tuple[str, ...] = ()


@dataclass(frozen=True)
class _Gather:
    name: str
    cells: tuple[tuple[tuple[tuple[str, Label], ...], str], ...]
    nested: tuple[str, ...]
    attrs: dict[str, Any] = field(compare=False)


def _gather(config: _Gather, *trees: xr.DataTree) -> Sweep:
    remaining = iter(trees)
    cells = [
        Cell(dict(labels), status, None if status == "failed" else next(remaining))
        for labels, status in config.cells
    ]
    return Sweep(cells, config.attrs, config.nested)


GATHER = TaskType("gather", 2, _gather, lazy_inputs=True)


async def gather_run(
    runner: Runner, info: RunInfo, outcomes: Sequence[CellOutcome]
) -> tuple[str, Commit]:
    """Gather the cells into a tree, and list it as the latest run.

    Parameters
    ----------
    runner
        It has run the cells.
    info
        The command.
    outcomes
        How each cell ended.

    Returns
    -------
    name, commit
        The run's name, and the commit of its tree.
    """
    tasks = [outcome.task for outcome in outcomes if outcome.task is not None]
    commits = runner.store.read_commits([done.key for done in await runner.run_all(tasks)])
    cells = tuple((tuple(outcome.labels.items()), outcome.status) for outcome in outcomes)
    name = info.name or f"{info.study}-{content_key(cells, [task.key for task in tasks])[:6]}"
    versions: defaultdict[str, set[str]] = defaultdict(set)
    files: dict[str, str] = {}
    for commit in commits:
        files |= commit.about["input_files"]
        for library, version in versions_behind(commit):
            versions[library].add(version)
    # JSON text, because netCDF and older readers cannot hold nested attributes.
    attrs = {
        "name": name,
        "gwsweep_format": FORMAT_VERSION,
        "config": json.dumps(info.config),
        "overrides": json.dumps(info.overrides),
        "versions": json.dumps({key: ", ".join(sorted(versions[key])) for key in sorted(versions)}),
        "input_hashes": json.dumps({path: digest for digest, path in files.items()}),
    }
    gathering = GATHER(_Gather(name, cells, info.nested, attrs), *tasks)
    done = await runner.run_verified(gathering)
    (commit,) = runner.store.read_commits([done.key])
    statuses = [outcome.status for outcome in outcomes]
    listed = {
        "cells": len(cells),
        "failed": statuses.count("failed"),
        "unconverged": statuses.count("unconverged"),
        "overrides": info.overrides,
        "config": info.config,
        "command": runner.keys.command,
        "recomputations": [each.id for each in runner.keys.recomputations],
        "also_needs": runner.results_beside(gathering),
    }
    try:
        record_run(runner.store, commit, name, listed)
    except (OSError, StoreError) as error:
        listed_ids = list(list_runs(runner.store.root)["id"])
        if run_id(commit.key) not in listed_ids:
            raise StoreError(f"cannot list run {name} in {runner.store.root}: {error}") from error
        if run_id(commit.key) != listed_ids[-1]:
            runner.progress.say(
                f"The store is read-only, so {name} is not made its latest run. Open it by name."
            )
    return name, commit
