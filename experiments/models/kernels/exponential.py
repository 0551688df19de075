"""An exponential that takes fewer operations in float32 on a CPU, where it dominates ln L."""

import jax
import jax.numpy as jnp
import numpy as np
from scipy import special

from experiments.models.components.base import Number

# (2^x - 1) / x on [-1/2, 1/2], highest power first.
_RISE = np.polynomial.Chebyshev.interpolate(lambda x: special.exprel(x * np.log(2)), 4, [-0.5, 0.5])
_RISE_COEFFICIENTS = (_RISE.convert(kind=np.polynomial.Polynomial).coef[::-1] * np.log(2)).tolist()
# Added to a whole number, this leaves its float32 exponent in the lowest bits.
_TO_EXPONENT = 2.0**23 + 127


def exp(x: jax.Array) -> jax.Array:
    """Compute `jnp.exp`, to the accuracy of its argument."""
    if not _has_short_exp(x):
        return jnp.exp(x)
    scale, rise = _split_exp(x)
    return (rise + 1) * scale


def expm1(x: jax.Array) -> jax.Array:
    """Compute `jnp.expm1` in the same way."""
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
    slope: Number = _RISE_COEFFICIENTS[0]
    for coefficient in _RISE_COEFFICIENTS[1:]:
        slope = slope * (power - whole) + coefficient
    bits = jax.lax.bitcast_convert_type(whole + _TO_EXPONENT, np.int32) << 23
    return jax.lax.bitcast_convert_type(bits, np.float32), slope * (power - whole)
