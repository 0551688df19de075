"""A normalising flow, for posteriors too curved or funnelled for a mixture to follow."""

from dataclasses import dataclass
from functools import partial
from math import lgamma
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
import optax

from experiments.sampling.importance.mixture import StudentMixture
from experiments.sampling.importance.networks import (
    Layers,
    in_chunks,
    network,
    random_layers,
    train,
)

_COUPLINGS, _WIDTH = 6, 48
_STEPS_PER_DIMENSION, _BATCH = 40, 128
_FREEDOM = 30.0
# The mixture keeps this share of the draws, so that its modes and defences stay.
_MIXTURE_SHARE = 0.25


@dataclass(frozen=True)
class Flow:
    """Affine couplings of a Student-t variable, blended with a mixture."""

    couplings: list[Layers]
    orders: np.ndarray
    centre: np.ndarray
    scale: np.ndarray
    mixture: StudentMixture

    @classmethod
    def fit(cls, rng: np.random.Generator, points: np.ndarray, mixture: StudentMixture) -> "Flow":
        """Train on equal-weight points."""
        dimensions = points.shape[1]
        half, centre, scale = dimensions // 2, points.mean(axis=0), points.std(axis=0) + 1e-12
        # Every second coupling swaps the halves, so that each pair moves all coordinates.
        swap = np.roll(np.arange(dimensions), -half)
        orders = np.array(
            [swap if index % 2 else rng.permutation(dimensions) for index in range(_COUPLINGS)],
            np.int32,
        )
        sizes = half, _WIDTH, _WIDTH, 2 * (dimensions - half)
        start = [random_layers(rng, sizes, silent=True) for _ in orders]
        batches = rng.integers(len(points), size=(_STEPS_PER_DIMENSION * dimensions, _BATCH))
        couplings = train(_loss, _optimiser, start, [(points - centre) / scale], batches, orders)
        return cls(couplings, orders, centre, scale, mixture)

    def draw(self, rng: np.random.Generator, size: int) -> np.ndarray:
        """Independent draws, in random order."""
        points, plain = np.empty((size, self.centre.size)), rng.random(size) < _MIXTURE_SHARE
        points[plain] = self.mixture.draw(rng, int(plain.sum()))
        base = rng.standard_normal((size - plain.sum(), self.centre.size))
        base *= np.sqrt(_FREEDOM / rng.chisquare(_FREEDOM, (len(base), 1)))
        moved = in_chunks(partial(_generate, self.couplings, self.orders), base)
        points[~plain] = self.centre + self.scale * moved
        return points

    def ln_density(self, points: np.ndarray) -> np.ndarray:
        """The normalised log density."""
        standard = (points - self.centre) / self.scale
        ln_flow = in_chunks(partial(_ln_density, self.couplings, self.orders), standard)
        return np.logaddexp(
            np.log1p(-_MIXTURE_SHARE) + ln_flow - np.log(self.scale).sum(),
            np.log(_MIXTURE_SHARE) + self.mixture.ln_density(points),
        )


def _coupling(layers: Layers, points: jax.Array) -> tuple[jax.Array, ...]:
    """The half that stays, the half that moves, and that one's shift and ln stretch."""
    kept, moved = jnp.split(points, [points.shape[1] // 2], axis=1)
    shift, stretch = jnp.split(network(layers, kept), 2, axis=1)
    return kept, moved, shift, 2 * jnp.tanh(stretch / 2)


@jax.jit
def _generate(couplings: list[Layers], orders: jax.Array, points: jax.Array) -> jax.Array:
    for layers, order in zip(couplings[::-1], orders[::-1], strict=True):
        kept, moved, shift, ln_stretch = _coupling(layers, points)
        points = jnp.hstack([kept, moved * jnp.exp(ln_stretch) + shift])[:, jnp.argsort(order)]
    return points


@jax.jit
def _ln_density(couplings: list[Layers], orders: jax.Array, points: jax.Array) -> jax.Array:
    dimensions, power = points.shape[1], (_FREEDOM + points.shape[1]) / 2
    total = lgamma(power) - lgamma(_FREEDOM / 2) - dimensions / 2 * jnp.log(np.pi * _FREEDOM)
    for layers, order in zip(couplings, orders, strict=True):
        kept, moved, shift, ln_stretch = _coupling(layers, points[:, order])
        points = jnp.hstack([kept, (moved - shift) * jnp.exp(-ln_stretch)])
        total -= ln_stretch.sum(axis=1)
    return total - power * jnp.log1p(jnp.sum(points**2, axis=1) / _FREEDOM)


def _loss(couplings: list[Layers], points: jax.Array, orders: jax.Array) -> jax.Array:
    return -_ln_density(couplings, orders, points).mean()


def _optimiser(steps: int) -> Any:
    return optax.adamw(optax.cosine_decay_schedule(5e-3, steps), weight_decay=0.01)
