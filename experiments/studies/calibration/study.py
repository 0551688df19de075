"""`study=calibration`: simulate and fit many populations, for a P-P test of the whole chain."""

import asyncio
from dataclasses import dataclass, replace

import xarray as xr

from experiments.config import Config
from experiments.errors import InputError, require_at_least, require_at_most
from experiments.population import FitSettings
from experiments.population.recovery import calibration_tree
from experiments.reports.tables import text_table
from experiments.seeding import stream
from experiments.simulation.sources import Point, Population
from experiments.studies.common.costs import copying_cost
from experiments.studies.common.fit_settings import fit_settings
from experiments.studies.common.mocks.plan import SimulationPlan
from experiments.studies.fit.tasks import FitSummary, fit_task
from orchestrator import Runner, Scalars, Task, TaskType


@dataclass(frozen=True)
class CalibrationSummary:
    """What the P-P test needs to know beside its fits.

    Attributes
    ----------
    free
        The hyperparameters that the priors do not fix.
    pe_method
        How the events' samples were made.
    events_per_catalog
        The size of each catalog.
    """

    free: tuple[str, ...]
    pe_method: str
    events_per_catalog: int


def _summarise(config: CalibrationSummary, fits: list[xr.DataTree]) -> xr.DataTree:
    return calibration_tree(config.free, config.pe_method, config.events_per_catalog, fits)


CALIBRATION = TaskType("calibration", 1, _summarise, lazy_inputs=True, estimate=copying_cost)


@dataclass(frozen=True)
class CalibrationPlan:
    """A calibration, as its config describes it.

    Attributes
    ----------
    settings
        The settings of every fit.
    simulations
        The simulation of each catalog.
    truths
        The hyperparameters of each catalog.
    size
        The number of events in each.
    """

    settings: FitSettings
    simulations: tuple[SimulationPlan, ...]
    truths: tuple[Point, ...]
    size: int


def plan(config: Config) -> CalibrationPlan:
    """Draw each catalog's population from the prior of the fits."""
    if config.data.is_given:
        raise InputError("study=calibration simulates its catalogs, and takes no data files")
    if config.catalog.size is None:
        raise InputError("study=calibration needs a catalog.size")
    require_at_least("calibration", config.calibration, catalogs=2)
    require_at_most("calibration", config.calibration, catalogs=10_000)
    settings = fit_settings(config)
    shared = SimulationPlan.of(config)
    if not settings.priors.dimensions:
        raise InputError("model.priors fixes every parameter, so there is nothing to calibrate")
    count = config.calibration.catalogs
    seed = config.catalog.seed
    simulations = []
    truths = []
    simulated = shared.observed.population
    assert isinstance(simulated, Population), "a calibration reads no truth"
    points = settings.priors.draw(settings.model, stream(seed, "calibration"), count)
    for index in range(count):
        point = {name: values[index].tolist() for name, values in points.items()}
        population = replace(simulated, point=point)
        truths.append(point)
        own_seed = int(stream(seed, "calibration catalog", index).integers(2**53))
        observed = replace(shared.observed, population=population, seed=own_seed)
        simulations.append(replace(shared, observed=observed))
    return CalibrationPlan(settings, tuple(simulations), tuple(truths), config.catalog.size)


async def run(plan: CalibrationPlan, runner: Runner) -> Task:
    """Simulate and fit each catalog, with one injection campaign for all, and test the ranks."""
    injections = await plan.simulations[0].injections(runner)
    fits = []
    catalogs = await asyncio.gather(*(each.events(runner) for each in plan.simulations))
    for simulation, truth, events in zip(plan.simulations, plan.truths, catalogs, strict=True):
        observed = simulation.observed
        seed = int(stream(plan.settings.seed, "calibration fit", observed.seed).integers(2**53))
        summary = FitSummary(replace(plan.settings, seed=seed), truth)
        fits.append(fit_task(summary, events, injections))
    free = plan.settings.priors.free
    shared = plan.simulations[0].config
    return CALIBRATION(CalibrationSummary(free, shared.pe.kind, plan.size), fits=fits)


def headline(scalars: Scalars) -> str:
    """State the verdict of the P-P test."""
    one = {name.removeprefix("summary/"): value for name, value in scalars.items()}
    text = (
        f"the P-P test of {one['catalogs']} catalogs of {one['events_per_catalog']} events with "
        f"{one['pe_method']} PE {'passes' if one['passed'] else 'FAILS'}: p = "
        f"{one['p_value_ranks']:.2g} for the ranks, and {one['p_value_coverage']:.2g} for the "
        f"{one['coverage']:.1%} of 90% intervals that hold the truth"
    )
    if one["cut_catalogs"]:
        text += f". The cut excludes the truth in {one['cut_catalogs']}; narrow the priors"
    if one["unconverged"]:
        return f"NOT CONVERGED: {one['unconverged']} of the fits; {text}"
    return text


def table(tree: xr.DataTree) -> str:
    """List each parameter's p-value."""
    values = tree["summary"].to_dataset()["p_value"]
    pairs = zip(values["parameter"].values, values.values, strict=True)
    rows = [{"": str(name), "p": f"{value:.3f}"} for name, value in pairs]
    largest = float(tree["truth"]["variance"].max())
    note = f"The variance of ln L at the truth is at most {largest:.2g}."
    return f"{text_table(rows, left=[''])}\n{note}"
