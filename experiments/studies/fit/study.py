"""`study=fit`: one population fit."""

from dataclasses import dataclass

import numpy as np
import xarray as xr

from experiments.config import Config
from experiments.labels import element_labels
from experiments.population import FitSettings
from experiments.population.evidence import looser_settings
from experiments.reports.tables import text_table
from experiments.sampling import GradientSampler
from experiments.studies.common.fit_settings import fit_settings
from experiments.studies.common.mocks.plan import SimulationPlan
from experiments.studies.common.mocks.sizes import passing_data
from experiments.studies.data import DataPlan
from experiments.studies.fit.tasks import FIT, FitSummary, fit_task
from experiments.studies.pe import study as pe
from orchestrator import Runner, Scalars, Task

_QUANTILES = {"5%": 0.05, "median": 0.5, "95%": 0.95}
# The table shows an array's elements only up to this many. More are coefficients, which say
# less than the curves.
_MOST_ELEMENTS = 12


@dataclass(frozen=True)
class FitPlan:
    """One fit, as its config describes it.

    Attributes
    ----------
    settings
        The model, priors, cut, sampler and number of draws.
    data
        Where the events and the injections come from.
    check_looser
        Whether ln Z is also found under a looser cut.
    """

    settings: FitSettings
    data: DataPlan
    check_looser: bool = False


def plan(config: Config) -> FitPlan:
    """Fit the user's files or, without any, a simulation."""
    settings = fit_settings(config)
    return FitPlan(settings, DataPlan.of(config, settings.model), bool(config.cut.check_looser))


async def fitted_data(plan: FitPlan, runner: Runner) -> tuple[Task, Task]:
    """Give the tasks of the events and of the injections. A simulation's truth passes the cut."""
    if isinstance(source := plan.data.source, SimulationPlan):
        return await passing_data(source, plan.settings.cut, runner)
    return await plan.data.tasks(runner)


async def run(plan: FitPlan, runner: Runner) -> Task:
    """Give the task of the fit's result, on the tasks that sample it and supply its data."""
    events, injections = await fitted_data(plan, runner)
    summary = FitSummary(plan.settings)
    # The gradient sampler gives no evidence to check.
    if not plan.check_looser or isinstance(plan.settings.sampler, GradientSampler):
        return fit_task(summary, events, injections)
    looser = FIT(looser_settings(plan.settings), events=events, injections=injections)
    return fit_task(summary, events, injections, looser=looser)


def headline(scalars: Scalars) -> str:
    """State what was fitted, the evidence and the sampler's verdict."""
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
    if "chains" in fit:
        return (
            f"{fitted} {fit['effective_samples']:.0f} effective samples, R-hat {fit['r_hat']:.3f}, "
            f"{fit['divergences']} divergences; the gradient sampler gives no ln Z"
        )
    return (
        f"{fitted} ln Z = {fit['ln_evidence']:.2f} +- {fit['ln_evidence_error']:.2f}, "
        f"{fit['effective_samples']:.0f} effective samples"
    )


def table(tree: xr.DataTree) -> str:
    """List each hyperparameter's median and 90% interval, and those of an array's elements."""
    rows = []
    for name, variable in sorted(tree["posterior"].data_vars.items()):
        labels = element_labels(str(name), variable.shape[2:])
        if len(labels) > _MOST_ELEMENTS:
            meaning = f"{variable.attrs['long_name']}: {len(labels)} elements"
            rows.append({"parameter": f"{name}[...]", "meaning": meaning})
            continue
        draws = variable.values.reshape(-1, len(labels))
        for label, values in zip(labels, draws.T, strict=True):
            rows.append(_row(label, values, variable.attrs["long_name"]))
    for name, draws in tree["maps"].data_vars.items() if "maps" in tree.children else ():
        if draws.dims == ("draw",):
            rows.append(_row(str(name), draws.values, draws.attrs["long_name"]))
    return text_table(rows, left=["parameter", "meaning"])


def _row(label: str, draws: np.ndarray, meaning: str) -> dict[str, str]:
    cells = {key: f"{np.quantile(draws, level):.3g}" for key, level in _QUANTILES.items()}
    return {"parameter": label, **cells, "meaning": meaning}
