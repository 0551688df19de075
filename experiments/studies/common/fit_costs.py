"""The estimated cost of one population fit, for `dry_run=true`.

The constants are round figures from docs/benchmarks.md.
"""

from experiments.population.settings import FitSettings, SamplingSettings
from experiments.sampling import AdaptiveSampler, DynestySampler, GradientSampler
from experiments.studies.common.costs import DRAW_BYTES, likelihood_cost, total
from orchestrator import Cost

# gwpopulation takes about this many times as long for a point.
_GWPOPULATION_SLOWDOWN = 40
# The adaptive sampler's search takes this many calls, times the square of the dimensions.
_SEARCH_CALLS = 220.0
# Its final stage keeps about this many weighted points for each effective sample.
_POINTS_PER_EFFECTIVE_SAMPLE = 2
# dynesty takes this many calls for each dimension, live point and accepted step.
_DYNESTY_CALLS = 7.5
# The gradient sampler's work for each effective sample, as calls of a parametric model. The steps
# of a trajectory grow as the fourth root of the dimensions. It keeps this many draws for each.
_CALLS_PER_CHAIN_SAMPLE = 100
_POINTS_PER_CHAIN_SAMPLE = 12
# `DRAW_BYTES` allows for about this many numbers.
_NUMBERS_PER_DRAW = 20
# The error statistic and the predictive check cost about as much as this many calls.
_SUMMARY_CALLS = 1000


def _draw_size(dimensions: int) -> float:
    return DRAW_BYTES * max(dimensions / _NUMBERS_PER_DRAW, 1)


def sampling_cost(
    settings: SamplingSettings, events: Cost, injections: Cost, share: float = 1
) -> Cost:
    """Estimate the sampling of a posterior from the prior.

    Parameters
    ----------
    settings
        The priors, the sampler and the likelihood.
    events, injections
        The estimates of the tasks that supply the catalog.
    share
        The share of the catalog's rows that is fitted.
    """
    dimensions = settings.priors.dimensions
    sampler = settings.sampler
    calls = _SEARCH_CALLS * dimensions**2
    points = 0
    if isinstance(sampler, DynestySampler):
        calls = _DYNESTY_CALLS * dimensions * sampler.live_points * sampler.settings.accepted_steps
        points = dimensions * sampler.live_points
    elif isinstance(sampler, AdaptiveSampler):
        points = _POINTS_PER_EFFECTIVE_SAMPLE * sampler.effective_samples
        calls += points
    elif isinstance(sampler, GradientSampler):
        calls = _CALLS_PER_CHAIN_SAMPLE * sampler.effective_samples * dimensions**0.25
        points = _POINTS_PER_CHAIN_SAMPLE * sampler.effective_samples
    rows = share * total("rows", events, injections)
    if settings.likelihood == "gwpopulation":
        rows *= _GWPOPULATION_SLOWDOWN
    return likelihood_cost(1 + min(dimensions, 30), calls, rows, points * _draw_size(dimensions))


def summary_cost(settings: FitSettings, events: Cost, injections: Cost, share: float = 1) -> Cost:
    """Estimate the summary of a sampled posterior. The parameters are those of `sampling_cost`."""
    rows = share * total("rows", events, injections)
    return likelihood_cost(
        2, _SUMMARY_CALLS, rows, settings.draws * _draw_size(settings.priors.dimensions) + 1e6
    )
