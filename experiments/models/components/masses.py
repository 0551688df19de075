"""What the mass models share, and the simplest of them."""

from abc import abstractmethod
from dataclasses import dataclass, replace
from typing import ClassVar

import jax
import jax.numpy as jnp
import numpy as np

from experiments.errors import InputError
from experiments.models.components import shapes
from experiments.models.components.base import Component, Number, Parameter, Samples, Values
from experiments.models.components.taper import Taper

_QUADRATURE_NODES = 384
# Rejection sampling gives up once it keeps fewer than one draw in this many.
_MOST_TRIES = 10_000


def _check_grid(low: float, high: float) -> None:
    if not 0 < low < high < np.inf:
        raise InputError(f"the mass grid needs 0 < grid_min < grid_max, got {low} and {high}")


@dataclass(frozen=True)
class BoundedMasses(Component):
    """A density of both masses, which is zero unless they lie from `grid_min` to `grid_max`."""

    columns = ("mass_1", "mass_ratio")

    grid_min: float = 3.0
    grid_max: float = 100.0

    def __post_init__(self) -> None:
        _check_grid(self.grid_min, self.grid_max)

    def span(self, column: str) -> tuple[float, float]:
        if column == "mass_1":
            return self.grid_min, self.grid_max
        return self.grid_min / self.grid_max, 1

    def inside(self, columns: Values) -> Number:
        """Mark the sources whose masses are in range."""
        mass_1 = columns["mass_1"]
        mass_2 = mass_1 * columns["mass_ratio"]
        return (mass_2 >= self.grid_min) & (mass_2 <= mass_1) & (mass_1 <= self.grid_max)


