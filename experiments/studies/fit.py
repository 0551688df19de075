"""`study=fit`: one population fit."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import xarray as xr

from experiments.config import Config
from experiments.population import FitSettings, fit_population
from experiments.sampling import Checkpoint
from experiments.studies import pe
from experiments.studies.data import DataPlan, as_tables
from experiments.studies.settings import fit_settings
from orchestrator import Runner, Task, TaskType


def _fit_simulated(
    settings: FitSettings, catalog: xr.DataTree, injections: xr.DataTree, checkpoint: Checkpoint
) -> xr.DataTree:
    tables = as_tables(settings.model.columns, catalog, injections)
    tree = fit_population(settings, *tables, checkpoint)
    summary, failures = catalog["summary"].to_dataset(), "waveform_failures"
    both = summary[failures].copy(data=summary[failures] + injections["summary"][failures])
    tree["summary"] = summary.assign({failures: both})
    return tree


FIT = TaskType("fit", 4, fit_population, resource="gpu", resumable=True)
FIT_SIMULATED = replace(FIT, name="fit_simulated", function=_fit_simulated)


@dataclass(frozen=True)
class FitPlan:
    """A fit's settings, and where its data come from."""

    settings: FitSettings
    data: DataPlan


def plan(config: Config) -> FitPlan:
    """Fit the user's files or, without any, a simulation."""
    settings = fit_settings(config)
    return FitPlan(settings, DataPlan.of(config, settings.model))


async def run(plan: FitPlan, runner: Runner) -> Task:
    """The fit, on the tasks that supply its data."""
    task_type = FIT_SIMULATED if plan.data.simulated else FIT
    return task_type(plan.settings, *await plan.data.tasks(runner))


def headline(scalars: dict[str, Any]) -> str:
    """The evidence, the sampler's verdict and the bite of the cut."""
    fit = {name.removeprefix("diagnostics/"): value for name, value in scalars.items()}
    if not fit["converged"]:
        return f"NOT CONVERGED: {fit['problems']}. Raise sampler.max_calls"
    simulated = f"on {pe.headline(scalars)}\n  " if "summary/pe_method" in scalars else ""
    # Runs of release 0.1.0 have no E.
    error = f"; E = {fit['error_statistic']:.2g} bit" if "error_statistic" in fit else ""
    return (
        f"{simulated}ln Z = {fit['ln_evidence']:.2f} +- {fit['ln_evidence_error']:.2f}, "
        f"{fit['effective_samples']:.0f} effective samples; a 10% tighter cut would remove "
        f"{fit['cut_edge_fraction']:.0%} of the posterior{error}"
    )


def table(tree: xr.DataTree) -> str:
    """Each hyperparameter's median and 90% interval."""
    lines = [f"{'':12}{'5%':>10}{'median':>10}{'95%':>10}"]
    for name, draws in sorted(tree["posterior"].data_vars.items()):
        cells = "".join(f"{value:10.3g}" for value in np.quantile(draws, [0.05, 0.5, 0.95]))
        lines.append(f"{name:12}{cells}  {draws.attrs['long_name']}")
    return "\n".join(lines)
