"""The sample covariances of mock catalogs, which are all that the estimates need.

The noise is never drawn event by event: given the rest, its effect on a covariance is exactly
a noncentral Wishart draw. A Gaussian population without a bias needs no events at all.
"""

from collections.abc import Callable, Hashable, Iterator, Sequence
from math import exp, lgamma, prod
from typing import Any

import numpy as np

from experiments.correlation.configuration import Configuration, correlation_factor
from experiments.correlation.estimates import CREDIBLE_SIGMAS
from experiments.errors import InputError

#: `(theta_1, theta_2, phi) -> (shift of theta_1, shift of theta_2)`, on arrays of one shape.
Bias = Callable[[np.ndarray, np.ndarray, np.ndarray], Any]

# Events drawn at once, which then stay in the processor's cache.
_CHUNK_EVENTS = 2**15


def needs_events(configuration: Configuration, own_bias: bool) -> bool:
    """Whether the cost grows with the size of a catalog."""
    biased = own_bias or bool(configuration.phi or configuration.phi_width)
    return biased or configuration.population != "gaussian"


def shared_draws(configuration: Configuration) -> Hashable:
    """Configurations for which this is equal can be drawn together."""
    c = configuration
    return (
        c.catalog_size,
        c.rho_true,
        c.population,
        c.shape,
        bool(c.phi_width),
        needs_events(c, False),
    )


