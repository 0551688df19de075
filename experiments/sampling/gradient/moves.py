"""The moves of a batch of chains: Hamiltonian trajectories, and random walks across hard edges.

A trajectory follows the target's approximation, with a smooth wall in place of the cut. Leapfrog
steps are reversible and keep volumes under any force, so accepting their end by the exact target
leaves that target invariant (Neal, arXiv:1206.1901, Sec. 5.5).
"""

from collections.abc import Callable
from typing import NamedTuple, Protocol

import jax
import jax.numpy as jnp
import numpy as np
from scipy.special import ndtr

from experiments.sampling.checkpoints import storable
from experiments.sampling.gradient.metric import Metric
from experiments.sampling.target import Evaluation, Target, require_numbers

#: From rows of standard normal coordinates, ln L and the margin at each, in JAX. It must be a
#: pytree, such as a `jax.tree_util.Partial`, so that its arrays are not compiled in as constants.
Approximation = Callable[[jax.Array], tuple[jax.Array, jax.Array]]

# The wall is a parabola up to this many of its widths, and then a straight line, which does not
# throw a chain that starts far beyond the cut.
_PARABOLA_WIDTHS = 3.0
# Beyond this, a coordinate's quantile in the unit cube has too few digits left.
_LARGEST_COORDINATE = 7.0


class GradientTarget(Target, Protocol):
    """A `Target` that also has a differentiable approximation."""

    @property
    def approximation(self) -> Approximation:
        """It only guides the moves: a poor one makes them slower, but not wrong."""

    @property
    def edges(self) -> np.ndarray:
        """Whether each coordinate makes ln L jump, so that its gradient says nothing."""

    def parameters(self, unit: np.ndarray) -> np.ndarray:
        """Give the values, as (point, value), that must each have the effective samples."""

    def summaries(self, unit: np.ndarray, evaluation: Evaluation) -> np.ndarray:
        """Give the values that will be reported, as (point, value), on which chains must agree."""


@storable
class Chains(NamedTuple):
    """Each chain's `positions` in the normal space, and the target's `evaluation` there."""

    positions: np.ndarray
    evaluation: Evaluation

    def moved(self, rows: np.ndarray, other: "Chains") -> "Chains":
        """Take the marked `rows` from `other` chains."""

        def chosen(old: np.ndarray, new: np.ndarray) -> np.ndarray:
            return np.where(rows.reshape(-1, *[1] * (old.ndim - 1)), new, old)

        return jax.tree.map(chosen, self, other)


class Trajectories(NamedTuple):
    """One trajectory of each chain.

    Attributes
    ----------
    ends
        Where they end.
    kinetic_gain
        The gain in kinetic energy.
    energy_error
        The gain in total energy under the approximation, which small steps would keep.
    gradients
        The gradient of the approximate ln L and the wall, where they began.
    """

    ends: np.ndarray
    kinetic_gain: np.ndarray
    energy_error: np.ndarray
    gradients: np.ndarray


def wall[Array: (np.ndarray, jax.Array)](margins: Array, width: float) -> Array:
    """Compute the penalty on ln L, which is 0 up to one `width` inside the cut and 1 at the cut."""
    depth = (margins / width + 1).clip(0, None)
    parabola = depth.clip(None, _PARABOLA_WIDTHS)
    return parabola * (2 * depth - parabola)


def integrate(
    target: GradientTarget,
    rng: np.random.Generator,
    positions: np.ndarray,
    metric: Metric,
    step_sizes: np.ndarray,
    steps: int,
    wall_width: float,
) -> Trajectories:
    """Draw a momentum for each chain, and follow its trajectory. The `edges` stay where they are.

    Parameters
    ----------
    target, rng
        The posterior, and the source of random numbers.
    positions
        Where the chains are.
    metric, step_sizes, steps
        The scaled space, each chain's step in it, and the number of steps.
    wall_width
        The width of the `wall`, in units of the margin.
    """
    moving = ~target.edges
    momenta = rng.standard_normal(positions.shape) * moving
    with jax.enable_x64():
        settings = metric, moving, step_sizes[:, None], steps, wall_width
        ends = _leapfrog(target.approximation, positions, momenta, *settings)
        return Trajectories(*map(np.asarray, ends))


