"""A small network that guesses the likelihood and the cut, to decide what is worth evaluating.

Its guesses never enter a result: the importance weights undo whatever it skips.
"""

from dataclasses import dataclass
from functools import partial
from typing import Any

import jax
import numpy as np
import optax
from scipy.special import log_ndtr, ndtr

from experiments.sampling.importance.networks import (
    Layers,
    in_chunks,
    network,
    random_layers,
    train,
)
from experiments.sampling.target import CUT_STIFFNESS, Evaluation
from experiments.sampling.weights import normalised

_WIDTHS = (48, 48, 48)
_STEPS_PER_SQUARED_DIMENSION, _FEWEST_STEPS, _MOST_STEPS, _BATCH = 12, 600, 8000, 256
ROWS_PER_DIMENSION = 1280
# Values beyond these scales are compressed, so that the fit concentrates on the posterior.
_LIKELIHOOD_SCALE, _MARGIN_SCALE = 6.0, 0.3
_WORST, _NEGLECT = 3.0, 1.0


@dataclass(frozen=True)
class Surrogate:
    """A trained network, with the scalings of its inputs and outputs."""

    layers: Layers
    centre: np.ndarray
    scale: np.ndarray
    ln_reference: float
    margin_error: float
    stiffness: float

    def ln_likelihood(self, points: np.ndarray) -> np.ndarray:
        """The guessed tempered likelihood, times the root of the chance of passing the cut."""
        guess = _predict(self.layers, (_inputs(points) - self.centre) / self.scale)
        ln_likelihood = self.ln_reference + _LIKELIHOOD_SCALE * np.sinh(guess[:, 0].clip(-9, 1))
        ln_chance = log_ndtr(-guess[:, 1] / self.margin_error) / 2
        penalty = self.stiffness * np.maximum(_MARGIN_SCALE * np.sinh(guess[:, 1].clip(0, 9)), 1e-9)
        return ln_likelihood + np.maximum(ln_chance, -penalty)


def train_surrogate(
    rng: np.random.Generator,
    points: np.ndarray,
    evaluation: Evaluation,
    ln_weights: np.ndarray,
    level: float,
) -> Surrogate:
    """Train for a tempering level; `ln_weights` say where the posterior lies at that level."""
    weights = normalised(ln_weights)
    ln_likelihood = min(level, 1) * evaluation.ln_likelihood
    inputs, dimensions = _inputs(points), points.shape[1]
    centre = weights @ inputs
    scale = np.sqrt(weights @ (inputs - centre) ** 2) + 1e-12
    ln_reference = float(weights @ np.where(weights > 0, ln_likelihood, 0))
    outputs = np.column_stack(
        [
            (ln_likelihood - ln_reference) / _LIKELIHOOD_SCALE,
            evaluation.margin / _MARGIN_SCALE,
        ]
    )
    rows = np.resize(np.arange(len(points)), ROWS_PER_DIMENSION * dimensions)
    inputs = (inputs[rows] - centre) / scale
    outputs = np.arcsinh(outputs[rows]).clip(-_WORST, _WORST)

    start = random_layers(rng, (inputs.shape[1], *_WIDTHS, 2))
    steps = np.clip(_STEPS_PER_SQUARED_DIMENSION * dimensions**2, _FEWEST_STEPS, _MOST_STEPS)
    # Poor points are shown less often: the network has no capacity to spare for their detail.
    chances = normalised(_NEGLECT * np.minimum(outputs[:, 0], 0))
    batches = rng.choice(rows.size, (steps, _BATCH), p=chances)
    layers = train(_loss, _optimiser, start, [inputs, outputs], batches)
    errors = _predict(layers, inputs)[:, 1] - outputs[:, 1]
    # The errors on the training points understate those on new ones.
    margin_error = 2 * np.sqrt(np.average(errors**2, weights=weights[rows] + 1e-12)) + 1e-3
    return Surrogate(
        layers, centre, scale, ln_reference, float(margin_error), level * CUT_STIFFNESS
    )


def _inputs(points: np.ndarray) -> np.ndarray:
    """Likelihoods are mostly smooth on the unit cube, but near its faces in the normal space."""
    return np.hstack([ndtr(points), points])


_compiled_network = jax.jit(network)


def _predict(layers: Layers, inputs: np.ndarray) -> np.ndarray:
    return in_chunks(partial(_compiled_network, layers), inputs)


def _loss(layers: Layers, inputs: jax.Array, outputs: jax.Array) -> jax.Array:
    return optax.huber_loss(network(layers, inputs), outputs, delta=0.1).mean()


def _optimiser(steps: int) -> Any:
    schedule = optax.cosine_decay_schedule(0.025, steps)
    return optax.contrib.muon(schedule, ns_steps=4, weight_decay=0.02)
