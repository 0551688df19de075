"""Redshift distributions, which also turn a number of events into a merger rate."""

from dataclasses import dataclass
from functools import lru_cache
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from experiments.catalogs.cosmology import Z_TOP, cosmology_named
from experiments.errors import InputError
from experiments.population.components import shapes
from experiments.population.components.base import Component, Parameter, Samples, Values

_QUADRATURE_ORDER = 64
_DRAW_NODES = 2**12


@dataclass(frozen=True)
class PowerLawRedshift(Component):
    """A merger rate density R(z) = R0 (1 + z)^lamb, up to `z_max`.

    p(z) ~ dVc/dz (1 + z)^(lamb - 1). Fishbach, Holz & Farr 2018, arXiv:1805.10270.
    """

    z_max: float = 2.3
    cosmology: str = "Planck15"

    def __post_init__(self) -> None:
        if not 0 < self.z_max <= Z_TOP:
            raise InputError(f"z_max must be above 0 and at most {Z_TOP:g}, got {self.z_max}")

    @property
    def columns(self) -> tuple[str, ...]:
        return ("redshift",)

    @property
    def parameters(self) -> dict[str, Parameter]:
        return {"lamb": Parameter("power-law index of the merger rate in 1 + z")}

    def span(self, column: str) -> tuple[float, float]:
        return 0, self.z_max

    def evolution(self, redshift: np.ndarray, points: Values) -> np.ndarray:
        """R(z) / R0, shaped (point, redshift)."""
        return self._rate(1 + redshift, {name: points[name][:, None] for name in self.parameters})

    def _rate(self, stretch: Any, point: Values) -> Any:
        """R(z) / R0 at 1 + z (NumPy or JAX)."""
        return stretch ** point["lamb"]

    def _volume_element(self, redshift: np.ndarray) -> np.ndarray:
        return cosmology_named(self.cosmology).volume_element(redshift)

    def spacetime_volume(self, point: Values) -> Any:
        """Mergers a year up to `z_max` at a local rate of 1 / Gpc^3 / yr (NumPy or JAX)."""
        nodes, weights = np.polynomial.legendre.leggauss(_QUADRATURE_ORDER)
        half = np.log1p(self.z_max) / 2
        ln_stretch = half * (nodes + 1)
        weights = half * weights * self._volume_element(np.expm1(ln_stretch))
        return (weights * self._rate(np.exp(ln_stretch), point)).sum()

    def ln_base(self, samples: Samples) -> np.ndarray:
        redshift = samples["redshift"]
        with np.errstate(divide="ignore"):
            return np.log(self._volume_element(np.where(redshift <= self.z_max, redshift, 0)))

    def features(self, samples: Samples) -> dict[str, np.ndarray]:
        return {"ln_stretch": np.log1p(np.minimum(samples["redshift"], self.z_max))}

    def constants(self, point: Values) -> Values:
        return {"power": point["lamb"] - 1, "ln_norm": jnp.log(self.spacetime_volume(point))}

    def terms(self, features: Values, constants: Values) -> tuple[jax.Array, Any]:
        return constants["power"] * features["ln_stretch"] - constants["ln_norm"], 1.0

    def draw(self, rng: np.random.Generator, point: Values, size: int) -> dict[str, np.ndarray]:
        quantiles = _cube_quantiles(self, tuple(point[name] for name in self.parameters))
        return {"redshift": np.cbrt(np.interp(rng.random(size), *quantiles))}


@dataclass(frozen=True)
class MadauDickinsonRedshift(PowerLawRedshift):
    """R(z) ~ (1 + z)^gamma / (1 + ((1 + z) / (1 + z_peak))^kappa). arXiv:1403.0007."""

    @property
    def parameters(self) -> dict[str, Parameter]:
        return {
            "gamma": Parameter("power-law index of the merger rate at low redshift"),
            "kappa": Parameter("fall in that index beyond the peak"),
            "z_peak": Parameter("redshift near which the merger rate turns over", low=0),
        }

    def _rate(self, stretch: Any, point: Values) -> Any:
        peak, kappa = 1 + point["z_peak"], point["kappa"]
        return stretch ** point["gamma"] * (1 + peak**-kappa) / (1 + (stretch / peak) ** kappa)

    def constants(self, point: Values) -> Values:
        ln_peak, kappa = jnp.log1p(point["z_peak"]), point["kappa"]
        ln_norm = jnp.log(self.spacetime_volume(point)) - jnp.log1p(jnp.exp(-kappa * ln_peak))
        return {"power": point["gamma"] - 1, "ln_norm": ln_norm, "ln_peak": ln_peak, "kappa": kappa}

    def terms(self, features: Values, constants: Values) -> tuple[jax.Array, Any]:
        turn = shapes.exp(constants["kappa"] * (features["ln_stretch"] - constants["ln_peak"]))
        return super().terms(features, constants)[0], 1 / (1 + turn)


@lru_cache(maxsize=8)
def _cube_quantiles(
    component: PowerLawRedshift, values: tuple[float, ...]
) -> tuple[np.ndarray, np.ndarray]:
    """The distribution of z^3, which is smooth enough for linear inversion down to z = 0."""
    nodes = np.linspace(0, component.z_max, _DRAW_NODES)
    middles = (nodes[1:] + nodes[:-1]) / 2
    rates = component._rate(1 + middles, dict(zip(component.parameters, values, strict=True)))
    density = component._volume_element(middles) / middles**2 * rates / (1 + middles)
    cumulative = np.append(0, np.cumsum(density * np.diff(nodes**3)))
    return cumulative / cumulative[-1], nodes**3
