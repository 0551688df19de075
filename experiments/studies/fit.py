"""`study=fit`: one population fit."""

from typing import Any

import numpy as np
import xarray as xr

from experiments.config import Config
from experiments.population import fit_population
from experiments.studies.inputs import input_tasks
from experiments.studies.settings import fit_settings
from orchestrator import Runner, Task, TaskType

FIT = TaskType("fit", 1, fit_population, resource="gpu", resumable=True)


def plan(config: Config) -> Task:
    """The fit, with the tasks that supply its data."""
    settings = fit_settings(config)
    return FIT(settings, *input_tasks(config, settings.model))


async def run(plan: Task, runner: Runner) -> Task:
    """Run the fit."""
    await runner.run(plan)
    return plan


def headline(scalars: dict[str, Any]) -> str:
    """The evidence, the sampler's verdict and the bite of the cut."""
    fit = {name.removeprefix("diagnostics/"): value for name, value in scalars.items()}
    if not fit["converged"]:
        return f"NOT CONVERGED: {fit['problems']}. Raise sampler.max_calls"
    return (
        f"ln Z = {fit['ln_evidence']:.2f} +- {fit['ln_evidence_error']:.2f}, "
        f"{fit['effective_samples']:.0f} effective samples; a 10% tighter cut would remove "
        f"{fit['cut_edge_fraction']:.0%} of the posterior"
    )


def table(tree: xr.DataTree) -> str:
    """Each hyperparameter's median and 90% interval."""
    lines = [f"{'':12}{'5%':>10}{'median':>10}{'95%':>10}"]
    for name, draws in sorted(tree["posterior"].data_vars.items()):
        cells = "".join(f"{value:10.3g}" for value in np.quantile(draws, [0.05, 0.5, 0.95]))
        lines.append(f"{name:12}{cells}  {draws.attrs['long_name']}")
    return "\n".join(lines)
