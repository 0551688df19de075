"""Small float32 networks, which the surrogate and the flow are made of."""

from collections.abc import Callable, Sequence
from functools import partial
from itertools import pairwise
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
import optax

Layers = list[tuple[Any, Any]]

_CHUNK = 1024


def random_layers(rng: np.random.Generator, sizes: Sequence[int], silent: bool = False) -> Layers:
    """The start of a network. A `silent` one puts out zero."""
    layers = [
        (np.float32(rng.normal(0, before**-0.5, (before, after))), np.zeros(after, np.float32))
        for before, after in pairwise(sizes)
    ]
    return [*layers[:-1], (layers[-1][0] * np.float32(not silent), layers[-1][1])]


def network(layers: Layers, inputs: jax.Array) -> jax.Array:
    """The outputs for standardised inputs."""
    values = inputs.clip(-8, 8)
    for index, (matrix, bias) in enumerate(layers):
        # A GPU's default precision would let a flow's density drift from its draws.
        values = (
            jnp.dot(jax.nn.silu(values) if index else values, matrix, precision="highest") + bias
        )
    return values


def in_chunks(function: Callable[[np.ndarray], jax.Array], inputs: np.ndarray) -> np.ndarray:
    """A compiled function of rows, called on one shape so that nothing is compiled again."""
    padded = np.zeros((max(-(-len(inputs) // _CHUNK), 1), _CHUNK, inputs.shape[1]), np.float32)
    padded.reshape(-1, inputs.shape[1])[: len(inputs)] = inputs
    with jax.enable_x64(False):
        return np.concatenate([function(chunk) for chunk in padded])[: len(inputs)].astype(float)


def train(
    loss: Callable[..., jax.Array],
    optimiser: Callable[[int], Any],
    start: Any,
    data: Sequence[np.ndarray],
    batches: np.ndarray,
    *fixed: Any,
) -> Any:
    """Minimise `loss(weights, *rows of data, *fixed)`, one step per row of `batches`."""
    with jax.enable_x64(False):
        arrays = [np.float32(array) for array in data]
        return _train(loss, optimiser, start, arrays, np.int32(batches), fixed)


@partial(jax.jit, static_argnums=(0, 1))
def _train(loss: Any, optimiser: Any, start: Any, data: Any, batches: jax.Array, fixed: Any) -> Any:
    descent = optimiser(len(batches))

    def step(carry: tuple[Any, optax.OptState], rows: jax.Array) -> tuple[tuple, None]:
        weights, state = carry
        slopes = jax.grad(loss)(weights, *(array[rows] for array in data), *fixed)
        updates, state = descent.update(slopes, state, weights)
        return (optax.apply_updates(weights, updates), state), None

    return jax.lax.scan(step, (start, descent.init(start)), batches)[0][0]
