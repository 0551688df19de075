"""Limits on Monte Carlo error, beyond which the likelihood is set to zero."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from experiments.errors import InputError, setting
from experiments.limits import DEFAULT_MAX_VARIANCE
from experiments.population.estimate import Estimate

# The effective injections that each event needs (Farr 2019, arXiv:1904.10879).
_INJECTIONS_PER_EVENT = 4
# This keeps the margin finite where the variance is zero, or rounds to just below it.
_LEAST_EXCESS = 1e-9


@dataclass(frozen=True)
class VarianceCut:
    """Keep the points where the variance of ln L is below `max_variance`."""

    kind: ClassVar[str] = "variance"

    max_variance: float = DEFAULT_MAX_VARIANCE

    def __post_init__(self) -> None:
        if not self.max_variance > 0:
            name = setting(VarianceCut, "max_variance")
            raise InputError(f"{name} must be positive, got {self.max_variance}")

    def excess(self, estimate: Estimate, event_count: float) -> np.ndarray:
        """Give the Monte Carlo error as a multiple of its limit. A point passes below 1."""
        variance = estimate.variance
        # An infinite variance must fail even an infinite limit.
        xp = variance.__array_namespace__()
        return variance / xp.where(xp.isfinite(variance), self.max_variance, 1)


@dataclass(frozen=True)
class EffectiveSamplesCut:
    """With N events, keep the points where each has over N effective samples.

    The injections must have over 4 N.
    """

    kind: ClassVar[str] = "effective_samples"

    def excess(self, estimate: Estimate, event_count: float) -> np.ndarray:
        """Give the Monte Carlo error as a multiple of its limit. A point passes below 1."""
        fewest = estimate.effective_samples_events.__array_namespace__().minimum(
            estimate.effective_samples_events,
            estimate.effective_samples_selection / _INJECTIONS_PER_EVENT,
        )
        with np.errstate(divide="ignore"):
            return event_count / fewest


@dataclass(frozen=True)
class LooserCut:
    """Another `cut`, with `factor` times as much Monte Carlo error allowed."""

    kind: ClassVar[str] = "looser"

    cut: "Cut"
    factor: float

    def excess(self, estimate: Estimate, event_count: float) -> np.ndarray:
        """Give the Monte Carlo error as a multiple of its limit. A point passes below 1."""
        return self.cut.excess(estimate, event_count) / self.factor


Cut = VarianceCut | EffectiveSamplesCut | LooserCut

#: The cuts that a user can choose, by their `kind`.
CUTS: dict[str, type[Cut]] = {
    VarianceCut.kind: VarianceCut,
    EffectiveSamplesCut.kind: EffectiveSamplesCut,
}


def margin(cut: Cut, estimate: Estimate, event_count: float) -> np.ndarray:
    """Give the logarithm of a cut's `excess`, which a sampler can follow to the cut's edge.

    Parameters
    ----------
    cut
        The limit on Monte Carlo error.
    estimate
        The likelihood at some points.
    event_count
        The number of events in the catalog, copies included.

    Returns
    -------
    numpy.ndarray
        A smooth function of the point, which is negative where it passes.
    """
    excess = cut.excess(estimate, event_count)
    xp = excess.__array_namespace__()
    return xp.log(xp.maximum(excess, _LEAST_EXCESS))
