"""Evaluations that serve a family of similar targets, which share their costly part."""

from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np
from scipy.special import logsumexp, ndtri

from experiments.sampling.evaluation_cache import EvaluationCache
from experiments.sampling.importance.mixture import StudentMixture, blend, fit_mixture
from experiments.sampling.importance.pool import PooledDraws
from experiments.sampling.importance.proposal import Batch, Proposal
from experiments.sampling.target import Checkpointer, Evaluation, Target, join
from experiments.sampling.weights import capped, effective_size, normalised

#: Turns an evaluation of the shared target into that of one member of the family.
Member = Callable[[Evaluation], Evaluation]

# The tempering level of each round. It aims wide at first, for modes that only some members have.
_LEVELS = (0.3, 0.3, 0.3, 0.5, 0.5, 0.7, 0.7, 0.7, 0.7, 0.7, 0.7)
# Each member counts as at least this many points, so that a poorly covered one pulls gently.
_LEAST_POINTS = 24
# Per dimension: the calls of a round that closes in, and the effective points that end them.
_CLOSING_CALLS, _CLOSING_POINTS = 48, 8
_CLOSING_LEVELS = (0.7,) * 10


def widening_pilot_run(
    target: Target,
    members: Sequence[Member],
    start: np.ndarray,
    rng: np.random.Generator,
    calls: int,
    checkpoint: Checkpointer | None = None,
) -> PooledDraws:
    """Spread out from the unit-cube points `start` to cover every member's posterior."""
    target = EvaluationCache(target, checkpoint)
    size = 64 * -(-calls // (64 * (len(_LEVELS) + 1)))
    first = fit_mixture(rng, _probits(start), np.zeros(len(start)))
    return _rounds(target, members, first, rng, size, _LEVELS, _LEAST_POINTS, np.inf)


def narrowing_pilot_run(
    target: Target,
    members: Sequence[Member],
    start: np.ndarray,
    ln_weights: np.ndarray,
    rng: np.random.Generator,
    checkpoint: Checkpointer | None = None,
) -> PooledDraws:
    """Narrow down from a wider posterior's weighted points, until every member's is covered."""
    target = EvaluationCache(target, checkpoint)
    size = 64 * max(-(-_CLOSING_CALLS * target.dimensions // 64), 4)
    first, least = (
        fit_mixture(rng, _probits(start), ln_weights),
        _CLOSING_POINTS * target.dimensions,
    )
    return _rounds(target, members, first, rng, size, _CLOSING_LEVELS, least, least)


def wide_weights(batch: Batch) -> np.ndarray:
    """Weights that cover the batch's posterior with room to spare."""
    return capped(batch.ln_weights(_CLOSING_LEVELS[-1]), _CLOSING_POINTS * batch.points.shape[1])


def _probits(unit: np.ndarray) -> np.ndarray:
    return ndtri(unit.clip(1e-12, 1 - 1e-12))


def _rounds(
    target: Target,
    members: Sequence[Member],
    first: StudentMixture,
    rng: np.random.Generator,
    size: int,
    levels: Sequence[float],
    least: int,
    enough: float,
) -> PooledDraws:
    """A round of `size` calls at each level, or until each member has `enough` effective points."""
    mixtures = [first]
    proposal = Proposal(mixtures[0])
    batch = proposal.sample(target, rng, size)
    pool = PooledDraws(batch, ((proposal, batch.candidates),))
    views = [member(batch.evaluation) for member in members]
    for level in levels:
        own = (replace(pool.batch, evaluation=view).ln_weights(level) for view in views)
        if all(effective_size(ln_weights) >= enough for ln_weights in own):
            break
        ln_weights = _ln_average_weights(pool.batch, views, level, least)
        if np.isfinite(ln_weights).sum() > 4 * target.dimensions:
            mixtures.append(fit_mixture(rng, pool.batch.points, ln_weights))
        else:
            mixtures.append(mixtures[-1])
        proposal = Proposal(mixtures[-1])
        batch = proposal.sample(target, rng, size)
        pool = pool.add(proposal, batch)
        news = (member(batch.evaluation) for member in members)
        views = [join(list(pair)) for pair in zip(views, news, strict=True)]
    counts = np.array([count for _, count in pool.sources])
    whole = blend(mixtures, counts / counts.sum())
    return PooledDraws(pool.batch, ((Proposal(whole), pool.batch.candidates),))


def common_proposal(
    target: Target, members: Sequence[Member], pool: PooledDraws, rng: np.random.Generator
) -> Proposal:
    """One proposal for members whose posteriors are nearly the same."""
    batch = pool.batch
    views = [member(batch.evaluation) for member in members]
    ln_weights = _ln_average_weights(batch, views, 1, _LEAST_POINTS)
    evidences = np.array([logsumexp(replace(batch, evaluation=v).ln_weights(1)) for v in views])
    union = Evaluation(
        logsumexp(np.array([v.ln_likelihood for v in views]) - evidences[:, None], axis=0),
        np.min([view.margin for view in views], axis=0),
        {},
    )
    mixture = fit_mixture(rng, batch.points, ln_weights)
    return pool.with_evaluation(union).assisted(target, rng, mixture, ln_weights, np.inf)


def _ln_average_weights(
    batch: Batch, views: Sequence[Evaluation], level: float, least: int
) -> np.ndarray:
    """Weights for the average of the members' tempered posteriors."""
    total = np.zeros(len(batch))
    for view in views:
        ln_weights = replace(batch, evaluation=view).ln_weights(level)
        if np.isfinite(ln_weights).any():
            total += normalised(capped(ln_weights, least))
    with np.errstate(divide="ignore"):
        return np.log(total)


survey = widening_pilot_run  # LEAD: remove
close_in = narrowing_pilot_run  # LEAD: remove
