"""The sample covariances of mock catalogs, which are all that the estimates need.

The noise is never drawn event by event: given the rest, its effect on a covariance is exactly
a noncentral Wishart draw. A Gaussian population without a bias needs no events at all.
"""

from collections.abc import Hashable, Iterator, Sequence
from math import ceil, exp, lgamma, prod
from typing import NamedTuple

import numpy as np

from experiments.correlation.bias import Bias, checked_shifts
from experiments.correlation.configuration import Configuration, correlation_factor
from experiments.shares import CREDIBLE_SIGMAS

# Events drawn at once, which then stay in the processor's cache.
_CHUNK_EVENTS = 2**15
# The rows and columns of the three distinct entries of a symmetric 2 x 2 matrix.
_ENTRIES = ((0, 0), (0, 1), (1, 1))


class MockCovariances(NamedTuple):
    """The mock catalogs of one configuration.

    Attributes
    ----------
    covariances
        C11, C12 and C22 with divisor N, shaped (3, catalog).
    significant_bias_fraction
        The share of all their events whose bias reaches beyond the noise's 90% interval.
    """

    covariances: np.ndarray
    significant_bias_fraction: float


def needs_events(configuration: Configuration, own_bias: bool) -> bool:
    """Tell whether every event must be drawn, so that the cost grows with a catalog's size.

    Parameters
    ----------
    configuration
        The model.
    own_bias
        Whether a user's function replaces the built-in bias.
    """
    biased = own_bias or bool(configuration.phi or configuration.phi_width)
    return biased or configuration.population != "gaussian"


def shared_draws(configuration: Configuration) -> Hashable:
    """Give a value that is equal for the configurations that use the same random numbers."""
    return (
        configuration.catalog_size,
        configuration.rho_true,
        configuration.population,
        configuration.shape,
        bool(configuration.phi_width),
        needs_events(configuration, own_bias=False),
    )


def draw_covariances(
    group: Sequence[Configuration], rng: np.random.Generator, count: int, bias: Bias | None = None
) -> Iterator[MockCovariances]:
    """Draw the sample covariances of mock catalogs.

    Parameters
    ----------
    group
        Configurations with equal `shared_draws`. Each gets the numbers that it would get alone.
    rng
        The source of the random numbers.
    count
        The number of catalogs for each configuration.
    bias
        A function in place of the built-in bias, phi theta_1 theta_2.

    Returns
    -------
    iterator of MockCovariances
        One for each configuration, in order.
    """
    if needs_events(group[0], bias is not None):
        return _from_events(group, rng, count, bias)
    return _from_wishart(group, rng, count)


def _from_wishart(
    group: Sequence[Configuration], rng: np.random.Generator, count: int
) -> Iterator[MockCovariances]:
    """For Gaussian measurements, N C is Wishart with N - 1 degrees of freedom."""
    size = group[0].catalog_size
    population = correlation_factor(group[0].rho_true)
    wishart = _bartlett(rng, size - 1, count)
    for configuration in group:
        noise = configuration.noise_factor
        factor = np.linalg.cholesky(population @ population.T + noise @ noise.T)
        yield MockCovariances(_times_transpose(_multiply(factor, wishart)) / size, 0.0)


