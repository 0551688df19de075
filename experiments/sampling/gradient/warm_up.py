"""Where chains start, and how their moves are tuned before any draw is kept."""

from dataclasses import dataclass, replace
from typing import NamedTuple

import jax
import numpy as np
from scipy.special import ndtr

from experiments.sampling.checkpoints import storable
from experiments.sampling.gradient.checks import SUPERCHAINS
from experiments.sampling.gradient.metric import Metric
from experiments.sampling.gradient.moves import (
    Chains,
    GradientTarget,
    evaluated,
    integrate,
    ln_posterior,
)
from experiments.sampling.target import NoSupportError, join, require_numbers

#: The widest wall, in units of the margin. A wider one would only keep chains from the cut.
WIDEST_WALL = 0.2
_NARROWEST_WALL = 0.005
# The wall is tuned so that this share of the trajectories ends beyond the cut. A softer
# wall wastes more of them, and a stiffer one needs shorter steps. The value is a judgement.
_SHARE_BEYOND_CUT = 0.2
# The best acceptance of a random walk in one or two dimensions (Gelman, Roberts & Gilks 1996).
_WALK_ACCEPTANCE = 0.4
# The random walks of the edges in each iteration. Each is far cheaper than a trajectory.
_WALKS = 3
# A unit normal forgets its start after a trajectory of length pi / 2.
_TRAJECTORY_LENGTH = np.pi / 2
# Each chain's step is scaled by a number in this range. That prevents periodic orbits, and gives a
# chain in a narrow place some short steps.
_STEP_JITTER = (0.6, 1.3)
# An energy error above this is a divergence, as in Stan.
_DIVERGENT_ERROR = 1000.0
# Candidates for a start are drawn from the prior, shrunk by each of these factors in turn. In many
# dimensions, a draw of the prior itself lies far beyond the cut.
_START_SCALES = (0.25, 0.5, *[1.0] * 30)
_CANDIDATES = 64
# A few times as many as the directions that a metric can have.
_METRIC_DRAWS = 500


@storable
class Window(NamedTuple):
    """Some `iterations` of at most `most_steps` steps. Where it is `exact`, the cut holds."""

    iterations: int
    most_steps: int
    exact: bool = False


#: The windows of warm-up, whose lengths were enough for the presets on GWTC-3. The metric is
#: learned anew after each but the last.
#: Early trajectories are short, since most steps under a poor metric are wasted.
FROM_PRIOR = (Window(12, 8), Window(16, 16), Window(20, 32), Window(24, 64), Window(12, 128, True))
#: The same for chains that start from the posterior of a similar catalog.
FROM_POSTERIOR = (Window(10, 16), Window(16, 48), Window(8, 128, True))
#: What holds once the draws count.
SAMPLING = Window(0, 256, True)


@storable
@dataclass(frozen=True)
class Tuning:
    """The settings of the moves.

    Attributes
    ----------
    metric, step_size, wall_width
        As for `integrate`.
    walk_size
        The typical step of the random walk of the edges.
    acceptance
        The acceptance of trajectories at which the step size aims, as in Stan.
    """

    metric: Metric
    step_size: float = 0.02
    wall_width: float = WIDEST_WALL
    walk_size: float = 0.5
    acceptance: float = 0.8


class Iteration(NamedTuple):
    """The outcome of one iteration.

    Attributes
    ----------
    chains
        Where the chains are now.
    gradients
        The gradient of ln L where they were before.
    tuning
        The settings, moved towards their aims. Only warm-up adopts them.
    divergences, calls
        The divergent trajectories, and the evaluations of ln L or its gradient.
    """

    chains: Chains
    gradients: np.ndarray
    tuning: Tuning
    divergences: int
    calls: int


