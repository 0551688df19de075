"""A small network that guesses ln L and the cut's margin, to decide what is worth evaluating.

Its guesses never enter a result: the importance weights undo whatever it skips.
"""

from dataclasses import dataclass
from functools import partial

import jax
import numpy as np
import optax
from scipy.special import log_ndtr, ndtr

from experiments.sampling.checkpoints import storable
from experiments.sampling.importance.networks import (
    Layers,
    in_chunks,
    network,
    random_layers,
    train,
)
from experiments.sampling.target import CUT_STIFFNESS, Evaluation
from experiments.sampling.weights import normalised

#: The size of the training set (tuned). Fewer points are repeated, so training compiles only once.
ROWS_PER_DIMENSION = 1280

# The size of the network and its training, all tuned. The steps grow like the number of terms of a
# quadratic form, which is what ln L is near a peak.
_WIDTHS = (48, 48, 48)
_STEPS_PER_SQUARED_DIMENSION = 12
_FEWEST_STEPS = 600
_MOST_STEPS = 8000
_BATCH = 256
_LEARNING_RATE = 0.025
_WEIGHT_DECAY = 0.02
_HUBER_WIDTH = 0.1
# The network learns arcsinh(value / scale), up to +-3, which is 10 scales. That is linear across
# the posterior and near the cut, and compresses the rest. In 13 dimensions, a typical sample's
# ln L is 6 below the peak; the margin's scale is tuned.
_LIKELIHOOD_SCALE = 6.0
_MARGIN_SCALE = 0.3
_LARGEST_OUTPUT = 3.0
# The errors on the training points understate those on new ones, by about this factor (tuned).
_ERROR_INFLATION = 2


@storable
@dataclass(frozen=True)
class Surrogate:
    """A trained network, with the scalings of its inputs and outputs.

    Attributes
    ----------
    layers
        The network. Its outputs are the compressed ln L and the compressed margin.
    centre, scale
        The mean and the standard deviation of its inputs over the posterior.
    ln_reference
        The mean tempered ln L over the posterior, relative to which it guesses.
    margin_error
        The standard error of the compressed margin.
    stiffness
        The penalty on ln L per unit of margin, at the inverse temperature of the training.
    """

    layers: Layers
    centre: np.ndarray
    scale: np.ndarray
    ln_reference: float
    margin_error: float
    stiffness: float

    def ln_likelihood(self, points: np.ndarray) -> np.ndarray:
        """Guess the tempered ln L at points of the normal space, with an allowance for the cut.

        A candidate is best evaluated in proportion to the root of its expected squared weight. If
        it passes the cut with the probability P, that is L sqrt(P). While the cut is still soft,
        its penalty is used where that is milder.
        """
        guess = _predict(self.layers, (_inputs(points) - self.centre) / self.scale)
        # No guess may lie more than sinh(1) scales above the mean, where training points are few.
        ln_likelihood = self.ln_reference + _LIKELIHOOD_SCALE * np.sinh(guess[:, 0].clip(-9, 1))
        ln_root_probability = log_ndtr(-guess[:, 1] / self.margin_error) / 2
        penalty = self.stiffness * np.maximum(_MARGIN_SCALE * np.sinh(guess[:, 1].clip(0, 9)), 1e-9)
        return ln_likelihood + np.maximum(ln_root_probability, -penalty)


def train_surrogate(
    rng: np.random.Generator,
    points: np.ndarray,
    evaluation: Evaluation,
    ln_weights: np.ndarray,
    inverse_temperature: float,
) -> Surrogate:
    """Train a surrogate of a tempered likelihood.

    Parameters
    ----------
    rng
        The source of random numbers.
    points, evaluation
        The training points in the normal space, and the target's values at them.
    ln_weights
        Log weights of the points that say where the tempered posterior lies.
    inverse_temperature
        That of the likelihood to learn.

    Returns
    -------
    Surrogate
        The trained network.
    """
    dimensions = points.shape[1]
    weights = normalised(ln_weights)
    ln_likelihood = min(inverse_temperature, 1) * evaluation.ln_likelihood
    inputs = _inputs(points)
    centre = weights @ inputs
    scale = np.sqrt(weights @ (inputs - centre) ** 2) + 1e-12
    ln_reference = float(weights @ np.where(weights > 0, ln_likelihood, 0))
    outputs = np.column_stack(
        [(ln_likelihood - ln_reference) / _LIKELIHOOD_SCALE, evaluation.margin / _MARGIN_SCALE]
    )
    rows = np.resize(np.arange(len(points)), ROWS_PER_DIMENSION * dimensions)
    inputs = (inputs[rows] - centre) / scale
    outputs = np.arcsinh(outputs[rows]).clip(-_LARGEST_OUTPUT, _LARGEST_OUTPUT)

    start = random_layers(rng, (inputs.shape[1], *_WIDTHS, 2))
    steps = np.clip(_STEPS_PER_SQUARED_DIMENSION * dimensions**2, _FEWEST_STEPS, _MOST_STEPS)
    # Poor points are shown up to 20 times less often: the network has no capacity for their detail.
    chances = normalised(np.minimum(outputs[:, 0], 0))
    batches = rng.choice(rows.size, (steps, _BATCH), p=chances)
    layers = train(_loss, _optimiser, start, [inputs, outputs], batches)
    errors = _predict(layers, inputs)[:, 1] - outputs[:, 1]
    training_error = np.sqrt(np.average(errors**2, weights=weights[rows] + 1e-12))
    margin_error = float(_ERROR_INFLATION * training_error + 1e-3)
    stiffness = inverse_temperature * CUT_STIFFNESS
    return Surrogate(layers, centre, scale, ln_reference, margin_error, stiffness)


def _inputs(points: np.ndarray) -> np.ndarray:
    """Give both coordinates: ln L is mostly smooth on the cube, but near its faces in the other."""
    return np.hstack([ndtr(points), points])


_compiled_network = jax.jit(network)


def _predict(layers: Layers, inputs: np.ndarray) -> np.ndarray:
    return in_chunks(partial(_compiled_network, layers), inputs)


def _loss(layers: Layers, inputs: jax.Array, outputs: jax.Array) -> jax.Array:
    return optax.huber_loss(network(layers, inputs), outputs, delta=_HUBER_WIDTH).mean()


def _optimiser(steps: int) -> optax.GradientTransformation:
    schedule = optax.cosine_decay_schedule(_LEARNING_RATE, steps)
    return optax.contrib.muon(schedule, ns_steps=4, weight_decay=_WEIGHT_DECAY)
