"""The factors whose product is a prior, and those of them that treat each number by itself.

A factor covers one or more hyperparameters. It sees them as one flat vector, in row-major order.
"""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass
from math import prod
from typing import ClassVar

import jax
import jax.numpy as jnp
import numpy as np

from experiments.models.components.base import Values
from experiments.models.distributions import Distribution, tabulated_quantiles

#: An end of a range: a number, or the name of an earlier hyperparameter.
End = float | str
#: For each hyperparameter, its values at some points along a first axis.
Points = Mapping[str, np.ndarray]


@dataclass(frozen=True)
class PriorFactor(ABC):
    """A normalised prior on some hyperparameters, as a density and as a map from the unit cube.

    Attributes
    ----------
    names
        The hyperparameters that it covers.
    shapes
        The shape of each.
    """

    names: tuple[str, ...]
    shapes: tuple[tuple[int, ...], ...]

    @property
    def size(self) -> int:
        """The number of scalars that it covers."""
        return sum(map(prod, self.shapes))

    @property
    def dimensions(self) -> int:
        """The number of coordinates of the unit cube that it takes."""
        return self.size

    @property
    @abstractmethod
    def ends(self) -> tuple[End, End]:
        """The least and the greatest value of any of its scalars."""

    @abstractmethod
    def from_unit(self, unit: np.ndarray, earlier: Points) -> np.ndarray:
        """Map uniform (point, `dimensions`) coordinates to (point, `size`) draws of the prior.

        `earlier` holds the same points' values of the hyperparameters that an end may name.
        """

    @abstractmethod
    def from_normal(self, normals: jax.Array, earlier: Values) -> jax.Array:
        """Do as `from_unit` does for one point, in JAX and from standard normal coordinates."""

    @abstractmethod
    def to_unit(self, values: np.ndarray, earlier: Points) -> np.ndarray:
        """Invert `from_unit`."""

    @abstractmethod
    def log_prob(self, values: jax.Array, earlier: Values) -> jax.Array:
        """Compute the log density of one vector of `size` values, in JAX."""

    @abstractmethod
    def __str__(self) -> str:
        """Write the entry that gives this prior."""

    @property
    def is_bilbys(self) -> bool:
        """Whether bilby reads `str(self)` as the same prior."""
        return self.shapes == ((),) and not any(isinstance(end, str) for end in self.ends)


def _at_points(end: End, earlier: Points) -> float | np.ndarray:
    return earlier[end][:, None] if isinstance(end, str) else end


@dataclass(frozen=True)
class FixedPrior(PriorFactor):
    """One value: a number, the name of an earlier hyperparameter, or each element of an array."""

    kind: ClassVar[str] = "fixed"

    value: End | tuple[float, ...]

    @property
    def dimensions(self) -> int:
        return 0

    @property
    def ends(self) -> tuple[End, End]:
        if isinstance(self.value, tuple):
            return min(self.value), max(self.value)
        return self.value, self.value

    def from_unit(self, unit: np.ndarray, earlier: Points) -> np.ndarray:
        value = self.value if isinstance(self.value, tuple) else _at_points(self.value, earlier)
        return np.full((len(unit), self.size), value, float)

    def from_normal(self, normals: jax.Array, earlier: Values) -> jax.Array:
        value = earlier[self.value] if isinstance(self.value, str) else self.value
        return jnp.broadcast_to(jnp.asarray(value, float), self.size)

    def to_unit(self, values: np.ndarray, earlier: Points) -> np.ndarray:
        return values[:, :0]

    def log_prob(self, values: jax.Array, earlier: Values) -> jax.Array:
        return jnp.zeros(())

    def __str__(self) -> str:
        if isinstance(self.value, tuple):
            return f"DeltaFunction(peak={np.reshape(self.value, self.shapes[0]).tolist()})"
        return str(self.value)


@dataclass(frozen=True)
class UniformPrior(PriorFactor):
    """Each number uniform from `low` to `high`, given any hyperparameter that an end names."""

    kind: ClassVar[str] = "uniform"

    low: End
    high: End

    @property
    def ends(self) -> tuple[End, End]:
        return self.low, self.high

    def from_unit(self, unit: np.ndarray, earlier: Points) -> np.ndarray:
        low, high = (_at_points(end, earlier) for end in self.ends)
        return low + (high - low) * unit

    def from_normal(self, normals: jax.Array, earlier: Values) -> jax.Array:
        low, high = (earlier[end] if isinstance(end, str) else end for end in self.ends)
        return low + (high - low) * jax.scipy.special.ndtr(normals)

    def to_unit(self, values: np.ndarray, earlier: Points) -> np.ndarray:
        low, high = (_at_points(end, earlier) for end in self.ends)
        return (values - low) / (high - low)

    def log_prob(self, values: jax.Array, earlier: Values) -> jax.Array:
        low, high = (earlier[end] if isinstance(end, str) else end for end in self.ends)
        inside = jnp.all((values >= low) & (values <= high)) & (high > low)
        return jnp.where(inside, -self.size * jnp.log(jnp.where(inside, high - low, 1)), -jnp.inf)

    def __str__(self) -> str:
        return f"Uniform(minimum={self.low}, maximum={self.high})"


@dataclass(frozen=True)
class IndependentPrior(PriorFactor):
    """Each number from one of bilby's distributions, independently of the others."""

    kind: ClassVar[str] = "independent"

    distribution: Distribution

    @property
    def ends(self) -> tuple[End, End]:
        return self.distribution.support

    def from_unit(self, unit: np.ndarray, earlier: Points) -> np.ndarray:
        return self.distribution.from_unit(unit)

    def from_normal(self, normals: jax.Array, earlier: Values) -> jax.Array:
        return tabulated_quantiles(self.distribution.from_unit, normals)

    def to_unit(self, values: np.ndarray, earlier: Points) -> np.ndarray:
        return self.distribution.to_unit(values)

    def log_prob(self, values: jax.Array, earlier: Values) -> jax.Array:
        return self.distribution.log_prob(values).sum()

    def __str__(self) -> str:
        return str(self.distribution)
