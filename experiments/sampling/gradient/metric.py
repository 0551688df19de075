"""A linear change of variables in which the posterior is nearly a unit normal.

The data constrain only a few directions; in all others the posterior is the prior, a unit normal
already. Those directions are where the gradient of ln L varies (Zahm et al., arXiv:1807.03712).
"""

from typing import NamedTuple

import numpy as np

from experiments.sampling.checkpoints import storable

# Each direction costs two products in every leapfrog step. A catalog constrains fewer than this.
_MOST_DIRECTIONS = 160
# A direction whose width the data change by under a tenth is left alone.
_LEAST_CURVATURE = 0.2


@storable
class Metric(NamedTuple):
    """The map x + (x U) S U^T, from the scaled space to displacements in the normal space.

    Attributes
    ----------
    directions
        U, the orthonormal directions that are scaled, as columns.
    scaling
        S, which is the map within those directions less the identity.
    widest
        The posterior's largest standard deviation in the scaled space.
    """

    directions: np.ndarray
    scaling: np.ndarray
    widest: float

    @classmethod
    def identity(cls, dimensions: int) -> "Metric":
        """Make the metric of the prior, in so many `dimensions`."""
        rank = min(dimensions, _MOST_DIRECTIONS)
        return cls(np.zeros((dimensions, rank)), np.zeros((rank, rank)), 1.0)

    @classmethod
    def learn(cls, positions: np.ndarray, gradients: np.ndarray) -> "Metric":
        """Estimate the metric from posterior draws.

        For a normal posterior, a direction in which ln L has the curvature h has the variance

        1 / (1 + h), and its gradient has the variance h^2 / (1 + h). Where the posterior is wider

        than its curvature implies, as beside a wall, the geometric mean of the two is taken.

        Parameters
        ----------
        positions, gradients
            The draws, and the gradient of ln L at each, as (draw, dimension).
        """
        count, dimensions = positions.shape
        centred = (gradients - gradients.mean(axis=0)) / np.sqrt(count)
        _, singular_values, rows = np.linalg.svd(centred, full_matrices=False)
        variances = singular_values[:_MOST_DIRECTIONS] ** 2
        curvatures = (variances + np.sqrt(variances**2 + 4 * variances)) / 2
        curvatures = curvatures[curvatures > _LEAST_CURVATURE]
        rank = curvatures.size
        metric = cls.identity(dimensions)
        if not rank:
            return metric

        directions = rows[:rank].T
        widths = 1 / np.sqrt(1 + curvatures)
        scaled = (positions - positions.mean(axis=0)) @ directions / widths
        # The curvature's own estimate counts as two draws for each direction, a judgement.
        covariance = (scaled.T @ scaled + 2 * rank * np.eye(rank)) / (count + 2 * rank)
        excesses, axes = np.linalg.eigh(covariance)
        # No distribution is narrower than its curvature implies, by the Cramer-Rao bound.
        factors = np.maximum(excesses, 1) ** 0.25
        metric.directions[:, :rank] = directions
        metric.scaling[:rank, :rank] = (axes * factors) @ axes.T * widths - np.eye(rank)
        return metric._replace(widest=float(factors.max()))
