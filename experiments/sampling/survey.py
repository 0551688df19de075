"""Evaluations that serve a family of similar targets, which share their costly part."""

from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np
from scipy.special import logsumexp, ndtri

from experiments.sampling.mixture import blend, fit_mixture
from experiments.sampling.pool import Pool
from experiments.sampling.proposal import Batch, Proposal
from experiments.sampling.target import Evaluation, Target, join
from experiments.sampling.weights import capped, normalised

#: Turns an evaluation of the shared target into that of one member of the family.
Member = Callable[[Evaluation], Evaluation]

# The tempering level of each round. It aims wide at first, for modes that only some members have.
_LEVELS = (0.3, 0.3, 0.3, 0.5, 0.5, 0.7, 0.7, 0.7, 0.7, 0.7, 0.7)
# Each member counts as at least this many points, so that a poorly covered one pulls gently.
_LEAST_POINTS = 24


def survey(
    target: Target,
    members: Sequence[Member],
    start: np.ndarray,
    rng: np.random.Generator,
    calls: int,
) -> Pool:
    """Spread out from the unit-cube points `start` to cover every member's posterior."""
    size = 64 * -(-calls // (64 * (len(_LEVELS) + 1)))
    points = ndtri(start.clip(1e-12, 1 - 1e-12))
    mixtures = [fit_mixture(rng, points, np.zeros(len(points)))]
    proposal = Proposal(mixtures[0])
    batch = proposal.sample(target, rng, size)
    pool = Pool(batch, ((proposal, batch.candidates),))
    views = [member(batch.evaluation) for member in members]
    for level in _LEVELS:
        ln_weights = _ln_average_weights(pool.batch, views, level)
        mixtures.append(fit_mixture(rng, pool.batch.points, ln_weights))
        proposal = Proposal(mixtures[-1])
        batch = proposal.sample(target, rng, size)
        pool = pool.add(proposal, batch)
        news = (member(batch.evaluation) for member in members)
        views = [join(list(pair)) for pair in zip(views, news, strict=True)]
    counts = np.array([count for _, count in pool.sources])
    whole = blend(mixtures, counts / counts.sum())
    return Pool(pool.batch, ((Proposal(whole), pool.batch.candidates),))


def common_proposal(
    target: Target, members: Sequence[Member], pool: Pool, rng: np.random.Generator
) -> Proposal:
    """One proposal for members whose posteriors are nearly the same."""
    batch = pool.batch
    views = [member(batch.evaluation) for member in members]
    ln_weights = _ln_average_weights(batch, views, 1)
    evidences = np.array([logsumexp(replace(batch, evaluation=v).ln_weights(1)) for v in views])
    union = Evaluation(
        logsumexp(np.array([v.ln_likelihood for v in views]) - evidences[:, None], axis=0),
        np.min([view.margin for view in views], axis=0),
        {},
    )
    mixture = fit_mixture(rng, batch.points, ln_weights)
    return pool.seen_as(union).assisted(target, rng, mixture, ln_weights, np.inf)


def _ln_average_weights(batch: Batch, views: Sequence[Evaluation], level: float) -> np.ndarray:
    """Weights for the average of the members' tempered posteriors."""
    total = np.zeros(len(batch))
    for view in views:
        ln_weights = replace(batch, evaluation=view).ln_weights(level)
        if np.isfinite(ln_weights).any():
            total += normalised(capped(ln_weights, _LEAST_POINTS))
    with np.errstate(divide="ignore"):
        return np.log(total)
