"""What the threshold study's tasks are expected to cost on one core, for `dry_run=true`.

The constants are round figures from docs/benchmarks.md.
"""

import json

import numpy as np

from experiments.population.thresholds.selection import Selection
from experiments.population.thresholds.stages import plan_stages
from experiments.simulation.defaults import SNR_THRESHOLD
from experiments.studies.common import fit_costs
from experiments.studies.common.costs import COUNT_SLOPE, likelihood_cost, total
from experiments.studies.threshold.task_configs import (
    NeedAtPoint,
    SelectedFit,
    SelectedSummary,
    StagePilot,
    StagePlanning,
    StudySummary,
)
from orchestrator import Cost

_CALLS_PER_DIMENSION = 300


def stages_cost(planning: StagePlanning, events: Cost, **_: Cost) -> Cost:
    """Guess the stages of a typical catalog. False-alarm rates do not thin one out by much."""
    levels = planning.thresholds.levels
    count = int(events.facts["events"])
    loudness = np.full(count, np.inf)
    if planning.thresholds.statistic == "snr":
        loudness = min(levels) * ((np.arange(count) + 0.5) / count) ** (1 / COUNT_SLOPE)
    counts = [int((loudness > level).sum()) for level in planning.of_subsets.levels]
    plan = {"stages": plan_stages(loudness, levels), "subset_counts": counts}
    return Cost(0.3, scalars={name: json.dumps(value) for name, value in plan.items()})


def _share(selection: Selection, events: Cost) -> float:
    if selection.subset:
        return min(selection.subset.size / events.facts["events"], 1)
    if selection.statistic == "far":
        return 1
    return min((selection.level / SNR_THRESHOLD) ** COUNT_SLOPE, 1)


def pilot_cost(pilot: StagePilot, events: Cost, injections: Cost, wider: Cost) -> Cost:
    """Estimate the pilot run of a stage."""
    rows = _share(pilot.selection, events) * total("rows", events, injections)
    return likelihood_cost(4, _CALLS_PER_DIMENSION * pilot.inference.priors.dimensions, rows, 1e6)


def fit_cost(fit: SelectedFit, events: Cost, injections: Cost, **_: Cost) -> Cost:
    """Estimate the sampling of one selection, from the prior or from a pilot run."""
    share = _share(fit.selection, events)
    from_prior = fit_costs.sampling_cost(fit.settings, events, injections, share)
    if fit.refiner is None:
        return from_prior
    dimensions = fit.settings.priors.dimensions
    calls = _CALLS_PER_DIMENSION * dimensions + 3 * fit.refiner.effective_samples
    return likelihood_cost(6, calls, share * total("rows", events, injections), from_prior.size)


def summary_cost(summary: SelectedSummary, events: Cost, injections: Cost, weighted: Cost) -> Cost:
    """Estimate the summary of one selection's posterior."""
    share = _share(summary.selection, events)
    return fit_costs.summary_cost(summary.settings, events, injections, share)


def need_cost(need: NeedAtPoint, injections: Cost, **_: object) -> Cost:
    """Estimate the search for the fewest injections."""
    return Cost(2 + 5e-6 * injections.facts["rows"])


def study_cost(summary: StudySummary, /, **_: object) -> Cost:
    """Estimate the joining of all fits."""
    return Cost(8, 1e7)
