"""Mixtures of Student-t distributions, and their fit to weighted points in the normal space."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.special import gammaln

from experiments.sampling.checkpoints import storable
from experiments.sampling.weights import effective_size, resample

# The degrees of freedom of a fitted component (tuned). Tails heavier than a normal's keep the
# weights from growing where the fit is too narrow.
_FREEDOM = 12.0
# With this many degrees of freedom, a Student-t distribution is as good as normal.
_NORMAL_FREEDOM = 1e6
# How many effective samples a component needs, and the fewest points for any fit (both tuned).
_SAMPLES_PER_COMPONENT_AND_DIMENSION = 6
_FEWEST_POINTS_PER_DIMENSION = 4
# These limit the time of a fit. A proposal need not be the best fit, so convergence is not tested.
_MOST_COMPONENTS = 8
_MOST_FITTED_SAMPLES = 4000
_ITERATIONS = 25
# Two defensive components, with tuned shares. With the prior as one, no weight exceeds
# L / _PRIOR_SHARE. The other has the overall covariance, and the heaviest tails of finite variance.
_PRIOR_SHARE = 0.02
_WIDE_SHARE = 0.08
_WIDE_FREEDOM = 3.0
# The position of the wide component in a fitted mixture.
_WIDE = -2


def ln_prior(points: np.ndarray) -> np.ndarray:
    """Compute the log density of the prior in the normal space, which is a unit normal."""
    return -0.5 * (np.einsum("nd,nd->n", points, points) + points.shape[1] * np.log(2 * np.pi))


def _logsumexp(ln_terms: np.ndarray) -> np.ndarray:
    """Sum over the first axis, several times faster than SciPy's general function."""
    largest = ln_terms.max(axis=0)
    return largest + np.log(np.exp(ln_terms - largest).sum(axis=0))


@storable
@dataclass(frozen=True)
class StudentMixture:
    """A mixture of multivariate Student-t distributions.

    Attributes
    ----------
    shares
        The probability of each component.
    means
        Shaped (component, dimension).
    factors
        The Cholesky factor of each scale matrix, shaped (component, dimension, dimension).
    freedoms
        The degrees of freedom of each component.
    """

    shares: np.ndarray
    means: np.ndarray
    factors: np.ndarray
    freedoms: np.ndarray

    @classmethod
    def prior(cls, dimensions: int) -> "StudentMixture":
        """Make the unit normal."""
        means = np.zeros((1, dimensions))
        return cls(np.ones(1), means, np.eye(dimensions)[None], np.array([_NORMAL_FREEDOM]))

    def draw(self, rng: np.random.Generator, size: int) -> np.ndarray:
        """Draw `size` independent points, shaped (point, dimension)."""
        components = rng.choice(self.shares.size, size, p=self.shares)
        freedoms = self.freedoms[components]
        points = rng.standard_normal((size, self.means.shape[1]))
        points *= np.sqrt(freedoms / rng.chisquare(freedoms))[:, None]
        for index, (mean, factor) in enumerate(zip(self.means, self.factors, strict=True)):
            rows = components == index
            points[rows] = mean + points[rows] @ factor.T
        return points

    def ln_components(self, points: np.ndarray) -> np.ndarray:
        """Compute ln(share x density) of each component, shaped (component, point)."""
        dimensions = points.shape[1]
        distances = np.empty((self.shares.size, len(points)))
        for index, inverse in enumerate(np.linalg.inv(self.factors)):
            whitened = (points - self.means[index]) @ inverse.T
            distances[index] = np.einsum("nd,nd->n", whitened, whitened)
        power = (self.freedoms + dimensions) / 2
        ln_norms = (
            np.log(self.shares)
            + gammaln(power)
            - gammaln(self.freedoms / 2)
            - dimensions / 2 * np.log(np.pi * self.freedoms)
            - np.log(np.diagonal(self.factors, axis1=1, axis2=2)).sum(axis=1)
        )
        return ln_norms[:, None] - power[:, None] * np.log1p(distances / self.freedoms[:, None])

    def ln_density(self, points: np.ndarray) -> np.ndarray:
        """Compute the normalised log density at each point."""
        return _logsumexp(self.ln_components(points))


def blend(mixtures: Sequence[StudentMixture], shares: np.ndarray) -> StudentMixture:
    """Make one mixture that draws from each of several, with probabilities `shares`."""
    return StudentMixture(
        np.concatenate([share * part.shares for share, part in zip(shares, mixtures, strict=True)]),
        np.concatenate([part.means for part in mixtures]),
        np.concatenate([part.factors for part in mixtures]),
        np.concatenate([part.freedoms for part in mixtures]),
    )


