"""Samplers of any likelihood on the unit cube. They know no physics.

A likelihood and its prior are a `Target`. `AdaptiveSampler`, `DynestySampler` and
`GradientSampler` turn one into a `Posterior`. docs/samplers.md has an example.
"""

from experiments.sampling.checkpoints import Checkpointer
from experiments.sampling.gradient.sampler import GradientSampler
from experiments.sampling.importance.adaptive import AdaptiveSampler
from experiments.sampling.nested.dynesty_sampler import DynestySampler
from experiments.sampling.target import Evaluation, NoSupportError, Posterior, Sampler, Target

#: The samplers by their `kind`.
SAMPLERS: dict[str, type[Sampler]] = {
    sampler.kind: sampler for sampler in (AdaptiveSampler, DynestySampler, GradientSampler)
}

__all__ = [
    "SAMPLERS",
    "AdaptiveSampler",
    "Checkpointer",
    "DynestySampler",
    "Evaluation",
    "GradientSampler",
    "NoSupportError",
    "Posterior",
    "Sampler",
    "Target",
]
