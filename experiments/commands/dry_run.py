"""`dry_run=true`: what a command would reuse, run and store. It starts and writes nothing."""

import asyncio
from collections import defaultdict
from contextlib import suppress
from typing import cast

from experiments.config import Config
from experiments.errors import InputError
from experiments.reports.tables import text_table
from experiments.studies.loading import Study
from orchestrator import Runner
from orchestrator.forecast import Forecast, UnforeseenError
from orchestrator.gather import GATHER
from orchestrator.generations import StoredKeys
from orchestrator.paths import describe_critical_path
from storage import NoStoreError, Store

# No GPU has been measured, and the output says so.
_ASSUMED_GPU_SPEED = 50


def _existing_store(config: Config) -> Store | None:
    with suppress(NoStoreError):
        return Store(config.store)
    return None


def _follow(forecast: Forecast, study: Study, plan: object) -> set[str]:
    """Follow a study through a forecast, and return the task, if any, at which that had to stop."""

    async def follow() -> None:
        await forecast.run(await study.run(plan, cast(Runner, forecast)))

    try:
        asyncio.run(follow())
    except UnforeseenError as error:
        return {str(error)}
    return set()


def check_recompute(config: Config, command: str, planned: list[tuple[Study, object]]) -> None:
    """Refuse a name in `recompute` that none of the command's tasks has.

    Parameters
    ----------
    config
        The settings that all cells share.
    command
        The hash of the command's settings.
    planned
        Each cell's study and plan.
    """
    store = _existing_store(config)
    keys = StoredKeys(store, command)
    if any(
        each.keys is None and set(config.recompute) <= set(each.names)
        for each in keys.recomputations
    ):
        # These were checked when the recomputation began.
        return
    forecast = Forecast(store, keys)
    unforeseen = set()
    errors = []
    for study, plan in planned:
        try:
            unforeseen |= _follow(forecast, study, plan)
        except InputError as error:
            # The other cells of a sweep still run.
            errors.append(error)
    if len(errors) == len(planned):
        raise errors[0]
    if unknown := set(config.recompute) - forecast.names() - {GATHER.name}:
        known = ", ".join(sorted(forecast.names()))
        if unforeseen:
            known += (
                f", and those that follow once {', '.join(sorted(unforeseen))} has been computed"
            )
        raise InputError(
            f"recompute: this command has no task named {min(unknown)}; it has {known}"
        )


def describe_forecast(config: Config, command: str, planned: list[tuple[Study, object]]) -> str:
    """List what a command would do: its tasks by kind, their totals and the critical path.

    Parameters
    ----------
    config
        The settings that the cells share.
    command
        The command's identity in the store, which decides the keys after `recompute`.
    planned
        Each cell's study and plan.
    """
    store = _existing_store(config)
    forecast = Forecast(store, StoredKeys(store, command, config.recompute))
    unforeseen = set()
    for study, plan in planned:
        unforeseen |= _follow(forecast, study, plan)
    lines = ["Dry run: nothing is started or written.", "", _table(forecast), ""]
    if not forecast.due:
        return "\n".join([*lines, "Everything is in the store."])
    lines += _totals(forecast, config.cluster.actors_per_gpu)
    lines.append(f"Critical path: {describe_critical_path(forecast.steps(), list(forecast.due))}")
    if unknown := sorted({task.type.name for task, cost in forecast.due.values() if not cost}):
        lines.append(f"The totals leave out {', '.join(unknown)}, of unknown cost.")
    if unforeseen:
        lines.append(
            f"More may follow, depending on the results of {', '.join(sorted(unforeseen))}."
        )
    return "\n".join(lines)


def _table(forecast: Forecast) -> str:
    due = defaultdict(list)
    for task, cost in forecast.due.values():
        due[task.type.name].append(cost)
    rows = []
    for name in dict.fromkeys([*forecast.cached, *due]):
        row = {"task": name, "cached": str(forecast.cached[name]), "to run": str(len(due[name]))}
        if costs := [cost for cost in due[name] if cost]:
            row["CPU-hours"] = f"{sum(cost.seconds for cost in costs) / 3600:.3f}"
            row["GB"] = f"{sum(cost.size for cost in costs) / 1e9:.3f}"
        rows.append(row)
    return text_table(rows, left=["task"])


def _totals(forecast: Forecast, actors_per_gpu: int) -> list[str]:
    costs = [(task.type.resource, cost) for task, cost in forecast.due.values() if cost]
    fits = [cost for resource, cost in costs if resource == "gpu"]
    hours = sum(cost.seconds for _, cost in costs) / 3600
    of_fits = sum(cost.seconds for cost in fits) / 3600
    on_device = sum(cost.accelerated for cost in fits) / 3600
    gpu_hours = (of_fits - on_device) / actors_per_gpu + on_device / _ASSUMED_GPU_SPEED
    gigabytes = sum(cost.size for _, cost in costs) / 1e9
    lines = [f"Estimated, to a factor of about 3: {hours:.3g} CPU-hours and {gigabytes:.3g} GB."]
    if fits:
        lines.append(
            f"With GPUs: {hours - of_fits:.3g} CPU-hours and {gpu_hours:.3g} GPU-hours, if a GPU "
            f"computes the likelihood as fast as {_ASSUMED_GPU_SPEED} cores (not measured)."
        )
    return lines
