"""The estimated cost of one population fit, for `dry_run=true`."""

from experiments.population import FitSettings
from experiments.sampling import AdaptiveSampler, DynestySampler
from experiments.studies.common.costs import DRAW_BYTES, likelihood_cost, total
from orchestrator import Cost

# gwpopulation takes about this many times as long for a point.
_GWPOPULATION_SLOWDOWN = 40


def fit_cost(settings: FitSettings, events: Cost, injections: Cost, share: float = 1) -> Cost:
    """Estimate a fit from the prior, of a `share` of the events and of the injections."""
    dimensions = settings.priors.dimensions
    calls = 220.0 * dimensions**2
    if isinstance(sampler := settings.sampler, DynestySampler):
        calls = 7.5 * dimensions * sampler.live_points * sampler.accepted_steps
    elif isinstance(sampler, AdaptiveSampler):
        calls += 2 * sampler.effective_samples
    rows = share * total("rows", events, injections)
    if settings.likelihood == "gwpopulation":
        rows *= _GWPOPULATION_SLOWDOWN
    return likelihood_cost(3 + dimensions, calls, rows, settings.draws * DRAW_BYTES + 1e6)
