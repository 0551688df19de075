"""Cubic splines through evenly spaced nodes, whose heights are hyperparameters."""

from dataclasses import dataclass
from functools import cache
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from experiments.errors import InputError
from experiments.models.components.base import Parameter, Values

_FEWEST_NODES, _MOST_NODES = 4, 100


@dataclass(frozen=True)
class Spline:
    """The heights are named `prefix` and a number from 0."""

    prefix: str
    nodes: int
    low: float
    high: float

    def __post_init__(self) -> None:
        if not _FEWEST_NODES <= self.nodes <= _MOST_NODES:
            raise InputError(f"nodes must be {_FEWEST_NODES} to {_MOST_NODES}, got {self.nodes}")

    def parameters(self, subject: str) -> dict[str, Parameter]:
        """The heights."""
        return {
            f"{self.prefix}{node}": Parameter(f"spline of {subject} at node {node}")
            for node in range(self.nodes)
        }

    def __call__(self, x: Any, point: Values) -> jax.Array:
        """The spline at one hyperparameter point (JAX)."""
        heights = jnp.array([point[f"{self.prefix}{node}"] for node in range(self.nodes)]) * 1.0
        place = jnp.clip((x - self.low) / (self.high - self.low), 0, 1) * (self.nodes - 1)
        piece = jnp.minimum(place.astype(np.int32), self.nodes - 2)
        value: Any = 0.0
        # Not a matrix product, which a GPU would round to 10 bits.
        for coefficients in (heights * _coefficients(self.nodes).astype(heights.dtype)).sum(-1):
            value = value * (place - piece) + coefficients[piece]
        return value


@cache
def _coefficients(nodes: int) -> np.ndarray:
    from scipy.interpolate import CubicSpline  # slow to import, and most models never need it

    return CubicSpline(np.arange(nodes), np.eye(nodes)).c
