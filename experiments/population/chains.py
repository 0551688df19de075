"""A population's posterior as the gradient sampler sees it."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from experiments.population.approximation import ApproximateLikelihood
from experiments.population.curves import curve_draws
from experiments.sampling import Evaluation, Target

# Neighbouring points of a curve move together, so R-hat is found at this many of each.
_CURVE_POINTS = 60
# This bounds the memory of the intermediate arrays, which for pixels are large.
_POINTS_PER_PASS = 512


@dataclass(frozen=True)
class ChainTarget:
    """A `GradientTarget`, whose reported values are the population's curves.

    Attributes
    ----------
    exact
        The likelihood and the cut.
    approximation
        The same, for the gradients. It also holds the model and the priors.
    volume_times
        From an evaluation of `exact`, the sensitive volume-time at each point.
    """

    exact: Target
    approximation: ApproximateLikelihood
    volume_times: Callable[[Evaluation], np.ndarray]

    @property
    def dimensions(self) -> int:
        """The number of free parameters."""
        return self.exact.dimensions

    def allows(self, unit: np.ndarray) -> np.ndarray:
        """Tell which points the prior includes."""
        return self.exact.allows(unit)

    def evaluate(self, unit: np.ndarray) -> Evaluation:
        """Compute the exact likelihood."""
        return self.exact.evaluate(unit)

    @cached_property
    def edges(self) -> np.ndarray:
        """Whether each coordinate moves a hard edge."""
        return self.approximation.priors.edge_coordinates(self.approximation.model)

    def parameters(self, unit: np.ndarray) -> np.ndarray:
        """Give the hyperparameters, as (point, scalar). Only their ranks count, so float32 does."""
        model = self.approximation.model
        points = (self.approximation.priors.points(unit[rows]) for rows in _passes(len(unit)))
        return np.vstack([model.as_table(each).astype(np.float32) for each in points])

    def summaries(self, unit: np.ndarray, evaluation: Evaluation) -> np.ndarray:
        """Give the curves at the mean rate of each point, as (point, value)."""
        rates = self.approximation.event_multiplicities.sum() / self.volume_times(evaluation)
        parts = []
        for rows in _passes(len(unit)):
            draws = self.approximation.priors.points(unit[rows]) | {"rate": rates[rows]}
            curves = curve_draws(self.approximation.model, draws)
            parts.append(np.vstack([each[:: len(each) // _CURVE_POINTS] for _, each in curves]))
        return np.hstack(parts).T


def _passes(count: int) -> list[slice]:
    return [slice(start, start + _POINTS_PER_PASS) for start in range(0, count, _POINTS_PER_PASS)]
