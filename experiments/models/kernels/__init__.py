"""Quicker forms of the components' densities, for the likelihood's inner loop.

Nothing here is needed to understand a model or to write one: a component without a kernel is
evaluated through its `log_prob`. Every kernel is tested against the `log_prob` that it replaces.
"""

from experiments.models.kernels import combined, flexible, masses, own, redshift, spins
from experiments.models.kernels.base import Kernel, ProductKernel, kernel_of

__all__ = [
    "Kernel",
    "ProductKernel",
    "combined",
    "flexible",
    "kernel_of",
    "masses",
    "own",
    "redshift",
    "spins",
]
