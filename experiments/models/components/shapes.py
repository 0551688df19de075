"""One-dimensional distributions and integrals that several components use."""

from collections.abc import Callable

import jax
import jax.numpy as jnp
import numpy as np
from jax.scipy.special import ndtr
from scipy import special

from experiments.models.components.base import Number


def safe_log(x: Number) -> jax.Array:
    """Compute ln x. It is -inf from zero down, where its gradient is zero and not NaN."""
    return jnp.where(x > 0, jnp.log(jnp.where(x > 0, x, 1)), -jnp.inf)


def gauss_legendre(
    integrand: Callable[[jax.Array], jax.Array], low: Number, high: Number, order: int
) -> jax.Array:
    """Integrate a function by Gauss-Legendre quadrature.

    Parameters
    ----------
    integrand
        It gets the nodes along a new first axis.
    low, high
        The limits. Arrays give one integral for each element.
    order
        The number of nodes.
    """
    nodes, weights = np.polynomial.legendre.leggauss(order)
    half = jnp.asarray(high - low) / 2
    nodes, weights = (array.reshape(-1, *[1] * half.ndim) for array in (nodes, weights))
    return half * jnp.sum(weights * integrand(low + half * (nodes + 1)), axis=0)


def power_law_integral(index: Number, low: Number, high: Number) -> jax.Array:
    """Integrate x^`index` from `low` to `high`, accurately even at and near an index of -1."""
    # Exactly zero for an empty range, which log(high / low) is not once XLA has rewritten it.
    ln_range = jnp.log1p((high - low) / low)
    x = (index + 1) * ln_range
    small = jnp.abs(x) < 1e-6
    # This is (e^x - 1) / x, with its series where the quotient has no gradient.
    ratio = jnp.where(small, 1 + x / 2, jnp.expm1(x) / jnp.where(small, 1, x))
    return low ** (index + 1) * ln_range * ratio


def draw_power_law(
    rng: np.random.Generator, index: float, low: float, high: float | np.ndarray, size: int
) -> np.ndarray:
    """Draw from a power law.

    Parameters
    ----------
    rng, size
        The source of random numbers, and the number of draws.
    index
        The density is proportional to x^index.
    low, high
        Its range. Each draw may have an upper limit of its own.
    """
    unit = rng.random(size)
    ln_range = np.log(high / low)
    if index == -1:
        return low * np.exp(unit * ln_range)
    return low * np.exp(np.log1p(unit * np.expm1((index + 1) * ln_range)) / (index + 1))


def gaussian_integral(mean: Number, width: Number, low: Number, high: Number) -> jax.Array:
    """Integrate exp(-(x - `mean`)^2 / (2 `width`^2)) from `low` to `high`.

    It stays accurate if the range is far above the mean.
    """
    return np.sqrt(2 * np.pi) * width * (ndtr((mean - low) / width) - ndtr((mean - high) / width))


def ln_truncated_normal(
    x: Number, mean: Number, width: Number, low: Number, high: Number
) -> jax.Array:
    """Compute ln TN(x; mean, width, low, high), the log density of a truncated normal.

    Parameters
    ----------
    x
        The values.
    mean, width
        Those of the normal before it is truncated.
    low, high
        The range, outside which the result is -inf.
    """
    ln_density = -(((x - mean) / width) ** 2) / 2 - jnp.log(
        gaussian_integral(mean, width, low, high)
    )
    return jnp.where((x >= low) & (x <= high), ln_density, -jnp.inf)


def draw_truncated_normal(
    rng: np.random.Generator,
    mean: Number,
    width: Number,
    low: float,
    high: float,
    size: int | tuple[int, ...],
) -> np.ndarray:
    """Draw from a truncated normal.

    Parameters
    ----------
    rng, size
        The source of random numbers, and the shape of the draws.
    mean, width, low, high
        As for `ln_truncated_normal`.
    """
    limits = special.ndtr((mean - high) / width), special.ndtr((mean - low) / width)
    return np.clip(mean - width * special.ndtri(rng.uniform(*limits, size)), low, high)


def draw_tabulated(
    rng: np.random.Generator, edges: np.ndarray, densities: np.ndarray, size: int
) -> np.ndarray:
    """Draw from a density that is constant within each cell, by inverting its integral.

    Parameters
    ----------
    rng, size
        The source of random numbers, and the number of draws.
    edges, densities
        The edges of the cells, and the density in each, up to a constant.
    """
    cumulative = np.append(0, np.cumsum(densities * np.diff(edges)))
    return np.interp(rng.random(size), cumulative / cumulative[-1], edges)
