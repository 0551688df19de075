"""Which sampler suits a posterior, and how many of its draws to keep."""

from experiments import sampler_defaults as defaults
from experiments.sampling.gradient.sampler import GradientSampler
from experiments.sampling.importance.adaptive import AdaptiveSampler
from experiments.sampling.target import Sampler

# Thinned to this many draws for each effective sample, chains keep nearly all of those.
_CHAIN_DRAWS_PER_EFFECTIVE_SAMPLE = 4


def suitable_sampler(dimensions: int) -> type[AdaptiveSampler | GradientSampler]:
    """Choose the class of sampler for a posterior of so many free numbers."""
    return GradientSampler if dimensions > defaults.MOST_IMPORTANCE_DIMENSIONS else AdaptiveSampler


def usual_draws(sampler: Sampler) -> int:
    """Give the number of equal-weight draws that hold a sampler's effective samples."""
    if isinstance(sampler, GradientSampler):
        return _CHAIN_DRAWS_PER_EFFECTIVE_SAMPLE * sampler.effective_samples
    return getattr(sampler, "effective_samples", defaults.EFFECTIVE_SAMPLES)
