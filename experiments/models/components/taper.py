"""The smooth low-mass edge of the LVK's mass models, and integrals under it.

With x = (m - low) / width, the taper is S = 1 / (1 + exp(1 / x - 1 / (1 - x))) between 0 and 1
(Talbot & Thrane 2018, arXiv:1801.02699).
"""

from dataclasses import dataclass

import jax
import jax.numpy as jnp
import numpy as np
from scipy.special import expit

from experiments.models.components import shapes
from experiments.models.components.base import Number

#: A peak this many widths below the lowest mass has a normalisation that would underflow.
FARTHEST_PEAK = 25

# A sharp edge counts as a taper of this width, in solar masses.
_NARROWEST = 1e-12
_ORDER = 64
# A normal distribution has 1e-19 of its mass beyond this many widths.
_PEAK_REACH = 9.0
# Beyond these values of x the taper is 0 or 1 to 200 digits, and its logarithm stays finite.
_RANGE = (0.002, 0.998)


def taper_logit(mass: Number, low: Number, inverse_width: Number) -> Number:
    """Compute ln[S / (1 - S)] at a `mass`, for a taper from `low` of 1 / `inverse_width`."""
    x = ((mass - low) * inverse_width).clip(*_RANGE)
    return (2 * x - 1) / (x * (1 - x))


@dataclass(frozen=True)
class Taper:
    """S(m) at one hyperparameter point.

    Attributes
    ----------
    low, width
        It rises from 0 at `low` to 1 at `low + width`.
    top
        The largest mass of the model.
    """

    low: Number
    width: Number
    top: float

    @property
    def inverse_width(self) -> jax.Array:
        """1 / width, which is finite even for a sharp edge."""
        return 1 / jnp.maximum(self.width, _NARROWEST)

    @property
    def end(self) -> jax.Array:
        """Where the taper reaches 1, or the top if that is lower."""
        return jnp.minimum(self.low + self.width, self.top)

    def __call__(self, mass: Number) -> jax.Array:
        """Compute S at masses above `low`, in JAX."""
        return jax.nn.sigmoid(taper_logit(mass, self.low, self.inverse_width))

    def ln(self, mass: Number) -> jax.Array:
        """Compute ln S at any mass, in JAX."""
        ln_taper = jax.nn.log_sigmoid(taper_logit(mass, self.low, self.inverse_width))
        return jnp.where(mass > self.low, ln_taper, -jnp.inf)

    def chance(self, mass: np.ndarray) -> np.ndarray:
        """Compute S at masses above `low` in NumPy, for rejection sampling."""
        return expit(taper_logit(mass, self.low, 1 / max(self.width, _NARROWEST)))

    def power_law_integral(self, index: Number, low: Number, high: Number) -> jax.Array:
        """Integrate S(m) m^`index` from `low` to `high`."""
        knee = jnp.clip(self.end, low, high)
        tapered = shapes.gauss_legendre(lambda mass: mass**index * self(mass), low, knee, _ORDER)
        return shapes.power_law_integral(index, knee, high) + tapered

    def peak_integral(self, mean: Number, width: Number) -> jax.Array:
        """Integrate S(m) exp(-(m - `mean`)^2 / (2 `width`^2)) over all masses."""
        # The quadrature follows the peak, which may be far narrower than the taper.
        tapered = shapes.gauss_legendre(
            lambda mass: jnp.exp(-0.5 * ((mass - mean) / width) ** 2) * self(mass),
            jnp.clip(mean - _PEAK_REACH * width, self.low, self.end),
            jnp.minimum(jnp.maximum(mean, self.low) + _PEAK_REACH * width, self.end),
            _ORDER,
        )
        return tapered + shapes.gaussian_integral(mean, width, self.end, self.top)
