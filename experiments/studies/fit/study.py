"""`study=fit`: one population fit."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import xarray as xr

from experiments.config import Config
from experiments.population import FitSettings
from experiments.population.evidence import looser_settings
from experiments.studies.common.fit_settings import fit_settings
from experiments.studies.common.mocks.plan import SimulationPlan
from experiments.studies.common.mocks.sizes import passing_data
from experiments.studies.data import DataPlan
from experiments.studies.fit.tasks import FIT, FitSummary, fit_task
from experiments.studies.pe import study as pe
from orchestrator import Runner, Task


@dataclass(frozen=True)
class FitPlan:
    """A fit's settings, where its data come from, and whether ln Z is checked by a looser cut."""

    settings: FitSettings
    data: DataPlan
    check_looser: bool = False


def plan(config: Config) -> FitPlan:
    """Fit the user's files or, without any, a simulation."""
    settings = fit_settings(config)
    return FitPlan(settings, DataPlan.of(config, settings.model), bool(config.cut.check_looser))


async def fitted_data(plan: FitPlan, runner: Runner) -> tuple[Task, Task]:
    """The tasks of the events and of the injections. A simulation's truth passes the cut."""
    if isinstance(source := plan.data.source, SimulationPlan):
        return await passing_data(source, plan.settings.cut, runner)
    return await plan.data.tasks(runner)


async def run(plan: FitPlan, runner: Runner) -> Task:
    """The fit, on the tasks that supply its data."""
    events, injections = await fitted_data(plan, runner)
    summary = FitSummary(plan.settings)
    if not plan.check_looser:
        return fit_task(summary, events, injections)
    looser = FIT(looser_settings(plan.settings), events=events, injections=injections)
    return fit_task(summary, events, injections, looser=looser)


def headline(scalars: dict[str, Any]) -> str:
    """What was fitted, the evidence and the sampler's verdict."""
    fit = {name.removeprefix("diagnostics/"): value for name, value in scalars.items()}
    if "summary/pe_method" in scalars:
        fitted = pe.headline(scalars)
        if "summary/drawn" in scalars:
            fitted += (
                f"; {scalars['summary/samples_per_event']} samples an event and "
                f"{scalars['summary/drawn']} injections"
            )
        fitted += "\n "
    else:
        # Runs of release 0.1.0 have no count.
        fitted = f"{fit['event_count']:.0f} events:" if "event_count" in fit else "a fit:"
    if not fit["converged"]:
        return f"{fitted} NOT CONVERGED: {fit['problems']}"
    return (
        f"{fitted} ln Z = {fit['ln_evidence']:.2f} +- {fit['ln_evidence_error']:.2f}, "
        f"{fit['effective_samples']:.0f} effective samples"
    )


def table(tree: xr.DataTree) -> str:
    """Each hyperparameter's median and 90% interval."""
    lines = [f"{'':12}{'5%':>10}{'median':>10}{'95%':>10}"]
    for name, draws in sorted(tree["posterior"].data_vars.items()):
        cells = "".join(f"{value:10.3g}" for value in np.quantile(draws, [0.05, 0.5, 0.95]))
        lines.append(f"{name:12}{cells}  {draws.attrs['long_name']}")
    return "\n".join(lines)
