"""A small network that guesses the likelihood and the cut, to decide what is worth evaluating.

Its guesses never enter a result: the importance weights undo whatever it skips.
"""

from dataclasses import dataclass
from itertools import pairwise

import jax
import jax.numpy as jnp
import numpy as np
import optax
from scipy.special import log_ndtr, ndtr

from experiments.sampling.target import Evaluation
from experiments.sampling.weights import normalised

Layers = list[tuple[jax.Array, jax.Array]]

_WIDTHS = (48, 48, 48)
_STEPS, _BATCH = 2500, 128
_TRAINING_ROWS, _PREDICTED_ROWS = 8192, 4096
# Values beyond these scales are compressed, so that the fit concentrates on the posterior.
_LIKELIHOOD_SCALE, _MARGIN_SCALE = 6.0, 0.3
_WORST = 3.0


@dataclass(frozen=True)
class Surrogate:
    """A trained network, with the scalings of its inputs and outputs."""

    layers: Layers
    centre: np.ndarray
    scale: np.ndarray
    ln_reference: float
    margin_error: float

    def ln_likelihood(self, points: np.ndarray) -> np.ndarray:
        """The guessed likelihood, times the root of the chance of passing the cut."""
        guess = _predict(self.layers, (ndtr(points) - self.centre) / self.scale)
        ln_likelihood = self.ln_reference + _LIKELIHOOD_SCALE * np.sinh(guess[:, 0].clip(-9, 1))
        return ln_likelihood + log_ndtr(-guess[:, 1] / self.margin_error) / 2


def train_surrogate(
    rng: np.random.Generator, points: np.ndarray, evaluation: Evaluation, ln_weights: np.ndarray
) -> Surrogate:
    """Train on the latest points; `ln_weights` say where the posterior lies."""
    weights = normalised(ln_weights)
    # Likelihoods are smoother on the unit cube than in the normal space.
    inputs = ndtr(points)
    centre = weights @ inputs
    scale = np.sqrt(weights @ (inputs - centre) ** 2) + 1e-12
    ln_reference = float(weights @ np.where(weights > 0, evaluation.ln_likelihood, 0))
    outputs = np.column_stack(
        [
            (evaluation.ln_likelihood - ln_reference) / _LIKELIHOOD_SCALE,
            evaluation.margin / _MARGIN_SCALE,
        ]
    )
    rows = np.resize(np.arange(len(points))[-_TRAINING_ROWS:], _TRAINING_ROWS)
    inputs = (inputs[rows] - centre) / scale
    outputs = np.arcsinh(outputs[rows]).clip(-_WORST, _WORST)

    sizes = (inputs.shape[1], *_WIDTHS, 2)
    start = [
        (np.float32(rng.normal(0, before**-0.5, (before, after))), np.zeros(after, np.float32))
        for before, after in pairwise(sizes)
    ]
    batches = rng.integers(0, _TRAINING_ROWS, (_STEPS, _BATCH), np.int32)
    with jax.enable_x64(False):
        layers = _train(start, np.float32(inputs), np.float32(outputs), batches)
    errors = _predict(layers, inputs)[:, 1] - outputs[:, 1]
    # The errors on the training points understate those on new ones.
    margin_error = 2 * np.sqrt(np.average(errors**2, weights=weights[rows] + 1e-12)) + 1e-3
    return Surrogate(layers, centre, scale, ln_reference, float(margin_error))


def _network(layers: Layers, inputs: jax.Array) -> jax.Array:
    values = inputs.clip(-8, 8)
    for matrix, bias in layers[:-1]:
        values = jax.nn.silu(values @ matrix + bias)
    matrix, bias = layers[-1]
    return values @ matrix + bias


_compiled_network = jax.jit(_network)


def _predict(layers: Layers, inputs: np.ndarray) -> np.ndarray:
    """The outputs, in chunks of one shape so that nothing is compiled again."""
    padded = np.zeros((-(-len(inputs) // _PREDICTED_ROWS), _PREDICTED_ROWS, inputs.shape[1]), "f4")
    padded.reshape(-1, inputs.shape[1])[: len(inputs)] = inputs
    with jax.enable_x64(False):
        outputs = np.concatenate([_compiled_network(layers, chunk) for chunk in padded])
    return outputs[: len(inputs)].astype(float)


@jax.jit
def _train(layers: Layers, inputs: jax.Array, outputs: jax.Array, batches: jax.Array) -> Layers:
    optimiser = optax.adamw(optax.cosine_decay_schedule(1e-2, _STEPS), weight_decay=0.02)

    def loss(layers: Layers, rows: jax.Array) -> jax.Array:
        return jnp.mean(optax.huber_loss(_network(layers, inputs[rows]), outputs[rows], delta=0.1))

    def step(carry: tuple[Layers, optax.OptState], rows: jax.Array) -> tuple[tuple, None]:
        layers, state = carry
        updates, state = optimiser.update(jax.grad(loss)(layers, rows), state, layers)
        return (optax.apply_updates(layers, updates), state), None

    return jax.lax.scan(step, (layers, optimiser.init(layers)), batches)[0][0]
