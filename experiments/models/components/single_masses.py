"""The primary mass and the mass ratio by themselves, for models whose pixels hold the other."""

from dataclasses import dataclass
from typing import ClassVar

import jax
import jax.numpy as jnp
import numpy as np

from experiments.errors import InputError
from experiments.models.components import shapes
from experiments.models.components.base import Component, Number, Parameter, Samples, Values
from experiments.models.components.power_laws import PowerLawPeak

# A primary at the lowest mass has no room for a secondary. It keeps this much in q.
_LEAST_RANGE = 1e-4


@dataclass(frozen=True)
class PowerLawMassRatio(Component):
    """p(q | m1) ~ q^beta, for secondaries above `grid_min` solar masses."""

    kind: ClassVar[str] = "power_law_mass_ratio"
    columns = ("mass_ratio",)
    given = ("mass_1",)

    grid_min: float = 3.0

    def __post_init__(self) -> None:
        if not 0 < self.grid_min < np.inf:
            raise InputError(f"grid_min must be positive, got {self.grid_min}")

    @property
    def parameters(self) -> dict[str, Parameter]:
        return {"beta": Parameter("power-law index of the mass ratio")}

    def lowest(self, mass_1: Number) -> Number:
        """Give the lowest mass ratio of each primary."""
        return (self.grid_min / mass_1).clip(0, 1 - _LEAST_RANGE)

    def log_prob(self, point: Values, columns: Values) -> jax.Array:
        lowest = self.lowest(columns["mass_1"])
        ratio = columns["mass_ratio"]
        inside = (ratio >= lowest) & (ratio <= 1)
        ln_norm = jnp.log(shapes.power_law_integral(point["beta"], lowest, 1))
        ln_density = point["beta"] * jnp.log(jnp.where(inside, ratio, 1)) - ln_norm
        return jnp.where(inside, ln_density, -jnp.inf)

    def sample(
        self, rng: np.random.Generator, point: Values, size: int, given: Samples
    ) -> dict[str, np.ndarray]:
        lowest = self.lowest(given["mass_1"])
        return {
            "mass_ratio": lowest * shapes.draw_power_law(rng, point["beta"], 1, 1 / lowest, size)
        }


@dataclass(frozen=True)
class PowerLawPeakPrimary(Component):
    """The primary masses of `PowerLawPeak`, from `grid_min` to `grid_max`, without secondaries."""

    kind: ClassVar[str] = "power_law_peak_primary"
    columns = ("mass_1",)
    constraint = PowerLawPeak.constraint

    grid_min: float = 2.0
    grid_max: float = 100.0

    def __post_init__(self) -> None:
        # This checks the range.
        _ = self.paired

    @property
    def paired(self) -> PowerLawPeak:
        """The model of both masses that has these primaries."""
        return PowerLawPeak(self.grid_min, self.grid_max)

    @property
    def parameters(self) -> dict[str, Parameter]:
        return {name: each for name, each in self.paired.parameters.items() if name != "beta"}

    def span(self, column: str) -> tuple[float, float]:
        return self.paired.span(column)

    def quadrature(self, column: str) -> tuple[np.ndarray, np.ndarray]:
        return self.paired.quadrature(column)

    def allows(self, point: Values) -> Number:
        return self.paired.allows(point)

    def log_prob(self, point: Values, columns: Values) -> jax.Array:
        return self.paired.ln_primary(point, columns["mass_1"])

    def sample(
        self, rng: np.random.Generator, point: Values, size: int, given: Samples
    ) -> dict[str, np.ndarray]:
        return {"mass_1": self.paired.sample(rng, {**point, "beta": 0.0}, size, given)["mass_1"]}