def iterate(
    target: GradientTarget, rng: np.random.Generator, chains: Chains, tuning: Tuning, window: Window
) -> Iteration:
    """Move every chain along a trajectory, and then by random walks in the edges.

    Parameters
    ----------
    target, rng
        The posterior, and the source of random numbers.
    chains
        Where the chains are.
    tuning, window
        The settings of the moves.
    """
    count = len(chains.positions)

    def metropolis(old: Chains, proposed: np.ndarray, cost: np.ndarray) -> tuple[Chains, ...]:
        """Return the chains after the proposals are accepted or rejected, and the proposals."""
        new, allowed = evaluated(target, old, proposed)
        before, after = (ln_posterior(each, tuning.wall_width, window.exact) for each in (old, new))
        threshold = before + cost - rng.exponential(size=count)
        # A chain that has yet to enter the cut goes on as if there were only the wall.
        if (outside := np.isneginf(before)).any():
            before, soft = (ln_posterior(each, tuning.wall_width, False) for each in (old, new))
            threshold = np.where(outside, before + cost - rng.exponential(size=count), threshold)
            after = np.where(outside, soft, after)
        return old.moved(allowed & (after > threshold), new), new

    length = _TRAJECTORY_LENGTH * tuning.metric.widest
    steps = min(int(length / tuning.step_size) + 1, window.most_steps)
    sizes = tuning.step_size * rng.uniform(*_STEP_JITTER, count)
    moves = integrate(target, rng, chains.positions, tuning.metric, sizes, steps, tuning.wall_width)
    errors = np.nan_to_num(moves.energy_error, nan=np.inf)
    chains, proposals = metropolis(chains, moves.ends, moves.kinetic_gain)
    calls = count * (steps + 2)

    # Each setting follows its aim by a stochastic approximation. The gains are judgements.
    acceptance = np.exp(-errors.clip(0, None)).mean()
    beyond = np.mean(proposals.evaluation.margin > 0)
    wall_width = tuning.wall_width * np.exp(0.25 * (_SHARE_BEYOND_CUT - beyond))
    walk_size = tuning.walk_size
    for _ in range(_WALKS if target.edges.any() else 0):
        jumps = rng.standard_normal(chains.positions.shape) * rng.lognormal(0, 0.5, (count, 1))
        proposed = chains.positions + tuning.walk_size * target.edges * jumps
        chains, _ = metropolis(chains, proposed, np.zeros(count))
        accepted = (chains.positions == proposed).all(axis=1).mean()
        walk_size *= np.exp(0.3 * (accepted - _WALK_ACCEPTANCE))
        calls += count
    tuned = replace(
        tuning,
        step_size=float(min(tuning.step_size * np.exp(acceptance - tuning.acceptance), 1)),
        wall_width=float(np.clip(wall_width, _NARROWEST_WALL, WIDEST_WALL)),
        walk_size=float(walk_size),
    )
    return Iteration(chains, moves.gradients, tuned, int(np.sum(errors > _DIVERGENT_ERROR)), calls)


def select(chains: Chains, rows: np.ndarray) -> Chains:
    """Take some `rows` of the `chains`."""
    return jax.tree.map(lambda values: values[rows], chains)


def starting_points(
    target: GradientTarget, rng: np.random.Generator, count: int, draws: np.ndarray | None
) -> tuple[Chains, int]:
    """Choose a good point for each superchain.

    Parameters
    ----------
    target, rng
        The posterior, and the source of random numbers.
    count
        The number of chains.
    draws
        Candidates in the normal space. By default they come from the prior.

    Returns
    -------
    chains, calls
        The chains, and the likelihood calls that it took.

    Raises
    ------
    NoSupportError
        If too few candidates have a likelihood above zero.
    """
    positions: list[np.ndarray] = []
    evaluations = []
    for scale in _START_SCALES:
        candidates = scale * rng.standard_normal((_CANDIDATES, target.dimensions))
        if draws is not None and not positions:
            candidates = rng.permutation(draws)[:_CANDIDATES]
        candidates = candidates[target.allows(ndtr(candidates))]
        if not len(candidates):
            continue
        positions.append(candidates)
        evaluations.append(target.evaluate(ndtr(candidates)))
        found = Chains(np.concatenate(positions), join(evaluations))
        require_numbers(found.evaluation)
        ln_densities = ln_posterior(found, WIDEST_WALL, exact=False)
        # The best of several for each superchain are less likely to be stuck in a poor region.
        if np.isfinite(ln_densities).sum() >= 4 * SUPERCHAINS:
            best = np.argsort(-ln_densities)[:SUPERCHAINS]
            return select(found, np.resize(best, count)), len(found.positions)
    raise NoSupportError(np.inf, sum(map(len, positions)))


def without_stuck(chains: Chains, stuck: np.ndarray, rng: np.random.Generator) -> Chains:
    """Move each `stuck` one of the `chains` to another, of its own superchain if it can.

    `rng` chooses which. This is only for warm-up, since it does not leave the posterior invariant.
    """
    rows = np.arange(stuck.size)
    if stuck.all():
        return chains
    for row in np.flatnonzero(stuck):
        free = np.flatnonzero(~stuck)
        kin = free[free % SUPERCHAINS == row % SUPERCHAINS]
        rows[row] = rng.choice(kin if kin.size else free)
    return select(chains, rows)


def with_metric(tuning: Tuning, positions: np.ndarray, gradients: np.ndarray) -> Tuning:
    """Give a `tuning` the metric that some `positions` and the `gradients` there imply."""
    # The scaled posterior is nearly a unit normal, which allows a step of at least this.
    step_size = max(tuning.step_size, 0.1)
    return replace(tuning, metric=Metric.learn(positions, gradients), step_size=step_size)


def tuning_from(
    target: GradientTarget, rng: np.random.Generator, draws: np.ndarray, count: int
) -> tuple[Tuning, int]:
    """Learn a first metric from draws of a similar posterior.

    Parameters
    ----------
    target, rng
        The posterior, and the source of random numbers.
    draws
        The draws, in the normal space.
    count
        The number of chains.

    Returns
    -------
    tuning, calls
        The settings, and the gradients that it took.
    """
    tuning = Tuning(Metric.identity(target.dimensions))
    batches = rng.choice(draws, (_METRIC_DRAWS // count + 1, count))
    gradients = np.array(
        [
            integrate(target, rng, batch, tuning.metric, np.zeros(count), 0, WIDEST_WALL).gradients
            for batch in batches
        ]
    )
    if (usable := np.isfinite(gradients).all(axis=2)).any():
        tuning = with_metric(tuning, batches[usable], gradients[usable])
    return tuning, usable.size
