"""Redshift distributions, which also turn a number of events into a merger rate."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache

import jax
import jax.numpy as jnp
import numpy as np

from experiments.errors import InputError
from experiments.population.components.base import Component, Parameter, Samples, Values

_QUADRATURE_ORDER = 64
_CHEBYSHEV_DEGREE = 24
_DRAW_NODES = 2**15


@cache
def _volume_per_z_squared(cosmology: str, z_max: float) -> Callable[[np.ndarray], np.ndarray]:
    """(dVc/dz) / z^2 over the whole sky in Gpc^3, as a polynomial in ln(1 + z)."""
    # Astropy takes over a second to import, and a finished run never needs it.
    import astropy.cosmology

    if cosmology not in astropy.cosmology.available:
        raise InputError(
            f"unknown cosmology {cosmology!r}; choose from {', '.join(astropy.cosmology.available)}"
        )

    def exact(ln_stretch: np.ndarray) -> np.ndarray:
        redshift = np.expm1(ln_stretch)
        volume = getattr(astropy.cosmology, cosmology).differential_comoving_volume(redshift)
        return 4 * np.pi * volume.to_value("Gpc3/sr") / redshift**2

    return np.polynomial.Chebyshev.interpolate(exact, _CHEBYSHEV_DEGREE, [0, np.log1p(z_max)])


@dataclass(frozen=True)
class PowerLawRedshift(Component):
    """A merger rate density R(z) = R0 (1 + z)^lamb, up to `z_max`.

    p(z) ~ dVc/dz (1 + z)^(lamb - 1). Fishbach, Holz & Farr 2018, arXiv:1805.10270.
    """

    z_max: float = 2.3
    cosmology: str = "Planck15"

    def __post_init__(self) -> None:
        if not 0 < self.z_max < np.inf:
            raise InputError(f"z_max must be positive and finite, got {self.z_max}")

    @property
    def columns(self) -> tuple[str, ...]:
        return ("redshift",)

    @property
    def parameters(self) -> dict[str, Parameter]:
        return {"lamb": Parameter("power-law index of the merger rate in 1 + z")}

    def _volume_element(self, redshift: np.ndarray) -> np.ndarray:
        smooth = _volume_per_z_squared(self.cosmology, self.z_max)
        return redshift**2 * smooth(np.log1p(redshift))

    def spacetime_volume(self, point: Values) -> jax.Array:
        """Mergers per year up to `z_max`, for a local rate of 1 per Gpc^3 and year."""
        nodes, weights = np.polynomial.legendre.leggauss(_QUADRATURE_ORDER)
        half = np.log1p(self.z_max) / 2
        ln_stretch = half * (nodes + 1)
        weights = half * weights * self._volume_element(np.expm1(ln_stretch))
        return jnp.sum(weights * jnp.exp(point["lamb"] * ln_stretch))

    def ln_base(self, samples: Samples) -> np.ndarray:
        redshift = samples["redshift"]
        with np.errstate(divide="ignore"):
            return np.log(self._volume_element(np.where(redshift <= self.z_max, redshift, 0)))

    def features(self, samples: Samples) -> dict[str, np.ndarray]:
        return {"ln_stretch": np.log1p(np.minimum(samples["redshift"], self.z_max))}

    def constants(self, point: Values) -> Values:
        return {"power": point["lamb"] - 1, "ln_norm": jnp.log(self.spacetime_volume(point))}

    def terms(self, features: Values, constants: Values) -> tuple[jax.Array, float]:
        return constants["power"] * features["ln_stretch"] - constants["ln_norm"], 1.0

    def draw(self, rng: np.random.Generator, point: Values, size: int) -> dict[str, np.ndarray]:
        # The density is smooth and non-zero in z^3, so linear inversion holds down to z = 0.
        nodes = np.linspace(0, self.z_max, _DRAW_NODES)
        middles = (nodes[1:] + nodes[:-1]) / 2
        density = self._volume_element(middles) / middles**2 * (1 + middles) ** (point["lamb"] - 1)
        cumulative = np.append(0, np.cumsum(density * np.diff(nodes**3)))
        cubes = np.interp(rng.random(size) * cumulative[-1], cumulative, nodes**3)
        return {"redshift": np.cbrt(cubes)}
