"""The two tasks of a fit: `fit` samples the posterior, and `fit_summary` makes the result.

A change that only the summary reads, such as the number of draws, therefore samples nothing again.
"""

from collections.abc import Mapping
from dataclasses import dataclass

import xarray as xr

from experiments.population.evidence import looser_evidence
from experiments.population.posterior import sample_posterior
from experiments.population.recovery import calibration_fit
from experiments.population.settings import FitSettings, SamplingSettings
from experiments.population.summary import summarise_fit
from experiments.sampling import Checkpointer
from experiments.studies.common import versions
from experiments.studies.common.fit_costs import sampling_cost, summary_cost
from experiments.studies.common.mocks.description import mock_nodes
from experiments.studies.data import Source, tables_for
from orchestrator import Cost, Task, TaskType


@dataclass(frozen=True)
class FitSummary:
    """What to make of a sampled posterior.

    Attributes
    ----------
    settings
        The settings of the fit.
    calibration_truth
        For one of a calibration's many fits, its true hyperparameters. The result then holds
        these, in place of the curves and the predictive check.
    """

    settings: FitSettings
    calibration_truth: Mapping[str, object] | None = None


def _sample(
    settings: SamplingSettings, events: Source, injections: Source, checkpoint: Checkpointer
) -> xr.Dataset:
    return sample_posterior(settings, *tables_for(settings.model, events, injections), checkpoint)


def _summarise(
    config: FitSummary,
    weighted: xr.Dataset,
    events: Source,
    injections: Source,
    looser: xr.Dataset | None = None,
) -> xr.DataTree:
    settings = config.settings
    tables = tables_for(settings.model, events, injections)
    if config.calibration_truth is not None:
        return calibration_fit(settings, weighted, *tables, config.calibration_truth)
    tree = summarise_fit(settings, weighted, *tables)
    for name, node in mock_nodes(settings.model, events, injections).items():
        tree[name] = node
    if looser is not None:
        tree["diagnostics"] = tree["diagnostics"].to_dataset().merge(looser_evidence(looser))
    return tree


def _summary_cost(config: FitSummary, events: Cost, injections: Cost, **_: Cost) -> Cost:
    return summary_cost(config.settings, events, injections)


FIT = TaskType(
    "fit",
    7,
    _sample,
    resource="gpu",
    resumable=True,
    estimate=sampling_cost,
    shared_code=versions.FITTING,
)
FIT_SUMMARY = TaskType(
    "fit_summary",
    1,
    _summarise,
    resource="gpu",
    estimate=_summary_cost,
    shared_code=versions.LIKELIHOOD,
)


def fit_task(config: FitSummary, events: Task, injections: Task, **more: Task) -> Task:
    """Make the task of a fit's result, on the task that samples its posterior.

    Parameters
    ----------
    config
        The settings of the fit and of its summary.
    events, injections
        The tasks that supply the catalog.
    **more
        Further inputs of the summary: `looser`, the same fit under a looser cut.
    """
    weighted = FIT(config.settings.sampling, events=events, injections=injections)
    return FIT_SUMMARY(config, weighted=weighted, events=events, injections=injections, **more)
