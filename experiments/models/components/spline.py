"""Cubic splines through evenly spaced nodes, whose values are hyperparameters."""

from dataclasses import dataclass
from functools import cache

import jax
import jax.numpy as jnp
import numpy as np

from experiments.errors import InputError
from experiments.models.components.base import Number, Parameter, Values

# A cubic needs four nodes. Each node is a parameter, and no sampler here manages many more.
_FEWEST_NODES = 4
_MOST_NODES = 100


@dataclass(frozen=True)
class Spline:
    """A not-a-knot cubic spline, which is constant outside its nodes.

    Attributes
    ----------
    prefix
        The value at each node is a hyperparameter, named by this and a number from 0.
    nodes, low, high
        The number of nodes, and the first and the last.
    """

    prefix: str
    nodes: int
    low: float
    high: float

    def __post_init__(self) -> None:
        if not _FEWEST_NODES <= self.nodes <= _MOST_NODES:
            raise InputError(f"nodes must be {_FEWEST_NODES} to {_MOST_NODES}, got {self.nodes}")

    def parameters(self, subject: str) -> dict[str, Parameter]:
        """Give the hyperparameters, whose long names say that the spline is of `subject`."""
        return {
            f"{self.prefix}{node}": Parameter(f"spline of {subject} at node {node}")
            for node in range(self.nodes)
        }

    def __call__(self, x: Number, point: Values) -> jax.Array:
        """Compute the spline at `x` for one hyperparameter `point`, in JAX."""
        values = jnp.array([point[f"{self.prefix}{node}"] for node in range(self.nodes)]) * 1.0
        position = jnp.clip((x - self.low) / (self.high - self.low), 0, 1) * (self.nodes - 1)
        piece = jnp.minimum(position.astype(np.int32), self.nodes - 2)
        value: Number = 0.0
        # Not a matrix product, which a GPU would round to 10 bits.
        for coefficients in (values * _coefficients(self.nodes).astype(values.dtype)).sum(-1):
            value = value * (position - piece) + coefficients[piece]
        return value


@cache
def _coefficients(nodes: int) -> np.ndarray:
    from scipy.interpolate import CubicSpline  # slow to import, and most models never need it

    return CubicSpline(np.arange(nodes), np.eye(nodes)).c
