"""Small float32 neural networks, of which the surrogate and the flow are made."""

from collections.abc import Callable, Sequence
from functools import partial
from itertools import pairwise

import jax
import jax.numpy as jnp
import numpy as np
import optax

from experiments.padding import in_batches

#: The matrix and the bias of each layer of a network.
type Layers = list[tuple[np.ndarray | jax.Array, np.ndarray | jax.Array]]
#: Makes an optimiser for a number of steps.
type OptimiserFactory = Callable[[int], optax.GradientTransformation]

_CHUNK = 1024
# Inputs are clipped at this many standard deviations, so that no network extrapolates wildly.
_LARGEST_INPUT = 8


def random_layers(
    rng: np.random.Generator, sizes: Sequence[int], zero_output: bool = False
) -> Layers:
    """Initialise a network, with matrices of variance 1 / inputs and biases of zero.

    Parameters
    ----------
    rng
        The source of random numbers.
    sizes
        The number of inputs, the width of each hidden layer, and the number of outputs.
    zero_output
        Whether the last matrix is zero, so that the untrained network returns zero.

    Returns
    -------
    Layers
        The network.
    """
    layers: Layers = []
    for inputs, outputs in pairwise(sizes):
        matrix = rng.normal(0, inputs**-0.5, (inputs, outputs)).astype(np.float32)
        layers.append((matrix, np.zeros(outputs, np.float32)))
    if zero_output:
        layers[-1] = (np.zeros_like(layers[-1][0]), layers[-1][1])
    return layers


def network(layers: Layers, inputs: jax.Array) -> jax.Array:
    """Apply a perceptron with SiLU activations to standardised inputs, shaped (row, input)."""
    values = inputs.clip(-_LARGEST_INPUT, _LARGEST_INPUT)
    for index, (matrix, bias) in enumerate(layers):
        if index > 0:
            values = jax.nn.silu(values)
        # A GPU's default precision would let a flow's density drift from its draws.
        values = jnp.dot(values, matrix, precision="highest") + bias
    return values


def in_chunks(function: Callable[[np.ndarray], jax.Array], inputs: np.ndarray) -> np.ndarray:
    """Apply a compiled function to any number of rows, without compiling it again.

    Parameters
    ----------
    function
        A function of each row. It is given float32 chunks of one shape.
    inputs
        The rows, shaped (row, input).

    Returns
    -------
    numpy.ndarray
        The result for each row, in float64.
    """
    with jax.enable_x64(False):
        return in_batches(function, inputs.astype(np.float32), _CHUNK)


def train[Parameters](
    loss: Callable[..., jax.Array],
    optimiser: OptimiserFactory,
    start: Parameters,
    data: Sequence[np.ndarray],
    batches: np.ndarray,
    *fixed: np.ndarray,
) -> Parameters:
    """Minimise a loss by stochastic gradient descent, in one compiled loop.

    Parameters
    ----------
    loss
        Called as `loss(parameters, *rows of each array of data, *fixed)`.
    optimiser
        Makes the optimiser.
    start
        The first parameters, as any tree of arrays.
    data
        Arrays with one row for each example.
    batches
        The examples of each step, shaped (step, example).
    *fixed
        Further arguments of the loss.

    Returns
    -------
    Parameters
        The parameters after the last step.
    """
    with jax.enable_x64(False):
        arrays = [array.astype(np.float32) for array in data]
        return _train(loss, optimiser, start, arrays, batches.astype(np.int32), fixed)


@partial(jax.jit, static_argnums=(0, 1))
def _train(
    loss: Callable[..., jax.Array],
    optimiser: OptimiserFactory,
    start: optax.Params,
    data: Sequence[jax.Array],
    batches: jax.Array,
    fixed: Sequence[jax.Array],
) -> optax.Params:
    descent = optimiser(len(batches))

    def step(carry: tuple[optax.Params, optax.OptState], rows: jax.Array) -> tuple[tuple, None]:
        parameters, state = carry
        gradient = jax.grad(loss)(parameters, *(array[rows] for array in data), *fixed)
        updates, state = descent.update(gradient, state, parameters)
        return (optax.apply_updates(parameters, updates), state), None

    (parameters, _), _ = jax.lax.scan(step, (start, descent.init(start)), batches)
    return parameters
