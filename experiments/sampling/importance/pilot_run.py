"""Pilot runs: draws that cover the posteriors of a whole family of similar targets.

The members of a family share the costly part of their likelihood, so one evaluation gives the
values of all. Each round of a pilot run is drawn from a mixture that was fitted to the average of
the members' tempered posteriors. A `Refiner` then samples any member from the pooled draws.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from math import ceil

import numpy as np
from scipy.special import logsumexp, ndtri

from experiments.sampling.checkpoints import Checkpointer, run_steps, storable
from experiments.sampling.importance.mixture import StudentMixture, blend, can_fit, fit_mixture
from experiments.sampling.importance.pool import PooledDraws
from experiments.sampling.importance.proposal import BATCH_MULTIPLE, Batch, Proposal
from experiments.sampling.target import Evaluation, Target, join
from experiments.sampling.weights import capped, effective_size, normalised

#: Turns an evaluation of the shared target into that of one member of the family.
Member = Callable[[Evaluation], Evaluation]

# The constants here are all tuned. At the inverse temperature b, a normal posterior is 1 / sqrt(b)
# times as wide: 1.8 at first, for modes that only some members have, and 1.2 in the end.
_LAST_INVERSE_TEMPERATURE = 0.7
_WIDENING_SCHEDULE = (0.3,) * 3 + (0.5,) * 2 + (_LAST_INVERSE_TEMPERATURE,) * 6
_NARROWING_SCHEDULE = (_LAST_INVERSE_TEMPERATURE,) * 10
# Each member's weights are truncated to this effective size, so that the few heavy points of a
# poorly covered member do not take over the mixture.
_FITTED_SAMPLES_PER_MEMBER = 24
# The size of a narrowing round, and the effective size of every member that ends those rounds.
_NARROWING_CALLS_PER_DIMENSION = 48
_FEWEST_NARROWING_CALLS = 256
_NARROWING_SAMPLES_PER_DIMENSION = 8


@storable
@dataclass(frozen=True)
class PilotSettings:
    """What a pilot run is asked to do.

    Attributes
    ----------
    round_size
        The likelihood calls of a round.
    schedule
        The inverse temperature of each round after the first.
    fitted_samples
        The effective size to which each member's weights are truncated before a fit.
    enough_samples
        The run ends early once every member has this effective size.
    """

    round_size: int
    schedule: tuple[float, ...]
    fitted_samples: int
    enough_samples: float


@storable
@dataclass(frozen=True)
class PilotState:
    """The state of a pilot run.

    Attributes
    ----------
    settings
        What the run is asked to do.
    pool
        The draws of all rounds, with the shared target's values.
    mixtures
        The mixture from which each round was drawn.
    evaluations
        Each member's values at the pooled draws.
    finished
        Whether no round is left.
    """

    settings: PilotSettings
    pool: PooledDraws
    mixtures: tuple[StudentMixture, ...]
    evaluations: tuple[Evaluation, ...]
    finished: bool = False


def widening_pilot_run(
    target: Target,
    members: Sequence[Member],
    start: np.ndarray,
    ln_weights: np.ndarray,
    rng: np.random.Generator,
    calls: int,
    checkpoint: Checkpointer | None = None,
) -> PooledDraws:
    """Spread out from one member's posterior, to cover those of all members.

    Parameters
    ----------
    target
        The shared target.
    members
        The members of the family.
    start, ln_weights
        Samples of one posterior on the unit cube, and their log weights.
    rng
        The source of all random numbers.
    calls
        The likelihood calls to spend, which are rounded up to whole rounds.
    checkpoint
        Where to save the state, and where to resume from.

    Returns
    -------
    PooledDraws
        All draws, with one mixture as their only source.
    """
    round_size = _whole_batches(calls / (len(_WIDENING_SCHEDULE) + 1))
    settings = PilotSettings(round_size, _WIDENING_SCHEDULE, _FITTED_SAMPLES_PER_MEMBER, np.inf)
    return _run(target, members, start, ln_weights, rng, settings, checkpoint)


def narrowing_pilot_run(
    target: Target,
    members: Sequence[Member],
    start: np.ndarray,
    ln_weights: np.ndarray,
    rng: np.random.Generator,
    checkpoint: Checkpointer | None = None,
) -> PooledDraws:
    """Narrow down from a wider posterior, until that of every member is covered.

    Parameters
    ----------
    target, members, rng, checkpoint
        As for `widening_pilot_run`.
    start, ln_weights
        Samples of the wider posterior on the unit cube, and their log weights.

    Returns
    -------
    PooledDraws
        All draws, with one mixture as their only source.
    """
    calls = max(_NARROWING_CALLS_PER_DIMENSION * target.dimensions, _FEWEST_NARROWING_CALLS)
    samples = _NARROWING_SAMPLES_PER_DIMENSION * target.dimensions
    settings = PilotSettings(_whole_batches(calls), _NARROWING_SCHEDULE, samples, samples)
    return _run(target, members, start, ln_weights, rng, settings, checkpoint)


def wide_weights(batch: Batch) -> np.ndarray:
    """Compute log weights for a slightly widened posterior, to start a narrowing pilot run from."""
    samples = _NARROWING_SAMPLES_PER_DIMENSION * batch.points.shape[1]
    return capped(batch.ln_weights(_LAST_INVERSE_TEMPERATURE), samples)


def common_proposal(
    target: Target, members: Sequence[Member], pool: PooledDraws, rng: np.random.Generator
) -> Proposal:
    """Learn one proposal for members whose posteriors are nearly the same, at no likelihood calls.

    Parameters
    ----------
    target, members, rng
        As for `widening_pilot_run`.
    pool
        The draws of a pilot run.

    Returns
    -------
    Proposal
        A proposal for the average of the posteriors, wherever any member passes its cut.
    """
    batch = pool.batch
    evaluations = [member(batch.evaluation) for member in members]
    ln_weights = _ln_average_weights(batch, evaluations, 1, _FITTED_SAMPLES_PER_MEMBER)
    ln_evidences = np.array([logsumexp(_ln_weights(batch, each, 1)) for each in evaluations])
    ln_likelihoods = np.array([each.ln_likelihood for each in evaluations])
    average = Evaluation(
        logsumexp(ln_likelihoods - ln_evidences[:, None], axis=0),
        np.min([each.margin for each in evaluations], axis=0),
        {},
    )
    mixture = fit_mixture(rng, batch.points, ln_weights)
    return pool.with_evaluation(average).surrogate_proposal(
        target, rng, mixture, ln_weights, np.inf
    )


def init(
    target: Target,
    members: Sequence[Member],
    rng: np.random.Generator,
    settings: PilotSettings,
    mixture: StudentMixture,
) -> PilotState:
    """Begin a pilot run with a round of draws from a mixture.

    Parameters
    ----------
    target, members, rng
        As for `widening_pilot_run`.
    settings
        What the run is asked to do.
    mixture
        The first proposal.

    Returns
    -------
    PilotState
        The first state.
    """
    proposal = Proposal(mixture)
    batch = proposal.sample(target, rng, settings.round_size)
    evaluations = tuple(member(batch.evaluation) for member in members)
    return PilotState(settings, PooledDraws.of(proposal, batch), (mixture,), evaluations)


def step(
    target: Target, members: Sequence[Member], rng: np.random.Generator, state: PilotState
) -> PilotState:
    """Draw the next round of a pilot run, or finish it.

    Parameters
    ----------
    target, members, rng
        Those that `init` was given.
    state
        A state that is not finished. It is left unchanged.

    Returns
    -------
    PilotState
        The next state.
    """
    settings = state.settings
    pooled = state.pool.batch
    remaining = settings.schedule[len(state.mixtures) - 1 :]
    if not remaining or all(
        effective_size(_ln_weights(pooled, each, remaining[0])) >= settings.enough_samples
        for each in state.evaluations
    ):
        return replace(state, finished=True)

    ln_weights = _ln_average_weights(
        pooled, state.evaluations, remaining[0], settings.fitted_samples
    )
    mixture = state.mixtures[-1]
    if can_fit(np.isfinite(ln_weights).sum(), target.dimensions):
        mixture = fit_mixture(rng, pooled.points, ln_weights)
    proposal = Proposal(mixture)
    batch = proposal.sample(target, rng, settings.round_size)
    evaluations = tuple(
        join([earlier, member(batch.evaluation)])
        for earlier, member in zip(state.evaluations, members, strict=True)
    )
    pool = state.pool.add(proposal, batch)
    return PilotState(settings, pool, (*state.mixtures, mixture), evaluations)


def _run(
    target: Target,
    members: Sequence[Member],
    start: np.ndarray,
    ln_weights: np.ndarray,
    rng: np.random.Generator,
    settings: PilotSettings,
    checkpoint: Checkpointer | None,
) -> PooledDraws:
    first = fit_mixture(rng, ndtri(start.clip(1e-12, 1 - 1e-12)), ln_weights)
    state = run_steps(
        lambda: init(target, members, rng, settings, first),
        lambda state: step(target, members, rng, state),
        rng,
        checkpoint,
        repr(settings),
    )
    counts = np.array([count for _, count in state.pool.sources])
    return PooledDraws.of(Proposal(blend(state.mixtures, counts / counts.sum())), state.pool.batch)


def _whole_batches(calls: float) -> int:
    return BATCH_MULTIPLE * ceil(calls / BATCH_MULTIPLE)


def _ln_weights(batch: Batch, evaluation: Evaluation, inverse_temperature: float) -> np.ndarray:
    """Compute the log weights of a batch for one member's tempered posterior."""
    return replace(batch, evaluation=evaluation).ln_weights(inverse_temperature)


def _ln_average_weights(
    batch: Batch, evaluations: Sequence[Evaluation], inverse_temperature: float, fitted_samples: int
) -> np.ndarray:
    """Compute the log weights of a batch for the average of the members' tempered posteriors."""
    total = np.zeros(len(batch))
    for evaluation in evaluations:
        ln_weights = _ln_weights(batch, evaluation, inverse_temperature)
        if np.isfinite(ln_weights).any():
            total += normalised(capped(ln_weights, fitted_samples))
    with np.errstate(divide="ignore"):
        return np.log(total)
