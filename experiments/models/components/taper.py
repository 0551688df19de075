"""The smooth low-mass edge of the LVK's mass models, and integrals under it."""

from dataclasses import dataclass
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from scipy.special import expit

from experiments.models.components import shapes

NARROWEST_TAPER = 1e-12
#: A peak this many widths below the lowest mass has a normalisation that would underflow.
FARTHEST_PEAK = 25

_ORDER = 64
_PEAK_REACH = 9.0
# Beyond these the taper is 0 or 1 to 200 digits, and its logarithm stays finite.
_RANGE = (0.002, 0.998)


def taper_logit(mass: Any, low: Any, inverse_width: Any) -> Any:
    """The logit of the taper."""
    x = ((mass - low) * inverse_width).clip(*_RANGE)
    return (2 * x - 1) / (x * (1 - x))


@dataclass(frozen=True)
class Taper:
    """S(m), which rises from 0 at `low` to 1 at `low + width`, for masses up to `top`."""

    low: Any
    width: Any
    top: float

    @property
    def inverse_width(self) -> jax.Array:
        """Finite even for a sharp edge."""
        return 1 / jnp.maximum(self.width, NARROWEST_TAPER)

    @property
    def end(self) -> jax.Array:
        """Where the taper reaches 1, or the top."""
        return jnp.minimum(self.low + self.width, self.top)

    def __call__(self, mass: Any) -> jax.Array:
        """S at masses above `low` (JAX)."""
        return jax.nn.sigmoid(taper_logit(mass, self.low, self.inverse_width))

    def chance(self, mass: np.ndarray) -> np.ndarray:
        """S in NumPy, for rejection sampling."""
        return expit(taper_logit(mass, self.low, 1 / max(self.width, NARROWEST_TAPER)))

    def power_law_integral(self, index: Any, low: Any, high: Any) -> jax.Array:
        """The integral of S(m) m^index."""
        knee = jnp.clip(self.end, low, high)
        tapered = shapes.gauss_legendre(lambda mass: mass**index * self(mass), low, knee, _ORDER)
        return shapes.power_law_integral(index, knee, high) + tapered

    def peak_share(self, mean: Any, width: Any) -> tuple[jax.Array, jax.Array]:
        """A Gaussian's integral from `low` to `top`, and the share of it that S leaves."""
        whole = shapes.gaussian_integral(mean, width, self.low, self.top)
        # The quadrature follows the peak, which may be far narrower than the taper.
        tapered = shapes.gauss_legendre(
            lambda mass: jnp.exp(-0.5 * ((mass - mean) / width) ** 2) * self(mass),
            jnp.clip(mean - _PEAK_REACH * width, self.low, self.end),
            jnp.minimum(jnp.maximum(mean, self.low) + _PEAK_REACH * width, self.end),
            _ORDER,
        )
        return whole, (tapered + shapes.gaussian_integral(mean, width, self.end, self.top)) / whole
