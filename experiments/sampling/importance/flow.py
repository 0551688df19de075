"""A normalising flow, for posteriors too curved or funnelled for a mixture to follow."""

from dataclasses import dataclass
from functools import partial
from math import lgamma

import jax
import jax.numpy as jnp
import numpy as np
import optax

from experiments.sampling.checkpoints import storable
from experiments.sampling.importance.mixture import StudentMixture
from experiments.sampling.importance.networks import (
    Layers,
    in_chunks,
    network,
    random_layers,
    train,
)

# The size of the flow and its training, all tuned. It is small since it is trained for each
# proposal, and a screen makes up for a rough fit.
_COUPLINGS = 6
_WIDTH = 48
_STEPS_PER_DIMENSION = 40
_BATCH = 128
_LEARNING_RATE = 5e-3
_WEIGHT_DECAY = 0.01
# The degrees of freedom of the base distribution, whose tails are a little heavy (tuned).
_FREEDOM = 30.0
# A coupling scales by at most exp(+-2), so that no single step of training can blow up.
_LARGEST_LN_SCALE = 2
# The mixture keeps this share of the draws (tuned). Whatever the flow misses, no density falls
# below a quarter of the mixture's.
_MIXTURE_SHARE = 0.25


@storable
@dataclass(frozen=True)
class Flow:
    """Affine couplings of a Student-t variable, blended with a mixture.

    Attributes
    ----------
    couplings
        The network of each coupling. From the first half of the coordinates, it computes a shift
        and a scale for the second half.
    orders
        The permutation of the coordinates before each coupling, shaped (coupling, dimension).
    centre, scale
        The mean and the standard deviation of the training points.
    mixture
        The mixture that gives the remaining draws.

    References
    ----------
    Dinh, Sohl-Dickstein and Bengio, "Density estimation using Real NVP", arXiv:1605.08803.
    """

    couplings: list[Layers]
    orders: np.ndarray
    centre: np.ndarray
    scale: np.ndarray
    mixture: StudentMixture

    @classmethod
    def fit(cls, rng: np.random.Generator, points: np.ndarray, mixture: StudentMixture) -> "Flow":
        """Train a flow by maximum likelihood.

        Parameters
        ----------
        rng
            The source of random numbers.
        points
            Equal-weight points, shaped (point, dimension).
        mixture
            The mixture to blend it with.

        Returns
        -------
        Flow
            The trained flow.
        """
        dimensions = points.shape[1]
        half = dimensions // 2
        centre = points.mean(axis=0)
        scale = points.std(axis=0) + 1e-12
        # Every second coupling swaps the halves, so that each pair moves all coordinates.
        swap = np.roll(np.arange(dimensions), -half)
        orders = np.array(
            [swap if index % 2 else rng.permutation(dimensions) for index in range(_COUPLINGS)],
            np.int32,
        )
        sizes = (half, _WIDTH, _WIDTH, 2 * (dimensions - half))
        start = [random_layers(rng, sizes, zero_output=True) for _ in orders]
        batches = rng.integers(len(points), size=(_STEPS_PER_DIMENSION * dimensions, _BATCH))
        couplings = train(_loss, _optimiser, start, [(points - centre) / scale], batches, orders)
        return cls(couplings, orders, centre, scale, mixture)

    def draw(self, rng: np.random.Generator, size: int) -> np.ndarray:
        """Draw `size` independent points, shaped (point, dimension)."""
        points = np.empty((size, self.centre.size))
        from_mixture = rng.random(size) < _MIXTURE_SHARE
        points[from_mixture] = self.mixture.draw(rng, int(from_mixture.sum()))
        base = rng.standard_normal((size - from_mixture.sum(), self.centre.size))
        base *= np.sqrt(_FREEDOM / rng.chisquare(_FREEDOM, (len(base), 1)))
        standardised = in_chunks(partial(_from_base, self.couplings, self.orders), base)
        points[~from_mixture] = self.centre + self.scale * standardised
        return points

    def ln_density(self, points: np.ndarray) -> np.ndarray:
        """Compute the normalised log density at each point."""
        standardised = (points - self.centre) / self.scale
        ln_flow = in_chunks(partial(_ln_density, self.couplings, self.orders), standardised)
        return np.logaddexp(
            np.log1p(-_MIXTURE_SHARE) + ln_flow - np.log(self.scale).sum(),
            np.log(_MIXTURE_SHARE) + self.mixture.ln_density(points),
        )


def _coupling(layers: Layers, points: jax.Array) -> tuple[jax.Array, ...]:
    """Return the half that stays, the half that moves, and the latter's shift and log scale."""
    kept, moved = jnp.split(points, [points.shape[1] // 2], axis=1)
    shift, unbounded = jnp.split(network(layers, kept), 2, axis=1)
    return kept, moved, shift, _LARGEST_LN_SCALE * jnp.tanh(unbounded / _LARGEST_LN_SCALE)


@jax.jit
def _from_base(couplings: list[Layers], orders: jax.Array, points: jax.Array) -> jax.Array:
    for layers, order in zip(couplings[::-1], orders[::-1], strict=True):
        kept, moved, shift, ln_scale = _coupling(layers, points)
        points = jnp.hstack([kept, moved * jnp.exp(ln_scale) + shift])[:, jnp.argsort(order)]
    return points


@jax.jit
def _ln_density(couplings: list[Layers], orders: jax.Array, points: jax.Array) -> jax.Array:
    """Map points back to the base, and add the log Jacobian to the Student-t density there."""
    dimensions = points.shape[1]
    power = (_FREEDOM + dimensions) / 2
    total = lgamma(power) - lgamma(_FREEDOM / 2) - dimensions / 2 * jnp.log(np.pi * _FREEDOM)
    for layers, order in zip(couplings, orders, strict=True):
        kept, moved, shift, ln_scale = _coupling(layers, points[:, order])
        points = jnp.hstack([kept, (moved - shift) * jnp.exp(-ln_scale)])
        total -= ln_scale.sum(axis=1)
    return total - power * jnp.log1p(jnp.sum(points**2, axis=1) / _FREEDOM)


def _loss(couplings: list[Layers], points: jax.Array, orders: jax.Array) -> jax.Array:
    return -_ln_density(couplings, orders, points).mean()


def _optimiser(steps: int) -> optax.GradientTransformation:
    schedule = optax.cosine_decay_schedule(_LEARNING_RATE, steps)
    return optax.adamw(schedule, weight_decay=_WEIGHT_DECAY)
