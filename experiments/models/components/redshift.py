"""Redshift distributions, which also turn a number of events into a merger rate."""

from abc import abstractmethod
from dataclasses import dataclass
from functools import cache, partial
from typing import ClassVar

import jax
import jax.numpy as jnp
import numpy as np

from experiments.catalogs.cosmology import Z_TOP, cosmology_named
from experiments.errors import InputError
from experiments.limits import DEFAULT_COSMOLOGY
from experiments.models.components import shapes
from experiments.models.components.base import Component, Number, Parameter, Samples, Values
from experiments.padding import in_batches

_TABLE_NODES = 2**12
_BATCH = 64


@dataclass(frozen=True)
class Redshift(Component):
    """p(z) ~ R(z) dVc/dz / (1 + z), for a merger rate density R that a subclass gives as `rate`.

    Attributes
    ----------
    z_max
        The largest redshift.
    cosmology
        The name of the cosmology that gives the comoving volume Vc.
    """

    columns = ("redshift",)
    #: The Gauss-Legendre nodes of the normalisation, in ln(1 + z).
    quadrature_order: ClassVar[int] = 64

    z_max: float = 2.3
    cosmology: str = DEFAULT_COSMOLOGY

    def __post_init__(self) -> None:
        if not 0 < self.z_max <= Z_TOP:
            raise InputError(f"z_max must be above 0 and at most {Z_TOP:g}, got {self.z_max}")

    def span(self, column: str) -> tuple[float, float]:
        return 0, self.z_max

    @abstractmethod
    def rate(self, point: Values, redshift: Number) -> Number:
        """Compute R at some redshifts for one point, up to a constant."""

    def _rates(self, points: Values, redshift: np.ndarray) -> np.ndarray:
        """Compute `rate` as (point, redshift), in NumPy where it can do without JAX."""
        return self.rate({name: points[name][:, None] for name in self.parameters}, redshift)

    def ln_norm(self, point: Values) -> jax.Array:
        """Compute the log of the integral of R dVc / (1 + z), at one point."""
        nodes, weights = _volume_quadrature(self)
        return jnp.log((weights * self.rate(point, nodes)).sum())

    def log_prob(self, point: Values, columns: Values) -> jax.Array:
        inside = (columns["redshift"] > 0) & (columns["redshift"] <= self.z_max)
        redshift = jnp.where(inside, columns["redshift"], self.z_max)
        volume = redshift**2 * jnp.interp(redshift, *volume_table(self.cosmology, self.z_max))
        ln_density = shapes.safe_log(self.rate(point, redshift) * volume / (1 + redshift))
        return jnp.where(inside, ln_density - self.ln_norm(point), -jnp.inf)

    def sample(
        self, rng: np.random.Generator, point: Values, size: int, given: Samples
    ) -> dict[str, np.ndarray]:
        # The density of z^3 is smooth enough for a table, down to z = 0.
        edges, volumes = volume_table(self.cosmology, self.z_max)
        middles = (edges[1:] + edges[:-1]) / 2
        points = {name: np.array([point[name]], float) for name in self.parameters}
        rates = self._rates(points, middles)[0]
        densities = (volumes[1:] + volumes[:-1]) * rates / (1 + middles)
        return {"redshift": np.cbrt(shapes.draw_tabulated(rng, edges**3, densities, size))}

    def rate_density(self, redshift: np.ndarray, points: Values) -> np.ndarray:
        """Compute R(z) in 1 / Gpc^3 / yr, if one merger a year reaches the observer.

        Parameters
        ----------
        redshift, points
            The redshifts, and the hyperparameters with the points on a first axis.

        Returns
        -------
        numpy.ndarray
            Shaped (point, redshift).
        """
        nodes, weights = _volume_quadrature(self)
        rates = self._rates(points, np.append(nodes, np.minimum(redshift, self.z_max)))
        volumes = (weights * rates[:, : nodes.size]).sum(axis=1, keepdims=True)
        return np.where(redshift <= self.z_max, rates[:, nodes.size :] / volumes, 0)


@dataclass(frozen=True)
class PowerLawRedshift(Redshift):
    """R(z) ~ (1 + z)^lamb.

    References
    ----------
    Fishbach, Holz & Farr 2018, arXiv:1805.10270.
    """

    kind: ClassVar[str] = "power_law_redshift"

    @property
    def parameters(self) -> dict[str, Parameter]:
        return {"lamb": Parameter("power-law index of the merger rate in 1 + z")}

    def rate(self, point: Values, redshift: Number) -> Number:
        return (1 + redshift) ** point["lamb"]


@dataclass(frozen=True)
class MadauDickinsonRedshift(Redshift):
    """R(z) ~ (1 + z)^gamma / (1 + ((1 + z) / (1 + z_peak))^kappa).

    References
    ----------
    Madau & Dickinson 2014, arXiv:1403.0007.
    """

    kind: ClassVar[str] = "madau_dickinson_redshift"

    @property
    def parameters(self) -> dict[str, Parameter]:
        return {
            "gamma": Parameter("power-law index of the merger rate at low redshift"),
            "kappa": Parameter("fall in that index beyond the peak"),
            "z_peak": Parameter("redshift near which the merger rate turns over", low=0),
        }

    def rate(self, point: Values, redshift: Number) -> Number:
        turnover = ((1 + redshift) / (1 + point["z_peak"])) ** point["kappa"]
        return (1 + redshift) ** point["gamma"] / (1 + turnover)


def rates_in_jax(part: Redshift, points: Values, redshift: np.ndarray) -> np.ndarray:
    """Compute the `rate` of a `part` that needs JAX, at each of the `points` and `redshift`."""
    own = {name: points[name] for name in part.parameters}
    with jax.enable_x64():
        return in_batches(partial(_compiled_rates, part, redshift), own, _BATCH)


@partial(jax.jit, static_argnums=0)
def _compiled_rates(part: Redshift, redshift: jax.Array, points: Values) -> jax.Array:
    return jax.vmap(lambda point: part.rate(point, redshift), axis_size=_BATCH)(points)


@cache
def _volume_quadrature(component: Redshift) -> tuple[np.ndarray, np.ndarray]:
    """Give redshifts, and weights that integrate over dVc / (1 + z)."""
    nodes, weights = np.polynomial.legendre.leggauss(component.quadrature_order)
    half = np.log1p(component.z_max) / 2
    redshifts = np.expm1(half * (nodes + 1))
    return redshifts, half * weights * cosmology_named(component.cosmology).volume_element(
        redshifts
    )


@cache
def volume_table(cosmology: str, z_max: float) -> tuple[np.ndarray, np.ndarray]:
    """Give redshifts from zero to `z_max`, and the smooth (dVc/dz) / z^2 of a `cosmology` there."""
    redshifts = np.expm1(np.linspace(1e-9, np.log1p(z_max), _TABLE_NODES))
    volumes = cosmology_named(cosmology).volume_element(redshifts)
    return np.minimum(redshifts, z_max), volumes / redshifts**2
