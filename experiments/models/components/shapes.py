"""One-dimensional shapes that several components use."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax.scipy.special import ndtr
from scipy import special

# (2^x - 1) / x on [-1/2, 1/2], highest power first.
_RISE = np.polynomial.Chebyshev.interpolate(lambda x: special.exprel(x * np.log(2)), 4, [-0.5, 0.5])
_RISE_COEFFICIENTS = (_RISE.convert(kind=np.polynomial.Polynomial).coef[::-1] * np.log(2)).tolist()
# Added to a whole number, this leaves its float32 exponent in the lowest bits.
_TO_EXPONENT = 2.0**23 + 127


def exp(x: jax.Array) -> jax.Array:
    """`jnp.exp`, in fewer operations for float32 on a CPU, where it dominates the likelihood."""
    if not _has_short_exp(x):
        return jnp.exp(x)
    scale, rise = _split_exp(x)
    return (rise + 1) * scale


def expm1(x: jax.Array) -> jax.Array:
    """The same for `jnp.expm1`."""
    if not _has_short_exp(x):
        return jnp.expm1(x)
    scale, rise = _split_exp(x)
    return rise * scale + (scale - 1)


def _has_short_exp(x: jax.Array) -> bool:
    return x.dtype == np.float32 and jax.default_backend() == "cpu"


def _split_exp(x: jax.Array) -> tuple[jax.Array, jax.Array]:
    """A power of 2 and a small rise, such that exp(x) = scale (1 + rise)."""
    power = x * float(np.log2(np.e))
    # These limits give exactly 0 and infinity, and let NaN through.
    power = jnp.where(power < -127, -127, power)
    power = jnp.where(power > 128, 128, power)
    whole = jnp.rint(power)
    slope: Any = _RISE_COEFFICIENTS[0]
    for coefficient in _RISE_COEFFICIENTS[1:]:
        slope = slope * (power - whole) + coefficient
    bits = jax.lax.bitcast_convert_type(whole + _TO_EXPONENT, np.int32) << 23
    return jax.lax.bitcast_convert_type(bits, np.float32), slope * (power - whole)


def places(values: np.ndarray, low: float, high: float, nodes: int) -> dict[str, np.ndarray]:
    """Where values lie among evenly spaced nodes, for `interpolated`."""
    position = np.clip((values - low) / (high - low), 0, 1) * (nodes - 1)
    node = np.minimum(position.astype(np.int32), nodes - 2)
    return {"node": node, "past_node": position - node}


@dataclass(frozen=True, eq=False)
class StackedTable:
    """A table that differs for each sample: a blend of a `row` of `tables` and the next."""

    tables: Any
    row: jax.Array
    past_row: jax.Array


def interpolated(table: Any, where: Mapping[str, Any]) -> jax.Array:
    """A table's values at the samples' `places`."""

    def at(node: jax.Array) -> jax.Array:
        if not isinstance(table, StackedTable):
            return table.at[node].get(mode="promise_in_bounds", wrap_negative_indices=False)
        first, second = (table.tables[row, node] for row in (table.row, table.row + 1))
        return first + table.past_row * (second - first)

    below, above = at(where["node"]), at(where["node"] + 1)
    return below + where["past_node"] * (above - below)


def gauss_legendre(integrand: Callable[[Any], Any], low: Any, high: Any, order: int) -> jax.Array:
    """The integral from `low` to `high`, element by element."""
    nodes, weights = np.polynomial.legendre.leggauss(order)
    half = jnp.asarray(high - low) / 2
    nodes, weights = (array.reshape(-1, *[1] * half.ndim) for array in (nodes, weights))
    return half * jnp.sum(weights * integrand(low + half * (nodes + 1)), axis=0)


def power_law_integral(index: Any, low: Any, high: Any) -> jax.Array:
    """The integral of x^index, accurate through index = -1."""
    # Exactly zero for an empty range, which log(high / low) is not once XLA has rewritten it.
    ln_range = jnp.log1p((high - low) / low)
    x = (index + 1) * ln_range
    return low ** (index + 1) * ln_range * jnp.where(x == 0, 1, jnp.expm1(x) / x)


def draw_power_law(rng: np.random.Generator, index: float, low: float, high: Any, size: int) -> Any:
    """Draws of x^index, below one upper limit or one each."""
    unit = rng.random(size)
    ln_range = np.log(high / low)
    if index == -1:
        return low * np.exp(unit * ln_range)
    return low * np.exp(np.log1p(unit * np.expm1((index + 1) * ln_range)) / (index + 1))


def gaussian_integral(mean: Any, width: Any, low: Any, high: Any) -> jax.Array:
    """The integral of exp(-(x - mean)^2 / (2 width^2)), accurate far into the upper tail."""
    return np.sqrt(2 * np.pi) * width * (ndtr((mean - low) / width) - ndtr((mean - high) / width))


def draw_truncated_normal(
    rng: np.random.Generator, mean: Any, width: Any, low: float, high: float, size: Any
) -> np.ndarray:
    """Draws of a normal restricted to [low, high]."""
    limits = special.ndtr((mean - high) / width), special.ndtr((mean - low) / width)
    return np.clip(mean - width * special.ndtri(rng.uniform(*limits, size)), low, high)
