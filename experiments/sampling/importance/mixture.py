"""Heavy-tailed mixture proposals, in the space where the prior is a unit normal."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.special import gammaln

from experiments.sampling.weights import effective_size, resample

_FREEDOM = 12.0
_MOST_COMPONENTS = 8
_SAMPLES_PER_COMPONENT_AND_DIMENSION = 6
_MOST_FITTED_SAMPLES = 4000
_ITERATIONS = 25
# Shares of two defensive components. The prior bounds every weight; a wide one covers the tails.
_PRIOR_SHARE, _WIDE_SHARE, _WIDE_FREEDOM = 0.02, 0.08, 3.0
_NORMAL_FREEDOM = 1e6


def ln_prior(points: np.ndarray) -> np.ndarray:
    """The unit normal density."""
    return -0.5 * (np.einsum("nd,nd->n", points, points) + points.shape[1] * np.log(2 * np.pi))


def ln_sum(ln_terms: np.ndarray) -> np.ndarray:
    """ln of the sum over the first axis, several times faster than SciPy's general version."""
    largest = ln_terms.max(axis=0)
    return largest + np.log(np.exp(ln_terms - largest).sum(axis=0))


@dataclass(frozen=True)
class StudentMixture:
    """Student-t components with shares, means, Cholesky factors and degrees of freedom."""

    shares: np.ndarray
    means: np.ndarray
    factors: np.ndarray
    freedoms: np.ndarray

    @classmethod
    def prior(cls, dimensions: int) -> "StudentMixture":
        """The unit normal."""
        means, factors = np.zeros((1, dimensions)), np.eye(dimensions)[None]
        return cls(np.ones(1), means, factors, np.array([_NORMAL_FREEDOM]))

    def draw(self, rng: np.random.Generator, size: int) -> np.ndarray:
        """Independent draws, in random order."""
        owners = rng.choice(self.shares.size, size, p=self.shares)
        points = rng.standard_normal((size, self.means.shape[1]))
        points *= np.sqrt(self.freedoms[owners] / rng.chisquare(self.freedoms[owners]))[:, None]
        for index, (mean, factor) in enumerate(zip(self.means, self.factors, strict=True)):
            rows = owners == index
            points[rows] = mean + points[rows] @ factor.T
        return points

    def ln_components(self, points: np.ndarray) -> np.ndarray:
        """ln(share x density), shaped (component, point)."""
        dimensions = points.shape[1]
        distances = np.empty((self.shares.size, len(points)))
        for index, inverse in enumerate(np.linalg.inv(self.factors)):
            white = (points - self.means[index]) @ inverse.T
            distances[index] = np.einsum("nd,nd->n", white, white)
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
        """The normalised log density."""
        return ln_sum(self.ln_components(points))


def blend(mixtures: Sequence[StudentMixture], shares: np.ndarray) -> StudentMixture:
    """One mixture that draws from each of several."""
    return StudentMixture(
        np.concatenate([share * part.shares for share, part in zip(shares, mixtures, strict=True)]),
        np.concatenate([part.means for part in mixtures]),
        np.concatenate([part.factors for part in mixtures]),
        np.concatenate([part.freedoms for part in mixtures]),
    )


def fit_mixture(
    rng: np.random.Generator,
    points: np.ndarray,
    ln_weights: np.ndarray,
    like: StudentMixture | None = None,
) -> StudentMixture:
    """Fit weighted points by expectation maximisation, and add the defensive components.

    Where the points are too few to show a shape, it is taken from the earlier fit `like`.
    """
    dimensions, effective = points.shape[1], effective_size(ln_weights)
    rows, copies = np.unique(resample(rng, ln_weights, _MOST_FITTED_SAMPLES), return_counts=True)
    points, weights = points[rows], copies / copies.sum()
    centre = weights @ points
    spread = (weights * (points - centre).T) @ (points - centre)
    spread += np.diag(1e-6 * np.diag(spread) + 1e-20)
    guess, trust = 0.0, 0.0
    if like is not None:
        guess, trust = like.factors[-2] @ like.factors[-2].T, dimensions / (dimensions + effective)
    spread += trust * (guess - spread)
    count = effective // (_SAMPLES_PER_COMPONENT_AND_DIMENSION * dimensions)
    membership = _first_membership(rng, points, weights, int(np.clip(count, 1, _MOST_COMPONENTS)))

    for _ in range(_ITERATIONS):
        # A component with fewer effective samples than dimensions cannot be estimated.
        kept = membership @ weights * effective >= min(dimensions, effective / len(membership)) / 2
        masses = membership[kept] * weights
        shares = masses.sum(axis=1)
        means = masses @ points / shares[:, None]
        offsets = points - means[:, None]
        scatters = (masses[:, :, None] * offsets).transpose(0, 2, 1) @ offsets
        # Shrinking towards the pooled covariance keeps small components from collapsing.
        pooled, pull = scatters.sum(axis=0) + 1e-6 * spread, 2 * dimensions / effective
        covariances = (scatters + pull * pooled) / (shares + pull)[:, None, None]
        factors = np.linalg.cholesky(covariances + trust * (guess - covariances))
        gaussians = StudentMixture(shares, means, factors, np.full(shares.size, _NORMAL_FREEDOM))
        ln_components = gaussians.ln_components(points)
        membership = np.exp(ln_components - ln_sum(ln_components))

    # Half of the share is spread evenly, which favours the small components in the tails.
    shares = (shares / shares.sum() + 1 / shares.size) / 2 * (1 - _PRIOR_SHARE - _WIDE_SHARE)
    return StudentMixture(
        np.append(shares, [_WIDE_SHARE, _PRIOR_SHARE]),
        np.vstack([means, centre, np.zeros(dimensions)]),
        np.concatenate([factors, [np.linalg.cholesky(spread), np.eye(dimensions)]]),
        np.append(np.full(shares.size, _FREEDOM), [_WIDE_FREEDOM, _NORMAL_FREEDOM]),
    )


def _first_membership(
    rng: np.random.Generator, points: np.ndarray, weights: np.ndarray, count: int
) -> np.ndarray:
    """Assign each point to the nearest of `count` well-separated seeds (k-means++)."""
    distances: list[np.ndarray] = []
    chances = weights
    while len(distances) < count and chances.any():
        seed = points[rng.choice(len(points), p=chances / chances.sum())]
        distances.append(np.sum((points - seed) ** 2, axis=1))
        chances = weights * np.min(distances, axis=0)
    return np.eye(len(distances))[np.argmin(distances, axis=0)].T


Mixture = StudentMixture  # LEAD: remove
