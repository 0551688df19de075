"""Redshift distributions, which also turn a number of events into a merger rate."""

from abc import abstractmethod
from dataclasses import dataclass
from functools import cache, lru_cache
from typing import Any, ClassVar

import jax
import jax.numpy as jnp
import numpy as np

from experiments.catalogs.cosmology import Z_TOP, cosmology_named
from experiments.errors import InputError
from experiments.models.components import shapes
from experiments.models.components.base import Component, Parameter, Samples, Values

_DRAW_NODES = 2**12


@dataclass(frozen=True)
class Redshift(Component):
    """p(z) ~ R(z) dVc/dz / (1 + z) up to `z_max`, for a merger rate density R."""

    quadrature_order: ClassVar[int] = 64

    z_max: float = 2.3
    cosmology: str = "Planck15"

    def __post_init__(self) -> None:
        if not 0 < self.z_max <= Z_TOP:
            raise InputError(f"z_max must be above 0 and at most {Z_TOP:g}, got {self.z_max}")

    @property
    def columns(self) -> tuple[str, ...]:
        return ("redshift",)

    def span(self, column: str) -> tuple[float, float]:
        return 0, self.z_max

    @abstractmethod
    def _rate(self, stretch: Any, point: Values) -> Any:
        """R, up to a constant, at 1 + z (JAX)."""

    def _rates(self, stretch: np.ndarray, points: Values) -> np.ndarray:
        """The same as (point, redshift), in NumPy where `_rate` can do without JAX."""
        return self._rate(stretch, {name: points[name][:, None] for name in self.parameters})

    def rate_density(self, redshift: np.ndarray, points: Values) -> np.ndarray:
        """R(z) in 1 / Gpc^3 / yr if one merger a year is observable, as (point, redshift)."""
        nodes, weights = _volume_quadrature(self)
        rates = self._rates(np.append(nodes, 1 + np.minimum(redshift, self.z_max)), points)
        volumes = (weights * rates[:, : nodes.size]).sum(axis=1, keepdims=True)
        return np.where(redshift <= self.z_max, rates[:, nodes.size :] / volumes, 0)

    def _volume_element(self, redshift: np.ndarray) -> np.ndarray:
        return cosmology_named(self.cosmology).volume_element(redshift)

    def _ln_norm(self, point: Values) -> jax.Array:
        nodes, weights = _volume_quadrature(self)
        return jnp.log((weights * self._rate(nodes, point)).sum())

    def ln_base(self, samples: Samples) -> np.ndarray:
        redshift = samples["redshift"]
        with np.errstate(divide="ignore"):
            return np.log(self._volume_element(np.where(redshift <= self.z_max, redshift, 0)))

    def features(self, samples: Samples) -> dict[str, np.ndarray]:
        return {"ln_stretch": np.log1p(np.minimum(samples["redshift"], self.z_max))}

    def draw(self, rng: np.random.Generator, point: Values, size: int) -> dict[str, np.ndarray]:
        quantiles = _cube_quantiles(self, tuple(point[name] for name in self.parameters))
        return {"redshift": np.cbrt(np.interp(rng.random(size), *quantiles))}


@dataclass(frozen=True)
class PowerLawRedshift(Redshift):
    """R(z) = R0 (1 + z)^lamb. Fishbach, Holz & Farr 2018, arXiv:1805.10270."""

    @property
    def parameters(self) -> dict[str, Parameter]:
        return {"lamb": Parameter("power-law index of the merger rate in 1 + z")}

    def _rate(self, stretch: Any, point: Values) -> Any:
        return stretch ** point["lamb"]

    def constants(self, point: Values) -> Values:
        return {"power": point["lamb"] - 1, "ln_norm": self._ln_norm(point)}

    def terms(self, features: Values, constants: Values) -> tuple[jax.Array, Any]:
        return constants["power"] * features["ln_stretch"] - constants["ln_norm"], 1.0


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
        return stretch ** point["gamma"] / (1 + (stretch / (1 + point["z_peak"])) ** point["kappa"])

    def constants(self, point: Values) -> Values:
        return {
            "power": point["gamma"] - 1,
            "ln_norm": self._ln_norm(point),
            "ln_peak": jnp.log1p(point["z_peak"]),
            "kappa": point["kappa"],
        }

    def terms(self, features: Values, constants: Values) -> tuple[jax.Array, Any]:
        turn = shapes.exp(constants["kappa"] * (features["ln_stretch"] - constants["ln_peak"]))
        return super().terms(features, constants)[0], 1 / (1 + turn)


@cache
def _volume_quadrature(component: Redshift) -> tuple[np.ndarray, np.ndarray]:
    """Values of 1 + z, and weights that integrate over dVc / (1 + z)."""
    nodes, weights = np.polynomial.legendre.leggauss(component.quadrature_order)
    half = np.log1p(component.z_max) / 2
    ln_stretch = half * (nodes + 1)
    return np.exp(ln_stretch), half * weights * component._volume_element(np.expm1(ln_stretch))


@lru_cache(maxsize=128)
def _cube_quantiles(
    component: Redshift, values: tuple[float, ...]
) -> tuple[np.ndarray, np.ndarray]:
    """The distribution of z^3, which is smooth enough for linear inversion down to z = 0."""
    nodes = np.linspace(0, component.z_max, _DRAW_NODES)
    middles = (nodes[1:] + nodes[:-1]) / 2
    point = dict(zip(component.parameters, np.array(values, float)[:, None], strict=True))
    rates = component._rates(1 + middles, point)[0]
    density = component._volume_element(middles) / middles**2 * rates / (1 + middles)
    cumulative = np.append(0, np.cumsum(density * np.diff(nodes**3)))
    return cumulative / cumulative[-1], nodes**3
