"""The posterior of one target, starting from a survey's points instead of from the prior."""

from dataclasses import dataclass, replace
from typing import ClassVar

import numpy as np
from scipy.special import logsumexp, ndtr

from experiments.errors import require_at_least, require_at_most
from experiments.sampling.evaluation_cache import EvaluationCache
from experiments.sampling.importance.adaptive import MOST_CALLS, AdaptiveSampler
from experiments.sampling.importance.mixture import fit_mixture
from experiments.sampling.importance.pool import PooledDraws
from experiments.sampling.importance.proposal import Batch
from experiments.sampling.target import Checkpointer, Fraction, Posterior, Target
from experiments.sampling.weights import capped, effective_size, pareto_k, weight_problems

_FIRST_CALLS = 512
# Calls per effective sample at which a proposal is replaced, and its growth with each attempt.
_FIRST_PATIENCE, _PATIENCE_GROWTH = 1.5, 1.5
_ATTEMPTS = 10
_LEAST_POINTS_PER_DIMENSION = 8


@dataclass(frozen=True)
class Refiner:
    """Learns a proposal from a pool, and draws afresh until it has `effective_samples`."""

    kind: ClassVar[str] = "refiner"

    effective_samples: int = 500
    max_calls: int = 2_000_000

    def __post_init__(self) -> None:
        require_at_least("sampler", self, max_calls=1)
        require_at_most("sampler", self, max_calls=MOST_CALLS)

    def sample(
        self,
        target: Target,
        pool: PooledDraws,
        fraction: Fraction,
        rng: np.random.Generator,
        checkpoint: Checkpointer | None = None,
    ) -> Posterior:
        """Sample the target, whose values the pool must hold. `fraction` is its prior's volume."""
        target = EvaluationCache(target, checkpoint)
        calls, patience, wanted = 0, _FIRST_PATIENCE, self.effective_samples
        for _ in range(_ATTEMPTS):
            usable = np.isfinite(pool.batch.ln_weights(1)).sum()
            if calls >= self.max_calls or usable <= 4 * target.dimensions:
                break
            least = _LEAST_POINTS_PER_DIMENSION * target.dimensions
            ln_weights = capped(pool.batch.ln_weights(1), least)
            mixture = fit_mixture(rng, pool.batch.points, ln_weights)
            proposal = pool.assisted(target, rng, mixture, ln_weights, np.inf)
            budget = self.max_calls - calls
            batch = proposal.produce(target, rng, wanted, _FIRST_CALLS, patience, budget)
            calls, pool = calls + len(batch), pool.add(proposal, batch)
            if effective_size(batch.ln_weights()):
                posterior = self.checked_posterior(batch, pool.batch.ln_weights(), fraction, calls)
                if not posterior.problems or calls >= self.max_calls:
                    return posterior
            patience *= _PATIENCE_GROWTH
        # The pool is no guide to this target, which then gets a search of its own.
        alone = AdaptiveSampler(wanted, max_calls=max(self.max_calls - calls, 1))
        posterior = alone.sample(target, rng)
        return replace(posterior, likelihood_calls=calls + posterior.likelihood_calls)

    def checked_posterior(
        self, batch: Batch, ln_pooled_weights: np.ndarray, fraction: Fraction, calls: int
    ) -> Posterior:
        """Fresh draws as a posterior, checked against those draws pooled with the survey's.

        A survey point in a region that the draws miss takes over the pooled weights.
        """
        ln_weights = batch.ln_weights()
        effective, tail = effective_size(ln_weights), pareto_k(ln_weights)
        problems = weight_problems(effective, self.effective_samples, tail)
        if not problems and effective_size(ln_pooled_weights) < self.effective_samples:
            problems.append("the draws miss a region that the survey found")
        if problems:
            problems.append("raise sampler.max_calls")
        return Posterior(
            unit=ndtr(batch.points),
            ln_weights=ln_weights,
            evaluation=batch.evaluation,
            ln_evidence=float(logsumexp(ln_weights) - fraction.ln_value),
            ln_evidence_error=fraction.evidence_error(effective, batch.candidates),
            likelihood_calls=calls,
            problems=tuple(problems),
            pareto_k=tail,
        )
