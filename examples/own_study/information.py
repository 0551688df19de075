"""An example study: how the uncertainty on one parameter falls as a catalog grows."""

from dataclasses import dataclass

import numpy as np
import xarray as xr

from experiments.errors import InputError
from experiments.population import FitSettings, fit_population
from experiments.studies import fit
from experiments.studies.data import as_tables
from orchestrator import TaskType


@dataclass(frozen=True)
class FirstEvents:
    settings: FitSettings
    count: int


def fit_first_events(config, events, injections):
    events, injections = as_tables(config.settings.model.columns, events, injections)
    if config.count > events.sizes["event"]:
        raise InputError(f"params.counts holds {config.count}, more than there are events")
    samples = int(events["sample_count"][: config.count].sum())
    first = events.isel(event=slice(config.count), sample=slice(samples))
    return fit_population(config.settings, first, injections)


def summarise(params, *fits):
    widths = np.array([tree["posterior"][params["parameter"]].std() for tree in fits])
    converged = all(tree["diagnostics"]["converged"] for tree in fits)
    summary = xr.Dataset(
        {"width": ("count", widths), "last_width": widths[-1], "converged": converged},
        {"count": params["counts"]},
    )
    return xr.DataTree.from_dict({"summary": summary})


FIT = TaskType("fit_first_events", 1, fit_first_events, resource="gpu")
SUMMARY = TaskType("widths", 1, summarise)


def plan(config):
    return fit.plan(config), config.params


async def run(plan, runner):
    each, params = plan
    data = await each.data.tasks(runner)
    fits = [FIT(FirstEvents(each.settings, count), *data) for count in params["counts"]]
    return SUMMARY(params, *fits)


def headline(scalars):
    return f"the width falls to {scalars['summary/last_width']:.2g}"