@dataclass(frozen=True)
class PairedMasses(Component):
    """A distribution of the primary mass, paired with secondaries from a tapered power law.

    p(q | m1) = m1 m2^beta S(m2) / I(m1), with I(m1) the integral of m^beta S(m) up to m1.

    Attributes
    ----------
    grid_min, grid_max
        The range of the masses, within which every mass parameter must lie.
    """

    grid_min: float = 2.0
    grid_max: float = 100.0

    def __post_init__(self) -> None:
        _check_grid(self.grid_min, self.grid_max)

    @property
    def columns(self) -> tuple[str, ...]:
        return ("mass_1", "mass_ratio")

    def span(self, column: str) -> tuple[float, float]:
        return (self.grid_min, self.grid_max) if column == "mass_1" else super().span(column)

    def quadrature(self, column: str) -> tuple[np.ndarray, np.ndarray]:
        if column != "mass_1":
            return super().quadrature(column)
        edges = np.geomspace(self.grid_min, self.grid_max, _QUADRATURE_NODES + 1)
        return np.sqrt(edges[1:] * edges[:-1]), np.diff(edges)

    def _mass(self, long_name: str) -> Parameter:
        return Parameter(long_name, "solMass", self.grid_min, self.grid_max)

    def _common(self, *names: str) -> dict[str, Parameter]:
        """Give hyperparameters that several mass models have, in the order asked for."""
        known = {
            "alpha": Parameter("negative power-law index of the primary mass"),
            "alpha_1": Parameter("negative power-law index of the primary mass below the break"),
            "alpha_2": Parameter("negative power-law index of the primary mass above the break"),
            "beta": Parameter("power-law index of the mass ratio"),
            "mpp": self._mass("mean of the mass peak"),
            "sigpp": Parameter("width of the mass peak", "solMass", low=0),
            "lam": Parameter("fraction in the mass peak", low=0, high=1),
            "mpp_1": self._mass("mean of the first mass peak"),
            "sigpp_1": Parameter("width of the first mass peak", "solMass", low=0),
            "mpp_2": self._mass("mean of the second mass peak"),
            "sigpp_2": Parameter("width of the second mass peak", "solMass", low=0),
            "mmin": self._mass("minimum mass"),
            "mmax": replace(self._mass("maximum mass of the power law"), is_edge=True),
            "delta_m": Parameter("width of the low-mass taper", "solMass", low=0),
        }
        return {name: known[name] for name in names}

    def tapers(self, point: Values) -> tuple[Taper, Taper]:
        """Give the taper of the primary and that of the secondary, at a point."""
        taper = Taper(point["mmin"], point["delta_m"], self.grid_max)
        return taper, taper

    @abstractmethod
    def ln_primary(self, point: Values, mass_1: Number) -> jax.Array:
        """Compute the normalised ln p(m1) at one point, in JAX."""

    def log_prob(self, point: Values, columns: Values) -> jax.Array:
        mass_1 = columns["mass_1"]
        mass_2 = mass_1 * columns["mass_ratio"]
        taper = self.tapers(point)[1]
        inside = (mass_2 > taper.low) & (mass_2 <= mass_1)
        # Outside, any masses will do that give finite gradients.
        safe_1, safe_2 = (jnp.where(inside, mass, self.grid_max) for mass in (mass_1, mass_2))
        integral = taper.power_law_integral(point["beta"], taper.low, safe_1)
        ln_pairing = (
            jnp.log(safe_1 * safe_2 ** point["beta"]) + taper.ln(safe_2) - jnp.log(integral)
        )
        return jnp.where(inside, self.ln_primary(point, mass_1) + ln_pairing, -jnp.inf)

    @abstractmethod
    def _draw_untapered(self, rng: np.random.Generator, point: Values, size: int) -> np.ndarray:
        """Draw primaries as they would be without their taper."""

    def sample(
        self, rng: np.random.Generator, point: Values, size: int, given: Samples
    ) -> dict[str, np.ndarray]:
        taper = self.tapers(point)[0]
        mass_1 = np.empty(size)
        pending = np.arange(size)
        tried = 0
        while count := pending.size:
            mass_1[pending] = self._draw_untapered(rng, point, count)
            pending = pending[rng.random(count) >= taper.chance(mass_1[pending])]
            tried += count
            if tried > _MOST_TRIES * (size - pending.size + 10):
                raise InputError(
                    f"the taper from {taper.low:g} to {taper.low + taper.width:g} solar masses "
                    "leaves almost no masses to draw"
                )
        return self.sample_pairs(rng, point, mass_1)

    def sample_pairs(
        self, rng: np.random.Generator, point: Values, mass_1: np.ndarray
    ) -> dict[str, np.ndarray]:
        """Draw a mass ratio for each primary.

        Parameters
        ----------
        rng, point
            As for `sample`.
        mass_1
            The primaries.

        Returns
        -------
        dict
            Both columns.
        """
        taper = self.tapers(point)[1]
        mass_2 = np.empty(mass_1.size)
        pending = np.arange(mass_1.size)
        highest = taper.chance(mass_1)
        while count := pending.size:
            drawn = shapes.draw_power_law(rng, point["beta"], taper.low, mass_1[pending], count)
            mass_2[pending] = drawn
            pending = pending[rng.random(count) * highest[pending] >= taper.chance(drawn)]
        return {"mass_1": mass_1, "mass_ratio": np.minimum(mass_2 / mass_1, 1)}


@dataclass(frozen=True)
class TruncatedMasses(PairedMasses):
    """A power law with sharp edges: p(m1) ~ m1^-alpha from mmin to mmax.

    References
    ----------
    Fishbach & Holz 2017, arXiv:1709.08584.
    """

    kind: ClassVar[str] = "truncated_power_law"
    constraint = "mmin < mmax"

    @property
    def parameters(self) -> dict[str, Parameter]:
        parameters = self._common("alpha", "beta", "mmin", "mmax")
        return parameters | {"mmin": replace(parameters["mmin"], is_edge=True)}

    def allows(self, point: Values) -> Number:
        return point["mmin"] < point["mmax"]

    def tapers(self, point: Values) -> tuple[Taper, Taper]:
        return super().tapers({"mmin": point["mmin"], "delta_m": 0.0})

    def ln_primary(self, point: Values, mass_1: Number) -> jax.Array:
        norm = shapes.power_law_integral(-point["alpha"], point["mmin"], point["mmax"])
        inside = (mass_1 > point["mmin"]) & (mass_1 <= point["mmax"])
        return jnp.where(inside, -point["alpha"] * jnp.log(mass_1) - jnp.log(norm), -jnp.inf)

    def _draw_untapered(self, rng: np.random.Generator, point: Values, size: int) -> np.ndarray:
        return shapes.draw_power_law(rng, -point["alpha"], point["mmin"], point["mmax"], size)