def _from_events(
    group: Sequence[Configuration], rng: np.random.Generator, count: int, bias: Bias | None
) -> Iterator[MockCovariances]:
    """Draw the biased events, and then add the noise to their scatter matrices."""
    size = group[0].catalog_size
    scatters = np.empty((len(group), 3, count))
    significant = np.zeros(len(group), int)
    step = max(_CHUNK_EVENTS // size, 1)
    for start in range(0, count, step):
        shape = min(step, count - start), size
        for index, (events, hits) in enumerate(_biased_events(group, rng, shape, bias)):
            events -= np.einsum("icn->ic", events)[..., None] / np.float32(size)
            for entry, (row, column) in enumerate(_ENTRIES):
                products = np.vecdot(events[row], events[column])
                scatters[index, entry, start : start + step] = products
            significant[index] += hits

    # Two of the N - 1 directions that a covariance sees hold the events; the rest only noise.
    normals = rng.standard_normal((2, 2, count))
    wishart = _bartlett(rng, size - 3, count)
    for configuration, scatter, hits in zip(group, scatters, significant.tolist(), strict=True):
        noise = configuration.noise_factor
        with_events = _cholesky(scatter) + _multiply(noise, normals)
        total = _times_transpose(with_events) + _times_transpose(_multiply(noise, wishart))
        yield MockCovariances(total / size, hits / (count * size))


def _bartlett(rng: np.random.Generator, freedom: int, count: int) -> np.ndarray:
    """Draw triangular T, shaped (2, 2, count), whose T T' is Wishart with the unit scale matrix.

    This is Bartlett's decomposition.
    """
    factors = np.zeros((2, 2, count))
    for index in range(min(freedom, 2)):
        factors[index, index] = np.sqrt(rng.chisquare(freedom - index, count))
    if freedom:
        factors[1, 0] = rng.standard_normal(count)
    return factors


def _cholesky(entries: np.ndarray) -> np.ndarray:
    """Factor symmetric matrices, given as their three entries, into (2, 2, count)."""
    first = np.sqrt(entries[0])
    cross = entries[1] / first
    second = np.sqrt(np.maximum(entries[2] - cross**2, 0))
    return np.array([[first, np.zeros_like(first)], [cross, second]])


def _multiply(factor: np.ndarray, matrices: np.ndarray) -> np.ndarray:
    """Multiply matrices, shaped (2, 2, count), by one matrix from the left."""
    return np.tensordot(factor, matrices, 1)


def _times_transpose(matrices: np.ndarray) -> np.ndarray:
    """Compute the three distinct entries of M M'."""
    (a, b), (c, d) = matrices
    return np.array([a * a + b * b, a * c + b * d, c * c + d * d])


def _biased_events(
    group: Sequence[Configuration],
    rng: np.random.Generator,
    shape: tuple[int, int],
    bias: Bias | None,
) -> Iterator[tuple[np.ndarray, int]]:
    """Yield true values plus biases, shaped (2, catalog, event), and how many are significant."""
    truths = _standard_draws(group[0], rng, (2, *shape))
    if group[0].rho_true:
        along, across = correlation_factor(group[0].rho_true)[1].tolist()
        truths[1] = along * truths[0] + across * truths[1]
    phi_normals = _normals(rng, shape) if group[0].phi_width else 0.0
    products = truths[0] * truths[1]
    for configuration in group:
        phi: float | np.ndarray = configuration.phi + configuration.phi_width * phi_normals
        if configuration.phi_modulus:
            phi = np.abs(phi)
        limits = CREDIBLE_SIGMAS * configuration.widths
        if bias is None:
            shifts = phi * products
            significant = np.abs(shifts) > float(limits.min())
        else:
            shifts = checked_shifts(bias, truths.astype(float), np.full(shape, phi, float))
            significant = (np.abs(shifts) > limits[:, None, None]).any(axis=0)
        yield truths + shifts, int(np.count_nonzero(significant))


def _normals(rng: np.random.Generator, shape: tuple[int, ...]) -> np.ndarray:
    """Box-Muller on 32 random bits a value, which is three times as quick as NumPy's float32."""
    size = prod(shape)
    bits = rng.bit_generator.random_raw(ceil(size / 2)).view(np.uint32)
    radii, angles = bits.reshape(2, -1).astype(np.float32)
    radii = np.sqrt(-2 * np.log((radii + 0.5) * 2.0**-32))
    angles *= 2 * np.pi * 2.0**-32
    return np.concatenate([radii * np.cos(angles), radii * np.sin(angles)])[:size].reshape(shape)


def _standard_draws(
    configuration: Configuration, rng: np.random.Generator, shape: tuple[int, ...]
) -> np.ndarray:
    """Draw independent float32 values of the population, with zero mean and unit variance."""
    if configuration.shape is None:
        return _normals(rng, shape)
    if configuration.population == "exponential_power":
        # p(x) ~ exp(-|x / scale|^kappa) is a scale mixture of uniforms.
        kappa = configuration.shape
        scale = exp((lgamma(1 / kappa) - lgamma(3 / kappa)) / 2)
        half_widths = rng.standard_gamma(1 + 1 / kappa, shape, np.float32) ** (1 / kappa)
        return scale * half_widths * (2 * rng.random(shape, np.float32) - 1)
    # A skew normal is the sum of a half-normal and a normal.
    alpha = configuration.shape
    delta = alpha / (1 + alpha**2) ** 0.5
    mean = delta * (2 / np.pi) ** 0.5
    skewed = delta * np.abs(_normals(rng, shape)) + _normals(rng, shape) / (1 + alpha**2) ** 0.5
    return (skewed - mean) / (1 - mean**2) ** 0.5
