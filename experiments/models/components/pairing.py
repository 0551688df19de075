"""What the mass models share: a grid, and secondaries from a tapered power law."""

from abc import abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from typing import ClassVar

import jax
import jax.numpy as jnp
import numpy as np

from experiments.errors import InputError
from experiments.models.components import shapes
from experiments.models.components.base import Component, Parameter, Samples, Values
from experiments.models.components.taper import Taper

_TABLE_NODES = 1024
_QUADRATURE_NODES = 384
_MOST_TRIES = 10_000
# Keeps the table finite at and below the lowest mass, by giving its first cell a width.
_HAIR = 1e-9


@dataclass(frozen=True)
class PairedMasses(Component):
    """A density over `mass_1` and `mass_ratio`, for primaries from `grid_min` to `grid_max`.

    p(q | m1) = m1 m2^beta S(m2) / I(m1), with I(m1) the integral of m^beta S(m) up to m1.
    """

    shortcut_feature: ClassVar[str | None] = "mass_2"

    grid_min: float = 2.0
    grid_max: float = 100.0

    def __post_init__(self) -> None:
        if not 0 < self.grid_min < self.grid_max < np.inf:
            raise InputError(
                f"the mass grid needs 0 < grid_min < grid_max, got {self.grid_min} and "
                f"{self.grid_max}"
            )

    @property
    def columns(self) -> tuple[str, ...]:
        return ("mass_1", "mass_ratio")

    def _common(self, *names: str) -> dict[str, Parameter]:
        """Hyperparameters that several mass models have, in the order asked for."""
        grid = (self.grid_min, self.grid_max)
        known = {
            "alpha": Parameter("negative power-law index of the primary mass"),
            "beta": Parameter("power-law index of the mass ratio"),
            "mpp": Parameter("mean of the mass peak", "solMass", *grid),
            "sigpp": Parameter("width of the mass peak", "solMass", low=0),
            "lam": Parameter("fraction in the mass peak", low=0, high=1),
            "mmin": Parameter("minimum mass", "solMass", *grid),
            "mmax": Parameter("maximum mass of the power law", "solMass", *grid),
            "delta_m": Parameter("width of the low-mass taper", "solMass", low=0),
        }
        return {name: known[name] for name in names}

    def span(self, column: str) -> tuple[float, float]:
        return (self.grid_min, self.grid_max) if column == "mass_1" else super().span(column)

    def quadrature(self, column: str) -> tuple[np.ndarray, np.ndarray]:
        if column != "mass_1":
            return super().quadrature(column)
        edges = np.geomspace(self.grid_min, self.grid_max, _QUADRATURE_NODES + 1)
        return np.sqrt(edges[1:] * edges[:-1]), np.diff(edges)

    @abstractmethod
    def primary_density(self, mass_1: jax.Array, constants: Values) -> jax.Array:
        """p(m1), which the sharp edges would spoil as a quadrature over the mass ratio."""

    def ln_base(self, samples: Samples) -> np.ndarray:
        mass_1 = samples["mass_1"]
        inside = (mass_1 <= self.grid_max) & (samples["mass_ratio"] <= 1)
        return np.where(inside, np.log(mass_1), -np.inf)

    def features(self, samples: Samples) -> dict[str, np.ndarray]:
        mass_1 = np.clip(samples["mass_1"], self.grid_min, self.grid_max)
        mass_2 = np.clip(mass_1 * samples["mass_ratio"], self.grid_min, mass_1)
        return {
            "mass_1": mass_1,
            "mass_2": mass_2,
            "ln_mass_1": np.log(mass_1),
            "ln_mass_2": np.log(mass_2),
            **shapes.places(
                np.log(mass_1), np.log(self.grid_min), np.log(self.grid_max), _TABLE_NODES
            ),
        }

    @property
    def _table_masses(self) -> np.ndarray:
        return np.geomspace(self.grid_min, self.grid_max, _TABLE_NODES)

    def _ln_pairing_table(self, beta: jax.Array, taper: Taper) -> jax.Array:
        """ln[(m1 - low) S(m1) / I(m1)] on the grid; the first factors remove the pole at `low`."""
        nodes = jnp.maximum(self._table_masses, taper.low + _HAIR)
        edges = jnp.minimum(jnp.append(taper.low, nodes), taper.end)
        # At its foot the taper grows e-fold in (m - low)^2 / width: only a cell's top counts.
        reach = 5 * (edges[1:] - taper.low) ** 2 * taper.inverse_width
        lows = jnp.maximum(edges[:-1], edges[1:] - reach - _HAIR)
        cells = shapes.gauss_legendre(
            lambda mass: jnp.exp(beta * jnp.log(mass)) * taper(mass), lows, edges[1:], 3
        )
        flat = shapes.power_law_integral(beta, taper.end, jnp.maximum(nodes, taper.end))
        return jnp.log((nodes - taper.low) * taper(nodes) / (jnp.cumsum(cells) + flat))

    @staticmethod
    def _pairing_exponent(features: Values, constants: Values) -> jax.Array:
        """The constants' `table` at m1, plus `beta` ln m2."""
        return (
            shapes.interpolated(constants["table"], features)
            + constants["beta"] * features["ln_mass_2"]
        )

    def _tapers(self, point: Values) -> tuple[Taper, Taper]:
        """Of the primary and of the secondary."""
        return (Taper(point["mmin"], point["delta_m"], self.grid_max),) * 2

    @abstractmethod
    def _untapered_draws(
        self, rng: np.random.Generator, point: Values
    ) -> Callable[[int], np.ndarray]:
        """A function that draws so many primaries, before their taper thins them."""

    def draw(self, rng: np.random.Generator, point: Values, size: int) -> dict[str, np.ndarray]:
        untapered, taper = self._untapered_draws(rng, point), self._tapers(point)[0]
        mass_1, pending, tried = np.empty(size), np.arange(size), 0
        while count := pending.size:
            mass_1[pending] = untapered(count)
            pending = pending[rng.random(count) >= taper.chance(mass_1[pending])]
            if (tried := tried + count) > _MOST_TRIES * (size - pending.size + 10):
                raise InputError(
                    f"the taper from {taper.low:g} to {taper.low + taper.width:g} solar masses "
                    "leaves almost no masses to draw"
                )
        return self.draw_pairs(rng, point, mass_1)

    def draw_pairs(
        self, rng: np.random.Generator, point: Values, mass_1: np.ndarray
    ) -> dict[str, np.ndarray]:
        """These primaries, each with a mass ratio."""
        taper = self._tapers(point)[1]
        mass_2, pending = np.empty(mass_1.size), np.arange(mass_1.size)
        highest = taper.chance(mass_1)
        while count := pending.size:
            drawn = shapes.draw_power_law(rng, point["beta"], taper.low, mass_1[pending], count)
            mass_2[pending] = drawn
            pending = pending[rng.random(count) * highest[pending] >= taper.chance(drawn)]
        return {"mass_1": mass_1, "mass_ratio": np.minimum(mass_2 / mass_1, 1)}