@jax.jit
def _leapfrog(
    approximation: Approximation,
    starts: jax.Array,
    momenta: jax.Array,
    metric: Metric,
    moving: jax.Array,
    step_sizes: jax.Array,
    steps: int,
    wall_width: float,
) -> tuple[jax.Array, ...]:
    """Integrate all chains as one system, whose parts do not interact."""
    from blackjax.mcmc.integrators import IntegratorState, velocity_verlet

    def position_of(scaled: jax.Array) -> jax.Array:
        shift = scaled @ metric.directions @ metric.scaling @ metric.directions.T
        return starts + moving * (scaled + shift)

    def ln_likelihoods(positions: jax.Array) -> jax.Array:
        ln_likelihood, margins = approximation(positions)
        return ln_likelihood - wall(margins, wall_width)

    def ln_densities(scaled: jax.Array) -> jax.Array:
        positions = position_of(scaled)
        return ln_likelihoods(positions) - (positions**2).sum(axis=1) / 2

    def kinetic_energies(momentum: jax.Array) -> jax.Array:
        return (momentum**2).sum(axis=1) / 2

    one_step = velocity_verlet(
        lambda scaled: ln_densities(scaled).sum(),
        lambda momentum, position=None: kinetic_energies(momentum).sum(),
    )
    zeros = jnp.zeros_like(starts)

    def advance(index: int, carry: tuple[IntegratorState, jax.Array]) -> tuple:
        # The first step has no length, and finds the gradient without compiling it once more.
        state = one_step(carry[0], jnp.where(index == 0, 0, step_sizes))
        return state, jnp.where(index == 0, state.logdensity_grad, carry[1])

    start = IntegratorState(zeros, momenta, jnp.zeros(()), zeros)
    end, first_force = jax.lax.fori_loop(0, steps + 1, advance, (start, zeros))
    before, after = jax.lax.map(ln_densities, jnp.stack([zeros, end.position]))
    kinetic_gain = kinetic_energies(end.momentum) - kinetic_energies(momenta)
    # The force is on the scaled coordinates, and includes the prior's.
    identity = jnp.eye(len(metric.scaling))
    undo = jnp.linalg.inv(identity + metric.scaling.T) - identity
    gradients = first_force + first_force @ metric.directions @ undo @ metric.directions.T
    errors = kinetic_gain + before - after
    return position_of(end.position), kinetic_gain, errors, moving * (gradients + starts)


def ln_posterior(chains: Chains, wall_width: float, exact: bool) -> np.ndarray:
    """Compute the log posterior density, up to a constant.

    Parameters
    ----------
    chains
        The points.
    wall_width
        The width of the `wall`.
    exact
        Whether the cut holds. If not, the wall takes its place, as it does during warm-up.
    """
    evaluation = chains.evaluation
    ln_density = evaluation.ln_likelihood - (chains.positions**2).sum(axis=1) / 2
    if exact:
        return np.where(evaluation.margin < 0, ln_density, -np.inf)
    return ln_density - wall(np.nan_to_num(evaluation.margin, posinf=1e6), wall_width)


def evaluated(target: Target, chains: Chains, proposed: np.ndarray) -> tuple[Chains, np.ndarray]:
    """Evaluate proposed positions.

    Parameters
    ----------
    target, chains, proposed
        The posterior, where the chains are, and where they would go.

    Returns
    -------
    proposals
        The chains at the proposed positions, or at their old ones if those are not allowed.
    allowed
        Whether the prior allows each proposal.

    Raises
    ------
    FloatingPointError
        If ln L is NaN or +inf, or the margin NaN.
    """
    allowed = (np.abs(proposed) < _LARGEST_COORDINATE).all(axis=1)
    allowed &= target.allows(ndtr(np.where(allowed[:, None], proposed, chains.positions)))
    positions = np.where(allowed[:, None], proposed, chains.positions)
    evaluation = target.evaluate(ndtr(positions))
    require_numbers(evaluation)
    return Chains(positions, evaluation), allowed
