"""Samplers of likelihoods on the unit cube. They know no physics."""

from experiments.sampling.importance.adaptive import AdaptiveSampler
from experiments.sampling.nested.dynesty_sampler import DynestySampler
from experiments.sampling.target import (
    Checkpointer,
    Evaluation,
    NoSupportError,
    Posterior,
    Sampler,
    Target,
)

#: Samplers by the `kind` that their YAML file names.
SAMPLERS: dict[str, type[Sampler]] = {
    sampler.kind: sampler for sampler in (AdaptiveSampler, DynestySampler)
}

__all__ = [
    "SAMPLERS",
    "AdaptiveSampler",
    "Checkpointer",
    "DynestySampler",
    "Evaluation",
    "NoSupportError",
    "Posterior",
    "Sampler",
    "Target",
]

Checkpoint = Checkpointer  # LEAD: remove