def can_fit(points: int | np.integer, dimensions: int) -> bool:
    """Tell whether this many points of a weight above zero are enough to estimate a covariance."""
    return int(points) > _FEWEST_POINTS_PER_DIMENSION * dimensions


def fit_mixture(
    rng: np.random.Generator,
    points: np.ndarray,
    ln_weights: np.ndarray,
    like: StudentMixture | None = None,
) -> StudentMixture:
    """Fit a proposal to weighted points.

    Normal components are fitted by expectation maximisation, and are then given heavier tails.

    Parameters
    ----------
    rng
        The source of random numbers.
    points, ln_weights
        The points, shaped (point, dimension), and their log weights.
    like
        An earlier result of this function. Where the points are too few to show a shape, the
        covariances are drawn towards its overall covariance.

    Returns
    -------
    StudentMixture
        The fitted components, followed by a wide one and the prior.

    References
    ----------
    Hesterberg (1995), "Weighted average importance sampling and defensive mixture distributions",
    Technometrics 37, 185.
    """
    dimensions = points.shape[1]
    effective = effective_size(ln_weights)
    rows, copies = np.unique(resample(rng, ln_weights, _MOST_FITTED_SAMPLES), return_counts=True)
    points = points[rows]
    weights = copies / copies.sum()
    centre = weights @ points
    overall = (weights * (points - centre).T) @ (points - centre)
    overall += np.diag(1e-6 * np.diag(overall) + 1e-20)

    borrowed: np.ndarray | float = 0.0
    borrowed_share = 0.0
    if like is not None:
        # As under an inverse-Wishart prior that is worth one sample for each dimension.
        borrowed = like.factors[_WIDE] @ like.factors[_WIDE].T
        borrowed_share = dimensions / (dimensions + effective)
    overall += borrowed_share * (borrowed - overall)

    count = effective // (_SAMPLES_PER_COMPONENT_AND_DIMENSION * dimensions)
    membership = _first_membership(rng, points, weights, int(np.clip(count, 1, _MOST_COMPONENTS)))
    # The pooled covariance counts as two samples for each dimension in every component (tuned),
    # which keeps small components from collapsing.
    shrinkage = 2 * dimensions / effective
    for _ in range(_ITERATIONS):
        # Drop components with too few effective samples to estimate, but never all of them.
        kept = membership @ weights * effective >= min(dimensions, effective / len(membership)) / 2
        masses = membership[kept] * weights
        shares = masses.sum(axis=1)
        means = masses @ points / shares[:, None]
        offsets = points - means[:, None]
        scatters = (masses[:, :, None] * offsets).transpose(0, 2, 1) @ offsets
        pooled = scatters.sum(axis=0) + 1e-6 * overall
        covariances = (scatters + shrinkage * pooled) / (shares + shrinkage)[:, None, None]
        factors = np.linalg.cholesky(covariances + borrowed_share * (borrowed - covariances))
        normals = StudentMixture(shares, means, factors, np.full(shares.size, _NORMAL_FREEDOM))
        ln_components = normals.ln_components(points)
        membership = np.exp(ln_components - _logsumexp(ln_components))

    # Half of the draws are divided equally. That favours the small components in the tails, and at
    # worst doubles a weight.
    shares = (shares / shares.sum() + 1 / shares.size) / 2 * (1 - _PRIOR_SHARE - _WIDE_SHARE)
    return StudentMixture(
        np.append(shares, [_WIDE_SHARE, _PRIOR_SHARE]),
        np.vstack([means, centre, np.zeros(dimensions)]),
        np.concatenate([factors, [np.linalg.cholesky(overall), np.eye(dimensions)]]),
        np.append(np.full(shares.size, _FREEDOM), [_WIDE_FREEDOM, _NORMAL_FREEDOM]),
    )


def _first_membership(
    rng: np.random.Generator, points: np.ndarray, weights: np.ndarray, count: int
) -> np.ndarray:
    """Assign each point to the nearest of `count` centres, which k-means++ chooses."""
    distances: list[np.ndarray] = []
    chances = weights
    while len(distances) < count and chances.any():
        centre = points[rng.choice(len(points), p=chances / chances.sum())]
        distances.append(np.sum((points - centre) ** 2, axis=1))
        chances = weights * np.min(distances, axis=0)
    return np.eye(len(distances))[np.argmin(distances, axis=0)].T