def draw_covariances(
    group: Sequence[Configuration], rng: np.random.Generator, count: int, bias: Bias | None = None
) -> Iterator[tuple[np.ndarray, float]]:
    """C11, C12 and C22 with divisor N, shaped (3, count), and the share of significant biases.

    Each configuration of the group gets the numbers that it would get alone.
    """
    size = group[0].catalog_size
    if not needs_events(group[0], bias is not None):
        population, wishart = correlation_factor(group[0].rho_true), _bartlett(rng, size - 1, count)
        for noise in (configuration.noise_factor for configuration in group):
            factor = np.linalg.cholesky(population @ population.T + noise @ noise.T)
            yield _squared(_mixed(factor, wishart)) / size, 0.0
        return
    scatters, significant = np.empty((len(group), 3, count)), np.zeros(len(group), int)
    step = max(_CHUNK_EVENTS // size, 1)
    for start in range(0, count, step):
        shape = min(step, count - start), size
        for index, (events, hits) in enumerate(_events(group, rng, shape, bias)):
            events -= np.einsum("icn->ic", events)[..., None] / np.float32(size)
            for row, (first, second) in enumerate(((0, 0), (0, 1), (1, 1))):
                scatters[index, row, start : start + step] = np.vecdot(
                    events[first], events[second]
                )
            significant[index] += hits
    # Two of the N - 1 directions that a covariance sees hold the events; the rest only noise.
    normals, wishart = rng.standard_normal((2, 2, count)), _bartlett(rng, size - 3, count)
    for configuration, scatter, hits in zip(group, scatters, significant.tolist(), strict=True):
        root, noise = np.sqrt(scatter[0]), configuration.noise_factor
        cross = scatter[1] / root
        rest = np.sqrt(np.maximum(scatter[2] - cross**2, 0))
        along = np.array([[root, 0 * root], [cross, rest]]) + _mixed(noise, normals)
        yield (_squared(along) + _squared(_mixed(noise, wishart))) / size, hits / (count * size)


def _bartlett(rng: np.random.Generator, freedom: int, count: int) -> np.ndarray:
    """Triangular T, shaped (2, 2, count), whose T T' is Wishart with the unit scale matrix."""
    factors = np.zeros((2, 2, count))
    for index in range(min(freedom, 2)):
        factors[index, index] = np.sqrt(rng.chisquare(freedom - index, count))
    if freedom:
        factors[1, 0] = rng.standard_normal(count)
    return factors


def _mixed(factor: np.ndarray, matrices: np.ndarray) -> np.ndarray:
    return np.tensordot(factor, matrices, 1)


def _squared(matrices: np.ndarray) -> np.ndarray:
    """The three distinct entries of M M'."""
    (a, b), (c, d) = matrices
    return np.array([a * a + b * b, a * c + b * d, c * c + d * d])


def _events(
    group: Sequence[Configuration],
    rng: np.random.Generator,
    shape: tuple[int, int],
    bias: Bias | None,
) -> Iterator[tuple[np.ndarray, int]]:
    """True values plus biases, shaped (2, catalog, event), and how many biases are significant."""
    truths = _standard_draws(group[0], rng, (2, *shape))
    if group[0].rho_true:
        along, across = correlation_factor(group[0].rho_true)[1].tolist()
        truths[1] = along * truths[0] + across * truths[1]
    scatter = _normals(rng, shape) if group[0].phi_width else 0.0
    products = truths[0] * truths[1]
    for configuration in group:
        phi: Any = configuration.phi + configuration.phi_width * scatter
        phi = abs(phi) if configuration.phi_modulus else phi
        limits = CREDIBLE_SIGMAS * configuration.widths
        if bias is None:
            shifts = phi * products
            hits = np.abs(shifts) > float(limits.min())
        else:
            shifts = checked_shifts(bias, truths.astype(float), np.full(shape, phi, float))
            hits = (np.abs(shifts) > limits[:, None, None]).any(axis=0)
        yield truths + shifts, int(np.count_nonzero(hits))


def checked_shifts(bias: Bias, events: np.ndarray, phi: np.ndarray) -> np.ndarray:
    """A user's bias of events, shaped like them."""
    try:
        shifts = bias(events[0].copy(), events[1].copy(), phi)
    except Exception as error:
        raise InputError(f"correlation.bias(theta_1, theta_2, phi) raised {error!r}") from error
    pair = isinstance(shifts, tuple | list) or np.shape(shifts) == events.shape
    try:
        first, second = shifts if pair else [shifts]
        both = np.array(
            [np.broadcast_to(first, phi.shape), np.broadcast_to(second, phi.shape)], float
        )
    except (TypeError, ValueError) as error:
        raise InputError(
            "correlation.bias must return two shifts, each a number or an array shaped like theta_1"
        ) from error
    if not np.isfinite(both).all():
        place = events[:, ~np.isfinite(both).all(axis=0)][:, 0]
        raise InputError(f"correlation.bias is not finite at theta = {place.round(3).tolist()}")
    return both


def _normals(rng: np.random.Generator, shape: tuple[int, ...]) -> np.ndarray:
    """Box-Muller on 32 random bits a value, which is three times as quick as NumPy's float32."""
    size = prod(shape)
    bits = rng.bit_generator.random_raw(-(-size // 2)).view(np.uint32)
    radii, angles = bits.reshape(2, -1).astype(np.float32)
    radii = np.sqrt(-2 * np.log((radii + 0.5) * 2.0**-32))
    angles *= 2 * np.pi * 2.0**-32
    return np.concatenate([radii * np.cos(angles), radii * np.sin(angles)])[:size].reshape(shape)


def _standard_draws(
    configuration: Configuration, rng: np.random.Generator, shape: tuple[int, ...]
) -> np.ndarray:
    """Independent float32 values with zero mean and unit variance."""
    if (value := configuration.shape) is None:
        return _normals(rng, shape)
    if configuration.population == "exponential_power":
        # p(x) ~ exp(-|x / scale|^kappa) is a scale mixture of uniforms.
        scale = exp((lgamma(1 / value) - lgamma(3 / value)) / 2)
        reach = rng.standard_gamma(1 + 1 / value, shape, np.float32) ** (1 / value)
        return scale * reach * (2 * rng.random(shape, np.float32) - 1)
    delta = value / (1 + value**2) ** 0.5
    mean = delta * (2 / np.pi) ** 0.5
    skewed = delta * np.abs(_normals(rng, shape)) + _normals(rng, shape) / (1 + value**2) ** 0.5
    return (skewed - mean) / (1 - mean**2) ** 0.5
